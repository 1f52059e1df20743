//! What a caller can ask of a fleet, and what it is told.

use std::sync::Arc;

use super::{Fleet, Stored};
use crate::model::{
    Decision, Effect, Kind, Name, Object, ObjectKey, Revision, Selector, Taint, TargetKind, WorkloadKey,
};

#[derive(Debug, Clone)]
pub struct Command {
    pub action: Action,
    pub note: Note,
}

/// Who asked, and why. It goes into the history.
#[derive(Debug, Clone, Default)]
pub struct Note {
    pub reason: String,
    pub actor: String,
    pub traceparent: String,
}

/// A `Revision` beside a key makes the write conditional on it.
#[derive(Debug, Clone)]
pub enum Action {
    /// No two have the same key.
    Apply(Vec<Submission>),
    /// Takes only the status of each.
    Report(Vec<Submission>),
    Place(Submission),
    Delete(Vec<(ObjectKey, Option<Revision>)>),
    Release(WorkloadKey, Option<Revision>),
    AddTaint(Selection, Taint),
    RemoveTaint(Selection, Name, Option<Effect>),
}

/// An object as a caller stated it.
#[derive(Debug, Clone)]
pub struct Submission {
    pub object: Object,
    /// 0 means that there must be no such object.
    pub expected: Option<Revision>,
    /// Where it came from, for a refusal.
    pub origin: String,
}

#[derive(Debug, Clone)]
pub enum Selection {
    Named(TargetKind, Vec<Name>),
    Matching(TargetKind, Selector),
}

impl Command {
    /// About how many bytes it holds.
    pub fn weight(&self) -> usize {
        const PER_ITEM: usize = 256;
        let submitted = |submission: &Submission| submission.object.bytes().len() + PER_ITEM;
        match &self.action {
            Action::Apply(submissions) | Action::Report(submissions) => submissions.iter().map(submitted).sum(),
            Action::Place(submission) => submitted(submission),
            Action::Delete(_) | Action::Release(..) | Action::AddTaint(..) | Action::RemoveTaint(..) => {
                PER_ITEM * (self.keys().len() + 1)
            }
        }
    }

    /// The objects that it names.
    pub fn keys(&self) -> Vec<ObjectKey> {
        let key = |submission: &Submission| submission.object.key().clone();
        match &self.action {
            Action::Apply(submissions) | Action::Report(submissions) => submissions.iter().map(key).collect(),
            Action::Place(submission) => vec![key(submission)],
            Action::Delete(deletions) => deletions.iter().map(|(key, _)| key.clone()).collect(),
            Action::Release(workload, _) => vec![workload.object(Kind::Placement), workload.object(Kind::Pod)],
            Action::AddTaint(selection, _) | Action::RemoveTaint(selection, ..) => match selection {
                Selection::Named(kind, names) => {
                    names.iter().map(|name| ObjectKey::global(kind.kind(), name.clone())).collect()
                }
                Selection::Matching(..) => vec![],
            },
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub revision: Revision,
    /// Some of its work is in the backlog, so its caller is answered only once the fleet has settled `revision`.
    pub deferred: bool,
    /// What became of each object that the command named or selected, in order, and the object's own revision.
    pub written: Vec<(ObjectKey, Written, Revision)>,
    pub warnings: Vec<String>,
    /// For `Place`: the workload as it is stored, and its decision.
    pub placed: Option<(Stored, Option<Arc<Decision>>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Created,
    Changed,
    Unchanged,
    Deleted,
}

impl Outcome {
    /// Brings it up to a later fleet, in which the deferred work is done.
    pub fn catch_up(&mut self, fleet: &Fleet) {
        self.revision = fleet.revision();
        if let Some((stored, decision)) = &mut self.placed {
            *decision = fleet.decision(&stored.object.key().workload()).cloned().or(decision.take());
        }
    }
}
