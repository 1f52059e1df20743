//! The pods that wait for quota or for a node.
//!
//! Within a line they are also grouped by their needs. When one does not fit, nor does the rest of its group, so the
//! cost of freed room follows the number of distinct needs and not the number of pods.

use std::{cmp::Reverse, sync::Arc};

use imbl::{OrdMap, OrdSet};

use crate::model::{Name, PodRequirements, Revision, WorkloadKey};

#[derive(Clone, Default)]
pub struct Lines {
    lines: OrdMap<LineKey, Line>,
    waiting: usize,
}

/// The default is the line of the pods that use no queue.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LineKey {
    /// Empty while the local queue is missing.
    pub cluster_queue: Name,
    pub namespace: Name,
    pub local_queue: Name,
}

#[derive(Clone, Default)]
pub struct Line {
    pub order: OrdSet<Ticket>,
    pub by_requirements: OrdMap<Arc<PodRequirements>, OrdSet<Ticket>>,
}

/// A pod's place in line. The least goes first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub priority: Reverse<i32>,
    pub arrival: Revision,
    pub pod: WorkloadKey,
}

impl LineKey {
    pub fn is_queued(&self) -> bool {
        !self.namespace.is_empty()
    }
}

impl Lines {
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn get(&self, key: &LineKey) -> Option<&Line> {
        self.lines.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&LineKey, &Line)> {
        self.lines.iter()
    }

    pub fn of_queue<'a>(&'a self, cluster_queue: &'a str) -> impl Iterator<Item = (&'a LineKey, &'a Line)> {
        let first = LineKey { cluster_queue: cluster_queue.into(), ..LineKey::default() };
        self.lines.range(first..).take_while(move |(key, _)| key.cluster_queue == cluster_queue)
    }

    pub(super) fn join(&mut self, key: LineKey, requirements: &Arc<PodRequirements>, ticket: Ticket) {
        let line = self.lines.entry(key).or_default();
        line.by_requirements.entry(requirements.clone()).or_default().insert(ticket.clone());
        line.order.insert(ticket);
        self.waiting += 1;
    }

    pub(super) fn leave(&mut self, key: &LineKey, requirements: &Arc<PodRequirements>, ticket: &Ticket) {
        let Some(line) = self.lines.get_mut(key) else { return };
        if let Some(alike) = line.by_requirements.get_mut(requirements) {
            alike.remove(ticket);
            if alike.is_empty() {
                line.by_requirements.remove(requirements);
            }
        }
        self.waiting -= usize::from(line.order.remove(ticket).is_some());
        if line.order.is_empty() {
            self.lines.remove(key);
        }
    }

    /// For a local queue that has come or gone.
    pub(super) fn reroute(&mut self, from: &LineKey, to: LineKey) {
        if let Some(line) = self.lines.remove(from) {
            self.lines.insert(to, line);
        }
    }
}
