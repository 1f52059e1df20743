//! What is stored when a pod is stated, and stated again: the rules of `docs/pods.md`.

use super::{
    Reference, Refusal,
    admission::{AdmittedPod, with_default_requests},
};
use crate::fleet::tests::properties::steps::{Container, Key, Kind, Name, Phase, Pod, PodSpec, Resources, TargetKind};

/// Whether a field differs from that of every way to write the stored pod.
struct Changes {
    spec: bool,
    tolerations: bool,
}

impl Reference {
    /// A pod with another uid is a new pod. A pod that has finished never runs again, so one that is running under its
    /// name is new too, and so is one that is placed without its uid.
    pub(super) fn make_way_for(&mut self, key: Key, pod: &Pod, is_placed: bool) {
        let Some(earlier) = self.pods.get(&key) else { return };
        let is_successor = match (pod.uid.zip(earlier.pod.uid), pod.phase) {
            (Some((uid, earlier_uid)), _) if uid != earlier_uid => true,
            (_, Some(phase)) => earlier.is_finished() && matches!(phase, Phase::Pending | Phase::Running),
            (uids, None) => earlier.is_finished() && is_placed && uids.is_none(),
        };
        if is_successor {
            self.delete(Kind::Pod, key);
        }
    }

    pub(super) fn put_pod(&mut self, key: Key, mut pod: Pod) -> Result<(), Refusal> {
        self.make_way_for(key, &pod, false);
        let earlier = self.pods.get(&key).cloned();
        let is_dumped = pod.is_from_api_server();
        pod.uid = pod.uid.or(earlier.as_ref().and_then(|earlier| earlier.pod.uid));
        pod.phase = pod.phase.or(earlier.as_ref().and_then(|earlier| earlier.pod.phase));
        if pod.mirror {
            pod.node_name = pod.node_name.or(earlier.as_ref().and_then(|earlier| earlier.pod.node_name));
        }
        self.arrivals += 1;
        let arrival = earlier.as_ref().map_or(self.arrivals, |earlier| earlier.arrival);
        let stated = AdmittedPod {
            pod,
            overhead: Resources::new(),
            has_queue_gate: false,
            has_finalizer: false,
            arrival,
            submitted: None,
        };
        let is_report = stated.pod.node_name.is_some();
        let new = match &earlier {
            _ if stated.is_finished() => stated,
            Some(earlier) if is_report && (self.holds_anything(key) || earlier.pod.node_name.is_some()) => {
                self.report_again(key, earlier, stated)
            }
            _ if is_report => stated,
            Some(earlier) if self.holds_anything(key) => {
                let resized = if is_dumped { None } else { self.resize(key, earlier, &stated)? };
                match self.request_placed(key, resized.as_ref().unwrap_or(earlier), stated.clone()) {
                    // Its cluster has let it change before binding it, so the decision ends and it gets a new one.
                    Err(_) if is_dumped => {
                        self.assigned.remove(&key);
                        self.reservations.remove(&key);
                        self.request_waiting(key, None, stated)?
                    }
                    requested => requested?,
                }
            }
            _ => self.request_waiting(key, earlier.as_ref(), stated)?,
        };
        let named = new.pod.node_name.filter(|_| !new.is_finished());
        self.pods.insert(key, new);
        if let Some(node) = named {
            self.record_on(key, node, earlier.as_ref());
        }
        Ok(())
    }

    /// A pod that was evicted from the node that it names goes back only if it may stay there.
    fn record_on(&mut self, key: Key, node: Name, earlier: Option<&AdmittedPod>) {
        let pod = &self.pods[&key];
        let is_there = self.node_of(key) == Some(node);
        let mut world = self.clone();
        world.charge_reported_pod(key, node);
        let is_news = match earlier.filter(|earlier| earlier.pod.node_name == Some(node)) {
            None => true,
            Some(earlier) if is_there => earlier.pod.queue != pod.pod.queue || !earlier.has_same_demand(pod),
            Some(_) => {
                self.targets.contains_key(&(TargetKind::Node, node))
                    && !world.is_drained(key)
                    && !world.stay_on(node, &pod.tolerations_with(world.reservations.get(&key))).is_over(self.now)
            }
        };
        if is_news {
            *self = world;
            self.assigned.insert(key, [(node, Default::default())].into());
        }
    }

    fn request_waiting(
        &self,
        key: Key,
        earlier: Option<&AdmittedPod>,
        mut new: AdmittedPod,
    ) -> Result<AdmittedPod, Refusal> {
        if let Some(earlier) = earlier.filter(|it| it.pod.node_name.is_none() || it.submitted.is_some()) {
            let versions: Vec<Pod> = earlier.submitted.iter().chain([&earlier.pod]).cloned().collect();
            let mut repeat = new.clone();
            let changes = self.merge(&mut repeat, earlier, &versions);
            if !changes.spec && !changes.tolerations {
                repeat.submitted.clone_from(&earlier.submitted);
                self.gate(key, &mut repeat);
                return Ok(repeat);
            }
        }
        let sent = Pod { spec: with_default_requests(&new.pod.spec), ..new.pod.clone() };
        self.admit(key.0, &mut new)?;
        new.submitted = (sent.spec.runtime_class.is_some() || sent != new.pod).then_some(sent);
        self.gate(key, &mut new);
        Ok(new)
    }

    /// Gives the stored pod the requests that are stated, if they are new and fit.
    fn resize(&mut self, key: Key, earlier: &AdmittedPod, new: &AdmittedPod) -> Result<Option<AdmittedPod>, Refusal> {
        let stated = self.by_value(&new.pod.spec);
        let versions = self.versions_of_placed(key, &new.pod, earlier.submitted.as_ref());
        let is_known = |list: fn(&PodSpec) -> &Vec<Container>| {
            versions.iter().any(|version| list(&self.by_value(&version.spec)) == list(&stated))
        };
        let sidecars =
            |spec: &PodSpec| (spec.containers.len(), Vec::from_iter(spec.init_containers.iter().map(|it| it.sidecar)));
        if (is_known(|it| &it.containers) && is_known(|it| &it.init_containers))
            || sidecars(&stated) != sidecars(&earlier.pod.spec)
        {
            return Ok(None);
        }
        let with_stated_size = |pod: &Pod| {
            let (containers, init_containers) = (stated.containers.clone(), stated.init_containers.clone());
            Pod { spec: PodSpec { containers, init_containers, ..pod.spec.clone() }, ..pod.clone() }
        };
        let mut resized = AdmittedPod { pod: with_stated_size(&earlier.pod), ..earlier.clone() };
        self.apply_limit_ranges(key.0, &mut resized.pod.spec)?;
        resized.submitted = Some(with_stated_size(earlier.submitted.as_ref().unwrap_or(&earlier.pod)));
        self.grow(key, earlier, &resized)?;
        Ok(Some(resized))
    }

    /// Apart from a resize, only metadata, tolerations and status can change.
    fn request_placed(&self, key: Key, earlier: &AdmittedPod, mut new: AdmittedPod) -> Result<AdmittedPod, Refusal> {
        let versions = self.versions_of_placed(key, &new.pod, earlier.submitted.as_ref());
        let changes = self.merge(&mut new, earlier, &versions);
        if changes.spec || new.pod.gated {
            return Err("a placed pod cannot change its spec");
        }
        new.submitted.clone_from(&earlier.submitted);
        if changes.tolerations {
            let sent = new.pod.tolerations.clone();
            if new.pod.spec.runtime_class.is_some_and(|name| !self.runtime_classes.contains_key(name)) {
                let own = earlier.submitted.as_ref().map_or(&sent, |submitted| &submitted.tolerations);
                let given = earlier.pod.tolerations.iter().filter(|it| !own.contains(it) && !sent.contains(it));
                new.pod.tolerations.extend(given);
            }
            self.add_default_tolerations(&mut new.pod);
            self.add_tolerations_of_class(&mut new.pod);
            if let Some(submitted) = &mut new.submitted {
                submitted.tolerations = sent;
            }
        }
        self.gate(key, &mut new);
        if new.pod.queue != earlier.pod.queue {
            return Err("a placed pod cannot change its queue");
        }
        new.pod.node_name = earlier.pod.node_name;
        new.has_queue_gate = earlier.has_queue_gate;
        Ok(new)
    }

    /// It is recorded as it is, but for what its flavors added to it.
    fn report_again(&self, key: Key, earlier: &AdmittedPod, mut new: AdmittedPod) -> AdmittedPod {
        let versions = self.versions_of_placed(key, &new.pod, None);
        let changes = self.merge(&mut new, earlier, &versions);
        new.has_queue_gate = earlier.has_queue_gate;
        if let Some(reservation) = self.reservations.get(&key) {
            new.pod
                .tolerations
                .retain(|it| earlier.pod.tolerations.contains(it) || !reservation.tolerations.contains(it));
        }
        let says_nothing_new = Pod { node_name: earlier.pod.node_name, ..new.pod.clone() } == earlier.pod;
        if self.node_of(key) == new.pod.node_name && says_nothing_new && !earlier.has_finalizer {
            return earlier.clone();
        }
        let was_requested = earlier.pod.node_name.is_none() && earlier.pod.spec.runtime_class.is_none();
        let is_changed = changes.spec || changes.tolerations;
        new.submitted = earlier.submitted.clone().or((was_requested && is_changed).then(|| earlier.pod.clone()));
        if let Some(submitted) = new.submitted.as_mut().filter(|_| new.pod.tolerations != earlier.pod.tolerations) {
            submitted.tolerations.clone_from(&new.pod.tolerations);
        }
        new
    }

    /// As it was sent, as it was admitted, and as it is shown.
    fn versions_of_placed(&self, key: Key, stated: &Pod, submitted: Option<&Pod>) -> Vec<Pod> {
        let admitted = &self.pods[&key].pod;
        let mut sent = submitted.unwrap_or(admitted).clone();
        if submitted.is_none()
            && stated.spec.runtime_class.is_some()
            && stated.spec.runtime_class == admitted.spec.runtime_class
        {
            sent.spec.node_selector.retain(|key, _| stated.spec.node_selector.contains_key(key));
        }
        let mut shown = admitted.clone();
        if let Some(reservation) = self.reservations.get(&key) {
            shown.spec.node_selector.extend(&reservation.node_labels);
            shown.tolerations.extend(reservation.tolerations.iter().filter(|it| !admitted.tolerations.contains(it)));
        }
        vec![sent, admitted.clone(), shown]
    }

    /// Gives `new` the stored value of each field in which it equals one of the versions.
    fn merge(&self, new: &mut AdmittedPod, stored: &AdmittedPod, versions: &[Pod]) -> Changes {
        let stated = self.by_value(&new.pod.spec);
        let specs: Vec<PodSpec> = versions.iter().map(|version| self.by_value(&version.spec)).collect();
        let mut changes = Changes { spec: false, tolerations: false };
        macro_rules! merge {
            ($($($field:ident)+;)*) => {$(
                if specs.iter().any(|spec| $(spec.$field == stated.$field)&&+) {
                    $(new.pod.spec.$field.clone_from(&stored.pod.spec.$field);)+
                } else {
                    changes.spec = true;
                }
            )*};
        }
        merge!(containers; init_containers; node_selector; required preferred; runtime_class; priority_class; priority;);
        // No generated pod states an overhead, and to leave out that of its class is no change.
        if new.pod.spec.runtime_class == stored.pod.spec.runtime_class {
            new.overhead.clone_from(&stored.overhead);
        }
        if versions.iter().any(|version| version.tolerations == new.pod.tolerations) {
            new.pod.tolerations.clone_from(&stored.pod.tolerations);
        } else {
            changes.tolerations = true;
        }
        changes
    }

    fn by_value(&self, spec: &PodSpec) -> PodSpec {
        let is_default = |name: &Name| self.priority_classes.get(name).is_some_and(|class| class.global_default);
        PodSpec {
            priority: Some(self.priority_of(spec)),
            priority_class: spec.priority_class.filter(|name| !is_default(name)),
            ..with_default_requests(spec)
        }
    }
}
