//! Which clusters a placement gets, by OCM's rules. One that has a say in how it moves is decided in `moves`.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    adoption::summary_for,
    eviction::{EvictionGate, Review},
    placement_query::{PlacementQuery, Subject},
    placement_status::{PlacementStatus, describe_hold, summary},
    proposal::Proposal,
};
use crate::{
    fleet::state::Fleet,
    model::{Kind, Name, Placement, TargetKind, Time, WorkloadKey},
    proto::{
        decision::Hold,
        stored::{Assignment, Summary, TargetDelta},
    },
    schedule::{Slot, Slots, select},
};

/// `changed` has the only clusters that differ from when the placement was last decided, if that is known. `None` if
/// the decision stays as it is.
pub fn propose(subject: Subject<'_>, changed: Option<&BTreeSet<Name>>) -> Option<Proposal> {
    let Subject { placement, eligible, item, .. } = subject;
    let stored = subject.stored();

    // A placement that takes each feasible cluster is decided on the changed clusters alone, and keeps the rest.
    let changed = changed.filter(|_| stored.is_some() && placement.takes_each_feasible_cluster());
    let had: BTreeMap<&Name, Assignment> = match (stored, changed) {
        (None, _) => BTreeMap::new(),
        (Some(stored), None) => stored.targets.iter().map(|(name, assignment)| (name, *assignment)).collect(),
        (Some(stored), Some(changed)) => {
            changed.iter().filter_map(|name| Some((name, *stored.targets.get(name)?))).collect()
        }
    };
    let query = PlacementQuery::new(subject, &had);
    let (has, review) = choose(&query, changed);

    let total = stored.map_or(0, |stored| stored.targets.len()) - had.len() + has.len();
    let status = PlacementStatus::of(subject.clusters(), placement, eligible, total);
    let changes = TargetDelta::all(&had, &has, |name| query.rejection(name).unwrap_or_else(|| query.outranked()));
    let eviction = review.first_eviction();
    let proposal =
        Proposal { summary: summary(placement, status, total), changes, uses_pace: eviction.is_some(), eviction };
    proposal.if_changed(stored, item.refreshes_message, || status.describe(&query, total) + &describe_hold(&has))
}

/// A decision with exactly these clusters, whether or not they pass the filters.
pub fn observe(
    fleet: &Fleet,
    key: &WorkloadKey,
    placement: Option<&Placement>,
    names: &BTreeSet<Name>,
    now: Time,
) -> Proposal {
    let clusters = fleet.targets(TargetKind::Cluster);
    let change = |name: &Name| {
        let assignment = placement.zip(clusters.get(name)).map(|(placement, cluster)| {
            let gate = EvictionGate { fleet, workload: key, tolerations: &placement.tolerations, now };
            Assignment { group_index: placement.grouping.group_index_of(cluster), ..gate.assignment(cluster) }
        });
        TargetDelta { name: name.to_string(), after: Some(assignment.unwrap_or_default()), ..Default::default() }
    };
    let summary = match placement {
        Some(placement) => summary_for(fleet, key, placement, names.len()),
        None => Summary { kind: Kind::Placement.into(), ..Default::default() },
    };
    Proposal::new(summary, names.iter().map(change).collect())
}

/// The clusters that the placement is to have, with their assignments.
///
/// Its present clusters are of three kinds. Those that pass every filter stay in a repair, and compete with all the
/// others when it is decided afresh. Those that fail only on a taint go to the eviction gate, which may hold them.
/// The rest go at once: these holds do not protect a cluster that a selector or a set has dropped.
///
/// A cluster that the brake or pacing holds keeps its place, so nothing is chosen in its stead. One that is held for
/// want of a replacement does not: its place is what could not be filled. The result never has more clusters than the
/// placement wants, so tainted clusters beyond that count are dropped without review, the last by name first.
fn choose<'a>(
    query: &PlacementQuery<'a>,
    changed: Option<&BTreeSet<Name>>,
) -> (BTreeMap<&'a Name, Assignment>, Review<'a>) {
    let (placement, clusters, gate) = (query.subject.placement, query.subject.clusters(), query.subject.gate());
    let own = query.query.filter(&query.query.context.current);
    let places_left = placement.count.map_or(usize::MAX, |count| count.saturating_sub(own.feasible().len()));
    let tainted = clusters.in_name_order(&own.removed_last()).into_iter().take(places_left);
    let fill = |held: &BTreeMap<Slot, Assignment>| match changed {
        Some(changed) => query.query.filter(&clusters.slots_of(changed)).feasible().clone(),
        None => fill(query, own.feasible(), held),
    };

    let mut filled = None;
    let review = gate.review(tainted, |braked| {
        if !placement.failover.hold_when_no_replacement {
            return 0;
        }
        let chosen = filled.insert(fill(braked));
        // One that takes every cluster has no replacement to wait for, and only keeps itself from having none.
        placement.count.unwrap_or(1).saturating_sub(chosen.len() + braked.len())
    });
    let is_paced = review.kept.values().any(|assignment| assignment.held() == Hold::Paced);
    let chosen = filled.filter(|_| !is_paced).unwrap_or_else(|| fill(&review.kept));

    let chosen = clusters.each(&chosen).map(|(slot, cluster)| (slot, gate.assignment(cluster)));
    let in_group = |(slot, assignment): (Slot, Assignment)| {
        let cluster = clusters.at(slot)?;
        Some((&cluster.name, Assignment { group_index: placement.grouping.group_index_of(cluster), ..assignment }))
    };
    (chosen.chain(review.kept.clone()).filter_map(in_group).collect(), review)
}

/// The feasible clusters to have besides the held ones, given the present clusters that are feasible.
fn fill(query: &PlacementQuery<'_>, still_feasible: &Slots, held: &BTreeMap<Slot, Assignment>) -> Slots {
    let Subject { placement, item, .. } = query.subject;
    let held: Slots = held.keys().collect();
    let places = placement.count.map_or(usize::MAX, |count| count.saturating_sub(held.len()));
    if item.task.is_adopted && still_feasible.len() > places {
        return select(&query.query, still_feasible, &held, places, &placement.spreads);
    }
    let kept = if item.task.afresh { Slots::new() } else { still_feasible.clone() };
    let taken = &kept | held;
    match placement.count.unwrap_or(usize::MAX).saturating_sub(taken.len()) {
        0 => kept,
        wanted => kept | select(&query.query, query.all_filtered().feasible(), &taken, wanted, &placement.spreads),
    }
}
