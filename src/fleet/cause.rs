//! What set a change off, as data and in a sentence.

use super::Note;
use crate::{
    model::{Object, ObjectKey, Taint, Target, TargetKind},
    proto::{Cause, cause::Type},
    schedule::TaintDeadline,
};

fn new(kind: Type, object: Option<&ObjectKey>, message: String, note: Note) -> Cause {
    let Note { reason, actor, traceparent } = note;
    let object = object.map(ObjectKey::to_message);
    Cause { r#type: kind.into(), object, taint: String::new(), reason, actor, message, traceparent }
}

fn of_taint(kind: Type, target: &Target, taint: &Taint, message: String, note: Note) -> Cause {
    let key = ObjectKey::global(target.kind.kind(), target.name.clone());
    Cause { taint: taint.to_string(), ..new(kind, Some(&key), message, note) }
}

pub fn of_edit(key: &ObjectKey, before: Option<&Object>, after: Option<&Object>, note: &Note) -> Cause {
    let targets = before.and_then(Object::target).zip(after.and_then(Object::target));
    if let Some(cause) = targets.and_then(|(before, after)| of_retainting(before, after, note)) {
        return cause;
    }
    let (kind, verb) = match (before, after) {
        (_, None) => (Type::Deleted, "deleted"),
        (None, Some(_)) => (Type::Applied, "created"),
        (Some(_), Some(_)) => (Type::Applied, "changed"),
    };
    new(kind, Some(key), format!("{key} was {verb}"), note.clone())
}

fn of_retainting(before: &Target, after: &Target, note: &Note) -> Option<Cause> {
    let only_in = |these: &Target, others: &Target| {
        these.taints.iter().find(|taint| !others.taints.iter().any(|other| other.same_taint(taint))).cloned()
    };
    let subject = format!("{} {}", after.kind, after.name);
    let (kind, message, taint) = match (only_in(after, before), only_in(before, after)) {
        (Some(added), _) if added.is_for_silence() => (Type::HeartbeatLost, format!("{subject} fell silent"), added),
        (Some(added), _) => (Type::TaintAdded, format!("{subject} was tainted {added}"), added),
        (None, Some(gone)) if gone.is_for_silence() => {
            (Type::HeartbeatResumed, format!("{subject} was heard again"), gone)
        }
        (None, Some(gone)) => (Type::TaintRemoved, format!("{subject} lost the taint {gone}"), gone),
        (None, None) => return None,
    };
    Some(of_taint(kind, after, &taint, message, note.clone()))
}

/// The note is that of whoever set the taint.
pub fn of_deadline(target: &Target, notice: &TaintDeadline<'_>, was_paced: bool) -> Cause {
    let (taint, subject) = (notice.taint, format!("{} {}", target.kind, target.name));
    let message = match (was_paced, notice.tolerated) {
        (true, _) => format!("the eviction from {subject} for {taint} had its turn"),
        (false, true) => format!("the toleration of {taint} on {subject} ran out"),
        (false, false) => format!("the taint {taint} on {subject} began"),
    };
    let origin = taint.origin.clone();
    let note = Note { reason: origin.reason, actor: origin.actor, traceparent: origin.traceparent };
    of_taint(Type::Deadline, target, taint, message, note)
}

pub fn of_score_expiry(key: &ObjectKey) -> Cause {
    new(Type::ScoreExpired, Some(key), format!("{key} passed its validUntil"), Note::default())
}

pub fn of_brake(kind: TargetKind, is_on: bool) -> Cause {
    let (kind, message) = match is_on {
        true => (Type::HeartbeatLost, format!("so many {kind}s are silent that the brake tripped")),
        false => (Type::BrakeReleased, format!("few enough {kind}s are silent that the brake let go")),
    };
    new(kind, None, message, Note::default())
}
