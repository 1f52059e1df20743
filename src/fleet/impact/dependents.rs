//! The placements that depend on more than their own clusters: on a leader, a cluster to move to, or room for replicas.

use super::{Edit, Edits};
use crate::{
    fleet::{
        dirty::{DirtySet, WorkItem},
        state::Fleet,
    },
    model::{Kind, Name, TargetKind, WorkloadKey},
    proto::{
        Cause,
        stored::{Assignment, Delta},
    },
    schedule::TargetChange,
};

pub fn after_edits(Edits { after: fleet, edits, .. }: &Edits<'_>, dirty: &mut DirtySet) {
    let of_clusters = || edits.iter().filter(|edit| edit.key.kind == Kind::ManagedCluster);
    for edit in *edits {
        let cluster = match edit.key.kind {
            Kind::ManagedCluster => &edit.key.name,
            Kind::AddOnPlacementScore => &edit.key.namespace,
            _ => continue,
        };
        let may_differ =
            |key: &&WorkloadKey| !edit.diff.changes.is_empty() || fleet.placement(key).is_some_and(|it| it.uses_cel());
        let awaiting = fleet.dependents().awaiting(cluster).filter(may_differ);
        awaiting.for_each(|key| dirty.add(key, WorkItem::repair(&edit.cause)));
    }
    // A leader's domains are the labels of its clusters, and it may keep a cluster that is deleted.
    let may_change_domain = |edit: &&Edit| {
        edit.diff.changes.iter().any(|change| matches!(change, TargetChange::Label(_) | TargetChange::Existence))
    };
    for edit in of_clusters().filter(|_| fleet.dependents().has_followers()).filter(may_change_domain) {
        for leader in fleet.targets(TargetKind::Cluster).occupants(&edit.key.name) {
            mark_followers(fleet, leader, &edit.cause, dirty);
        }
    }
    if let Some(edit) = of_clusters().find(|edit| edit.diff.changes.contains(&TargetChange::FreeResources)) {
        mark_those_wanting_room(fleet, &edit.cause, dirty);
    }
}

/// For the room that a placement takes or gives up, and the followers of one that ends. One that moves has them in its plan.
pub fn after_decision(fleet: &Fleet, delta: &Delta, dirty: &mut DirtySet) {
    let Some(cause) = &delta.cause else { return };
    if delta.after.is_none() {
        mark_followers(fleet, &delta.key(), cause, dirty);
    }
    let replicas = |assignment: Option<Assignment>| assignment.map_or(0, |it| it.replicas);
    if delta.targets.iter().any(|it| replicas(it.before) > replicas(it.after)) {
        mark_those_wanting_room(fleet, cause, dirty);
    }
    for cluster in delta.targets.iter().filter(|it| replicas(it.before) != replicas(it.after)) {
        let others = fleet.dependents().awaiting(&Name::from(&cluster.name)).filter(|key| **key != delta.key());
        others.for_each(|key| dirty.add(key, WorkItem::repair(cause)));
    }
}

pub fn mark_those_wanting_room(fleet: &Fleet, cause: &Cause, dirty: &mut DirtySet) {
    fleet.dependents().wanting_room.iter().for_each(|key| dirty.add(key, WorkItem::repair(cause)));
}

fn mark_followers(fleet: &Fleet, leader: &WorkloadKey, cause: &Cause, dirty: &mut DirtySet) {
    fleet.dependents().followers_of(leader).for_each(|key| dirty.add(key, WorkItem::repair(cause)));
}
