//! Why a pod or a Job has no place, as data, and then as a state, a reason and a message.

use crate::{
    fleet::{plan::queues::Shortage, route::Blocked},
    model::{Decision, Name, Pod, limits},
    proto::{decision::State, stored::QuotaReservation},
    schedule::FilterResult,
};

/// A decision's state and reason.
pub type Standing = (State, &'static str);

pub enum Wait<'a> {
    Finished,
    Terminating,
    /// A Job that is to run no pod for now.
    NoPods,
    Gated,
    Preempted,
    /// It was a preemptor, and is about to be tried again.
    CalledOff,
    Unschedulable(Box<NoNode>),
    Blocked(Blocked),
    Group(GroupWait),
    Job,
    InQueue(Name, QueueWait<'a>),
}

#[derive(Clone, Copy)]
pub enum GroupWait {
    Incomplete { has: u32, total: u32 },
    Gated,
    TooManySets,
    Surplus,
}

/// Why a pod whose queue is open is not admitted.
pub enum QueueWait<'a> {
    BehindOthers,
    Quota(Shortage<'a>),
    /// There is quota. This is for the first flavors that have it.
    Node(Box<NoNode>),
    /// The same, already in words.
    Nodes(String),
    ConflictingFlavors,
}

/// No node passed the filters.
pub struct NoNode {
    pub reservation: Option<QuotaReservation>,
    pub filtered: FilterResult,
}

impl Wait<'_> {
    /// What keeps a pod from being tried at all, if anything of its own does.
    pub fn of_itself(pod: &Pod) -> Option<Self> {
        match pod {
            _ if pod.is_finished() => Some(Self::Finished),
            Pod { is_terminating: true, .. } => Some(Self::Terminating),
            _ if pod.requirements.count == 0 => Some(Self::NoPods),
            _ => (!pod.gates.is_empty()).then_some(Self::Gated),
        }
    }

    pub fn standing(&self, pod: &Pod) -> Standing {
        let in_line = if pod.queued { State::Queued } else { State::Pending };
        match self {
            // Callers see the state Finished. It is stored as the first release stored it, which can then read it.
            Self::Finished => (State::Pending, pod.phase.as_str_name()),
            Self::Terminating => (State::Pending, "Terminating"),
            Self::NoPods => (State::Pending, "NoPods"),
            Self::Gated => (State::Gated, "SchedulingGated"),
            Self::Preempted => (in_line, Decision::PREEMPTED),
            Self::CalledOff => (in_line, "PreemptionCalledOff"),
            Self::Unschedulable(_) => (State::Pending, Decision::UNSCHEDULABLE),
            Self::Blocked(blocked) => (State::Queued, blocked.reason()),
            Self::Group(_) => (State::Queued, Decision::WAITING_FOR_GROUP),
            Self::Job => (State::Queued, Decision::WAITING_FOR_JOB),
            Self::InQueue(_, QueueWait::BehindOthers) => (State::Queued, "WaitingItsTurn"),
            Self::InQueue(_, QueueWait::Quota(_)) => (State::Queued, "InsufficientQuota"),
            Self::InQueue(_, QueueWait::Node(_) | QueueWait::Nodes(_) | QueueWait::ConflictingFlavors) => {
                (State::Queued, Decision::UNSCHEDULABLE)
            }
        }
    }

    pub fn no_node(&self) -> Option<&NoNode> {
        match self {
            Self::Unschedulable(no_node) | Self::InQueue(_, QueueWait::Node(no_node)) => Some(no_node),
            _ => None,
        }
    }

    /// `ruled_out` puts [`Self::no_node`] into words, and is empty if there is none.
    pub fn message(&self, pod: &Pod, ruled_out: &str) -> String {
        match self {
            Self::Finished => "it has finished".into(),
            Self::Terminating => "it is being deleted".into(),
            Self::NoPods => "its parallelism or its completions leave no pod to run".into(),
            Self::Gated => format!("gated by {}", pod.gates.join(", ")),
            Self::Preempted => "it was preempted, and waits again".into(),
            Self::CalledOff => "it would no longer fit where room was kept for it, and waits again".into(),
            Self::Unschedulable(_) => ruled_out.into(),
            Self::Blocked(blocked) => blocked.to_string(),
            Self::Group(GroupWait::Incomplete { has, total }) => {
                format!("its group has only {has} of its {total} pods")
            }
            Self::Group(GroupWait::Gated) => "another pod of its group has a scheduling gate".into(),
            Self::Group(GroupWait::TooManySets) => {
                format!("the pods of its group have more than {} different specs", limits::POD_SETS)
            }
            Self::Group(GroupWait::Surplus) => "its group has all its pods without it".into(),
            Self::Job => "waits for its Job to have a place for it".into(),
            Self::InQueue(name, wait) => match wait {
                QueueWait::BehindOthers => format!("waits behind other pods in ClusterQueue {name}"),
                QueueWait::Quota(shortage) => format!("waits for quota in ClusterQueue {name}: {shortage}"),
                QueueWait::Node(_) => format!("ClusterQueue {name} has quota, but {ruled_out}"),
                QueueWait::Nodes(why) => format!("ClusterQueue {name} has quota, but {why}"),
                QueueWait::ConflictingFlavors => {
                    format!("ClusterQueue {name} has quota, but its flavors ask for different values of one node label")
                }
            },
        }
    }
}
