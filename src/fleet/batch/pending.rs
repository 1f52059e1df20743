//! Giving room and quota to the pods that want them, by priority and then by arrival.

use std::{cmp::Reverse, collections::BTreeSet, mem::take};

use super::{
    attempts::{Attempt, Attempts, first_waiting, tree_of},
    scheduler::Scheduler,
};
use crate::{
    fleet::{
        dirty::WorkItem,
        plan::{Pass, plan_cycles, queues::CycleWork},
        route::route,
        state::{MemberId, QueueOrder},
    },
    model::{Revision, WorkloadKey},
    proto::{
        Cause,
        stored::{QueuePosition, Task},
    },
};

/// What there was no time for.
#[derive(Default)]
pub struct Left {
    /// The arrivals that were given, and that go pod by pod.
    pub arrivals: Vec<(WorkloadKey, WorkItem)>,
    /// The rest, of which the caller may not know. It must go to the backlog.
    pub others: Vec<(WorkloadKey, WorkItem)>,
    /// Whether retries are left. That is already logged.
    pub requeue: bool,
}

/// Tries the `arrivals`, which are dirty pods that hold nothing and dirty gangs, and the waiting pods that might now fit.
///
/// All go in one order, so that an arrival never takes room that was freed for a pod ahead of it. Of the waiting pods
/// with equal requirements only the first is tried, and the next only if that one is placed. A group is not tried at all
/// if no hint bears on it, or if it asks for more than any of the nodes has free. Placing or evicting one pod can let
/// another in, so the hints that each decision raises join in, until nothing moves. A tree of queues that goes by cycles
/// is tried whole, when the first of its pods comes up.
///
/// When time is up, three things are left. Arrivals go to the backlog; they keep their place in the order, as far as
/// `PendingQueues::untried_ahead_of` says. For the retries, the place that was reached is logged, and the next pass goes
/// on from there on all nodes, as the hints are not stored. For a tree, one of its pods gets a task that is `afresh`.
pub fn schedule(scheduler: &mut Scheduler<'_>, arrivals: Vec<(QueueOrder, WorkItem)>) -> Left {
    let is_hinted = !scheduler.impact.hints.is_empty();
    if arrivals.is_empty() && !is_hinted {
        return Left::default();
    }
    let had_requeue = scheduler.fleet().control().requeue.is_some();
    let left = try_in_order(scheduler, arrivals);
    Left { requeue: left.requeue && (is_hinted || !had_requeue), ..left }
}

/// Goes on with the retries that an earlier pass left.
pub fn resume(scheduler: &mut Scheduler<'_>) -> Left {
    let left = try_in_order(scheduler, Vec::new());
    scheduler.log_completed();
    left
}

struct Round<'s, 'a> {
    scheduler: &'s mut Scheduler<'a>,
    attempts: Attempts,
    /// That of the first hint, which is the cause of what the retries decide.
    cause: Option<Cause>,
    /// There have been hints since the preemptors were last added, and whether any was for every node.
    has_news: Option<bool>,
}

fn try_in_order(scheduler: &mut Scheduler<'_>, arrivals: Vec<(QueueOrder, WorkItem)>) -> Left {
    let unfinished = scheduler.fleet().control().requeue.clone();
    let position = scheduler.fleet().control().requeue_from.filter(|_| !scheduler.impact.hints.reordered);
    let mut round = Round { scheduler, attempts: Attempts::default(), cause: None, has_news: None };
    round.take_hints();
    round.add_preemptors();
    if let Some(unfinished) = &unfinished {
        round.attempts.add_all_from(round.scheduler.fleet(), &position.map_or_else(QueueOrder::first, order_at));
        round.cause = round.cause.or(unfinished.cause.clone());
    }
    for (order, item) in arrivals {
        round.attempts.add_arrival(round.scheduler.fleet(), order, item);
    }

    let mut has_begun = false;
    while !(has_begun && round.scheduler.is_out_of_time())
        && let Some((order, attempt)) = round.next()
    {
        has_begun |= round.attempt(&order, attempt);
        round.take_hints();
        if round.attempts.in_order.is_empty() {
            round.add_preemptors();
        }
    }
    round.add_preemptors();
    round.finish(unfinished)
}

impl Round<'_, '_> {
    fn take_hints(&mut self) {
        if self.scheduler.impact.hints.is_empty() {
            return;
        }
        let hints = take(&mut self.scheduler.impact.hints);
        self.attempts.add_hinted(self.scheduler.fleet(), &hints);
        self.has_news = self.has_news.max(Some(hints.anywhere.is_some()));
        self.cause = self.cause.take().or(hints.cause.as_deref().cloned());
    }

    /// There may be many, and each landing is news to all, so they are added only when there is nothing else to try.
    fn add_preemptors(&mut self) {
        if let Some(is_any_node_hinted) = self.has_news.take() {
            self.attempts.add_preemptors(self.scheduler.fleet(), is_any_node_hinted);
        }
    }

    fn next(&mut self) -> Option<(QueueOrder, Attempt)> {
        let (order, attempt) = self.attempts.in_order.first_key_value()?;
        // A tree's run sees to its own untried pods.
        let is_for_itself = attempt.item.is_some() || attempt.retry.is_some();
        match is_for_itself.then(|| untried_ahead_of(self.scheduler, order)).flatten() {
            Some(ahead) => Some((ahead, Attempt { is_untried: true, ..Attempt::default() })),
            None => self.attempts.in_order.pop_first(),
        }
    }

    /// Says whether there was anything to do.
    fn attempt(
        &mut self,
        order: &QueueOrder,
        Attempt { item, retry, tree, is_preemptor, is_untried }: Attempt,
    ) -> bool {
        let fleet = self.scheduler.fleet();
        let work = tree.and_then(|root| Some((root, self.attempts.take_tree(fleet, root)?)));
        let has_work = work.is_some();
        if let Some((root, work)) = work {
            self.run_cycles(root, order, work);
        }
        if item.is_none() && retry.is_none() && !is_preemptor && !is_untried {
            return has_work;
        }
        let fleet = self.scheduler.fleet();
        let Some((_, pod)) = fleet.pod(&order.pod) else { return true };
        let only_hinted_nodes = item.is_none() && retry.as_ref().is_some_and(|retry| retry.only_hinted_nodes);
        let item = item.unwrap_or_else(|| WorkItem::repair(&self.cause.clone().unwrap_or_default()));
        let leader = fleet.gang_leader(&order.pod, pod);
        let queue =
            fleet.queue_of(&order.pod.namespace, leader.iter().find_map(|it| fleet.pod(it)).map_or(pod, |it| it.1));
        // Its queue may have come to go by cycles since it was added, if a gang has been evicted into it.
        let root = tree_of(fleet, &queue.cluster_queue, leader.is_some());
        let root = root.filter(|_| fleet.is_waiting(&order.pod, pod) && route(fleet, &queue).is_ok());
        if root.is_none() || leader.is_some() {
            let (now, out_of_time, no_clusters) = (self.scheduler.now, self.scheduler.out_of_time, BTreeSet::new());
            let nodes = only_hinted_nodes.then_some(&self.attempts.nodes);
            let pass = Pass { now, out_of_time, dirty_clusters: &no_clusters, nodes, causes: &self.attempts.causes };
            // Only CEL can interrupt a decision, and a pod has none.
            let _ = self.scheduler.decide(&order.pod, item.clone(), &pass);
        }
        match (root, retry) {
            (Some(root), retry) => {
                let task = self.scheduler.fleet().task(&order.pod).cloned().map(WorkItem::from);
                let item = task.into_iter().chain([item]).reduce(WorkItem::merged_with);
                let arrivals = item.map(|item| (leader.unwrap_or(order.pod.clone()), item)).into_iter().collect();
                self.run_cycles(root, order, CycleWork { arrivals, is_whole: retry.is_some() });
            }
            (None, Some(retry)) => self.attempts.go_on(self.scheduler.fleet(), retry, order),
            (None, None) => {}
        }
        true
    }

    fn run_cycles(&mut self, root: MemberId, at: &QueueOrder, work: CycleWork) {
        // The run reads which pods are still untried.
        self.scheduler.log_completed();
        let (now, out_of_time, no_clusters) = (self.scheduler.now, self.scheduler.out_of_time, BTreeSet::new());
        let pass = Pass { now, out_of_time, dirty_clusters: &no_clusters, nodes: None, causes: &self.attempts.causes };
        let (plan, left) =
            plan_cycles(self.scheduler.fleet(), root, work, &self.cause.clone().unwrap_or_default(), &pass);
        self.scheduler.record(plan);
        if left.is_whole || !left.arrivals.is_empty() {
            let work = &mut self.attempts.add_tree(root, at).cycles;
            work.is_whole |= left.is_whole;
            work.arrivals.extend(left.arrivals);
        }
    }

    fn finish(self, unfinished: Option<Task>) -> Left {
        let Self { scheduler, mut attempts, cause, .. } = self;
        let cause = cause.unwrap_or_default();
        let first_left =
            attempts.in_order.iter().find(|(_, it)| it.retry.is_some()).map(|(order, _)| position_of(order));
        if first_left.is_some() || unfinished.is_some() {
            let since = scheduler.fleet().revision().next().0;
            scheduler.edit_control(|control| {
                let begun = || unfinished.unwrap_or(Task { since, cause: Some(cause.clone()), ..Task::default() });
                control.requeue = first_left.is_some().then(begun);
                control.requeue_from = first_left;
            });
        }
        let mut left = Left { requeue: first_left.is_some(), ..Left::default() };
        let fleet = scheduler.fleet();
        for root in Vec::from_iter(attempts.trees.keys().copied()) {
            let Some(CycleWork { arrivals, is_whole }) = attempts.take_tree(fleet, root) else { continue };
            left.others.extend(arrivals);
            let first = first_waiting(fleet, root).filter(|_| is_whole);
            left.others.extend(first.map(|order| (order.pod.clone(), WorkItem::afresh(&cause))));
        }
        for (order, Attempt { item, is_preemptor, .. }) in attempts.in_order {
            left.others.extend(is_preemptor.then(|| (order.pod.clone(), WorkItem::repair(&cause))));
            left.arrivals.extend(item.map(|item| (order.pod, item)));
        }
        left
    }
}

fn untried_ahead_of(scheduler: &Scheduler<'_>, order: &QueueOrder) -> Option<QueueOrder> {
    let fleet = Some(scheduler.fleet()).filter(|fleet| fleet.pending().has_untried())?;
    let queue = fleet.queue_of(&order.pod.namespace, fleet.pod(&order.pod)?.1);
    fleet.pending().untried_ahead_of(&queue, order, |pod| scheduler.has_completed(pod))
}

fn position_of(order: &QueueOrder) -> QueuePosition {
    QueuePosition { priority: order.priority.0, arrival: order.arrival.0 }
}

fn order_at(QueuePosition { priority, arrival }: QueuePosition) -> QueueOrder {
    QueueOrder { priority: Reverse(priority), arrival: Revision(arrival), pod: WorkloadKey::default() }
}
