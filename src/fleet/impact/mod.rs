//! Which workloads read what an edit changed. Nothing else is decided again: this is the promise of stability.

mod dependents;
mod effect;
mod placements;
mod pods;
mod ranges;
mod requeue;
mod scan;

use std::sync::Arc;

pub use self::{
    effect::ChangedClusters,
    requeue::RequeueHints,
    scan::{Scan, Step},
};
use super::{
    cluster_change::ClusterChange,
    dirty::{DirtySet, WorkItem},
    state::Fleet,
};
use crate::{
    model::{Object, ObjectKey, Placement, Revision, WorkloadKey},
    proto::{Cause, stored::Delta},
    schedule::TargetDiff,
};

/// A change to an object that is not a workload.
pub struct Edit {
    pub key: ObjectKey,
    pub revision: Revision,
    pub before: Option<Object>,
    pub after: Option<Object>,
    /// Empty unless the object is a cluster or a node.
    pub diff: TargetDiff,
    pub cause: Arc<Cause>,
}

/// The edits of one command, and the fleet on either side of them.
pub struct Edits<'a> {
    pub before: &'a Fleet,
    pub after: &'a Fleet,
    pub edits: &'a [Edit],
}

/// What is left to do about the edits so far.
#[derive(Default)]
pub struct Impact {
    pub dirty: DirtySet,
    /// Which placements these affect is left to a [`Scan`], as that can be long work.
    pub cluster_changes: Vec<ClusterChange>,
    pub hints: RequeueHints,
}

impl Impact {
    pub fn assess(&mut self, edits: &Edits<'_>) {
        placements::mark_dirty(edits, &mut self.dirty);
        self.cluster_changes.extend(placements::cluster_changes(edits));
        pods::mark_dirty(edits, &mut self.dirty);
        dependents::after_edits(edits, &mut self.dirty);
        self.hints.after_edits(edits);
    }

    /// For what a decision that is about to be recorded frees.
    pub fn after_decision(&mut self, fleet: &Fleet, delta: &Delta) {
        self.hints.after_decision(fleet, delta);
        pods::after_decision(fleet, delta, &mut self.dirty);
        dependents::after_decision(fleet, delta, &mut self.dirty);
    }

    /// A placement whose replicas are about to ask for less, or for nothing, leaves room.
    pub fn before_placement_edit(&mut self, fleet: &Fleet, key: &WorkloadKey, placement: &Placement, cause: &Cause) {
        if placement.replicas.is_some() {
            dependents::mark_those_wanting_room(fleet, cause, &mut self.dirty);
            let clusters = fleet.decision(key).into_iter().flat_map(|decision| decision.targets.keys());
            for other in clusters.flat_map(|cluster| fleet.dependents().awaiting(cluster)).filter(|other| *other != key)
            {
                self.dirty.add(other, WorkItem::repair(cause));
            }
        }
    }
}
