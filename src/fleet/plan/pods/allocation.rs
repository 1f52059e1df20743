//! What a pod or a Job has, and the decision that says so.

use std::collections::BTreeMap;

use super::wait::Standing;
use crate::{
    fleet::{
        plan::proposal::{Proposal, Removal},
        state::Fleet,
    },
    model::{Decision, Name, Pod, Time, WorkloadKey},
    proto::{
        ObjectRef, Preemption,
        change::{self, removal::Reason},
        decision::{Hold, State},
        stored::{Assignment, Nomination, QuotaReservation, Summary, TargetDelta},
    },
    schedule::Presence,
};

/// A decision without its words. The default has nothing.
#[derive(Clone, Default, PartialEq)]
pub struct Allocation {
    pub nodes: BTreeMap<Name, Assignment>,
    pub reservation: Option<QuotaReservation>,
    /// The nodes and the quota are only kept for it, until its victims' notice ends at this time.
    pub nominated_until: Option<Time>,
    /// Its Job's allocation counts it, so it takes nothing by itself.
    pub is_with_job: bool,
    pub admission_order: u64,
    /// Who is preempting it, or last did.
    pub preemption: Option<Preemption>,
    pub preempted: Vec<ObjectRef>,
    pub preemption_depth: u32,
    /// Why a pod that stays put should leave its node, unless that is for a preemptor.
    pub eviction: Option<change::Removal>,
}

impl Allocation {
    pub fn of(decision: &Decision) -> Self {
        let Summary {
            reservation, nomination, admission_order, preemption, preempted, preemption_depth, eviction, ..
        } = &decision.summary;
        let held = Self {
            nodes: decision.targets.iter().map(|(name, assignment)| (name.clone(), *assignment)).collect(),
            reservation: reservation.clone(),
            nominated_until: None,
            is_with_job: decision.is_with_job(),
            admission_order: *admission_order,
            preemption: preemption.as_deref().cloned(),
            preempted: preempted.clone(),
            preemption_depth: *preemption_depth,
            eviction: eviction.as_deref().filter(|it| it.reason() != Reason::Preempted).cloned(),
        };
        let Some(Nomination { nodes, reservation, ends_at }) = nomination.as_deref() else { return held };
        let kept = |(name, pods): (&String, &u32)| (name.into(), Assignment { replicas: *pods, ..Default::default() });
        Self {
            nodes: nodes.iter().map(kept).collect(),
            reservation: reservation.clone(),
            nominated_until: Some(Time::from_micros(*ends_at)),
            ..held
        }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.reservation.is_none()
    }

    /// Whether it has a node or quota now, and not only in prospect.
    pub fn is_held(&self) -> bool {
        !self.is_empty() && self.nominated_until.is_none()
    }

    pub fn is_marked_for(&self, reason: Reason) -> bool {
        self.eviction.as_ref().is_some_and(|it| it.reason() == reason)
    }

    pub fn pods(&self) -> u32 {
        self.nodes.values().map(Assignment::pods).sum()
    }

    pub fn presence(&self, pod: &Pod) -> Presence {
        if self.nominated_until.is_some() { Presence::Nominated } else { Presence::of(pod) }
    }

    /// Whether the two have the same quota, and as many pods on each node.
    pub fn has_same_place(&self, other: &Self) -> bool {
        let pods = |(name, assignment): (&Name, &Assignment)| (name.clone(), assignment.pods());
        self.reservation == other.reservation && self.nodes.iter().map(pods).eq(other.nodes.iter().map(pods))
    }

    /// When its notice ends, if it is under one.
    pub fn notice_ends(&self) -> Option<Time> {
        Time::parse(self.preemption.as_ref()?.at.as_ref()?).ok()
    }

    /// What is left once it has given up its place. A notice ends with that.
    pub fn released(&self) -> Self {
        Self {
            preemption: self.preemption.clone().filter(|it| it.at.is_none()),
            preempted: if self.is_empty() { self.preempted.clone() } else { vec![] },
            preemption_depth: self.preemption_depth,
            ..Self::default()
        }
    }

    /// With a new place. A pod that names its old node remembers who preempted it there, so that it is not put back.
    pub fn granted(&self, pod: &Pod, nodes: BTreeMap<Name, Assignment>, reservation: Option<QuotaReservation>) -> Self {
        let Self { preemption, preempted, .. } = self.released();
        Self {
            nodes,
            reservation,
            preemption: preemption.filter(|_| pod.node_name.is_some()),
            preempted,
            ..Self::default()
        }
    }

    /// Drops a notice that its preemptor has called off. The deadlines of its nodes are then to be worked out again.
    pub fn without_stale_notice(mut self, fleet: &Fleet, key: &WorkloadKey) -> Self {
        let Some(ends) = self.notice_ends() else { return self };
        let preemptor = self.preemption.as_ref().and_then(|it| fleet.decision(&it.preemptor.as_ref()?.into()));
        let stands = preemptor.is_some_and(|preemptor| {
            preemptor.summary.nomination.as_ref().is_some_and(|nomination| nomination.ends_at == ends.micros())
                && preemptor.summary.preempted.iter().any(|it| it.namespace == key.namespace && it.name == key.name)
        });
        self.preemption.take_if(|_| !stands);
        self
    }

    /// `None` if the decision stays as it is.
    pub fn propose(
        &self,
        pod: &Pod,
        stored: Option<&Decision>,
        (state, reason): Standing,
        removal: impl Fn(&str) -> Removal,
        refreshes_message: bool,
        message: impl FnOnce() -> String,
    ) -> Option<Proposal> {
        let notice = self.preemption.as_ref().and_then(Preemption::deadline).map(Time::micros);
        let with_notice =
            |it: &Assignment| Assignment { expires_at: it.expires_at.into_iter().chain(notice).min(), ..*it };
        let held = self.nodes.iter().filter(|_| self.is_held());
        let has = held.map(|(name, assignment)| (name, with_notice(assignment))).collect();
        let had = stored.into_iter().flat_map(|stored| stored.targets.iter()).map(|(name, it)| (name, *it)).collect();

        let nomination = self.nominated_until.map(|until| Nomination {
            nodes: self.nodes.iter().map(|(name, assignment)| (name.to_string(), assignment.pods())).collect(),
            reservation: self.reservation.clone(),
            ends_at: until.micros(),
        });
        let summary = Summary {
            kind: pod.kind().into(),
            state: state.into(),
            satisfied: pod.is_finished() || (nomination.is_none() && self.pods() >= pod.requirements.count),
            reason: reason.into(),
            labels: pod.labels.to_map(),
            reservation: self.reservation.clone().filter(|_| self.is_held()),
            preemption: self.preemption.clone().map(Box::new),
            preempted: self.preempted.clone(),
            nomination: nomination.map(Box::new),
            admission_order: self.admission_order,
            preemption_depth: self.preemption_depth,
            eviction: self.mark(pod).map(Box::new),
            ..Summary::default()
        };
        let proposal = Proposal::new(summary, TargetDelta::all(&had, &has, removal));
        proposal.if_changed(stored, refreshes_message, message)
    }

    /// Why a pod that stays put is to be evicted now, if it is.
    fn mark(&self, pod: &Pod) -> Option<change::Removal> {
        let node = self.nodes.keys().next().filter(|_| pod.stays_put && self.is_held())?;
        let preemption = self.preemption.as_ref().filter(|_| self.notice_ends() == Some(Decision::UNTIL_DELETED));
        preemption.map(|it| Removal::of_preemption(it).to_eviction(node)).or_else(|| self.eviction.clone())
    }

    /// For one that is not empty, as is [`Self::message`].
    pub fn standing(&self, pod: &Pod) -> Standing {
        match self {
            Self { nominated_until: Some(_), .. } if pod.queued => (State::Queued, "WaitingForVictims"),
            Self { nominated_until: Some(_), .. } => (State::Pending, "WaitingForVictims"),
            Self { is_with_job: true, .. } => (State::Placed, Decision::PLACED_WITH_JOB),
            _ if self.nodes.is_empty() => (State::Pending, "QuotaReserved"),
            _ => (State::Placed, "Scheduled"),
        }
    }

    pub fn message(&self, pod: &Pod) -> String {
        match (self.nominated_until, self.mark(pod)) {
            (Some(Decision::UNTIL_DELETED), _) => return "room is kept for it until its victims are gone".into(),
            (Some(until), _) => return format!("room is kept for it until its victims' notice ends at {until}"),
            (None, Some(mark)) => return format!("is to be evicted from {}: {}", mark.target, mark.why),
            (None, None) => {}
        }
        let held = self.nodes.iter().find(|(_, assignment)| assignment.held() != Hold::Unspecified);
        let place = match (held, self.nodes.keys().next()) {
            (Some((node, assignment)), _) => format!("{node} is held {}", assignment.held().why()),
            (None, Some(_)) if pod.is_job => format!("placed {} of {} pods", self.pods(), pod.requirements.count),
            (None, Some(node)) => format!("placed on {node}"),
            (None, None) => {
                let queue = self.reservation.as_ref().map_or("", |reservation| &reservation.cluster_queue);
                format!("holds quota in ClusterQueue {queue}; the fleet has no nodes")
            }
        };
        let notice = self.preemption.as_ref().and_then(Preemption::deadline);
        notice.map_or(place.clone(), |ends| format!("{place}; it is to be preempted at {ends}"))
    }
}

impl From<&ObjectRef> for WorkloadKey {
    fn from(reference: &ObjectRef) -> Self {
        Self::new(&reference.namespace, &reference.name)
    }
}
