//! The workloads that must be decided again, and how.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{Name, WorkloadKey},
    proto::{Cause, stored::Task},
};

#[derive(Default)]
pub struct DirtySet {
    pub items: BTreeMap<WorkloadKey, WorkItem>,
    /// The clusters that changed or whose deadlines came.
    pub clusters: BTreeSet<Name>,
}

#[derive(Clone)]
pub struct WorkItem {
    pub task: Task,
    /// Only the dirty `clusters` gave rise to it, so a placement that takes every cluster need test no others.
    pub only_dirty_clusters: bool,
    /// The decision's message is rewritten even if nothing else in it changes.
    pub refreshes_message: bool,
}

impl WorkItem {
    /// Keeps the targets that can stay, and replaces the others.
    pub fn repair(cause: &Cause) -> Self {
        Task { cause: Some(cause.clone()), ..Task::default() }.into()
    }

    /// Chooses again from scratch. A placed pod still stays, unless its node is gone.
    pub fn afresh(cause: &Cause) -> Self {
        Task { afresh: true, cause: Some(cause.clone()), ..Task::default() }.into()
    }

    /// It may be an eviction, and goes before other work in the backlog.
    pub fn urgent(mut self) -> Self {
        self.task.urgent = true;
        self
    }

    pub fn only_dirty_clusters(self) -> Self {
        Self { only_dirty_clusters: true, ..self }
    }

    pub fn refreshing_message(self) -> Self {
        Self { refreshes_message: true, ..self }
    }

    pub fn merged_with(mut self, later: Self) -> Self {
        self.merge_with(later);
        self
    }

    pub fn merge_with(&mut self, later: Self) {
        self.only_dirty_clusters &= later.only_dirty_clusters;
        self.refreshes_message |= later.refreshes_message;
        self.task.merge_with(later.task);
    }
}

impl From<Task> for WorkItem {
    fn from(task: Task) -> Self {
        Self { task, only_dirty_clusters: false, refreshes_message: false }
    }
}

impl DirtySet {
    pub fn add(&mut self, workload: &WorkloadKey, item: WorkItem) {
        match self.items.get_mut(workload) {
            Some(earlier) => earlier.merge_with(item),
            None => drop(self.items.insert(workload.clone(), item)),
        }
    }
}
