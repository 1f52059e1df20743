//! What a simulated command must do first when the fleet is a snapshot of another system. No live write comes here.

use std::sync::Arc;

use super::{objects::end_decision, scheduler::Scheduler};
use crate::fleet::{
    cause::{self, Verb},
    command::{Command, Submission},
    dirty::WorkItem,
    route::head_of,
};

/// A workload that is asked about is decided by Berth, even if it is unchanged and the snapshot has a decision for it.
pub fn reopen_imported(scheduler: &mut Scheduler<'_>, command: &Command) {
    for Submission { object, .. } in workloads(command) {
        let key = object.key().workload();
        if !scheduler.fleet().decision(&key).is_some_and(|decision| decision.is_imported()) {
            continue;
        }
        let cause = cause::of_edit(object.key(), Verb::Changed, &command.note);
        let is_unchanged = scheduler.fleet().object(object.key()).is_some_and(|stored| stored.object == *object);
        match object.pod() {
            Some(pod) if pod.node_name.is_none() && !pod.is_job => {
                end_decision(scheduler, &key, "it is decided afresh", cause)
            }
            Some(_) => scheduler.impact.dirty.add(&key, WorkItem::repair(&cause).refreshing_message()),
            None if is_unchanged => scheduler.impact.dirty.add(&key, WorkItem::afresh(&cause).refreshing_message()),
            None => {}
        }
    }
}

/// Nobody has yet tried the snapshot's pods that are ahead of a stated pod in a strict queue.
pub fn requeue_undecided_ahead(scheduler: &mut Scheduler<'_>, command: &Command) {
    let (fleet, impact) = scheduler.split();
    for Submission { object, .. } in workloads(command) {
        let Some((_, pod)) = fleet.pod(&object.key().workload()) else { continue };
        let queue = fleet.queue_of(&object.key().namespace, pod).cluster_queue;
        if fleet.cluster_queue(&queue).is_some_and(|queue| queue.strict)
            && head_of(fleet, &queue).is_some_and(|head| fleet.decision(&head.pod).is_none())
        {
            impact
                .hints
                .for_cluster_queue(&queue, &Arc::new(cause::of_edit(object.key(), Verb::Changed, &command.note)));
        }
    }
}

fn workloads(command: &Command) -> impl Iterator<Item = &Submission> {
    command.submissions().iter().filter(|submission| submission.object.key().kind.is_workload())
}
