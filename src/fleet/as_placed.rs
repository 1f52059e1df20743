//! A pod with what its decision adds. The stored pod stays as it was admitted, so that it can queue again.

use std::borrow::Cow;

use crate::{
    model::{Decision, PodRequirements, Requirement, TargetKind, Toleration, kueue},
    proto::{self as pb, stored::QuotaReservation},
};

/// With its node, and if it holds quota, with its flavors' labels and tolerations in place of the queue's gate.
/// A finished pod is left as it was reported.
pub fn pod_as_placed(mut pod: pb::Pod, decision: Option<&Decision>) -> pb::Pod {
    let Some(decision) = decision.filter(|_| !pod.is_finished()) else { return pod };
    let spec = pod.spec.get_or_insert_default();
    spec.node_name = decision.node().map(ToString::to_string).unwrap_or_default();
    if let Some(reservation) = &decision.summary.reservation {
        spec.scheduling_gates.retain(|gate| gate.name != kueue::GATE);
        spec.node_selector.extend(reservation.node_labels.clone());
        let added: Vec<_> = reservation
            .tolerations
            .iter()
            .filter(|toleration| !spec.tolerations.contains(toleration))
            .cloned()
            .collect();
        spec.tolerations.extend(added);
    }
    pod
}

pub fn requirements_as_placed<'a>(
    requirements: &'a PodRequirements,
    reservation: Option<&QuotaReservation>,
) -> Cow<'a, PodRequirements> {
    let Some(reservation) =
        reservation.filter(|reservation| !reservation.node_labels.is_empty() || !reservation.tolerations.is_empty())
    else {
        return Cow::Borrowed(requirements);
    };
    let mut requirements = requirements.clone();
    requirements
        .node_selector
        .0
        .extend(reservation.node_labels.iter().map(|(key, value)| Requirement::equals(key, value)));
    // These were valid when their flavor was stored.
    requirements
        .tolerations
        .extend(reservation.tolerations.iter().flat_map(|message| Toleration::parse(message, TargetKind::Node)));
    Cow::Owned(requirements)
}
