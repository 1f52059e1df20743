//! Decisions that Berth did not make: those that a placement adopts, and those of a placement that someone else decides.

use std::collections::BTreeMap;

use super::{
    eviction::EvictionGate,
    placement_status::{PlacementStatus, summary},
    proposal::{Proposal, Removal},
};
use crate::{
    fleet::{cluster_sets::EligibleClusterSets, state::Fleet},
    model::{Decision, Name, Placement, SavedDecision, TargetKind, Time, WorkloadKey},
    proto::{
        change::removal::Reason,
        decision::Phase,
        stored::{Assignment, Move, Summary, TargetDelta},
    },
};

type Clusters<'a> = BTreeMap<&'a Name, Assignment>;

/// Gives a placement exactly the saved clusters, whether or not they pass the filters. A repair must follow, which then
/// treats them as it would any that the placement had: a tainted one may be held, and a lost one is remembered.
///
/// The clusters that it already has keep their holds and shares, and the moves from them go on. `None` if it has all of
/// them and no other.
pub fn adopt(fleet: &Fleet, key: &WorkloadKey, saved: &SavedDecision, now: Time) -> Option<Proposal> {
    let (placement, stored) = (fleet.placement(key)?, fleet.decision(key));
    let had = clusters_of(fleet, key);
    if stored.is_some() && had.keys().copied().eq(saved.targets.keys()) {
        return None;
    }
    let mut moves = stored.map_or_else(|| handovers(placement, saved, now), |stored| stored.summary.moves.clone());
    moves.retain(|it| saved.targets.contains_key(it.from.as_str()));
    let mut lost = stored.map_or(&saved.lost, |stored| &stored.summary.lost).clone();
    lost.retain(|it| !saved.targets.contains_key(it.name.as_str()) || moves.iter().any(|other| other.to == it.name));

    let gate = EvictionGate { fleet, workload: key, tolerations: &placement.tolerations, now };
    let assign = |name: &Name, stated: &Assignment| {
        let cluster = fleet.targets(TargetKind::Cluster).get(name);
        let new = || Assignment {
            group_index: cluster.map_or(0, |cluster| placement.grouping.group_index_of(cluster)),
            replicas: if placement.replicas.is_some() { stated.replicas } else { 0 },
            ..cluster.map(|cluster| gate.assignment(cluster)).unwrap_or_default()
        };
        let phase = match moves.iter().find(|it| it.ends_at.is_some() && (it.from == *name || it.to == *name)) {
            Some(handover) if handover.from == *name => Phase::Leaving,
            Some(_) => Phase::Joining,
            None => Phase::Unspecified,
        };
        Assignment { phase: phase.into(), ..had.get(name).copied().unwrap_or_else(new) }
    };
    let has: Clusters<'_> = saved.targets.iter().map(|(name, stated)| (name, assign(name, stated))).collect();
    let summary = Summary {
        reason: Decision::ADOPTED.into(),
        message: format!("adopted {} as they stand", has.len()),
        moves,
        lost,
        ..summary_for(fleet, key, placement, has.len())
    };
    let removal = |_: &str| Removal::new(Reason::Observed, "the adopted decision does not have it");
    Some(Proposal::new(summary, TargetDelta::all(&had, &has, removal)))
}

/// A saved decision does not say which cluster replaces which, so they are paired in name order.
fn handovers(placement: &Placement, saved: &SavedDecision, now: Time) -> Vec<Move> {
    let Some(longest) = placement.failover.handover else { return vec![] };
    let in_phase = |phase| saved.targets.iter().filter(move |(_, assignment)| assignment.phase() == phase);
    let handover = |((from, leaving), (to, _)): ((&Name, &Assignment), (&Name, &Assignment))| Move {
        from: from.to_string(),
        to: to.to_string(),
        reason: Reason::Rebalance.into(),
        why: "its handover was under way when the decision was adopted".into(),
        voluntary: true,
        since: now.micros(),
        approved: true,
        ends_at: leaving.expires_at.or(Some(now.plus(longest).micros())),
    };
    in_phase(Phase::Leaving).zip(in_phase(Phase::Joining)).map(handover).collect()
}

/// For a placement whose scheduling is disabled. It keeps its clusters, with no deadline and no hold, and remembers those
/// that it lost. `None` if the decision stays as it is.
pub fn keep_as_it_is(fleet: &Fleet, key: &WorkloadKey, placement: &Placement) -> Option<Proposal> {
    let stored = fleet.decision(key).map(AsRef::as_ref);
    let had = clusters_of(fleet, key);
    let has =
        had.iter().map(|(name, it)| (*name, Assignment { replicas: it.replicas, ..Assignment::default() })).collect();
    let mut lost = stored.map(|stored| stored.summary.lost.clone()).unwrap_or_default();
    for entry in &mut lost {
        (entry.feasible_since, entry.returns_at, entry.check_at) = (None, None, None);
    }
    let summary = Summary { lost, ..summary_for(fleet, key, placement, had.len()) };
    let changes = TargetDelta::all(&had, &has, |_| Removal::new(Reason::Unspecified, ""));
    Proposal::new(summary, changes).if_changed(stored, true, || "its scheduling is disabled".into())
}

fn clusters_of<'a>(fleet: &'a Fleet, key: &WorkloadKey) -> Clusters<'a> {
    fleet
        .decision(key)
        .into_iter()
        .flat_map(|it| it.targets.iter())
        .map(|(name, assignment)| (name, *assignment))
        .collect()
}

pub(super) fn summary_for(fleet: &Fleet, key: &WorkloadKey, placement: &Placement, chosen: usize) -> Summary {
    let eligible = EligibleClusterSets::of(fleet, &key.namespace, placement);
    summary(placement, PlacementStatus::of(fleet.targets(TargetKind::Cluster), placement, &eligible, chosen), chosen)
}
