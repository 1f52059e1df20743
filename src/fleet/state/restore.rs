//! Building a fleet from the store's tables rather than from its log.

use std::sync::Arc;

use super::{Fleet, Stored};
use crate::{
    fleet::cluster_change::ClusterChanges,
    model::{Decision, Revision, WorkloadKey},
    proto::stored::{Control, Task},
};

/// Takes the facts in any order.
#[derive(Default)]
pub struct Restore(Fleet);

impl Restore {
    pub fn object(&mut self, stored: Stored) {
        self.0.set_object(&stored.object.key().clone(), Some(stored));
    }

    pub fn decision(&mut self, key: WorkloadKey, decision: Decision) {
        let targets = decision.targets.clone();
        let changes = targets.iter().map(|(name, assignment)| (name.clone(), None, Some(*assignment)));
        self.0.set_decision(&key, decision.summary.kind(), Some(decision), changes);
    }

    pub fn task(&mut self, key: WorkloadKey, task: Task) {
        self.0.add_task(key, task);
    }

    pub fn cluster_changes(&mut self, changes: ClusterChanges) {
        self.0.cluster_changes.insert(changes.since(), changes);
    }

    pub fn control(&mut self, control: Control) {
        self.0.control = Arc::new(control);
    }

    pub fn finish(self, revision: Revision) -> Fleet {
        Fleet { revision, ..self.0 }
    }
}
