//! Storing and deleting one object, and noting what follows from it.

use std::sync::Arc;

use super::scheduler::Scheduler;
use crate::{
    fleet::{
        cause::{self, Verb},
        command::{Note, Written},
        dirty::WorkItem,
        edit::Merged,
        impact::Edit,
        plan::{
            Planner, Proposal,
            pods::{PodScheduler, release_pods_of},
        },
        state::Fleet,
    },
    model::{Kind, Object, ObjectKey, Pod, Refusal, Revision, TargetKind, WorkloadKey},
    proto::Cause,
    schedule::TargetDiff,
};

/// The object, what became of it, and its own revision.
pub type WriteResult = (ObjectKey, Written, Revision);

pub fn put(scheduler: &mut Scheduler<'_>, object: Object, note: &Note) -> WriteResult {
    let key = object.key().clone();
    let stored = scheduler.fleet().object(&key).cloned();
    let before = stored.as_ref().map(|stored| &stored.object);
    let written = match before {
        None => Written::Created,
        Some(before) if *before == object => Written::Unchanged,
        Some(_) => Written::Changed,
    };
    let revision = match &stored {
        Some(stored) if written == Written::Unchanged => stored.revision,
        _ => scheduler.fleet().revision().next(),
    };
    if key.kind.is_workload() {
        put_workload(scheduler, before, object, note);
    } else if written != Written::Unchanged {
        scheduler.apply(edit(scheduler, &key, Some(object), note));
    }
    (key, written, revision)
}

pub fn put_merged(scheduler: &mut Scheduler<'_>, merged: Merged, note: &Note) -> WriteResult {
    let key = merged.object().key();
    match &merged {
        Merged::Update(_) => {}
        Merged::Reschedule(_) => {
            let cause = cause::of_edit(key, Verb::Changed, note);
            // A Job's pods go with it, or it would be taken to run, and so to have its quota.
            let pods = scheduler.fleet().pods_of_job(&key.workload()).filter(|_| key.kind == Kind::Job);
            let is_placed = |pod: &&WorkloadKey| scheduler.fleet().decision(pod).is_some_and(|it| it.holds_anything());
            for pod in Vec::from_iter(pods.filter(is_placed).cloned()) {
                end_decision(scheduler, &pod, "its Job changed, and waits again", cause.clone());
            }
            let why = if key.kind == Kind::Job {
                "the Job changed, and waits again"
            } else {
                "the pod changed before it was bound"
            };
            end_decision(scheduler, &key.workload(), why, cause);
        }
        Merged::Successor(_) => {
            delete(scheduler, key, note);
        }
    }
    put(scheduler, merged.object().clone(), note)
}

/// Stores a target whose taints Berth itself has changed. Removing a taint, or adding that of silence, cannot make a
/// stored target invalid.
pub fn rewrite_taints(scheduler: &mut Scheduler<'_>, target: Result<Object, Refusal>, note: &Note) {
    debug_assert!(target.is_ok(), "{target:?}");
    if let Ok(target) = target {
        put(scheduler, target, note);
    }
}

pub fn delete(scheduler: &mut Scheduler<'_>, key: &ObjectKey, note: &Note) -> WriteResult {
    delete_as(scheduler, key, Verb::Deleted, note)
}

pub fn delete_as(scheduler: &mut Scheduler<'_>, key: &ObjectKey, verb: Verb, note: &Note) -> WriteResult {
    if scheduler.fleet().object(key).is_none() {
        return (key.clone(), Written::Unchanged, Revision(0));
    }
    if key.kind.is_workload() {
        let cause = cause::of_edit(key, verb, note);
        let (fleet, impact) = scheduler.split();
        impact.hints.before_pod_edit(fleet, &key.workload(), &cause);
        let pod = fleet.object(key).and_then(|stored| stored.object.pod().cloned());
        end_decision(scheduler, &key.workload(), "the workload ended", cause.clone());
        scheduler.log_edit(key, None);
        if let Some(pod) = pod {
            leave_gang(scheduler, &key.workload(), &pod, &cause);
        }
    } else {
        scheduler.apply(edit(scheduler, key, None, note));
    }
    (key.clone(), Written::Deleted, scheduler.fleet().revision())
}

/// On a hub they go with the cluster's namespace. Left here, they would score a later cluster of the same name.
pub fn delete_scores_of(scheduler: &mut Scheduler<'_>, cluster: &str, note: &Note) -> Vec<WriteResult> {
    let scores = scheduler.fleet().objects_in(Kind::AddOnPlacementScore, cluster);
    let keys: Vec<_> = scores.map(|stored| stored.object.key().clone()).collect();
    keys.iter().map(|key| delete(scheduler, key, note)).collect()
}

/// The one place where the two versions of an object are compared. The result travels with the edit.
pub fn edit(scheduler: &Scheduler<'_>, key: &ObjectKey, after: Option<Object>, note: &Note) -> Edit {
    let before = scheduler.fleet().object(key).map(|stored| stored.object.clone());
    let [old, new] = [&before, &after].map(|object| object.as_ref().and_then(Object::target).map(AsRef::as_ref));
    let diff = TargetDiff::between(old, new);
    let verb = match (&before, &after) {
        (_, None) => Verb::Deleted,
        (None, Some(_)) => Verb::Created,
        (Some(_), Some(_)) => Verb::Changed,
    };
    let retainting = TargetKind::of(key.kind).and_then(|kind| cause::of_retainting((kind, &key.name), &diff, note));
    let cause = Arc::new(retainting.unwrap_or_else(|| cause::of_edit(key, verb, note)));
    Edit { key: key.clone(), revision: scheduler.fleet().revision().next(), before, after, diff, cause }
}

pub fn end_decision(scheduler: &mut Scheduler<'_>, key: &WorkloadKey, why: &str, cause: Cause) {
    let mut planner = Planner::new(scheduler.fleet(), scheduler.now);
    planner.end(key, why, cause);
    scheduler.record(planner.finish());
}

fn put_workload(scheduler: &mut Scheduler<'_>, before: Option<&Object>, object: Object, note: &Note) {
    let key = object.key().workload();
    let is_changed = before != Some(&object);
    // Stating a workload again is how a caller retries one that is still in the backlog, or was set aside.
    let is_decided = || scheduler.fleet().decision(&key).is_some_and(|decision| !decision.is_set_aside());
    if !is_changed && is_decided() && !can_return(scheduler, &key) {
        return;
    }
    let cause = cause::of_edit(object.key(), if before.is_some() { Verb::Changed } else { Verb::Created }, note);
    if let Some(pod) = object.pod() {
        let (fleet, impact) = scheduler.split();
        impact.hints.before_pod_edit(fleet, &key, &cause);
        if let Some(before) = before.and_then(Object::pod) {
            impact.hints.before_change_in_place(fleet, &key, before, pod, &cause);
            let is_nominated = fleet.decision(&key).is_some_and(|decision| decision.is_nominated());
            if is_nominated && (before.requirements != pod.requirements || before.queue_name() != pod.queue_name()) {
                end_decision(scheduler, &key, "it changed while room was kept for it", cause.clone());
            }
        }
    }
    if let Some(placement) = before.and_then(Object::placement).filter(|_| is_changed) {
        let (fleet, impact) = scheduler.split();
        impact.before_placement_edit(fleet, &key, placement, &cause);
    }
    if is_changed {
        scheduler.log_edit(object.key(), Some(object.clone()));
    }
    if let Some(pod) = object.pod() {
        let before = before.and_then(Object::pod).map(AsRef::as_ref);
        observe_node(scheduler, &key, before, pod, &cause);
        if before.is_some_and(|before| is_resized(before, pod)) && pod.node_name.is_none() && !pod.is_gang() {
            decide_now(scheduler, &key, &cause, |pod| pod.resized());
        }
        if let Some(before) = before.filter(|before| before.job != pod.job || before.group != pod.group) {
            leave_gang(scheduler, &key, before, &cause);
        }
        if pod.is_job && pod.is_ending() {
            leave_gang(scheduler, &key, pod, &cause);
        }
    }
    // Labels are no part of what a placement reads, so changing only them moves nothing.
    let spec =
        |object: &Object| object.placement().map(|placement| (placement.encoded_spec.clone(), placement.options));
    let is_afresh = object.placement().is_some() && !(is_changed && before.and_then(spec) == spec(&object));
    let item = if is_afresh { WorkItem::afresh(&cause) } else { WorkItem::repair(&cause) };
    scheduler.impact.dirty.add(&key, item.refreshing_message());
}

/// This takes no scheduling, and it cannot be deferred: the room must be taken before another pod is given it.
fn observe_node(scheduler: &mut Scheduler<'_>, key: &WorkloadKey, before: Option<&Pod>, pod: &Pod, cause: &Cause) {
    let Some(node) = pod.node_name.as_ref().filter(|_| !pod.is_finished()) else { return };
    let is_there = scheduler.fleet().decision(key).is_some_and(|decision| decision.node() == Some(node));
    let is_news = match before.filter(|before| before.node_name == pod.node_name) {
        None => true,
        Some(before) if is_there => is_resized(before, pod) || before.queue_name() != pod.queue_name(),
        // The stored pod still names the node that it was evicted from.
        Some(_) => can_return(scheduler, key),
    };
    if is_news {
        decide_now(scheduler, key, cause, |pod| pod.observe(node));
    }
}

pub fn decide_now(
    scheduler: &mut Scheduler<'_>,
    key: &WorkloadKey,
    cause: &Cause,
    propose: impl FnOnce(&PodScheduler<'_>) -> Option<Proposal>,
) {
    let mut planner = Planner::new(scheduler.fleet(), scheduler.now);
    if let Some(proposal) = PodScheduler::new(scheduler.fleet(), key, scheduler.now).and_then(|it| propose(&it)) {
        planner.decide(key, proposal, cause.clone());
    }
    scheduler.record(planner.finish());
}

/// For a pod that is no longer in its gang as it was, or a Job that no longer decides for its pods.
fn leave_gang(scheduler: &mut Scheduler<'_>, key: &WorkloadKey, was: &Pod, cause: &Cause) {
    if was.is_job {
        let mut planner = Planner::new(scheduler.fleet(), scheduler.now);
        release_pods_of(key, cause, &mut planner);
        scheduler.record(planner.finish());
    } else if let Some(leader) = scheduler.fleet().gang_leader(key, was) {
        scheduler.impact.dirty.add(&leader, WorkItem::repair(cause));
    }
}

fn can_return(scheduler: &Scheduler<'_>, key: &WorkloadKey) -> bool {
    PodScheduler::new(scheduler.fleet(), key, scheduler.now).is_some_and(|pod| pod.can_return())
}

fn is_resized(before: &Pod, after: &Pod) -> bool {
    before.requirements.requests != after.requirements.requests
}

pub fn check_revision(fleet: &Fleet, key: &ObjectKey, expected: Option<Revision>) -> Result<(), Refusal> {
    let Some(expected) = expected else { return Ok(()) };
    let message = match fleet.object(key).map(|stored| stored.revision) {
        actual if actual.unwrap_or_default() == expected => return Ok(()),
        Some(actual) if expected == Revision(0) => format!("{key} already exists, at revision {actual}"),
        Some(actual) => format!("{key} is at revision {actual}, not {expected}"),
        None => format!("there is no {key}"),
    };
    // In a dry run, the revision that is expected may be one that this replica has yet to read.
    Err(Refusal::conflict(message).within("expectedRevision").for_absence())
}
