//! Admitting a pod, and what may change once it is placed.

use super::Editor;
use crate::{
    admit::admit,
    fleet::pod_as_placed,
    model::{Decision, Kind, Lookup, ObjectKey, Refusal, Within, kueue},
    proto::{
        self as pb,
        pod::{Spec, status::Phase},
    },
};

impl Editor<'_> {
    pub(super) fn merge_pod(
        &mut self,
        key: &ObjectKey,
        pod: &mut pb::Pod,
        earlier: Option<pb::Pod>,
    ) -> Result<(), Refusal> {
        // The end of a pod must free what it holds, whatever has become of its runtime class or its queue since.
        if matches!(pod.status.unwrap_or_default().phase(), Phase::Succeeded | Phase::Failed) {
            return Ok(());
        }
        let decision = self
            .fleet
            .decision(&key.workload())
            .filter(|decision| decision.holds_anything() && !decision.is_imported());
        // One that names its node is a report of what runs, and was admitted wherever it came from.
        if pod.spec.get_or_insert_default().node_name.is_empty() {
            let warnings = admit(pod, &self.fleet.admission_facts(pod))?;
            let warnings = warnings.into_iter().chain(self.missing_priority_classes(pod));
            self.warnings.extend(warnings.map(|warning| format!("{key}: {warning}")).collect::<Vec<_>>());
        }
        match earlier.zip(decision) {
            Some((earlier, decision)) => keep_placed_spec(pod, earlier, decision),
            None => Ok(()),
        }
    }

    fn missing_priority_classes(&self, pod: &pb::Pod) -> impl Iterator<Item = String> {
        let of_pod =
            pod.spec.as_ref().filter(|spec| spec.priority.is_none()).map(|spec| spec.priority_class_name.as_str());
        let of_workload = pod.metadata.as_ref().and_then(|metadata| metadata.labels.value(kueue::PRIORITY_CLASS));
        [(Kind::PriorityClass, of_pod), (Kind::WorkloadPriorityClass, of_workload)].into_iter().filter_map(
            |(kind, name)| {
                let name = name.filter(|name| !name.is_empty() && self.fleet.priority_of(kind, name).is_none())?;
                Some(format!("there is no {kind} named {name}, so it does not count until there is"))
            },
        )
    }
}

/// Refuses a change to anything but metadata, tolerations and status. The caller may state the pod as it was admitted
/// or as `Get` shows it; either way the stored spec stays the admitted one.
fn keep_placed_spec(pod: &mut pb::Pod, earlier: pb::Pod, decision: &Decision) -> Result<(), Refusal> {
    let queue_of =
        |pod: &pb::Pod| pod.metadata.as_ref().and_then(|metadata| metadata.labels.get(kueue::QUEUE_NAME)).cloned();
    if queue_of(pod) != queue_of(&earlier) {
        let refusal = Refusal::invalid("can change only while the pod is gated");
        return Err(refusal.within(format_args!("metadata.labels[{}]", kueue::QUEUE_NAME)));
    }
    let mut shown = pod_as_placed(earlier.clone(), Some(decision)).spec.unwrap_or_default();
    let (mut admitted, stated) = (earlier.spec.unwrap_or_default(), pod.spec.get_or_insert_default());
    // One that holds quota alone gets its node from another scheduler, and may report it.
    if decision.node().is_none() && !stated.node_name.is_empty() {
        (shown.node_name, admitted.node_name) = (stated.node_name.clone(), stated.node_name.clone());
    }
    if let Some(field) = first_difference(stated, &admitted).and(first_difference(stated, &shown)) {
        let refusal = "cannot change on a placed pod: only metadata, tolerations and status can. Release the pod first";
        return Err(Refusal::invalid(refusal).within(field)).within("spec");
    }
    let tolerations = if stated.tolerations == shown.tolerations { &admitted.tolerations } else { &stated.tolerations };
    *stated = Spec { tolerations: tolerations.clone(), ..admitted };
    Ok(())
}

fn first_difference(stated: &Spec, other: &Spec) -> Option<&'static str> {
    let Spec {
        containers,
        init_containers,
        node_selector,
        affinity,
        tolerations: _,
        runtime_class_name,
        overhead,
        node_name,
        scheduling_gates,
        priority_class_name,
        priority,
    } = stated;
    let differences = [
        ("containers", *containers != other.containers),
        ("initContainers", *init_containers != other.init_containers),
        ("nodeSelector", *node_selector != other.node_selector),
        ("affinity", *affinity != other.affinity),
        ("runtimeClassName", *runtime_class_name != other.runtime_class_name),
        ("overhead", *overhead != other.overhead),
        ("nodeName", !node_name.is_empty() && *node_name != other.node_name),
        (
            "schedulingGates",
            scheduling_gates.iter().any(|gate| gate.name != kueue::GATE && !other.scheduling_gates.contains(gate)),
        ),
        ("priorityClassName", *priority_class_name != other.priority_class_name),
        ("priority", *priority != other.priority),
    ];
    differences.into_iter().find(|(_, differs)| *differs).map(|(field, _)| field)
}
