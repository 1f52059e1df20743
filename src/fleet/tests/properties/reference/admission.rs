//! What happens to a pod before it is scheduled, and what may change once it is placed.

use super::{
    Reference, Refusal,
    selectors::{agree, matches},
};
use crate::fleet::tests::properties::steps::{
    Container, Effect, Key, Labels, Name, Phase, Pod, Requirement, Resources, TargetKind, Toleration,
};

const NAMESPACE_LABEL: Name = "kubernetes.io/metadata.name";

#[derive(Clone)]
pub struct AdmittedPod {
    pub pod: Pod,
    pub overhead: Resources,
    pub has_queue_gate: bool,
    pub arrival: usize,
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

    /// Every pod also takes one of the resource `pods`.
    pub fn demand(&self, resource: Name) -> i64 {
        if resource == "pods" { 1 } else { self.demand_assuming(resource, 0) }
    }
}

impl Reference {
    pub(super) fn put_pod(&mut self, key: Key, mut pod: Pod) -> Result<(), Refusal> {
        let earlier = self.pods.get(&key).cloned();
        pod.phase = pod.phase.or(earlier.as_ref().and_then(|earlier| earlier.pod.phase));
        self.arrivals += 1;
        let arrival = earlier.as_ref().map_or(self.arrivals, |earlier| earlier.arrival);
        let mut new = AdmittedPod { pod, overhead: Resources::new(), has_queue_gate: false, arrival };
        if new.is_finished() {
            self.pods.insert(key, new);
            return Ok(());
        }
        // One that names its node is a report of what runs, and was admitted wherever it came from.
        if new.pod.node_name.is_none() {
            self.admit(key, &mut new)?;
        }
        if let Some(earlier) = earlier.as_ref().filter(|_| self.holds_anything(key)) {
            new = self.restate_placed(key, earlier, new)?;
        }
        // A node's name counts only when it is first stated.
        let is_news = earlier.is_none_or(|earlier| earlier.pod.node_name != new.pod.node_name || earlier.is_finished());
        let named = new.pod.node_name.filter(|_| is_news);
        self.pods.insert(key, new);
        if let Some(node) = named {
            self.assigned.insert(key, [(node, Default::default())].into());
            self.charge_running_pod(key, node);
        }
        Ok(())
    }

    fn admit(&self, key: Key, admitted: &mut AdmittedPod) -> Result<(), Refusal> {
        let pod = &mut admitted.pod;
        for container in pod.spec.containers.iter_mut().chain(&mut pod.spec.init_containers) {
            container.requests = container.limits.iter().chain(&container.requests).map(|(k, v)| (*k, *v)).collect();
        }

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

        if let Some(name) = pod.spec.runtime_class {
            let class = self.runtime_classes.get(name).ok_or("the runtime class must exist")?;
            if !agree(&class.node_selector, &pod.spec.node_selector) {
                return Err("the runtime class selects other nodes");
            }
            admitted.overhead = class.overhead.clone();
            pod.spec.node_selector.extend(&class.node_selector);
            pod.tolerations.extend(class.toleration);
            pod.tolerations = without_covered(&pod.tolerations);
        }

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
        }
        Ok(())
    }

    /// Only metadata, tolerations and status can change. The pod may be stated as it was admitted, or as it is shown,
    /// with its node and with its flavors' labels and tolerations.
    fn restate_placed(&self, key: Key, earlier: &AdmittedPod, stated: AdmittedPod) -> Result<AdmittedPod, Refusal> {
        if stated.pod.queue != earlier.pod.queue {
            return Err("a placed pod cannot change its queue");
        }
        let mut admitted = earlier.pod.clone();
        let mut shown = Pod { node_name: self.node_of(key), ..earlier.pod.clone() };
        if let Some(reservation) = self.reservations.get(&key) {
            shown.spec.node_selector.extend(&reservation.node_labels);
            shown.tolerations.extend(reservation.tolerations.iter().filter(|it| !admitted.tolerations.contains(it)));
        }
        // One that holds quota alone gets its node from another scheduler, and may report it.
        if shown.node_name.is_none() && stated.pod.node_name.is_some() {
            admitted.node_name = stated.pod.node_name;
        }
        let is_stated_as = |pod: &Pod| {
            (&stated.pod.spec, &stated.overhead) == (&pod.spec, &earlier.overhead)
                && stated.pod.node_name.is_none_or(|node| pod.node_name == Some(node))
                && !stated.pod.gated
        };
        shown.node_name = shown.node_name.or(stated.pod.node_name);
        if !is_stated_as(&admitted) && !is_stated_as(&shown) {
            return Err("a placed pod cannot change its spec");
        }
        let is_as_shown = stated.pod.tolerations == shown.tolerations;
        let tolerations = if is_as_shown { admitted.tolerations } else { stated.pod.tolerations.clone() };
        let pod = Pod { spec: admitted.spec, node_name: admitted.node_name, tolerations, ..stated.pod };
        Ok(AdmittedPod { pod, ..earlier.clone() })
    }

    pub(super) fn namespace_labels(&self, namespace: Name) -> Labels {
        let mut labels = self.namespaces.get(namespace).cloned().unwrap_or_default();
        labels.insert(NAMESPACE_LABEL, namespace);
        labels
    }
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
