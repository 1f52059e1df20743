//! What a caller can ask of a fleet, and what it is told.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use super::{
    disruption::Losses,
    state::{Fleet, Stored},
};
use crate::model::{
    Body, Decision, Effect, Kind, Name, Object, ObjectKey, Revision, Selector, Taint, TargetKind, Time, WorkloadKey,
};
use crate::proto::{Disruption, change::removal::Reason, stored::Delta};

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
    /// The guard is not to check it.
    pub forced: bool,
}

impl Note {
    /// That of whoever set the taint.
    pub fn of_taint(taint: &Taint) -> Self {
        let origin = taint.origin.clone();
        Self { reason: origin.reason, actor: origin.actor, traceparent: origin.traceparent, forced: false }
    }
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
    /// A rebalance or a rollback, with what each placement is to have.
    Reassign(Reason, BTreeMap<WorkloadKey, Shares>),
    /// With the version of the decision that the caller saw.
    Approve(WorkloadKey, Option<u64>),
    ReportReady(WorkloadKey, Name),
}

/// Replicas by cluster. Every share is 0 for a placement that has no `replicas`.
pub type Shares = BTreeMap<String, u32>;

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
            Action::Delete(_)
            | Action::Release(..)
            | Action::AddTaint(..)
            | Action::RemoveTaint(..)
            | Action::Reassign(..)
            | Action::Approve(..)
            | Action::ReportReady(..) => PER_ITEM * (self.keys().len() + 1),
        }
    }

    /// The objects that it names.
    pub fn keys(&self) -> Vec<ObjectKey> {
        let key = |submission: &Submission| submission.object.key().clone();
        match &self.action {
            Action::Apply(submissions) | Action::Report(submissions) => submissions.iter().map(key).collect(),
            Action::Place(submission) => vec![key(submission)],
            Action::Delete(deletions) => deletions.iter().map(|(key, _)| key.clone()).collect(),
            Action::Release(workload, _) => {
                [Kind::Placement, Kind::Pod, Kind::Job].map(|kind| workload.object(kind)).into()
            }
            Action::Reassign(_, placements) => placements.keys().map(|key| key.object(Kind::Placement)).collect(),
            Action::Approve(key, _) | Action::ReportReady(key, _) => vec![key.object(Kind::Placement)],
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
    /// Where the rest of its work is. Its caller is answered once [`Self::is_settled_in`] says so.
    pub deferred: BTreeSet<Deferred>,
    /// What became of each object that the command named or selected, in order, and the object's own revision.
    pub written: Vec<(ObjectKey, Written, Revision)>,
    pub warnings: Vec<String>,
    /// For a command about one workload: the workload as it is stored, and its decision.
    pub placed: Option<(Stored, Option<Arc<Decision>>)>,
    pub disruption: Disruption,
    pub(super) losses: Losses,
    /// The fleet as the command left it, if its deferred work may take more targets.
    pub(super) unsettled: Option<Unsettled>,
}

#[derive(Clone)]
pub(super) struct Unsettled(pub Box<Fleet>);

impl fmt::Debug for Unsettled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the fleet at revision {}", self.0.revision())
    }
}

/// A part of the backlog.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deferred {
    Namespace(Name),
    AnyNamespace,
    Requeue,
    ClusterChanges,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Written {
    Created,
    Changed,
    Unchanged,
    Deleted,
}

/// With their positions as given. Each kind comes after those that it reads, and pods arrive oldest first.
pub fn in_apply_order(submissions: &[Submission]) -> Vec<(usize, &Submission)> {
    let mut ordered: Vec<_> = submissions.iter().enumerate().collect();
    ordered.sort_by_cached_key(|(_, Submission { object, .. })| {
        (object.key().kind.apply_rank(), object.pod().and_then(|pod| pod.created).unwrap_or(Time::LAST))
    });
    ordered
}

/// The clusters that OCM had chosen, by placement.
pub fn adoptions(submissions: &[Submission]) -> BTreeMap<WorkloadKey, BTreeSet<Name>> {
    let mut adoptions = BTreeMap::<_, BTreeSet<_>>::new();
    for Submission { object, .. } in submissions {
        if let Body::Adoption { placement, clusters } = object.body() {
            let key = WorkloadKey::new(object.key().namespace.clone(), placement.clone());
            adoptions.entry(key).or_default().extend(clusters.iter().cloned());
        }
    }
    adoptions
}

impl Outcome {
    /// Whether the work that the command deferred is done. Another namespace's backlog does not keep it waiting.
    pub fn is_settled_in(&self, fleet: &Fleet) -> bool {
        let revision = self.revision;
        !self.deferred.iter().any(|part| match part {
            Deferred::Namespace(namespace) => fleet.backlog().has_task_from(revision, Some(namespace)),
            Deferred::AnyNamespace => fleet.backlog().has_task_from(revision, None),
            Deferred::Requeue => fleet.control().requeue.as_ref().is_some_and(|task| task.since <= revision.0),
            Deferred::ClusterChanges => fleet.cluster_changes().get_min().is_some_and(|(since, _)| *since <= revision),
        })
    }

    /// Brings it up to a later fleet, in which the deferred work is done.
    pub fn catch_up(&mut self, fleet: &Fleet) {
        self.revision = fleet.revision();
        // That work may be done by any replica, so what it did is read from the decisions. Writes whose deferred work is
        // done together therefore share their counts.
        if let Some(Unsettled(earlier)) = self.unsettled.take() {
            let is_anywhere = self.deferred.iter().any(|part| !matches!(part, Deferred::Namespace(_)));
            for (key, [before, after]) in fleet.decisions_changed_since(&earlier) {
                if is_anywhere || self.deferred.contains(&Deferred::Namespace(key.namespace.clone())) {
                    self.losses.add(&Delta::between(key, before, after), Time::LAST);
                }
            }
        }
        self.disruption = self.losses.so_far(fleet).to_message();
        if let Some((stored, decision)) = &mut self.placed {
            *decision = fleet.decision(&stored.object.key().workload()).cloned().or(decision.take());
        }
    }
}
