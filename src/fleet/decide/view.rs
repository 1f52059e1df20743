//! A pod with what its decision adds. The stored pod stays as it was admitted, so that it can queue again.

use std::borrow::Cow;

use crate::{
    messages::{self as pb, stored::Grant},
    model::{Decision, Needs, Requirement, TargetKind, Toleration, kueue},
};

/// With its node, and if it holds quota, with its flavors' labels and tolerations in place of the queue's gate.
pub fn pod_as_placed(mut pod: pb::Pod, decision: Option<&Decision>) -> pb::Pod {
    let Some(decision) = decision else { return pod };
    let spec = pod.spec.get_or_insert_default();
    spec.node_name = decision.node().map(ToString::to_string).unwrap_or_default();
    if let Some(grant) = &decision.summary.grant {
        spec.scheduling_gates.retain(|gate| gate.name != kueue::GATE);
        spec.node_selector.extend(grant.node_labels.clone());
        let added: Vec<_> =
            grant.tolerations.iter().filter(|toleration| !spec.tolerations.contains(toleration)).cloned().collect();
        spec.tolerations.extend(added);
    }
    pod
}

pub fn needs_as_placed<'a>(needs: &'a Needs, grant: Option<&Grant>) -> Cow<'a, Needs> {
    let Some(grant) = grant.filter(|grant| !grant.node_labels.is_empty() || !grant.tolerations.is_empty()) else {
        return Cow::Borrowed(needs);
    };
    let mut needs = needs.clone();
    needs.node_selector.0.extend(grant.node_labels.iter().map(|(key, value)| Requirement::equals(key, value)));
    // These were valid when their flavor was stored.
    needs.tolerations.extend(grant.tolerations.iter().flat_map(|message| Toleration::parse(message, TargetKind::Node)));
    Cow::Owned(needs)
}
