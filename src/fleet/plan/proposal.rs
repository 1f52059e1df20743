//! What one workload's decision should become.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    fleet::state::Fleet,
    model::{Decision, Name, Pod, Taint, Time, WorkloadKey},
    proto::{
        Preemption,
        change::{self, removal::Reason},
        decision::{Hold, State},
        preemption,
        stored::{Assignment, Summary, TargetDelta},
    },
};

pub struct Proposal {
    /// Without what the planner adds: its version, its workload's revision and its loss.
    pub summary: Summary,
    /// The targets whose assignment differs from the stored one, in name order.
    pub changes: Vec<TargetDelta>,
    /// The first target that the eviction gate let go, and the taint that it goes for.
    pub eviction: Option<(Name, Taint)>,
    /// Whether it counts against `evictions.maxPerMinute`.
    pub uses_pace: bool,
}

/// Why a target leaves a decision.
#[derive(Clone)]
pub struct Removal {
    pub reason: Reason,
    pub why: String,
}

impl Removal {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        Self { reason, why: why.into() }
    }

    /// Why a pod gives up its node whatever else is so, if it does. One that is being deleted keeps a node that it names.
    pub fn of_end(pod: &Pod) -> Option<Self> {
        let why = match pod {
            _ if pod.is_finished() && pod.is_job => "the Job finished",
            _ if pod.is_finished() => "the pod finished",
            _ if pod.is_ending() && pod.is_job => "the Job is to run no more pods",
            _ if pod.is_terminating && pod.node_name.is_none() => "the pod is being deleted",
            _ => return None,
        };
        Some(Self::new(Reason::WorkloadEnded, why))
    }

    pub fn of_drain() -> Self {
        Self::new(Reason::QueueDrained, "its queue is being drained")
    }

    pub fn of_preemption(preemption: &Preemption) -> Self {
        let why = match preemption.reason() {
            preemption::Reason::OnNode | preemption::Reason::Unspecified => "a pod of higher priority needs the room",
            preemption::Reason::InClusterQueue => "a workload that goes first in its queue needs the quota",
            preemption::Reason::InCohortReclamation => "another queue takes back the quota that it lent",
            preemption::Reason::InCohortFairSharing => "its queue has more than its fair share",
            preemption::Reason::InCohortReclaimWhileBorrowing => {
                "a workload of higher priority needs to borrow the quota"
            }
        };
        Self::new(Reason::Preempted, why)
    }

    /// As the mark on a pod that stays put.
    pub fn to_eviction(&self, node: &str) -> change::Removal {
        change::Removal { target: node.into(), why: self.why.clone(), reason: self.reason.into() }
    }

    pub fn of_deleted_node() -> Self {
        Self::new(Reason::TargetDeleted, "the node is gone")
    }
}

impl TargetDelta {
    /// One for each target whose assignment differs, in name order.
    pub(super) fn all(
        had: &BTreeMap<&Name, Assignment>,
        has: &BTreeMap<&Name, Assignment>,
        removal: impl Fn(&str) -> Removal,
    ) -> Vec<Self> {
        let names: BTreeSet<&Name> = had.keys().chain(has.keys()).copied().collect();
        let change =
            |name: &Name| Self::between(name, had.get(name).copied(), has.get(name).copied(), || removal(name));
        names.into_iter().filter_map(change).collect()
    }

    /// `None` if the two sides are the same. `removal` is asked only if the target leaves.
    pub(super) fn between(
        name: &str,
        before: Option<Assignment>,
        after: Option<Assignment>,
        removal: impl FnOnce() -> Removal,
    ) -> Option<Self> {
        (before != after).then(|| {
            let Removal { reason, why } =
                if after.is_none() { removal() } else { Removal::new(Reason::Unspecified, "") };
            Self { name: name.into(), before, after, why, reason: reason.into() }
        })
    }
}

impl Summary {
    /// Without its message, and what the planner adds.
    fn as_proposed(&self) -> Self {
        Self { message: String::new(), version: 0, workload_revision: 0, loss: None, ..self.clone() }
    }
}

impl Proposal {
    pub(super) fn new(summary: Summary, changes: Vec<TargetDelta>) -> Self {
        Self { summary, changes, eviction: None, uses_pace: false }
    }

    /// Whether the workload gains or loses a target.
    pub(super) fn changes_targets(&self) -> bool {
        self.changes.iter().any(|target| target.before.is_none() || target.after.is_none())
    }

    /// Gives it its message, or else drops it as no change to the stored decision. A new message alone is no change,
    /// unless `refreshes_message`, so most attempts that change nothing never put their failure into words.
    pub(super) fn if_changed(
        mut self,
        stored: Option<&Decision>,
        refreshes_message: bool,
        message: impl FnOnce() -> String,
    ) -> Option<Self> {
        let unchanged = stored
            .map(|stored| &stored.summary)
            .filter(|stored| self.changes.is_empty() && self.summary == stored.as_proposed());
        if unchanged.is_some() && !refreshes_message {
            return None;
        }
        self.summary.message = message();
        unchanged.is_none_or(|stored| stored.message != self.summary.message).then_some(self)
    }

    /// Keeps every target. Deadlines that have come and holds are dropped, since nothing could act on them. A later
    /// deadline stays, and is another occasion to decide the workload.
    pub(super) fn set_aside(fleet: &Fleet, key: &WorkloadKey, reason: &str, why: &str, now: Time) -> Option<Self> {
        let stored = fleet.decision(key).map(AsRef::as_ref);
        let kind = fleet.workload(key)?.object.key().kind;
        let undecided = || Summary { kind: kind.into(), state: State::Pending.into(), ..Summary::default() };
        let mut summary = stored.map_or_else(undecided, |stored| stored.summary.clone());
        for lost in &mut summary.lost {
            lost.check_at.take_if(|time| *time <= now.micros());
        }
        summary.nomination = None;
        let summary = Summary { satisfied: false, reason: reason.into(), ..summary.as_proposed() };
        let change = |(name, before): (&Name, &Assignment)| {
            let expires_at = before.expires_at.filter(|deadline| *deadline > now.micros());
            let after = Assignment { expires_at, held: Hold::Unspecified.into(), ..*before };
            let name = name.to_string();
            (after != *before).then(|| TargetDelta {
                name,
                before: Some(*before),
                after: Some(after),
                ..Default::default()
            })
        };
        let changes = stored.into_iter().flat_map(|stored| stored.targets.iter()).filter_map(change).collect();
        let message = || format!("set aside with its targets as they were: {why}");
        Self::new(summary, changes).if_changed(stored, false, message)
    }
}
