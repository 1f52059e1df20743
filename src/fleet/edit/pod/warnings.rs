//! What a caller should know about a pod that is stored.

use crate::{
    fleet::Fleet,
    model::{Kind, Lookup, ObjectKey, Pod, Refusal, kueue},
};

pub fn about(fleet: &Fleet, key: &ObjectKey, pod: &Pod) -> Vec<String> {
    if pod.is_finished() {
        return vec![];
    }
    let mut warnings = match pod.node_name {
        None => missing_priority_classes(fleet, pod),
        Some(_) => Vec::from_iter(uncounted_quota(fleet, key, pod)),
    };
    if let Some(Refusal { field, message, .. }) = pod.flaw.as_deref() {
        warnings.push(format!("{field}: {message}; the pod is recorded, and this matches nothing"));
    }
    warnings
}

fn missing_priority_classes(fleet: &Fleet, pod: &Pod) -> Vec<String> {
    let of_pod = pod.priority_class.as_deref().filter(|_| pod.priority.is_none());
    let of_workload = pod.labels.value(kueue::PRIORITY_CLASS);
    let warning = |(kind, name): (Kind, Option<&str>)| {
        let name = name.filter(|name| !name.is_empty() && fleet.priority_of(kind, name).is_none())?;
        Some(format!("there is no {kind} named {name}, so it does not count until there is"))
    };
    [(Kind::PriorityClass, of_pod), (Kind::WorkloadPriorityClass, of_workload)]
        .into_iter()
        .filter_map(warning)
        .collect()
}

/// Berth would admit other pods into the quota that this running pod uses in Kueue.
fn uncounted_quota(fleet: &Fleet, key: &ObjectKey, pod: &Pod) -> Option<String> {
    if !pod.queued {
        let queue = pod.labels.value(kueue::CLUSTER_QUEUE_NAME)?;
        return Some(format!(
            "Kueue admitted its owner in ClusterQueue {queue}, and that quota is not counted: Berth queues only pods"
        ));
    }
    let local_queue = pod.queue_name()?;
    let holds_quota = fleet.decision(&key.workload()).is_some_and(|decision| decision.summary.reservation.is_some());
    let missing = match fleet.local_queue(&key.namespace, local_queue) {
        _ if holds_quota => return None,
        None => format!("LocalQueue {local_queue}"),
        Some(queue) if fleet.cluster_queue(&queue.cluster_queue).is_none() => {
            format!("ClusterQueue {}", queue.cluster_queue)
        }
        Some(_) => return None,
    };
    Some(format!("Kueue admitted it, and its quota is not counted until {missing} exists"))
}
