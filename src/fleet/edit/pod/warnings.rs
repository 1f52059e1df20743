//! What a caller should know about a pod that is stored.

use crate::{
    fleet::Fleet,
    model::{Kind, Lookup, ObjectKey, Pod, Priority, Refusal, kueue},
    text::one_line,
};

pub fn about(fleet: &Fleet, key: &ObjectKey, pod: &Pod) -> Vec<String> {
    if pod.is_finished() {
        return vec![];
    }
    let mut warnings = match pod.node_name {
        None => [missing_priority_classes(fleet, pod), missing_claims(fleet, key, pod)].concat(),
        Some(_) if fleet.job_of(&key.namespace, pod.job.as_ref()).is_some() => vec![],
        Some(_) => Vec::from_iter(uncounted_quota(fleet, key, pod)),
    };
    let job = fleet.job_of(&key.namespace, pod.job.as_ref());
    if let Some(resource) = job.and_then(|job| pod.resource_beyond(fleet.pod(&job)?.1)) {
        let result =
            if pod.node_name.is_some() { "the rest is not counted" } else { "it gets none of the Job's places" };
        warnings.push(format!(
            "it asks for more {resource} than its Job's template, so {result}; raise the template's request"
        ));
    }
    if let Some(Refusal { field, message, .. }) = pod.flaw.as_deref() {
        warnings.push(format!("{field}: {message}; the pod is recorded, and this matches nothing"));
    }
    warnings
}

fn missing_priority_classes(fleet: &Fleet, pod: &Pod) -> Vec<String> {
    let Priority { class, value, workload_class, .. } = &pod.requirements.priority;
    let (of_pod, of_workload) = (class.as_deref().filter(|_| value.is_none()), workload_class.as_deref());
    let warning = |(kind, name): (Kind, Option<&str>)| {
        let name = name.filter(|name| !name.is_empty() && fleet.priority_of(kind, name).is_none())?;
        Some(format!("there is no {kind} named {name}, so it does not count until there is"))
    };
    [(Kind::PriorityClass, of_pod), (Kind::WorkloadPriorityClass, of_workload)]
        .into_iter()
        .filter_map(warning)
        .collect()
}

fn missing_claims(fleet: &Fleet, key: &ObjectKey, pod: &Pod) -> Vec<String> {
    let claims = pod.requirements.claims.iter().filter(|_| !pod.requirements.waits_for_claims);
    let missing = claims.filter(|claim| fleet.body(Kind::PersistentVolumeClaim, &key.namespace, claim).is_none());
    let warning = |claim| {
        format!("spec.volumes: there is no PersistentVolumeClaim named {}, so it rules out no node", one_line(claim))
    };
    missing.map(|claim| warning(claim)).collect()
}

/// Berth would admit other pods into the quota that this running pod uses in Kueue.
fn uncounted_quota(fleet: &Fleet, key: &ObjectKey, pod: &Pod) -> Option<String> {
    if !pod.queued {
        let queue = pod.labels.value(kueue::CLUSTER_QUEUE_NAME)?;
        return Some(format!(
            "Kueue admitted its owner in ClusterQueue {queue}, and that quota is not counted: of owners, Berth counts only a Job that it is given"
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
