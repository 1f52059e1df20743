//! Kueue's pod webhook: which pods wait for quota, and the marks that they get.

use super::Facts;
use crate::{
    model::{Lookup, PodGroup, Refusal, TopologyRequest, kueue},
    proto::{
        ObjectMeta, OwnerReference,
        pod::{SchedulingGate, Spec},
    },
};

/// Marks that Berth cannot honour, and what it would get wrong by ignoring each.
const UNSUPPORTED_MARKS: [(&str, &str); 4] = [
    ("kueue.x-k8s.io/podset-slice-required-topology", "Berth places a pod set as a whole, not in slices"),
    ("kueue.x-k8s.io/podset-group-name", "Berth places each pod set in a domain of its own"),
    ("kueue.x-k8s.io/prebuilt-workload-name", "Berth has no Workload objects"),
    ("kueue.x-k8s.io/pod-group-fast-admission", "Berth admits a pod group only once it has all its pods"),
];

/// The owners that Kueue queues as a whole, by API group.
const QUEUED_OWNERS: [(&str, &[&str]); 5] = [
    ("batch", &["Job"]),
    ("jobset.x-k8s.io", &["JobSet"]),
    ("kubeflow.org", &["JAXJob", "MPIJob", "MXJob", "PaddleJob", "PyTorchJob", "TFJob", "XGBoostJob"]),
    ("ray.io", &["RayCluster", "RayJob"]),
    ("workload.codeflare.dev", &["AppWrapper"]),
];

/// Returns warnings.
pub fn apply(metadata: &mut ObjectMeta, spec: &mut Spec, facts: &Facts<'_>) -> Result<Vec<String>, Refusal> {
    check_marks(metadata)?;
    let warnings = gate(metadata, spec, facts);
    // With no queue there is no flavor and no gang, so the pod would be let through alone, and anywhere.
    let is_queued = !facts.may_gate || spec.scheduling_gates.iter().any(|gate| gate.name == kueue::GATE);
    let needs_queue =
        [kueue::GROUP_TOTAL, kueue::REQUIRED_TOPOLOGY].into_iter().find(|it| metadata.annotations.contains_key(*it));
    match needs_queue.filter(|_| !is_queued) {
        Some(mark) => {
            let message = format!("counts only in a queue; add the label {}", kueue::QUEUE_NAME);
            Err(Refusal::invalid(message).within(format_args!("annotations[{mark}]")))
        }
        None => Ok(warnings),
    }
}

fn gate(metadata: &mut ObjectMeta, spec: &mut Spec, facts: &Facts<'_>) -> Vec<String> {
    let mut warnings = Vec::new();
    if !facts.may_gate {
        return warnings;
    }
    // Berth never sees an owner's labels, so it knows that one is queued only where every workload is.
    let owners_are_queued = facts.settings.manage_pods_without_queue_name || facts.has_default_queue;
    if metadata.annotations.contains_key(kueue::SUSPENDING_PARENT) {
        add_gate(spec);
    } else if let Some(owner) =
        metadata.owner_references.iter().find(|owner| owners_are_queued && is_queued_whole(owner))
    {
        if metadata.labels.contains_key(kueue::MANAGED) {
            warnings.push(format!(
                "metadata.labels[{}]: the pod's {} is managed, not the pod",
                kueue::MANAGED,
                owner.kind
            ));
        }
    } else if facts.settings.managed_namespaces.matches(&facts.namespace_labels)
        && facts.settings.managed_pods.matches(&metadata.labels)
    {
        if facts.has_default_queue {
            metadata.labels.entry(kueue::QUEUE_NAME.into()).or_insert_with(|| "default".into());
        }
        if metadata.labels.value(kueue::QUEUE_NAME).is_some() || facts.settings.manage_pods_without_queue_name {
            add_gate(spec);
            metadata.labels.entry(kueue::MANAGED.into()).or_insert_with(|| "true".into());
            if !metadata.finalizers.iter().any(|finalizer| finalizer == kueue::MANAGED) {
                metadata.finalizers.push(kueue::MANAGED.into());
            }
        }
    }
    warnings
}

fn check_marks(metadata: &ObjectMeta) -> Result<(), Refusal> {
    for (field, marks) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        if let Some((mark, why)) =
            UNSUPPORTED_MARKS.iter().find(|(mark, _)| marks.get(*mark).is_some_and(|it| it != "false"))
        {
            return Err(Refusal::invalid(format!("is not supported: {why}")).within(format_args!("{field}[{mark}]")));
        }
    }
    PodGroup::parse(metadata)?;
    TopologyRequest::parse(metadata).map(drop)
}

fn is_queued_whole(owner: &OwnerReference) -> bool {
    let group = owner.api_version.split('/').next().unwrap_or_default();
    owner.controller
        && QUEUED_OWNERS.iter().any(|(known, kinds)| *known == group && kinds.contains(&owner.kind.as_str()))
}

fn add_gate(spec: &mut Spec) {
    if !spec.scheduling_gates.iter().any(|gate| gate.name == kueue::GATE) {
        spec.scheduling_gates.push(SchedulingGate { name: kueue::GATE.into() });
    }
}
