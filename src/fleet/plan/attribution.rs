//! Which of a write's changes is the cause of one decision's change.
//!
//! A write may change many targets, and one target in several ways. A workload is marked dirty for the first change that
//! might affect it, but only its proposal shows which one did.

use super::proposal::Proposal;
use crate::{
    fleet::{
        cause::{self, CauseByTarget},
        command::Note,
    },
    model::{TargetKind, WorkloadKey},
    proto::{Cause, cause::Type, change::removal::Reason, decision::Hold, stored::TargetDelta},
};

/// `first` is the cause for which the workload was marked dirty.
pub fn cause_of(proposal: &Proposal, key: &WorkloadKey, first: Cause, causes: &CauseByTarget) -> Cause {
    // A deadline, the brake and an edit of the workload itself each concern this workload already.
    let Some(object) = first.object.as_ref().filter(|_| first.r#type() != Type::Deadline && !is_own_edit(&first, key))
    else {
        return first;
    };
    // A held target goes because its hold ended, and not because of the taint that has long been there.
    let was_unheld = |target: &&TargetDelta| target.before.is_some_and(|before| before.held() == Hold::Unspecified);
    let mut lost = proposal.changes.iter().filter(was_unheld).filter(|target| target.after.is_none());
    let kind = TargetKind::hosting(proposal.summary.kind());

    if let Some((target, taint)) = &proposal.eviction
        && object.kind() == kind.kind()
        && lost.clone().any(|lost| lost.name == *target)
    {
        let is_named = object.name == *target && first.taint == taint.to_string();
        return if is_named { first } else { cause::of_new_taint((kind, target), taint, Note::of_taint(taint)) };
    }
    let known = |target: &TargetDelta| causes.get(target.name.as_str()).map(|cause| Cause::clone(cause));
    if let Some(cause) = lost.find_map(|target| known(target).filter(|_| target.reason() != Reason::Score)) {
        return cause;
    }
    if object.kind() == kind.kind() && proposal.changes.iter().any(|target| target.name == object.name) {
        return first;
    }
    let (gained, others): (Vec<_>, Vec<_>) = proposal.changes.iter().partition(|target| target.before.is_none());
    gained.into_iter().chain(others).find_map(known).unwrap_or(first)
}

pub fn is_own_edit(cause: &Cause, key: &WorkloadKey) -> bool {
    let object = cause.object.as_ref();
    object.is_some_and(|it| it.kind().is_workload() && it.namespace == key.namespace && it.name == key.name)
}
