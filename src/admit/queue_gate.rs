//! Kueue's pod webhook: which pods wait for quota, and the marks that they get.

use super::Facts;
use crate::{
    model::{Lookup, Refusal, kueue},
    proto::{
        ObjectMeta, OwnerReference,
        pod::{SchedulingGate, Spec},
    },
};

/// Marks that ask for a pod to be admitted with others, or by topology. Berth would let it through alone.
const UNSUPPORTED_MARKS: [&str; 5] = [
    "kueue.x-k8s.io/pod-group-name",
    "kueue.x-k8s.io/pod-group-total-count",
    "kueue.x-k8s.io/podset-required-topology",
    "kueue.x-k8s.io/podset-slice-required-topology",
    "kueue.x-k8s.io/prebuilt-workload-name",
];
const PREFERRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-preferred-topology";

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
    refuse_unsupported(metadata)?;
    let mut warnings = Vec::new();
    if metadata.annotations.contains_key(PREFERRED_TOPOLOGY) {
        warnings.push(format!("metadata.annotations[{PREFERRED_TOPOLOGY}]: Berth does not place by topology"));
    }
    if !facts.may_gate {
        return Ok(warnings);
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
    Ok(warnings)
}

fn refuse_unsupported(metadata: &ObjectMeta) -> Result<(), Refusal> {
    for (field, marks) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
        if let Some(mark) = UNSUPPORTED_MARKS.iter().find(|mark| marks.contains_key(**mark)) {
            let refusal = Refusal::invalid("Berth admits pods one by one: it has no pod groups and no topology");
            return Err(refusal.within(format_args!("{field}[{mark}]")));
        }
    }
    Ok(())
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
