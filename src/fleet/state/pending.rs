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
    /// How many pods are counted in the queues' `watchers`.
    watching: usize,
    /// The pods that a batch had no time to try. They keep their place in the order.
    untried: OrdSet<QueueOrder>,
    /// The queues whose `lacking_nodes` is not zero.
    lacking_nodes: OrdSet<QueueKey>,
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
    /// The requirements that other pods' coming and going can meet, with how many pods have been tried with each.
    watchers: OrdMap<Arc<PodRequirements>, usize>,
    /// How many are Jobs or in pod groups.
    pub gangs: usize,
    /// How many had quota when they were last tried, and no node.
    pub lacking_nodes: usize,
}

/// What the index needs to know of a waiting pod.
pub(super) struct Waiting {
    pub queue: QueueKey,
    pub order: QueueOrder,
    pub requirements: Arc<PodRequirements>,
    pub is_gang: bool,
    pub is_decided: bool,
    pub lacks_node: bool,
    pub is_untried: bool,
}

impl Waiting {
    fn is_watcher(&self) -> bool {
        self.is_decided && self.requirements.reads_other_pods()
    }
}

impl PendingQueue {
    pub fn untried(&self) -> impl Iterator<Item = &QueueOrder> {
        self.untried.iter().map(|(_, order)| order)
    }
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

    pub fn queue_count(&self) -> usize {
        self.queues.len()
    }

    pub fn lacking_nodes(&self) -> impl Iterator<Item = (&QueueKey, &PendingQueue)> {
        self.lacking_nodes.iter().filter_map(|key| self.queues.get_key_value(key))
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

    pub fn has_watchers(&self) -> bool {
        self.watching > 0
    }

    /// The requirements of waiting pods that have affinity, anti-affinity or a hard spread.
    pub fn watchers(&self) -> impl Iterator<Item = (&QueueKey, &Arc<PodRequirements>)> {
        let queues = self.has_watchers().then_some(&self.queues).into_iter().flatten();
        queues.flat_map(|(key, queue)| queue.watchers.keys().map(move |requirements| (key, requirements)))
    }

    pub(super) fn add(&mut self, pod: Waiting) {
        let is_watcher = pod.is_watcher();
        let Waiting { queue, order, requirements, is_gang, lacks_node, is_untried, .. } = pod;
        if lacks_node && !self.lacking_nodes.contains(&queue) {
            self.lacking_nodes.insert(queue.clone());
        }
        let queue = self.queues.entry(queue).or_default();
        if is_watcher {
            *queue.watchers.entry(requirements.clone()).or_default() += 1;
            self.watching += 1;
        }
        if is_untried {
            queue.untried.insert((order.pod.namespace.clone(), order.clone()));
            self.untried.insert(order.clone());
        }
        queue.by_requirements.entry(requirements).or_default().insert(order.clone());
        queue.order.insert(order);
        queue.gangs += usize::from(is_gang);
        queue.lacking_nodes += usize::from(lacks_node);
        self.waiting += 1;
    }

    pub(super) fn remove(&mut self, pod: &Waiting) {
        let Waiting { queue: key, order, requirements, is_gang, lacks_node, .. } = pod;
        let Some(queue) = self.queues.get_mut(key) else { return };
        if queue.order.remove(order).is_none() {
            return;
        }
        if let Some(alike) = queue.by_requirements.get_mut(requirements) {
            alike.remove(order);
            if alike.is_empty() {
                queue.by_requirements.remove(requirements);
            }
        }
        if pod.is_watcher() {
            match queue.watchers.get_mut(requirements) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(queue.watchers.remove(requirements)),
            }
            self.watching -= 1;
        }
        if self.untried.remove(order).is_some() {
            queue.untried.remove(&(order.pod.namespace.clone(), order.clone()));
        }
        queue.gangs -= usize::from(*is_gang);
        queue.lacking_nodes -= usize::from(*lacks_node);
        if *lacks_node && queue.lacking_nodes == 0 {
            self.lacking_nodes.remove(key);
        }
        self.waiting -= 1;
        if queue.order.is_empty() {
            self.queues.remove(key);
        }
    }

    /// For a local queue that has come or gone.
    pub(super) fn rekey(&mut self, from: &QueueKey, to: QueueKey) {
        if let Some(queue) = self.queues.remove(from) {
            if self.lacking_nodes.remove(from).is_some() {
                self.lacking_nodes.insert(to.clone());
            }
            self.queues.insert(to, queue);
        }
    }
}
