//! The placements that an edit touches for certain: the occupants of a cluster, and those whose sets changed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Edit, Edits, effect::ChangedClusters};
use crate::{
    fleet::{
        cluster_change::ClusterChange,
        cluster_sets::{self, EligibleClusterSets},
        dirty::{DirtySet, WorkItem},
        state::Fleet,
    },
    model::{Kind, Name, ObjectKey, TargetKind, WorkloadKey},
    proto::Cause,
    schedule::{TargetChange, members},
};

/// Each placement that is marked dirty may become a row of the backlog, all in one commit. Past this many, the scan finds
/// them instead. It is low in tests, so that small fleets take both ways.
const MAX_EVICTED_BY_NAME: usize = if cfg!(test) { 4 } else { 2048 };

pub fn mark_dirty(edits: &Edits<'_>, dirty: &mut DirtySet) {
    let is_of_sets = |edit: &&Edit| matches!(edit.key.kind, Kind::ManagedClusterSet | Kind::ManagedClusterSetBinding);
    let of_sets: Vec<_> = edits.edits.iter().filter(is_of_sets).collect();
    if !of_sets.is_empty() {
        mark_those_with_other_sets(edits, &of_sets, dirty);
    }
    let of_clusters = || edits.edits.iter().filter(|edit| edit.key.kind == Kind::ManagedCluster);
    let is_left_to_scan = is_mass_eviction(edits);
    for edit in evicting(edits).filter(|_| !is_left_to_scan) {
        dirty.clusters.insert(edit.key.name.clone());
        for placement in edits.after.targets(TargetKind::Cluster).occupants(&edit.key.name) {
            dirty.add(placement, WorkItem::repair(&edit.cause).urgent().only_dirty_clusters());
        }
    }
    let may_move_it = |change: &TargetChange| {
        matches!(change, TargetChange::Existence | TargetChange::Closed | TargetChange::Label(_))
    };
    if let Some(edit) = of_clusters().find(|edit| edit.diff.changes.iter().any(may_move_it)) {
        mark_empty_decisions(edits, &edit.cause, dirty);
    }
}

/// The changes to clusters and their add-on scores that some placement reads.
pub fn cluster_changes(all @ Edits { before, after, edits }: &Edits<'_>) -> Vec<ClusterChange> {
    fn with_cluster(edit: &Edit) -> Option<(&Name, &Edit)> {
        match edit.key.kind {
            Kind::ManagedCluster => Some((&edit.key.name, edit)),
            Kind::AddOnPlacementScore => Some((&edit.key.namespace, edit)),
            _ => None,
        }
    }
    let first_edits: BTreeMap<_, _> = edits.iter().rev().filter_map(with_cluster).collect();
    let is_left_to_scan = is_mass_eviction(all);
    let evicting: BTreeSet<_> = evicting(all).filter(|_| is_left_to_scan).map(|edit| &edit.key.name).collect();
    let change = |(name, edit): (&Name, &Edit)| ClusterChange {
        revision: edit.revision,
        name: name.clone(),
        cluster: before.object(&ObjectKey::global(Kind::ManagedCluster, name.clone())).map(|it| it.object.clone()),
        scores: before.objects_in(Kind::AddOnPlacementScore, name).map(|stored| stored.object.clone()).collect(),
        cause: edit.cause.clone(),
        evicts: evicting.contains(name),
    };
    let changes: Vec<_> = first_edits.into_iter().map(change).collect();
    if changes.is_empty() { changes } else { ChangedClusters::new(after, &changes).changes().cloned().collect() }
}

fn evicting<'a>(edits: &Edits<'a>) -> impl Iterator<Item = &'a Edit> + use<'a> {
    edits.edits.iter().filter(|edit| edit.key.kind == Kind::ManagedCluster && edit.diff.may_evict())
}

/// Under pacing there is none, since the oldest deadline must go first and a scan goes by name.
fn is_mass_eviction(edits: &Edits<'_>) -> bool {
    let clusters = edits.after.targets(TargetKind::Cluster);
    let mut occupants = evicting(edits).flat_map(|edit| clusters.occupants(&edit.key.name));
    edits.after.settings().eviction_interval.is_none() && occupants.nth(MAX_EVICTED_BY_NAME).is_some()
}

fn mark_those_with_other_sets(Edits { before, after, .. }: &Edits<'_>, edits: &[&Edit], dirty: &mut DirtySet) {
    let any_set = edits.iter().find(|edit| edit.key.kind == Kind::ManagedClusterSet);
    let bindings: BTreeMap<_, _> = edits.iter().rev().map(|edit| (&edit.key.namespace, edit)).collect();
    let mut mark = |key: &WorkloadKey, edit: &Edit| {
        let Some(placement) = after.workload(key).and_then(|stored| stored.object.placement()) else { return };
        let [old, new] = [before, after].map(|fleet| EligibleClusterSets::of(fleet, &key.namespace, placement));
        if old != new {
            dirty.add(key, WorkItem::afresh(&edit.cause));
        }
    };
    // A binding concerns its own namespace, but a set may be bound in any.
    let placements: Box<dyn Iterator<Item = _>> = match any_set {
        Some(_) => Box::new(after.objects_of(Kind::Placement)),
        None => Box::new(bindings.keys().flat_map(|namespace| after.objects_in(Kind::Placement, namespace))),
    };
    for key in placements.map(|stored| stored.object.key().workload()) {
        if let Some(edit) = bindings.get(&key.namespace).copied().or(any_set) {
            mark(&key, edit);
        }
    }
}

/// A placement with no clusters has another reason if its sets are empty than if none of their members will do.
fn mark_empty_decisions(Edits { before, after, .. }: &Edits<'_>, cause: &Cause, dirty: &mut DirtySet) {
    let is_empty = |fleet: &Fleet, set| members(fleet.targets(TargetKind::Cluster), &[set]).is_empty();
    if cluster_sets::all(after).any(|set| is_empty(before, set) != is_empty(after, set)) {
        let all = after.specs().groups().flat_map(|members| members.keys());
        for placement in all.filter(|key| after.decision(key).is_some_and(|decision| decision.targets.is_empty())) {
            dirty.add(placement, WorkItem::repair(cause).only_dirty_clusters());
        }
    }
}
