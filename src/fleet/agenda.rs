//! What a change leaves to be decided.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{Name, WorkloadKey},
    proto::{Cause, stored::Task},
};

#[derive(Default)]
pub struct Agenda {
    pub items: BTreeMap<WorkloadKey, Item>,
    /// The clusters that changed or whose deadlines came.
    pub clusters: BTreeSet<Name>,
}

#[derive(Clone)]
pub struct Item {
    pub task: Task,
    /// Only the agenda's `clusters` gave rise to it, so a placement that takes every cluster need test no others.
    pub narrow: bool,
    /// The workload itself was edited, so its message is put right even if nothing else changes.
    pub edited: bool,
}

impl Item {
    /// Keeps the targets that can stay, and replaces the others.
    pub fn repair(cause: &Cause) -> Self {
        Task { cause: Some(cause.clone()), ..Task::default() }.into()
    }

    /// Chooses again from scratch. A placed pod still stays, unless its node is gone.
    pub fn afresh(cause: &Cause) -> Self {
        Task { afresh: true, cause: Some(cause.clone()), ..Task::default() }.into()
    }

    pub fn urgent(mut self) -> Self {
        self.task.urgent = true;
        self
    }

    pub fn narrow(self) -> Self {
        Self { narrow: true, ..self }
    }

    pub fn edited(self) -> Self {
        Self { edited: true, ..self }
    }

    pub fn absorb(&mut self, other: Self) {
        self.narrow &= other.narrow;
        self.edited |= other.edited;
        self.task.absorb(other.task);
    }
}

impl From<Task> for Item {
    fn from(task: Task) -> Self {
        Self { task, narrow: false, edited: false }
    }
}

impl Task {
    /// Becomes the one task that does the work of both. The first cause stands, unless only the other is an eviction's.
    pub fn absorb(&mut self, other: Self) {
        let Self { afresh, urgent, since, cause, adopted } = other;
        if urgent && !self.urgent {
            self.cause = cause;
        }
        // An adopted decision stands, whatever else arrives with it.
        self.adopted.extend(adopted);
        self.afresh = (self.afresh || afresh) && self.adopted.is_empty();
        self.urgent |= urgent;
        self.since = self.since.min(since);
    }
}

impl Agenda {
    pub fn add(&mut self, workload: &WorkloadKey, item: Item) {
        match self.items.get_mut(workload) {
            Some(earlier) => earlier.absorb(item),
            None => drop(self.items.insert(workload.clone(), item)),
        }
    }
}

/// Where a waiting pod might now fit, though it did not before.
#[derive(Default)]
pub struct Opening {
    pub nodes: BTreeSet<Name>,
    pub queues: BTreeSet<Name>,
    pub anywhere: bool,
    /// That of the first thing that opened. `None` while nothing has.
    pub cause: Option<Cause>,
}

impl Opening {
    pub fn on_node(&mut self, node: &Name, cause: &Cause) {
        self.nodes.insert(node.clone());
        self.blame(cause);
    }

    pub fn in_queue(&mut self, cluster_queue: &str, cause: &Cause) {
        self.queues.insert(cluster_queue.into());
        self.blame(cause);
    }

    pub fn everywhere(&mut self, cause: &Cause) {
        self.anywhere = true;
        self.blame(cause);
    }

    fn blame(&mut self, cause: &Cause) {
        self.cause.get_or_insert_with(|| cause.clone());
    }
}
