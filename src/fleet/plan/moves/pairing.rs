//! Making a move of each cluster that a placement has and should not.

use std::collections::{BTreeMap, BTreeSet};

use super::{choice::Choice, shares::Shares, situation::Situation};
use crate::{
    fleet::plan::{eviction::Review, proposal::Removal},
    model::Name,
    proto::{change::removal::Reason, stored::Move},
};

/// In the order of their clusters' names. A move that was under way keeps its replacement, if that is still wanted, and
/// the other new clusters are dealt out in name order.
pub fn moves(situation: &Situation<'_>, choice: &Choice, wanted: &Shares, review: &Review<'_>) -> Vec<Move> {
    let held: BTreeSet<Name> = situation.names(&review.kept.keys().collect()).collect();
    let leaving = situation.running.iter().filter(|name| !wanted.contains_key(*name) && !held.contains(*name));
    let leaving: Vec<&Name> = leaving.filter(|name| situation.had.contains_key(name)).collect();

    // One that takes every cluster has no places, so a new cluster replaces nothing, unless it takes over replicas.
    let placement = situation.placement();
    let has_places = placement.count.is_some() || placement.replicas.as_ref().is_some_and(|it| it.is_divided());
    let mut arriving: BTreeSet<&Name> =
        wanted.keys().filter(|name| has_places && !situation.running.contains(*name)).collect();
    let earlier = situation.moves.iter().map(|it| (Name::from(&it.from), Name::from(&it.to)));
    let failbacks = choice.failbacks.iter().filter_map(|(home, stand_in)| Some((stand_in.clone()?, home.clone())));
    let mut replacements = BTreeMap::new();
    for (from, to) in failbacks.chain(earlier) {
        if leaving.binary_search(&&from).is_ok() && !replacements.contains_key(&from) && arriving.remove(&to) {
            replacements.insert(from, to);
        }
    }
    let make = |from: &Name| {
        let to = replacements.remove(from).or_else(|| arriving.pop_first().cloned()).unwrap_or_default();
        make_move(situation, choice, review, from, &to)
    };
    leaving.into_iter().map(make).collect()
}

fn make_move(situation: &Situation<'_>, choice: &Choice, review: &Review<'_>, from: &Name, to: &Name) -> Move {
    let earlier = situation.move_from(from);
    let rejection = situation.query.rejection(from);
    let voluntary = rejection.is_none();
    let Removal { reason, why } = match (rejection, situation.reassignment(), earlier) {
        // The edit that dropped it is still the reason when it is looked at again.
        (Some(Removal { why, .. }), _, Some(earlier)) if earlier.why == why => Removal::new(earlier.reason(), why),
        (Some(rejection), ..) => rejection,
        (None, Some(asked), _) if asked.reason() == Reason::Rollback => {
            Removal::new(Reason::Rollback, "it was rolled back")
        }
        (None, Some(_), _) => Removal::new(Reason::Rebalance, "it was rebalanced"),
        (None, None, Some(earlier)) if earlier.voluntary => Removal::new(earlier.reason(), &earlier.why),
        (None, None, _) => match choice.failbacks.keys().find(|home| to.is_empty() || *home == to) {
            Some(home) => Removal::new(Reason::Failback, format!("it stood in for {home}, which has returned")),
            None if situation.is_sticky() => Removal::new(Reason::SpecEdit, "the placement no longer needs it"),
            None => situation.query.outranked(),
        },
    };
    let deadline =
        review.evicted.iter().find(|(_, cluster, _)| cluster.name == *from).map(|(.., deadline)| deadline.at);
    let since = deadline.map(|it| it.micros()).or(earlier.map(|it| it.since)).unwrap_or(situation.subject.now.micros());
    // An approval is of one replacement. Once the handover has begun, another may join in its stead.
    let ends_at = earlier.and_then(|earlier| earlier.ends_at).filter(|_| !to.is_empty());
    let approved = earlier.is_some_and(|earlier| earlier.approved && (earlier.to == *to || ends_at.is_some()));
    Move { from: from.to_string(), to: to.to_string(), reason: reason.into(), why, voluntary, since, approved, ends_at }
}
