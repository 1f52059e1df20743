//! The pods whose decisions an edit touches for certain. A placed pod is looked at only if it might be evicted.

use super::{Edit, Edits};
use crate::{
    fleet::{
        dirty::{DirtySet, WorkItem},
        route::route,
        state::{Fleet, QueueKey},
    },
    model::{Body, Decision, Kind, StopPolicy, TargetKind, WorkloadKey},
    proto::{decision::State, stored::Delta},
};

pub fn mark_dirty(all @ Edits { before, after, edits }: &Edits<'_>, dirty: &mut DirtySet) {
    for edit in *edits {
        match edit.key.kind {
            Kind::Node if edit.diff.may_evict() => mark_occupants(after, edit, dirty),
            Kind::ClusterQueue | Kind::LocalQueue => mark_drained(after, edit, dirty),
            _ => {}
        }
    }
    if let Some(edit) = edits.iter().find(|edit| is_of_queues(edit)) {
        mark_rerouted(all, edit, dirty);
    }
    let is_new_queue =
        |edit: &&Edit| edit.before.is_none() && matches!(edit.key.kind, Kind::ClusterQueue | Kind::LocalQueue);
    if let Some(edit) = edits.iter().find(is_new_queue) {
        mark_running_without_quota(after, edit, dirty);
    }
    // With no nodes at all, quota alone admits a pod. With any, it must find one.
    let has_nodes = |fleet: &Fleet| !fleet.targets(TargetKind::Node).all().is_empty();
    if has_nodes(before) != has_nodes(after)
        && let Some(edit) = edits.iter().find(|edit| edit.key.kind == Kind::Node)
    {
        after.quota().all_holders().for_each(|pod| dirty.add(pod, WorkItem::repair(&edit.cause)));
        let waiting = after.pending().iter().flat_map(|(_, queue)| &queue.order);
        waiting.for_each(|order| dirty.add(&order.pod, WorkItem::repair(&edit.cause).refreshing_message()));
    }
}

/// Whether it can open or block a queue, or change its quota.
pub fn is_of_queues(edit: &Edit) -> bool {
    matches!(
        edit.key.kind,
        Kind::Namespace | Kind::ResourceFlavor | Kind::Topology | Kind::Cohort | Kind::ClusterQueue | Kind::LocalQueue
    )
}

/// For what a preemption leaves to do, once the decision is recorded.
pub fn after_decision(fleet: &Fleet, delta: &Delta, dirty: &mut DirtySet) {
    let (Some(before), Some(cause)) = (&delta.before, &delta.cause) else { return };
    let after = delta.after.as_ref();
    // The victims that are left must drop their notice.
    if before.nomination.is_some() && after.is_none_or(|after| after.nomination != before.nomination) {
        let victims = before.preempted.iter().map(WorkloadKey::from);
        let is_placed = |key: &WorkloadKey| fleet.decision(key).is_some_and(|decision| decision.holds_anything());
        victims.filter(is_placed).for_each(|victim| dirty.add(&victim, WorkItem::repair(cause)));
    }
    // A victim has yet to look for another place, and a pod that was evicted for any reason has yet to try preempting.
    let Some(after) = after.filter(|it| it.kind().runs_on_nodes() && it.state() != State::Placed) else { return };
    let may_preempt =
        || fleet.pod(&delta.key()).is_some_and(|(_, pod)| fleet.is_preemption_on(&pod.requirements.priority));
    let is_evicted = delta.targets.iter().any(|target| target.after.is_none()) && may_preempt();
    let is_waiting = after.reservation.is_none() && after.nomination.is_none() && !after.satisfied;
    if is_waiting && (is_evicted || before.nomination.is_some() || after.reason == Decision::PREEMPTED) {
        dirty.add(&delta.key(), WorkItem::repair(cause));
    }
}

fn mark_occupants(fleet: &Fleet, edit: &Edit, dirty: &mut DirtySet) {
    let item = if edit.after.is_some() { WorkItem::repair } else { WorkItem::afresh };
    for pod in fleet.targets(TargetKind::Node).occupants(&edit.key.name) {
        dirty.add(pod, item(&edit.cause).urgent());
    }
}

/// When a drain ends, the pods that stay put and are still there lose their mark.
fn mark_drained(fleet: &Fleet, edit: &Edit, dirty: &mut DirtySet) {
    for object in edit.after.iter().chain(&edit.before) {
        let cluster_queue = match object.body() {
            Body::ClusterQueue(queue) if queue.stop == StopPolicy::HoldAndDrain => &edit.key.name,
            Body::LocalQueue(queue) if queue.stop == StopPolicy::HoldAndDrain => &queue.cluster_queue,
            _ => continue,
        };
        fleet.quota().holders(cluster_queue).for_each(|pod| dirty.add(pod, WorkItem::repair(&edit.cause).urgent()));
    }
}

/// When a queue is blocked or unblocked, every pod in it waits for something else than its decision says.
fn mark_rerouted(Edits { before, after, .. }: &Edits<'_>, edit: &Edit, dirty: &mut DirtySet) {
    for (key, queue) in after.pending().iter().filter(|(key, _)| key.is_queued()) {
        let local_queue = before.local_queue(&key.namespace, &key.local_queue);
        let cluster_queue = local_queue.map(|queue| queue.cluster_queue.clone()).unwrap_or_default();
        if route(before, &QueueKey { cluster_queue, ..key.clone() }).err() != route(after, key).err() {
            let item = WorkItem::repair(&edit.cause).refreshing_message();
            queue.order.iter().for_each(|order| dirty.add(&order.pod, item.clone()));
        }
    }
}

/// Pods that were recorded as running before their queue existed use its quota too.
fn mark_running_without_quota(fleet: &Fleet, edit: &Edit, dirty: &mut DirtySet) {
    let queued = fleet
        .objects_of(Kind::Pod)
        .chain(fleet.objects_of(Kind::Job))
        .filter(|stored| stored.object.pod().is_some_and(|pod| pod.queued));
    for key in queued.map(|stored| stored.object.key().workload()) {
        if fleet.decision(&key).is_some_and(|it| it.node().is_some() && it.summary.reservation.is_none()) {
            dirty.add(&key, WorkItem::repair(&edit.cause).urgent());
        }
    }
}
