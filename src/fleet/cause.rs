//! What set a change off, as data and in a sentence.

use std::{collections::BTreeMap, sync::Arc};

use super::command::Note;
use crate::{
    model::{Kind, Name, ObjectKey, Severity, Taint, TargetKind, WorkloadKey},
    proto::{Cause, cause::Type, change::removal::Reason, stored::Move},
    schedule::{TaintDeadline, TargetChange, TargetDiff},
};

/// Why each of some targets changed.
pub type CauseByTarget = BTreeMap<Name, Arc<Cause>>;

#[derive(Clone, Copy)]
pub enum Verb {
    Created,
    Changed,
    Deleted,
    Pruned,
}

fn new(kind: Type, object: Option<&ObjectKey>, message: String, note: Note) -> Cause {
    let Note { reason, actor, traceparent, forced } = note;
    let object = object.map(ObjectKey::to_message);
    Cause { r#type: kind.into(), object, taint: String::new(), reason, actor, message, traceparent, forced }
}

fn of_taint(kind: Type, (target, name): (TargetKind, &Name), taint: &Taint, message: String, note: Note) -> Cause {
    let key = ObjectKey::global(target.kind(), name.clone());
    Cause { taint: taint.to_string(), ..new(kind, Some(&key), message, note) }
}

pub fn of_edit(key: &ObjectKey, verb: Verb, note: &Note) -> Cause {
    let (kind, verb) = match verb {
        Verb::Created => (Type::Applied, "created"),
        Verb::Changed => (Type::Applied, "changed"),
        Verb::Deleted => (Type::Deleted, "deleted"),
        Verb::Pruned => (Type::Pruned, "pruned"),
    };
    new(kind, Some(key), format!("{key} was {verb}"), note.clone())
}

/// Names the most severe taint that came or went. A soft taint moves nothing, so it is named only if it is all that
/// changed.
pub fn of_retainting(target: (TargetKind, &Name), diff: &TargetDiff, note: &Note) -> Option<Cause> {
    let only_soft = diff.changes.iter().all(|it| !matches!(it, TargetChange::TaintAdded | TargetChange::TaintRemoved));
    if only_soft && !diff.changes.is_empty() {
        return None;
    }
    [Severity::Evicts, Severity::Bars, Severity::Discourages].into_iter().find_map(|severity| {
        let added = diff.taints_added.iter().find(|taint| taint.severity() == severity);
        let removed = diff.taints_removed.iter().find(|taint| taint.severity() == severity);
        let of_added = added.map(|taint| of_new_taint(target, taint, note.clone()));
        of_added.or_else(|| removed.map(|taint| of_removed_taint(target, taint, note.clone())))
    })
}

pub fn of_new_taint(target @ (kind, name): (TargetKind, &Name), taint: &Taint, note: Note) -> Cause {
    match taint.is_for_silence() {
        true if taint.until.is_some() => of_taint(
            Type::HeartbeatResumed,
            target,
            taint,
            format!("{kind} {name} was heard again, and is recovering"),
            note,
        ),
        true => of_taint(Type::HeartbeatLost, target, taint, format!("{kind} {name} fell silent"), note),
        false => of_taint(Type::TaintAdded, target, taint, format!("{kind} {name} was tainted {taint}"), note),
    }
}

fn of_removed_taint(target @ (kind, name): (TargetKind, &Name), taint: &Taint, note: Note) -> Cause {
    match taint.is_for_silence() {
        true => of_taint(Type::HeartbeatResumed, target, taint, format!("{kind} {name} was heard again"), note),
        false => of_taint(Type::TaintRemoved, target, taint, format!("{kind} {name} lost the taint {taint}"), note),
    }
}

pub fn of_deadline(target @ (kind, name): (TargetKind, &Name), deadline: &TaintDeadline<'_>) -> Cause {
    let taint = deadline.taint;
    let message = match deadline.tolerated {
        true => format!("the toleration of {taint} on {kind} {name} ran out"),
        false => format!("the taint {taint} on {kind} {name} began"),
    };
    of_taint(Type::Deadline, target, taint, message, Note::of_taint(taint))
}

pub fn of_paced_eviction(target @ (kind, name): (TargetKind, &Name), deadline: &TaintDeadline<'_>) -> Cause {
    let message = format!("the eviction from {kind} {name} for {} had its turn", deadline.taint);
    Cause { message, ..of_deadline(target, deadline) }
}

pub fn of_some_deadline(target: &str) -> Cause {
    new(Type::Deadline, None, format!("a deadline on {target} came"), Note::default())
}

pub fn of_failback(cluster: &Name) -> Cause {
    of_cluster_deadline(cluster, format!("cluster {cluster} has been feasible for long enough to fail back to"))
}

pub fn of_handover_end(Move { from, to, .. }: &Move) -> Cause {
    of_cluster_deadline(from, format!("the time for the handover from {from} to {to} ran out"))
}

pub fn of_paced_move(Move { from, .. }: &Move) -> Cause {
    of_cluster_deadline(from, format!("the move from cluster {from} had its turn"))
}

fn of_cluster_deadline(cluster: &str, message: String) -> Cause {
    new(Type::Deadline, Some(&ObjectKey::global(Kind::ManagedCluster, cluster)), message, Note::default())
}

pub fn of_reassignment(reason: Reason, note: &Note) -> Cause {
    match reason {
        Reason::Rollback => new(Type::RolledBack, None, "placements were rolled back".into(), note.clone()),
        _ => new(Type::Rebalanced, None, "placements were rebalanced".into(), note.clone()),
    }
}

pub fn of_adoption(workload: &ObjectKey, note: &Note) -> Cause {
    new(Type::Adopted, Some(workload), format!("{workload} adopted a decision"), note.clone())
}

pub fn of_approval(placement: &WorkloadKey, note: &Note) -> Cause {
    new(
        Type::Approved,
        Some(&placement.object(Kind::Placement)),
        format!("the move of {placement} was approved"),
        note.clone(),
    )
}

pub fn of_readiness(placement: &WorkloadKey, cluster: &Name, note: &Note) -> Cause {
    new(
        Type::Ready,
        Some(&placement.object(Kind::Placement)),
        format!("{placement} was reported ready on {cluster}"),
        note.clone(),
    )
}

/// It keeps the note of whatever let the preemptor go ahead.
pub fn of_preemption(preemptor: &ObjectKey, Cause { reason, actor, traceparent, forced, .. }: Cause) -> Cause {
    let note = Note { reason, actor, traceparent, forced };
    new(Type::Preempted, Some(preemptor), format!("{preemptor} preempted others"), note)
}

pub fn of_notice_end(preemptor: &ObjectKey) -> Cause {
    new(Type::Deadline, Some(preemptor), format!("the notice to the victims of {preemptor} ran out"), Note::default())
}

pub fn of_score_expiry(key: &ObjectKey) -> Cause {
    new(Type::ScoreExpired, Some(key), format!("{key} passed its validUntil"), Note::default())
}

pub fn of_brake_tripping(kind: TargetKind) -> Cause {
    new(Type::HeartbeatLost, None, format!("so many {kind}s are silent that the brake tripped"), Note::default())
}

pub fn of_brake_release(kind: TargetKind) -> Cause {
    new(Type::BrakeReleased, None, format!("few enough {kind}s are silent that the brake let go"), Note::default())
}
