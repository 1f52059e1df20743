//! The clusters that a placement should have, if nothing delayed a move.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    lost::LostClusters,
    situation::{Mode, Situation},
};
use crate::{
    fleet::plan::eviction::Review,
    model::Name,
    proto::{decision::Hold, stored::Move},
    schedule::{Context, Profile, Query, Slots, is_within_skew, select},
};

#[derive(Default)]
pub struct Choice {
    /// Apart from those that the brake or the lack of a replacement holds.
    pub clusters: BTreeSet<Name>,
    /// Those of them that go on with the replicas that they have.
    pub continuing: BTreeSet<Name>,
    /// Each lost cluster whose time to return has come, with the stand-in that it replaces.
    pub failbacks: BTreeMap<Name, Option<Name>>,
}

/// Also gives the tainted clusters that the brake or the lack of a replacement holds, and those that they let go.
pub fn choose<'a>(situation: &Situation<'a>, lost: &LostClusters) -> (Choice, Review<'a>) {
    let (placement, clusters) = (situation.placement(), situation.subject.clusters());
    let staying = situation.running.iter().filter(|name| !situation.is_leaving_by_choice(name));
    let staying = situation.slots(staying.map(Name::as_str)) & situation.own.feasible();
    let places = placement.count.unwrap_or(usize::MAX);
    let tainted = situation.own.removed_last() & situation.slots(situation.running.iter().map(Name::as_str));
    let tainted = clusters.in_name_order(&tainted).into_iter().take(places.saturating_sub(staying.len()));

    let mut choice = None;
    let review = situation.subject.gate().review_unpaced(tainted, |braked| {
        let chosen = choice.insert(choose_beside(situation, lost, &staying, braked.keys().collect())).clusters.len();
        let holds = placement.failover.hold_when_no_replacement;
        if holds { placement.count.unwrap_or(1).saturating_sub(chosen + braked.len()) } else { 0 }
    });
    (choice.unwrap_or_else(|| choose_beside(situation, lost, &staying, review.kept.keys().collect())), review)
}

/// Fills the places in this order, each time with the clusters that are feasible:
///
/// 1. those that a rebalance or a rollback asks for,
/// 2. those that it has, the best first,
/// 3. the replacements that are already joining or proposed,
/// 4. those that it was leaving by choice, since it still runs there,
/// 5. if it is sticky, those that it lost, the latest first, as far as its spread allows,
/// 6. the best of the rest, and first those that have room for a full share of its replicas.
///
/// A choice that is made afresh starts at the last step. Lost clusters that are due then replace their stand-ins.
fn choose_beside(situation: &Situation<'_>, lost: &LostClusters, staying: &Slots, held: Slots) -> Choice {
    let placement = situation.placement();
    let places = placement.count.unwrap_or(usize::MAX).saturating_sub(held.len());
    let incoming = incoming(situation, staying);
    let mut clusters = BTreeSet::new();
    let is_afresh = situation.mode == Mode::Rebalance || (situation.subject.item.task.afresh && !situation.is_sticky());
    if !is_afresh {
        let asked = situation.reassignment().into_iter().flat_map(|it| it.shares.keys()).map(String::as_str);
        let outgoing = situation.moves.iter().filter(|it| it.voluntary).map(|it| it.from.as_str());
        let mut add = |names: Vec<Name>| {
            for name in names {
                if clusters.len() < places {
                    clusters.insert(name);
                }
            }
        };
        add(situation.feasible(asked));
        add(best_first(situation, staying, places));
        add(incoming.clone());
        add(situation.feasible(outgoing));
    }
    if situation.is_sticky() && clusters.len() < places {
        let mut candidates = lost.to_take_back(situation);
        candidates.retain(|name| !clusters.contains(name));
        while clusters.len() < places
            && let Some(next) = candidates.iter().position(|name| keeps_spread(situation, &clusters, &held, name))
        {
            clusters.insert(candidates.remove(next));
        }
    }
    if clusters.len() < places {
        clusters.extend(situation.names(&pick(situation, staying, &clusters, &held, places - clusters.len())));
    }

    let continuing = situation.names(staying).chain(incoming).filter(|name| clusters.contains(name)).collect();
    let mut choice = Choice { clusters, continuing, failbacks: BTreeMap::new() };
    for home in lost.due(situation) {
        fail_back(situation, lost, &mut choice, &held, home, places);
    }
    choice
}

/// Up to `count` clusters to join those that are chosen and held.
fn pick(situation: &Situation<'_>, staying: &Slots, chosen: &BTreeSet<Name>, held: &Slots, count: usize) -> Slots {
    let (query, spreads) = (ranking_query(situation, staying), &situation.placement().spreads);
    let feasible = situation.query.all_filtered().feasible();
    let taken = situation.slots(chosen.iter().map(Name::as_str)) | held;
    let mut picks = Slots::new();
    if let Some(replicas) = situation.replicas_in_limited_places().filter(|_| spreads.is_empty()) {
        let unplaced = chosen.iter().fold(replicas, |left, name| left.saturating_sub(situation.most_replicas_on(name)));
        let share = unplaced.div_ceil(u32::try_from(count).unwrap_or(u32::MAX));
        let clusters = situation.subject.clusters();
        let too_small: Slots =
            feasible.iter().filter(|slot| situation.most_replicas_on(clusters.name(*slot)) < share).collect();
        picks = select(&query, feasible, &(&taken | too_small), count, spreads);
    }
    match count - picks.len() {
        0 => picks,
        left => select(&query, feasible, &(taken | &picks), left, spreads) | picks,
    }
}

/// Whether a feasible cluster can join the others and keep every `DoNotSchedule` spread.
fn keeps_spread<'n>(
    situation: &Situation<'_>,
    others: impl IntoIterator<Item = &'n Name>,
    held: &Slots,
    cluster: &Name,
) -> bool {
    let (clusters, spreads) = (situation.subject.clusters(), &situation.placement().spreads);
    let Some(slot) = clusters.slot(cluster).filter(|_| spreads.iter().any(|spread| spread.strict)) else { return true };
    let taken = situation.slots(others.into_iter().map(Name::as_str)) | held;
    is_within_skew(clusters, spreads, situation.query.all_filtered().feasible(), &taken, slot)
}

/// The replacements that are joining or proposed, but for those whose move has lost its reason.
fn incoming(situation: &Situation<'_>, staying: &Slots) -> Vec<Name> {
    let under_way = situation.moves.iter().filter(|it| !it.to.is_empty() && !is_called_off(situation, it, staying));
    let names = under_way.map(|it| it.to.as_str());
    // The brake holds a cluster that is joining as it holds any other.
    let is_braked = |name: &&str| {
        let tainted = situation.slots([*name]) & situation.own.removed_last();
        let mut clusters = situation.subject.clusters().each(&tainted);
        clusters.any(|(_, cluster)| situation.subject.gate().assignment(cluster).held() == Hold::Brake)
    };
    [situation.feasible(names.clone()), names.filter(is_braked).map(Name::from).collect()].concat()
}

fn is_called_off(situation: &Situation<'_>, under_way: &Move, staying: &Slots) -> bool {
    situation.subject.clusters().slot(&under_way.from).is_some_and(|slot| staying.contains(slot))
}

/// They are ranked only if not all of them can stay.
fn best_first(situation: &Situation<'_>, staying: &Slots, places: usize) -> Vec<Name> {
    if staying.len() <= places && situation.reassignment().is_none() {
        return situation.names(staying).collect();
    }
    let feasible = situation.query.all_filtered().feasible();
    let ranked = situation.query.query.rank(feasible).best(places, &(feasible - staying));
    ranked.into_iter().map(|slot| situation.subject.clusters().name(slot).clone()).collect()
}

/// `Steady` must not count for a cluster that the placement has decided to leave, nor for a joiner that is no longer
/// needed. Otherwise both ends of a move would have its bonus, and a tie could turn the move round.
fn ranking_query<'a>(situation: &Situation<'a>, staying: &Slots) -> Query<'a> {
    let (context, placement) = (&situation.query.query.context, situation.placement());
    let has_begun = |it: &Move| it.approved || !placement.failover.needs_approval;
    let given_up = situation.moves.iter().filter_map(|it| match it.voluntary {
        true => has_begun(it).then_some(it.from.as_str()),
        false => is_called_off(situation, it, staying).then_some(it.to.as_str()),
    });
    let context = Context { current: &context.current - situation.slots(given_up), ..context.clone() };
    let profile = Profile::for_placement(placement, &situation.subject.eligible.sets);
    Query {
        context,
        profile: if situation.mode == Mode::Rebalance { profile.with_steady_as_tie_break() } else { profile },
    }
}

fn fail_back(
    situation: &Situation<'_>,
    lost: &LostClusters,
    choice: &mut Choice,
    held: &Slots,
    home: Name,
    places: usize,
) {
    let placement = situation.placement();
    let is_divided = placement.replicas.as_ref().is_some_and(|replicas| replicas.is_divided());
    // One that takes every cluster has this one back already, and has only its replicas to return.
    let is_chosen = choice.clusters.contains(&home);
    if is_chosen && !(is_divided && placement.count.is_none()) {
        let from = situation.moves.iter().find(|it| it.to == home && it.voluntary).map(|it| Name::from(&it.from));
        choice.failbacks.insert(home, from);
        return;
    }
    let stand_in = lost.stand_in(&home, &situation.running);
    // If the stand-in is itself on its way out, the cluster takes the place of its replacement.
    let replacement = stand_in.iter().filter_map(|name| situation.move_from(name)).map(|it| Name::from(&it.to));
    let replaced =
        stand_in.iter().cloned().chain(replacement).find(|name| *name != home && choice.clusters.contains(name));
    let others = choice.clusters.iter().filter(|name| Some(*name) != replaced.as_ref());
    if !is_chosen && !keeps_spread(situation, others, held, &home) {
        return;
    }
    if let Some(replaced) = &replaced {
        choice.clusters.remove(replaced);
        choice.continuing.remove(replaced);
    }
    if is_chosen || replaced.is_some() || (is_divided && choice.clusters.len() < places) {
        choice.clusters.insert(home.clone());
        choice.failbacks.insert(home, stand_in);
    }
}
