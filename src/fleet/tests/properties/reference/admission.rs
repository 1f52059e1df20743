//! What happens to a pod before it is scheduled.

use super::{
    Reference, Refusal,
    selectors::{agree, matches},
};
use crate::fleet::tests::properties::steps::{
    CPU, Container, Effect, GPU, Key, Labels, MEMORY, Name, Phase, Pod, PodSpec, Requirement, Resources, TargetKind,
    Toleration,
};

const NAMESPACE_LABEL: Name = "kubernetes.io/metadata.name";

#[derive(Clone)]
pub struct AdmittedPod {
    pub pod: Pod,
    pub overhead: Resources,
    pub has_queue_gate: bool,
    /// The gate adds it, and no generated pod states it.
    pub has_finalizer: bool,
    pub arrival: usize,
    /// The pod as its caller sent it, if that is kept.
    pub submitted: Option<Pod>,
}

impl AdmittedPod {
    pub fn is_finished(&self) -> bool {
        matches!(self.pod.phase, Some(Phase::Succeeded | Phase::Failed))
    }

    /// A pod that is recorded as running has lost its gate, and only its label tells that it uses quota.
    pub fn needs_quota(&self) -> bool {
        self.has_queue_gate || (self.pod.node_name.is_some() && self.pod.managed)
    }

    /// The overhead plus the larger of two sums: all containers and sidecars, or any one init container and the
    /// sidecars before it. A container that does not ask for the resource counts as `assumed`.
    pub fn demand_assuming(&self, resource: Name, assumed: i64) -> i64 {
        let ask = |it: &Container| it.requests.get(resource).or(it.limits.get(resource)).copied().unwrap_or(assumed);
        let sidecars = |containers: &[Container]| containers.iter().filter(|it| it.sidecar).map(ask).sum::<i64>();
        let inits = &self.pod.spec.init_containers;
        let running = self.pod.spec.containers.iter().map(ask).sum::<i64>() + sidecars(inits);
        let starting = inits.iter().enumerate().map(|(index, init)| ask(init) + sidecars(&inits[..index]));
        self.overhead.get(resource).unwrap_or(&0) + starting.fold(running, i64::max)
    }

    pub fn has_same_demand(&self, other: &Self) -> bool {
        let demands = |pod: &Self| [CPU, MEMORY, GPU].map(|it| [0, 1].map(|assumed| pod.demand_assuming(it, assumed)));
        demands(self) == demands(other)
    }

    /// Every pod also takes one of the resource `pods`.
    pub fn demand(&self, resource: Name) -> i64 {
        if resource == "pods" { 1 } else { self.demand_assuming(resource, 0) }
    }
}

impl Reference {
    /// The steps of the API server, which run once.
    pub(super) fn admit(&self, admitted: &mut AdmittedPod) -> Result<(), Refusal> {
        let pod = &mut admitted.pod;
        pod.spec = with_default_requests(&pod.spec);
        if let Some(name) = pod.spec.runtime_class {
            let class = self.runtime_classes.get(name).ok_or("the runtime class must exist")?;
            if !agree(&class.node_selector, &pod.spec.node_selector) {
                return Err("the runtime class selects other nodes");
            }
            admitted.overhead = class.overhead.clone();
            pod.spec.node_selector.extend(&class.node_selector);
        }
        self.add_tolerations(pod);
        Ok(())
    }

    pub(super) fn add_tolerations(&self, pod: &mut Pod) {
        if let Some(seconds) = self.settings.default_toleration_seconds {
            for key in ["node.kubernetes.io/not-ready", TargetKind::Node.unreachable()] {
                let speaks_of_it = |it: &Toleration| {
                    it.key.is_none_or(|own| own == key) && it.effect.is_none_or(|effect| effect == Effect::Evicts)
                };
                if !pod.tolerations.iter().any(speaks_of_it) {
                    let effect = Some(Effect::Evicts);
                    pod.tolerations.push(Toleration { key: Some(key), value: None, effect, seconds: Some(seconds) });
                }
            }
        }
        if let Some(class) = pod.spec.runtime_class.and_then(|name| self.runtime_classes.get(name)) {
            pod.tolerations.extend(class.toleration);
            pod.tolerations = without_covered(&pod.tolerations);
        }
    }

    /// Kueue's webhook, which runs each time that a pod is requested.
    pub(super) fn gate(&self, key: Key, admitted: &mut AdmittedPod) {
        let pod = &mut admitted.pod;
        let has_default_queue = self.local_queues.contains_key(&(key.0, "default"));
        let queues_everything = has_default_queue || self.settings.manage_jobs_without_queue_name;
        let runs_without_quota = self.node_of(key).is_some() && !self.reservations.contains_key(&key);
        let is_left_to_its_job = pod.owned_by_job && queues_everything;
        let all_but_system = vec![Requirement::NotIn(NAMESPACE_LABEL, vec!["kube-system", "kueue-system"])];
        let namespaces = self.settings.namespace_selector.as_ref().unwrap_or(&all_but_system);
        if matches(namespaces, &self.namespace_labels(key.0))
            && matches(&self.settings.pod_selector, &pod.labels)
            && (pod.queue.is_some() || queues_everything)
            && !(runs_without_quota || is_left_to_its_job)
        {
            pod.queue = pod.queue.or(has_default_queue.then_some("default"));
            pod.managed = true;
            admitted.has_queue_gate = true;
            admitted.has_finalizer = true;
        }
    }

    pub(super) fn namespace_labels(&self, namespace: Name) -> Labels {
        let mut labels = self.namespaces.get(namespace).cloned().unwrap_or_default();
        labels.insert(NAMESPACE_LABEL, namespace);
        labels
    }
}

pub fn with_default_requests(spec: &PodSpec) -> PodSpec {
    let mut spec = spec.clone();
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.requests = container.limits.iter().chain(&container.requests).map(|(k, v)| (*k, *v)).collect();
    }
    spec
}

/// Drops each toleration that another covers, and all but the first of equal ones.
fn without_covered(tolerations: &[Toleration]) -> Vec<Toleration> {
    let covers = |wide: &Toleration, narrow: &Toleration| {
        (wide.key.is_none() || wide.key == narrow.key)
            && (wide.value.is_none() || wide.value == narrow.value)
            && (wide.effect.is_none() || wide.effect == narrow.effect)
            && wide.seconds.is_none_or(|most| narrow.seconds.is_some_and(|seconds| seconds <= most))
    };
    let mut kept = Vec::new();
    for toleration in tolerations {
        if !kept.contains(toleration) && !tolerations.iter().any(|it| it != toleration && covers(it, toleration)) {
            kept.push(*toleration);
        }
    }
    kept
}
