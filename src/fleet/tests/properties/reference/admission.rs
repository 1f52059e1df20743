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

impl Pod {
    pub(super) fn is_from_api_server(&self) -> bool {
        self.uid.is_some() && self.created.is_some() && self.phase.is_some()
    }
}

impl AdmittedPod {
    pub fn is_finished(&self) -> bool {
        matches!(self.pod.phase, Some(Phase::Succeeded | Phase::Failed))
    }

    /// A pod that is recorded as running has lost its gate, and only its label tells that it uses quota.
    pub fn needs_quota(&self) -> bool {
        self.has_queue_gate || (self.pod.node_name.is_some() && self.pod.managed)
    }

    /// A kubelet runs its static pods whatever the node's taints, and no other node can run them.
    pub fn is_static(&self) -> bool {
        self.pod.mirror && self.pod.node_name.is_some()
    }

    pub fn tolerations(&self) -> &[Toleration] {
        const EVERYTHING: Toleration = Toleration { key: None, value: None, effect: None, seconds: None };
        if self.is_static() { &[EVERYTHING] } else { &self.pod.tolerations }
    }

    /// The overhead plus what the containers ask for. One that does not ask for the resource counts as `assumed`.
    pub fn demand_assuming(&self, resource: Name, assumed: i64) -> i64 {
        let ask = |it: &Container| it.requests.get(resource).or(it.limits.get(resource)).copied().unwrap_or(assumed);
        self.overhead.get(resource).unwrap_or(&0) + self.pod.spec.peak(ask)
    }

    /// A request of zero counts too, and gets a flavor.
    pub fn asks_for(&self, resource: Name) -> bool {
        let names_it = |it: &Container| it.requests.contains_key(resource) || it.limits.contains_key(resource);
        self.demand(resource) > 0 || self.pod.spec.all_containers().any(names_it)
    }

    pub fn has_same_demand(&self, other: &Self) -> bool {
        let demands = |pod: &Self| [CPU, MEMORY, GPU].map(|it| [0, 1].map(|assumed| pod.demand_assuming(it, assumed)));
        demands(self) == demands(other) && [CPU, MEMORY, GPU].iter().all(|it| self.asks_for(it) == other.asks_for(it))
    }

    /// Every pod also takes one of the resource `pods`.
    pub fn demand(&self, resource: Name) -> i64 {
        if resource == "pods" { 1 } else { self.demand_assuming(resource, 0) }
    }
}

impl Reference {
    /// The steps of the API server, which run once. One that has admitted the pod already may have had other rules, so
    /// no LimitRange applies to its pods, and a runtime class applies only if it still can.
    pub(super) fn admit(&self, namespace: Name, admitted: &mut AdmittedPod) -> Result<(), Refusal> {
        let pod = &mut admitted.pod;
        pod.spec = with_default_requests(&pod.spec);
        if !pod.is_from_api_server() {
            self.apply_limit_ranges(namespace, &mut pod.spec)?;
        }
        self.add_default_tolerations(pod);
        let Some(name) = pod.spec.runtime_class else { return Ok(()) };
        match self.runtime_classes.get(name).filter(|class| agree(&class.node_selector, &pod.spec.node_selector)) {
            Some(class) => {
                admitted.overhead = class.overhead.clone();
                pod.spec.node_selector.extend(&class.node_selector);
                self.add_tolerations_of_class(pod);
            }
            None if pod.is_from_api_server() => {}
            None => return Err("the runtime class is missing, or selects other nodes"),
        }
        Ok(())
    }

    pub(super) fn add_default_tolerations(&self, pod: &mut Pod) {
        let Some(seconds) = self.settings.default_toleration_seconds else { return };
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

    pub(super) fn add_tolerations_of_class(&self, pod: &mut Pod) {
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
