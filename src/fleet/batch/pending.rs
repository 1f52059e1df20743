//! Giving room and quota to the pods that want them, by priority and then by arrival.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    mem::take,
    ops::Bound,
    sync::Arc,
};

use super::scheduler::Scheduler;
use crate::{
    fleet::{
        dirty::WorkItem,
        impact::RequeueHints,
        plan::Pass,
        route::route,
        state::{Fleet, QueueKey, QueueOrder},
    },
    model::{PodRequirements, Revision, TargetKind, WorkloadKey},
    proto::stored::{QueuePosition, Task},
    schedule::{Headroom, Slots},
};

/// Why one pod is tried. It may be for both reasons.
#[derive(Default)]
struct Attempt {
    /// It is dirty in its own right.
    item: Option<WorkItem>,
    /// It stands for the waiting pods that have its requirements.
    retry: Option<Retry>,
}

struct Retry {
    queue: QueueKey,
    requirements: Arc<PodRequirements>,
    /// They fitted no node before, so only the nodes that changed can take them.
    only_hinted_nodes: bool,
}

#[derive(Default)]
struct Attempts(BTreeMap<QueueOrder, Attempt>);

/// Tries the `arrivals`, which are dirty pods that hold nothing, and the waiting pods that might now fit.
///
/// All go in one order, so that an arrival never takes room that was freed for a pod ahead of it. Of the waiting pods
/// with equal requirements only the first is tried, and the next only if that one is placed. A group is not tried at all
/// if no hint bears on it, or if it asks for more than any of the nodes has free.
///
/// When time is up, two things are left. Arrivals go to `leftovers`, and so to the backlog; they keep their place in the
/// order, as far as `PendingQueues::untried_ahead_of` says. For the retries, the place that was reached is logged, and
/// the next pass goes on from there on all nodes, as the hints are not stored. Says whether any retries are left.
pub fn schedule(
    scheduler: &mut Scheduler<'_>,
    arrivals: Vec<(QueueOrder, WorkItem)>,
    leftovers: &mut Vec<(WorkloadKey, WorkItem)>,
) -> bool {
    let hints = take(&mut scheduler.impact.hints);
    if arrivals.is_empty() && hints.is_empty() {
        return false;
    }
    try_in_order(scheduler, &hints, arrivals, leftovers) && !hints.is_empty()
}

/// Goes on with the retries that an earlier pass left.
pub fn resume(scheduler: &mut Scheduler<'_>) {
    try_in_order(scheduler, &RequeueHints::default(), Vec::new(), &mut Vec::new());
    scheduler.log_completed();
}

fn try_in_order(
    scheduler: &mut Scheduler<'_>,
    hints: &RequeueHints,
    arrivals: Vec<(QueueOrder, WorkItem)>,
    leftovers: &mut Vec<(WorkloadKey, WorkItem)>,
) -> bool {
    let fleet = scheduler.fleet();
    let hinted_nodes = fleet.targets(TargetKind::Node).slots_of(hints.nodes.keys());
    let unfinished = fleet.control().requeue.clone();
    let mut attempts = Attempts::default();
    attempts.add_hinted(fleet, hints, &hinted_nodes);
    if unfinished.is_some() {
        let position = fleet.control().requeue_from.filter(|_| !hints.reordered);
        attempts.add_all_from(fleet, &position.map_or_else(QueueOrder::first, order_at));
    }
    for (order, item) in arrivals {
        attempts.0.entry(order).or_default().item = Some(item);
    }
    let cause = hints.cause.as_deref().cloned().or_else(|| unfinished.as_ref()?.cause.clone()).unwrap_or_default();
    let no_clusters = BTreeSet::new();
    let (now, out_of_time) = (scheduler.now, scheduler.out_of_time);
    let pass = Pass { now, out_of_time, dirty_clusters: &no_clusters, nodes: None, causes: &hints.nodes };

    let mut has_begun = false;
    while !(has_begun && scheduler.is_out_of_time())
        && let Some(next) = attempts.0.first_entry()
    {
        has_begun = true;
        let ahead = untried_ahead_of(scheduler, next.key());
        let (order, Attempt { item, retry }) = ahead.map_or_else(|| next.remove_entry(), |it| (it, Attempt::default()));
        let only_hinted_nodes = item.is_none() && retry.as_ref().is_some_and(|retry| retry.only_hinted_nodes);
        let pass = Pass { nodes: only_hinted_nodes.then_some(&hinted_nodes), ..pass };
        // Only CEL can interrupt a decision, and a pod has none.
        let _ = scheduler.decide(&order.pod, item.unwrap_or_else(|| WorkItem::repair(&cause)), &pass);
        let fleet = scheduler.fleet();
        if let Some(retry) = retry.filter(|_| fleet.decision(&order.pod).is_some_and(|it| it.holds_anything())) {
            attempts.add_first(fleet, retry, Bound::Excluded(&order));
        }
    }

    let first_left =
        attempts.0.iter().find(|(_, attempt)| attempt.retry.is_some()).map(|(order, _)| position_of(order));
    if first_left.is_some() || unfinished.is_some() {
        let since = scheduler.fleet().revision().next().0;
        scheduler.edit_control(|control| {
            let begun = || unfinished.unwrap_or(Task { since, cause: Some(cause), ..Task::default() });
            control.requeue = first_left.is_some().then(begun);
            control.requeue_from = first_left;
        });
    }
    leftovers.extend(attempts.0.into_iter().filter_map(|(order, attempt)| Some((order.pod, attempt.item?))));
    first_left.is_some()
}

fn untried_ahead_of(scheduler: &Scheduler<'_>, order: &QueueOrder) -> Option<QueueOrder> {
    let fleet = Some(scheduler.fleet()).filter(|fleet| fleet.pending().has_untried())?;
    let queue = fleet.queue_of(&order.pod.namespace, fleet.pod(&order.pod)?.1);
    fleet.pending().untried_ahead_of(&queue, order, |pod| scheduler.has_completed(pod))
}

impl Attempts {
    fn add_hinted(&mut self, fleet: &Fleet, hints: &RequeueHints, hinted_nodes: &Slots) {
        let mut headroom = Headroom::new(fleet.targets(TargetKind::Node), hinted_nodes);
        for queue in hints.queues(fleet) {
            for requirements in groups(fleet, queue) {
                if queue.is_queued() || (headroom.may_fit(&requirements.requests) && hints.may_help(requirements)) {
                    let only_hinted_nodes = !queue.is_queued();
                    let retry = Retry { queue: queue.clone(), requirements: requirements.clone(), only_hinted_nodes };
                    self.add_first(fleet, retry, Bound::Unbounded);
                }
            }
        }
    }

    fn add_all_from(&mut self, fleet: &Fleet, first: &QueueOrder) {
        let nodes = fleet.targets(TargetKind::Node);
        let mut headroom = Headroom::new(nodes, nodes.all());
        for (queue, _) in fleet.pending().iter() {
            for requirements in groups(fleet, queue).filter(|it| queue.is_queued() || headroom.may_fit(&it.requests)) {
                let retry =
                    Retry { queue: queue.clone(), requirements: requirements.clone(), only_hinted_nodes: false };
                self.add_first(fleet, retry, Bound::Included(first));
            }
        }
    }

    /// Adds a retry of the group's first pod from some place on.
    fn add_first(&mut self, fleet: &Fleet, retry: Retry, from: Bound<&QueueOrder>) {
        let group = fleet.pending().get(&retry.queue).and_then(|queue| queue.by_requirements.get(&retry.requirements));
        let Some(first) = group.and_then(|pods| pods.range((from.cloned(), Bound::Unbounded)).next()) else { return };
        let earlier = &mut self.0.entry(first.clone()).or_default().retry;
        if earlier.as_ref().is_none_or(|earlier| earlier.only_hinted_nodes) {
            *earlier = Some(retry);
        }
    }
}

/// The distinct requirements of a queue's pods, or none if the queue is blocked.
fn groups<'a>(fleet: &'a Fleet, key: &QueueKey) -> impl Iterator<Item = &'a Arc<PodRequirements>> + use<'a> {
    let open = fleet.pending().get(key).filter(|_| !key.is_queued() || route(fleet, key).is_ok());
    open.into_iter().flat_map(|queue| queue.by_requirements.keys())
}

fn position_of(order: &QueueOrder) -> QueuePosition {
    QueuePosition { priority: order.priority.0, arrival: order.arrival.0 }
}

fn order_at(QueuePosition { priority, arrival }: QueuePosition) -> QueueOrder {
    QueueOrder { priority: Reverse(priority), arrival: Revision(arrival), pod: WorkloadKey::default() }
}
