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
    Body, Decision, Effect, Kind, Name, Object, ObjectKey, Refusal, Revision, Selector, Taint, TargetKind, Time,
    WorkloadKey,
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
    Apply(Changes),
    /// Takes only the status of each.
    Report(Vec<Submission>),
    Place(Submission),
    Delete(Vec<(ObjectKey, Option<Revision>)>),
    Release(WorkloadKey, Option<Revision>),
    /// Removes the taints with these keys and effects, and then sets the others.
    Retaint(Selection, Vec<(Name, Option<Effect>)>, Vec<Taint>),
    /// Gives each label its value, or with `None` removes it.
    Label(BTreeSet<ObjectKey>, BTreeMap<String, Option<String>>),
    /// Stops watching the targets' heartbeats.
    Forget(Vec<(TargetKind, Name)>),
    /// A rebalance or a rollback, with what each placement is to have.
    Reassign(Reason, BTreeMap<WorkloadKey, Shares>),
    /// With the version of the decision that the caller saw.
    Approve(WorkloadKey, Option<u64>),
    ReportReady(WorkloadKey, Name),
}

/// What one `Apply` asks for.
#[derive(Debug, Clone, Default)]
pub struct Changes {
    /// No two have the same key.
    pub submissions: Vec<Submission>,
    pub deletions: Vec<(ObjectKey, Option<Revision>)>,
    pub prune: Option<Prune>,
    /// An object that is refused is left out, and the rest are stored.
    pub is_partial: bool,
    /// They come from a system that is right where it differs from Berth.
    pub is_mirror: bool,
}

/// Which objects go, unless they are stated.
#[derive(Debug, Clone)]
pub struct Prune {
    pub selector: Selector,
    /// Each kind to search, with a namespace if it has any.
    pub within: BTreeSet<(Kind, Name)>,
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
        let submitted =
            self.submissions().iter().map(|submission| submission.object.bytes().len() + PER_ITEM).sum::<usize>();
        match &self.action {
            Action::Apply(changes) => submitted + PER_ITEM * changes.deletions.len(),
            Action::Report(_) | Action::Place(_) => submitted,
            _ => PER_ITEM * (self.keys().len() + 1),
        }
    }

    /// The objects that it states.
    pub fn submissions(&self) -> &[Submission] {
        match &self.action {
            Action::Apply(Changes { submissions, .. }) | Action::Report(submissions) => submissions,
            Action::Place(submission) => std::slice::from_ref(submission),
            _ => &[],
        }
    }

    /// The objects that it names.
    pub fn keys(&self) -> Vec<ObjectKey> {
        let stated = self.submissions().iter().map(|submission| submission.object.key().clone());
        match &self.action {
            Action::Report(_) | Action::Place(_) => stated.collect(),
            Action::Apply(Changes { deletions, .. }) | Action::Delete(deletions) => {
                stated.chain(deletions.iter().map(|(key, _)| key.clone())).collect()
            }
            Action::Release(workload, _) => {
                [Kind::Placement, Kind::Pod, Kind::Job].map(|kind| workload.object(kind)).into()
            }
            Action::Reassign(_, placements) => placements.keys().map(|key| key.object(Kind::Placement)).collect(),
            Action::Approve(key, _) | Action::ReportReady(key, _) => vec![key.object(Kind::Placement)],
            Action::Retaint(Selection::Named(kind, names), ..) => {
                names.iter().map(|name| ObjectKey::global(kind.kind(), name.clone())).collect()
            }
            Action::Retaint(Selection::Matching(..), ..) => vec![],
            Action::Label(keys, _) => keys.iter().cloned().collect(),
            Action::Forget(targets) => {
                targets.iter().map(|(kind, name)| ObjectKey::global(kind.kind(), name.clone())).collect()
            }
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
    /// What a partial write left out.
    pub refused: Vec<(ObjectKey, Refusal)>,
    /// Only in a simulation: each object that it changed, as it was and as it became.
    pub edited: BTreeMap<ObjectKey, [Object; 2]>,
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
    // A dump lists Jobs and pods as they arrived, and none may pass another when it is restored.
    let is_restore = submissions.iter().any(|it| it.object.key().kind == Kind::SavedDecision);
    ordered.sort_by_cached_key(|(_, Submission { object, .. })| {
        let kind = if is_restore && object.key().kind == Kind::Job { Kind::Pod } else { object.key().kind };
        (kind.apply_rank(), object.pod().and_then(|pod| pod.created).filter(|_| !is_restore).unwrap_or(Time::LAST))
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
