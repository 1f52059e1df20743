//! What happens when a time comes: tolerations and handovers run out, clusters return, taints end and scores expire.

use std::sync::Arc;

use super::{
    objects::{edit, rewrite_taints},
    pass,
    scheduler::Scheduler,
};
use crate::{
    fleet::{
        as_placed::requirements_as_placed,
        cause,
        command::Note,
        dirty::WorkItem,
        edit::taints,
        impact::Edit,
        plan::deadline_at,
        state::{Fleet, PendingEviction},
    },
    model::{Name, Object, Taint, TargetKind, WorkloadKey},
    proto::{Cause, change::removal::Reason},
    schedule::TaintDeadline,
};

/// Evictions that are due at the same moment are decided together, so that their pods go by priority, up to this many.
const MAX_AT_ONCE: usize = 1024;

pub fn fire(scheduler: &mut Scheduler<'_>) {
    while scheduler.fleet().next_deadline().is_some_and(|deadline| deadline <= scheduler.now) {
        let revision = scheduler.fleet().revision();
        // A taint that has ended must be gone before any deadline that it set is looked at.
        if fire_timers(scheduler) {
            pass::settle(scheduler);
        } else {
            // A notice is its preemptor's to end, so its victims' own deadlines wait for that.
            if !mark_due_preemptors(scheduler) {
                mark_due_evictions(scheduler);
            }
            let mut leftovers = pass::run(scheduler, [], &WorkloadKey::default()).items;
            // An eviction that is left stays due. But one with CEL may take many batches, and would hold up later ones.
            leftovers.retain(|(key, _)| may_be_interrupted(scheduler.fleet(), key));
            pass::defer(scheduler, leftovers);
        }
        if scheduler.fleet().revision() == revision || scheduler.is_out_of_time() {
            return;
        }
    }
}

/// Says whether any was due.
fn fire_timers(scheduler: &mut Scheduler<'_>) -> bool {
    let (fleet, now) = (scheduler.fleet(), scheduler.now);
    let due = fleet.deadlines().timers.iter().take_while(|(time, _)| *time <= now).take(MAX_AT_ONCE);
    let objects: Vec<Object> = due.filter_map(|(_, key)| Some(fleet.object(key)?.object.clone())).collect();
    let has_ended = |taint: &Taint| taint.until.is_some_and(|until| until <= now);
    let no_note = Note::default();
    for object in &objects {
        if let Some(ended) = object.taints().iter().find(|taint| has_ended(taint)) {
            rewrite_taints(scheduler, taints::without(object, has_ended), &Note::of_taint(ended));
        } else if let Ok(expired) = scheduler.editor(&no_note, &mut Vec::new()).merge_object(object) {
            let cause = Arc::new(cause::of_score_expiry(object.key()));
            scheduler.apply(Edit { cause, ..edit(scheduler, object.key(), Some(expired), &no_note) });
        }
    }
    !objects.is_empty()
}

/// Marks those whose victims' notice ended first, if any has ended.
fn mark_due_preemptors(scheduler: &mut Scheduler<'_>) -> bool {
    let now = scheduler.now;
    let (fleet, impact) = scheduler.split();
    let notices = &fleet.deadlines().notices;
    let Some((first, _)) = notices.get_min().filter(|(ends, _)| *ends <= now) else { return false };
    let due = notices.iter().take_while(|(ends, _)| ends == first).take(MAX_AT_ONCE);
    for (key, stored) in due.filter_map(|(_, key)| Some((key, fleet.workload(key)?))) {
        impact.dirty.add(key, WorkItem::repair(&cause::of_notice_end(stored.object.key())).urgent());
    }
    true
}

/// Marks the paced eviction whose turn it is, those with the earliest deadline that has come, and the failbacks
/// that are due no later.
fn mark_due_evictions(scheduler: &mut Scheduler<'_>) {
    let now = scheduler.now;
    let (fleet, impact) = scheduler.split();
    let is_in_backlog = |key| fleet.task(key).is_some_and(|task| task.urgent) && may_be_interrupted(fleet, key);
    let paced = fleet.deadlines().paced.get_min().filter(|_| fleet.next_paced_eviction() <= now);
    let paced = paced.filter(|eviction| !is_in_backlog(&eviction.workload));
    let due = fleet.deadlines().upcoming.iter().take_while(|eviction| eviction.deadline <= now);
    let mut due = due.filter(|eviction| !is_in_backlog(&eviction.workload)).peekable();
    let earliest = due.peek().map(|eviction| eviction.deadline);

    let mut mark = |eviction: &PendingEviction, cause: Cause| {
        impact.dirty.clusters.insert(eviction.target.clone());
        impact.dirty.add(&eviction.workload, WorkItem::repair(&cause).urgent().only_dirty_clusters());
    };
    if let Some(eviction) = paced {
        mark(eviction, cause_of(fleet, eviction, cause::of_paced_eviction));
    }
    for eviction in due.take_while(|eviction| Some(eviction.deadline) == earliest).take(MAX_AT_ONCE) {
        mark(eviction, cause_of(fleet, eviction, cause::of_deadline));
    }
    let failbacks = fleet
        .dependents()
        .failbacks
        .iter()
        .take_while(|(time, ..)| *time <= now && earliest.is_none_or(|it| *time <= it));
    for (_, placement, cluster) in failbacks.filter(|(_, key, _)| !is_in_backlog(key)).take(MAX_AT_ONCE) {
        let lost = fleet.decision(placement).and_then(|it| it.summary.lost.iter().find(|lost| lost.name == *cluster));
        let is_return = lost.is_some_and(|lost| lost.check_at == lost.returns_at);
        let cause = if is_return { cause::of_failback(cluster) } else { cause::of_some_deadline(cluster) };
        impact.dirty.add(placement, WorkItem::repair(&cause).urgent());
    }
}

/// Whether its plan can run CEL: its own, or that of a placement to which affinity ties it.
fn may_be_interrupted(fleet: &Fleet, key: &WorkloadKey) -> bool {
    fleet.placement(key).is_some_and(|placement| placement.uses_cel() || !placement.affinities.is_empty())
        || fleet.dependents().followers_of(key).next().is_some()
}

fn cause_of(
    fleet: &Fleet,
    PendingEviction { deadline, workload, target: name }: &PendingEviction,
    describe: fn((TargetKind, &Name), &TaintDeadline<'_>) -> Cause,
) -> Cause {
    let cause = || {
        match fleet.decision(workload)?.summary.moves.iter().find(|it| it.from == *name) {
            Some(handover) if handover.ends_at.is_some() => return Some(cause::of_handover_end(handover)),
            Some(paced) if paced.reason() != Reason::Taint => return Some(cause::of_paced_move(paced)),
            Some(_) | None => {}
        }
        let object = &fleet.workload(workload)?.object;
        let target = fleet.targets(TargetKind::hosting(object.key().kind)).get(name)?;
        let deadline = match object.pod() {
            Some(pod) => {
                let reservation = fleet.decision(workload)?.summary.reservation.as_ref();
                deadline_at(target, &requirements_as_placed(&pod.requirements, reservation).tolerations, *deadline)
            }
            None => deadline_at(target, &object.placement()?.tolerations, *deadline),
        };
        Some(describe((target.kind, name), &deadline?))
    };
    // The taint may have changed since, with the work of following that up still in the backlog.
    cause().unwrap_or_else(|| cause::of_some_deadline(name))
}
