//! Where a pod stands after an attempt to schedule it, as data, and then as a state, a reason and a message.

use super::flavors::Shortage;
use crate::{
    fleet::route::Blocked,
    model::{Name, Pod},
    proto::{
        decision::{Hold, State},
        stored::{Assignment, QuotaReservation},
    },
    schedule::FilterResult,
};

pub enum PodOutcome<'a> {
    Placed {
        node: Name,
        assignment: Assignment,
        reservation: Option<QuotaReservation>,
    },
    /// The fleet has no nodes, so quota alone admits it.
    QuotaOnly(QuotaReservation),
    Finished,
    Terminating,
    Gated,
    Unschedulable(NoNode),
    Blocked(Blocked),
    Waiting {
        cluster_queue: Name,
        wait: QueueWait<'a>,
    },
}

/// Why a pod whose queue is open is not admitted.
pub enum QueueWait<'a> {
    BehindOthers,
    Quota(Shortage<'a>),
    /// There is quota. This is for the first flavors that have it.
    Node(NoNode),
    ConflictingFlavors,
}

/// No node passed the filters.
pub struct NoNode {
    pub reservation: Option<QuotaReservation>,
    pub filtered: FilterResult,
}

impl PodOutcome<'_> {
    pub fn node(&self) -> Option<(&Name, Assignment)> {
        if let Self::Placed { node, assignment, .. } = self { Some((node, *assignment)) } else { None }
    }

    pub fn reservation(&self) -> Option<&QuotaReservation> {
        match self {
            Self::Placed { reservation, .. } => reservation.as_ref(),
            Self::QuotaOnly(reservation) => Some(reservation),
            Self::Finished
            | Self::Terminating
            | Self::Gated
            | Self::Unschedulable(_)
            | Self::Blocked(_)
            | Self::Waiting { .. } => None,
        }
    }

    pub fn state_and_reason(&self, pod: &Pod) -> (State, &'static str) {
        match self {
            Self::Placed { .. } => (State::Placed, "Scheduled"),
            Self::QuotaOnly(_) => (State::Pending, "QuotaReserved"),
            // Callers see the state Finished. It is stored as the first release stored it, which can then read it.
            Self::Finished => (State::Pending, pod.phase.as_str_name()),
            Self::Terminating => (State::Pending, "Terminating"),
            Self::Gated => (State::Gated, "SchedulingGated"),
            Self::Unschedulable(_) => (State::Pending, "Unschedulable"),
            Self::Blocked(blocked) => (State::Queued, blocked.reason()),
            Self::Waiting { wait: QueueWait::BehindOthers, .. } => (State::Queued, "WaitingItsTurn"),
            Self::Waiting { wait: QueueWait::Quota(_), .. } => (State::Queued, "InsufficientQuota"),
            Self::Waiting { wait: QueueWait::Node(_) | QueueWait::ConflictingFlavors, .. } => {
                (State::Queued, "Unschedulable")
            }
        }
    }

    pub fn message(&self, pod: &Pod, describe: impl FnOnce(&NoNode) -> String) -> String {
        match self {
            Self::Placed { node, assignment, .. } => match assignment.held() {
                Hold::Unspecified => format!("placed on {node}"),
                held => format!("{node} is held {}", held.why()),
            },
            Self::QuotaOnly(reservation) => {
                format!("holds quota in ClusterQueue {}; the fleet has no nodes", reservation.cluster_queue)
            }
            Self::Finished => "it has finished".into(),
            Self::Terminating => "it is being deleted".into(),
            Self::Gated => format!("gated by {}", pod.gates.join(", ")),
            Self::Unschedulable(no_node) => describe(no_node),
            Self::Blocked(blocked) => blocked.to_string(),
            Self::Waiting { cluster_queue: name, wait } => match wait {
                QueueWait::BehindOthers => format!("waits behind other pods in ClusterQueue {name}"),
                QueueWait::Quota(shortage) => format!("waits for quota in ClusterQueue {name}: {shortage}"),
                QueueWait::Node(no_node) => format!("ClusterQueue {name} has quota, but {}", describe(no_node)),
                QueueWait::ConflictingFlavors => {
                    format!("ClusterQueue {name} has quota, but its flavors ask for different values of one node label")
                }
            },
        }
    }
}
