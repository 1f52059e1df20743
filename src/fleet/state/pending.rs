//! The pods that wait for quota or for a node.
//!
//! Within a queue they are also grouped by their requirements. When one does not fit, nor does the rest of its group, so
//! freed room costs one attempt for each group and not for each pod.

use std::{cmp::Reverse, sync::Arc};

use imbl::{OrdMap, OrdSet};

use crate::model::{Name, PodRequirements, Revision, WorkloadKey};

#[derive(Clone, Default)]
pub struct PendingQueues {
    queues: OrdMap<QueueKey, PendingQueue>,
    waiting: usize,
    /// The pods that a batch had no time to try. They keep their place in the order.
    untried: OrdSet<QueueOrder>,
}

/// One local queue. The default stands for all the pods that use no queue.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueKey {
    /// Empty while the local queue is missing.
    pub cluster_queue: Name,
    pub namespace: Name,
    pub local_queue: Name,
}

#[derive(Clone, Default)]
pub struct PendingQueue {
    pub order: OrdSet<QueueOrder>,
    pub by_requirements: OrdMap<Arc<PodRequirements>, OrdSet<QueueOrder>>,
    /// By namespace.
    untried: OrdSet<(Name, QueueOrder)>,
}

/// A pod's place among the waiting pods. The least goes first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueOrder {
    pub priority: Reverse<i32>,
    pub arrival: Revision,
    pub pod: WorkloadKey,
}

impl QueueKey {
    pub fn is_queued(&self) -> bool {
        !self.namespace.is_empty()
    }
}

impl QueueOrder {
    /// Before every pod.
    pub fn first() -> Self {
        Self { priority: Reverse(i32::MAX), arrival: Revision(0), pod: WorkloadKey::default() }
    }
}

impl PendingQueues {
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn get(&self, key: &QueueKey) -> Option<&PendingQueue> {
        self.queues.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&QueueKey, &PendingQueue)> {
        self.queues.iter()
    }

    pub fn of_cluster_queue<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a QueueKey, &'a PendingQueue)> {
        let first = QueueKey { cluster_queue: name.into(), ..QueueKey::default() };
        self.queues.range(first..).take_while(move |(key, _)| key.cluster_queue == name)
    }

    /// The queues whose pods are served in one order with those of `key`.
    pub fn sharing_with<'a>(&'a self, key: &'a QueueKey) -> impl Iterator<Item = (&'a QueueKey, &'a PendingQueue)> {
        self.of_cluster_queue(&key.cluster_queue)
            .filter(move |(other, _)| !key.cluster_queue.is_empty() || *other == key)
    }

    pub fn has_untried(&self) -> bool {
        !self.untried.is_empty()
    }

    /// The first untried pod that a pod must not overtake: one of higher priority, or an earlier one of its own cluster
    /// queue or, if it has none, of its own namespace. It may overtake the rest, so that namespaces take turns.
    pub fn untried_ahead_of(
        &self,
        key: &QueueKey,
        own: &QueueOrder,
        is_tried: impl Fn(&WorkloadKey) -> bool,
    ) -> Option<QueueOrder> {
        let is_left = |order: &&QueueOrder| !is_tried(&order.pod);
        let higher = self.untried.iter().take_while(|other| other.priority < own.priority).find(is_left);
        let earlier = self.sharing_with(key).filter_map(|(key, queue)| {
            let namespace = if key.is_queued() { &key.namespace } else { &own.pod.namespace };
            let ahead = queue.untried.range((namespace.clone(), QueueOrder::first())..(namespace.clone(), own.clone()));
            ahead.map(|(_, order)| order).find(is_left)
        });
        higher.or_else(|| earlier.min()).cloned()
    }

    pub(super) fn add(&mut self, key: QueueKey, requirements: &Arc<PodRequirements>, order: QueueOrder) {
        let queue = self.queues.entry(key).or_default();
        queue.by_requirements.entry(requirements.clone()).or_default().insert(order.clone());
        queue.order.insert(order);
        self.waiting += 1;
    }

    pub(super) fn mark_untried(&mut self, key: &QueueKey, order: QueueOrder) {
        if let Some(queue) = self.queues.get_mut(key) {
            queue.untried.insert((order.pod.namespace.clone(), order.clone()));
            self.untried.insert(order);
        }
    }

    pub(super) fn remove(&mut self, key: &QueueKey, requirements: &Arc<PodRequirements>, order: &QueueOrder) {
        let Some(queue) = self.queues.get_mut(key) else { return };
        if let Some(alike) = queue.by_requirements.get_mut(requirements) {
            alike.remove(order);
            if alike.is_empty() {
                queue.by_requirements.remove(requirements);
            }
        }
        if self.untried.remove(order).is_some() {
            queue.untried.remove(&(order.pod.namespace.clone(), order.clone()));
        }
        self.waiting -= usize::from(queue.order.remove(order).is_some());
        if queue.order.is_empty() {
            self.queues.remove(key);
        }
    }

    /// For a local queue that has come or gone.
    pub(super) fn rekey(&mut self, from: &QueueKey, to: QueueKey) {
        if let Some(queue) = self.queues.remove(from) {
            self.queues.insert(to, queue);
        }
    }
}
