//! The waiting pods that are to be tried, in order, and how hints add to them.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
};

use crate::{
    fleet::{
        cause::CauseByTarget,
        dirty::WorkItem,
        impact::RequeueHints,
        plan::queues::{CycleWork, goes_by_cycles},
        route::route,
        state::{Fleet, MemberId, PendingQueue, QueueKey, QueueOrder},
    },
    model::{Name, PodLabels, PodRequirements, TargetKind},
    schedule::{Headroom, Slots},
};

#[derive(Default)]
pub struct Attempts {
    pub in_order: BTreeMap<QueueOrder, Attempt>,
    /// By root. A tree's cycles are run when the first of its attempts comes up.
    pub trees: BTreeMap<MemberId, TreeWork>,
    /// All the nodes that have been hinted at, and why.
    pub nodes: Slots,
    pub causes: CauseByTarget,
}

/// Why one pod is tried. It may be for several reasons.
#[derive(Default)]
pub struct Attempt {
    /// It is dirty in its own right.
    pub item: Option<WorkItem>,
    /// It stands for the waiting pods that have its requirements.
    pub retry: Option<Retry>,
    /// It stands for the tree with this root.
    pub tree: Option<MemberId>,
    /// It waits for its victims, and may not need them now.
    pub is_preemptor: bool,
    /// An earlier batch had no time for it, and it must not be overtaken.
    pub is_untried: bool,
}

pub struct Retry {
    queue: QueueKey,
    requirements: Arc<PodRequirements>,
    /// They fitted no node before, so only the nodes that changed can take them.
    pub only_hinted_nodes: bool,
    /// The labels of those that have been tried and that other pods repel. One with other labels may do better.
    repelled: Vec<PodLabels>,
}

#[derive(Default)]
pub struct TreeWork {
    pub cycles: CycleWork,
    /// The queues that have quota for a pod, and are to be tried if one of the hinted nodes might still take it.
    pub lacking_nodes: BTreeSet<Name>,
}

/// The root of a queue that goes by cycles. One does whenever a gang asks.
pub fn tree_of(fleet: &Fleet, cluster_queue: &str, is_gang: bool) -> Option<MemberId> {
    let shape = &fleet.quota_tree().shape;
    shape.queue(cluster_queue).filter(|_| is_gang || goes_by_cycles(fleet, cluster_queue)).map(|id| shape.root(id))
}

impl Attempts {
    /// For a dirty pod that holds nothing, or the leader of a gang that has been reviewed.
    pub fn add_arrival(&mut self, fleet: &Fleet, order: QueueOrder, item: WorkItem) {
        let Some((_, pod)) = fleet.pod(&order.pod) else { return };
        let queue = fleet.queue_of(&order.pod.namespace, pod);
        let is_nominated = fleet.decision(&order.pod).is_some_and(|decision| decision.is_nominated());
        let may_be_tried = pod.is_gang() || (pod.gates.is_empty() && !pod.is_ending() && !is_nominated);
        let tree = queue.is_queued().then(|| tree_of(fleet, &queue.cluster_queue, pod.is_gang())).flatten();
        match tree.filter(|_| may_be_tried && route(fleet, &queue).is_ok()) {
            Some(root) => {
                self.trees.entry(root).or_default().cycles.arrivals.insert(order.pod.clone(), item);
                self.in_order.entry(order).or_default().tree = Some(root);
            }
            None if pod.is_gang() => {}
            None => self.in_order.entry(order).or_default().item = Some(item),
        }
    }

    pub fn add_hinted(&mut self, fleet: &Fleet, hints: &RequeueHints) {
        let nodes = fleet.targets(TargetKind::Node);
        let hinted = nodes.slots_of(hints.nodes.keys());
        self.nodes |= &hinted;
        for (name, cause) in &hints.nodes {
            self.causes.entry(name.clone()).or_insert_with(|| cause.clone());
        }

        let mut headroom = Headroom::new(nodes, &hinted);
        let shape = &fleet.quota_tree().shape;
        for (key, queue) in hinted_queues(fleet, hints) {
            if let Some(id) = shape.queue(&key.cluster_queue).filter(|id| shape.members[*id].needs_cycles) {
                let is_certain = hints.all_queues || (queue.lacking_nodes > 0 && hints.anywhere.is_some());
                if let Some(first) = queue.order.get_min().filter(|_| is_certain || queue.lacking_nodes > 0) {
                    let work = self.add_tree(shape.root(id), first);
                    work.cycles.is_whole |= is_certain;
                    work.lacking_nodes.insert(key.cluster_queue.clone());
                }
                continue;
            }
            for requirements in groups(fleet, key) {
                // A queued pod's flavors add to its selector, so any change to a node may matter to it.
                let is_for_all_nodes = key.is_queued() || hints.reaches_all_nodes(requirements);
                let may_fit = fleet.may_preempt(&requirements.priority) || headroom.may_fit(&requirements.requests);
                if is_for_all_nodes || (may_fit && hints.may_help(requirements)) {
                    self.add_group(fleet, key, requirements, !is_for_all_nodes, Bound::Unbounded);
                }
            }
        }
        for (key, requirements) in &hints.watchers {
            self.add_group(fleet, key, requirements, false, Bound::Unbounded);
        }
        // Quota that one queue frees can go to any queue of its tree.
        let freed = hints.cluster_queues.iter().filter_map(|name| shape.queue(name));
        let freed: BTreeSet<_> = freed.filter(|id| shape.members[*id].needs_cycles).map(|id| shape.root(id)).collect();
        for root in freed {
            if let Some(first) = first_waiting(fleet, root) {
                self.add_tree(root, first).cycles.is_whole = true;
            }
        }
    }

    /// The preemptors that might now fit elsewhere, or that something has happened to the room of.
    pub fn add_preemptors(&mut self, fleet: &Fleet, is_any_node_hinted: bool) {
        let nodes = fleet.targets(TargetKind::Node);
        let mut headroom = Headroom::new(nodes, &self.nodes);
        for (_, key) in &fleet.deadlines().notices {
            let Some(((stored, pod), decision)) = fleet.pod(key).zip(fleet.decision(key)) else { continue };
            let mut kept = decision.summary.nomination.iter().flat_map(|nomination| nomination.nodes.keys());
            let is_affected = is_any_node_hinted
                || pod.queued
                || pod.requirements.reads_other_pods()
                || kept.any(|node| self.causes.contains_key(node.as_str()))
                || (!self.nodes.is_empty() && headroom.may_fit(&pod.requirements.requests));
            // A group is decided whole, under the pod that lists its victims.
            if is_affected && !decision.summary.preempted.is_empty() {
                self.in_order.entry(fleet.queue_order(stored, pod)).or_default().is_preemptor = true;
            }
        }
    }

    /// Every group from some place in the order on. The trees that share keep their own place, in the backlog.
    pub fn add_all_from(&mut self, fleet: &Fleet, first: &QueueOrder) {
        let (nodes, shape) = (fleet.targets(TargetKind::Node), &fleet.quota_tree().shape);
        let mut headroom = Headroom::new(nodes, nodes.all());
        let shares = |key: &QueueKey| shape.queue(&key.cluster_queue).is_some_and(|id| shape.members[id].needs_cycles);
        for (key, _) in fleet.pending().iter().filter(|(key, _)| !shares(key)) {
            for requirements in groups(fleet, key) {
                if key.is_queued()
                    || fleet.may_preempt(&requirements.priority)
                    || headroom.may_fit(&requirements.requests)
                {
                    self.add_group(fleet, key, requirements, false, Bound::Included(first));
                }
            }
        }
    }

    /// After a pod was tried for its group: the next is tried too if it might fare better.
    pub fn go_on(&mut self, fleet: &Fleet, mut retry: Retry, tried: &QueueOrder) {
        if let Some((_, pod)) = fleet.pod(&tried.pod).filter(|(_, pod)| fleet.is_waiting(&tried.pod, pod)) {
            if !fleet.targets(TargetKind::Node).pods.repels(&pod.as_seen) {
                return;
            }
            retry.repelled.push(pod.as_seen.clone());
        }
        self.add_first(fleet, retry, Bound::Excluded(tried));
    }

    pub fn add_tree(&mut self, root: MemberId, at: &QueueOrder) -> &mut TreeWork {
        self.in_order.entry(at.clone()).or_default().tree = Some(root);
        self.trees.entry(root).or_default()
    }

    fn add_group(
        &mut self,
        fleet: &Fleet,
        queue: &QueueKey,
        requirements: &Arc<PodRequirements>,
        only_hinted_nodes: bool,
        from: Bound<&QueueOrder>,
    ) {
        let retry =
            Retry { queue: queue.clone(), requirements: requirements.clone(), only_hinted_nodes, repelled: vec![] };
        self.add_first(fleet, retry, from);
    }

    /// Adds a retry of the group's first pod from some place on.
    fn add_first(&mut self, fleet: &Fleet, retry: Retry, from: Bound<&QueueOrder>) {
        let group = fleet.pending().get(&retry.queue).and_then(|queue| queue.by_requirements.get(&retry.requirements));
        let is_new = |order: &&QueueOrder| {
            retry.repelled.is_empty()
                || fleet.pod(&order.pod).is_some_and(|(_, it)| !retry.repelled.contains(&it.as_seen))
        };
        let first = group.and_then(|pods| pods.range((from.cloned(), Bound::Unbounded)).find(is_new));
        let Some(first) = first else { return };
        if let Some(root) = retry.queue.is_queued().then(|| tree_of(fleet, &retry.queue.cluster_queue, false)).flatten()
        {
            self.add_tree(root, first).cycles.is_whole = true;
            return;
        }
        let earlier = &mut self.in_order.entry(first.clone()).or_default().retry;
        let only_hinted_nodes = retry.only_hinted_nodes && earlier.as_ref().is_none_or(|it| it.only_hinted_nodes);
        *earlier = Some(Retry {
            only_hinted_nodes,
            repelled: if earlier.is_some() { vec![] } else { retry.repelled },
            ..retry
        });
    }

    /// Takes a tree's work, now that it is known whether the hinted nodes still have room.
    pub fn take_tree(&mut self, fleet: &Fleet, root: MemberId) -> Option<CycleWork> {
        let TreeWork { mut cycles, lacking_nodes } = self.trees.remove(&root)?;
        let mut headroom = Headroom::new(fleet.targets(TargetKind::Node), &self.nodes);
        let mut may_fit = |name: &Name| {
            let policy = fleet.cluster_queue(name).map(|queue| queue.preemption);
            let mut groups = fleet.pending().of_cluster_queue(name).flat_map(|(_, queue)| queue.by_requirements.keys());
            policy.is_some_and(|policy| policy.within_queue.or(policy.reclaim).is_some())
                || groups.any(|it| fleet.may_preempt(&it.priority) || headroom.may_fit(&it.requests))
        };
        cycles.is_whole = cycles.is_whole || lacking_nodes.iter().any(&mut may_fit);
        Some(cycles).filter(|cycles| cycles.is_whole || !cycles.arrivals.is_empty())
    }
}

/// The queues that the hints may bear on, apart from the trees in which quota was freed.
fn hinted_queues<'a>(fleet: &'a Fleet, hints: &'a RequeueHints) -> Vec<(&'a QueueKey, &'a PendingQueue)> {
    let (pending, shape) = (fleet.pending(), &fleet.quota_tree().shape);
    let is_of_nodes = !hints.nodes.is_empty() || hints.anywhere.is_some();
    if !is_of_nodes && !hints.all_queues {
        let named = hints.cluster_queues.iter().flat_map(|name| pending.of_cluster_queue(name));
        return named.filter(|(key, _)| key.is_queued()).collect();
    }
    if hints.all_queues || shape.plain_queues.len() >= pending.queue_count() {
        return pending.iter().filter(|(key, _)| is_of_nodes || key.is_queued()).collect();
    }
    // A node matters to a queue that goes by cycles only if it has quota, and there may be thousands that have none.
    let plain = shape.plain_queues.iter().map(|id| shape.members[*id].name.as_str()).chain([""]);
    let needs_cycles =
        |key: &QueueKey| shape.queue(&key.cluster_queue).is_some_and(|id| shape.members[id].needs_cycles);
    let lacking_nodes = pending.lacking_nodes().filter(|(key, _)| needs_cycles(key));
    plain.flat_map(|name| pending.of_cluster_queue(name)).chain(lacking_nodes).collect()
}

/// The first workload that waits in a tree, and whose queue is open.
pub fn first_waiting(fleet: &Fleet, root: MemberId) -> Option<&QueueOrder> {
    let members = &fleet.quota_tree().shape.members;
    let queues = members[root].queues.iter().flat_map(|id| fleet.pending().of_cluster_queue(&members[*id].name));
    let mut heads: Vec<_> = queues.filter_map(|(key, queue)| Some((queue.order.get_min()?, key))).collect();
    heads.sort_unstable();
    heads.into_iter().find(|(_, key)| route(fleet, key).is_ok()).map(|(order, _)| order)
}

/// The distinct requirements of a queue's pods, or none if the queue is blocked.
fn groups<'a>(fleet: &'a Fleet, key: &QueueKey) -> impl Iterator<Item = &'a Arc<PodRequirements>> + use<'a> {
    let open = fleet.pending().get(key).filter(|_| !key.is_queued() || route(fleet, key).is_ok());
    open.into_iter().flat_map(|queue| queue.by_requirements.keys())
}
