//! The way from a pod to its cluster queue, and the flavors that it can take quota from.

use std::collections::BTreeMap;

use super::{
    Reference,
    selectors::{agree, does_not_contradict, has_all, matches},
    taints::tolerates,
};
use crate::fleet::tests::properties::steps::{
    CPU, Effect, Flavor, GPU, Key, Labels, LocalQueue, MEMORY, Name, ResourceGroup, Resources, StopPolicy, Taint,
    TargetKind, Toleration,
};

/// The quota that a pod holds, with what its flavors put on it when it was admitted.
#[derive(Clone, Default)]
pub struct Reservation {
    pub cluster_queue: Name,
    /// By resource.
    pub flavors: BTreeMap<Name, Name>,
    pub node_labels: Labels,
    pub tolerations: Vec<Toleration>,
}

impl Reference {
    fn local_queue_of(&self, pod: Key) -> Option<&LocalQueue> {
        self.local_queues.get(&(pod.0, self.pods[&pod].pod.queue?))
    }

    /// The cluster queue that may admit the pod, or the reason why none may.
    pub(super) fn open_queue_of(&self, pod: Key) -> Result<Name, Name> {
        let local = self.local_queue_of(pod).ok_or("QueueMissing")?;
        if local.stop.is_some() {
            return Err("QueueStopped");
        }
        let queue = self.cluster_queues.get(local.cluster_queue).ok_or("QueueMissing")?;
        if queue.stop.is_some() {
            return Err("QueueStopped");
        }
        if queue.groups.iter().flatten().any(|(flavor, _)| !self.flavors.contains_key(flavor)) {
            return Err("FlavorMissing");
        }
        if !queue.namespace_selector.as_ref().is_some_and(|selector| matches(selector, &self.namespace_labels(pod.0))) {
            return Err("NamespaceNotSelected");
        }
        Ok(local.cluster_queue)
    }

    /// `HoldAndDrain`, on either kind of queue, evicts what was admitted.
    pub(super) fn is_drained(&self, pod: Key) -> bool {
        let Some(reservation) = self.reservations.get(&pod) else { return false };
        let of_cluster_queue = self.cluster_queues.get(reservation.cluster_queue).and_then(|queue| queue.stop);
        [self.local_queue_of(pod).and_then(|queue| queue.stop), of_cluster_queue]
            .contains(&Some(StopPolicy::HoldAndDrain))
    }

    /// Every way to take one flavor from each group that the pod asks of, in order of preference. `None` if some
    /// resource has no flavor that passes the first three tests.
    pub(super) fn possible_reservations(&self, key: Key, cluster_queue: Name) -> Option<Vec<Reservation>> {
        let pod = &self.pods[&key];
        let groups = &self.cluster_queues[cluster_queue].groups;
        let is_covered = |resource: Name| groups.iter().flatten().any(|(_, quota)| quota.contains_key(resource));
        if [CPU, MEMORY, GPU].into_iter().any(|resource| pod.demand(resource) > 0 && !is_covered(resource)) {
            return None;
        }
        let mut reservations = vec![Reservation { cluster_queue, ..Reservation::default() }];
        for group in groups.iter().filter(|group| self.asks_of(key, group)) {
            let passes = |(name, quota): &&(Name, Resources)| {
                self.suits(key, &self.flavors[name]) && self.has_quota(key, cluster_queue, name, quota)
            };
            let usable: Vec<_> = group.iter().filter(passes).collect();
            if usable.is_empty() {
                return None;
            }
            let pairs = reservations.iter().flat_map(|partial| usable.iter().map(move |flavor| (partial, *flavor)));
            let extended = pairs.filter_map(|(partial, (name, quota))| {
                let (flavor, mut reservation) = (&self.flavors[name], partial.clone());
                self.charge(key, &mut reservation, name, quota);
                reservation.node_labels.extend(&flavor.node_labels);
                for toleration in &flavor.tolerations {
                    if !pod.tolerations().contains(toleration) && !reservation.tolerations.contains(toleration) {
                        reservation.tolerations.push(*toleration);
                    }
                }
                agree(&partial.node_labels, &flavor.node_labels).then_some(reservation)
            });
            reservations = extended.collect();
        }
        Some(reservations)
    }

    /// A managed pod that is recorded with `nodeName` uses quota from when its queue exists, however little is left.
    /// It takes the first flavor that its node belongs to, or else the first of all.
    pub(super) fn charge_running_pod(&mut self, key: Key, node: Name) {
        let is_uncharged = self.pods[&key].needs_quota() && !self.reservations.contains_key(&key);
        let Some(&LocalQueue { cluster_queue, .. }) = self.local_queue_of(key).filter(|_| is_uncharged) else { return };
        let Some(queue) = self.cluster_queues.get(cluster_queue) else { return };
        let belongs = |flavor: &Flavor| match self.targets.get(&(TargetKind::Node, node)) {
            Some(node) => has_all(&flavor.node_labels, &node.labels),
            None => self.may_select(key, &flavor.node_labels),
        };
        let mut reservation = Reservation { cluster_queue, ..Reservation::default() };
        for group in &queue.groups {
            let own = group.iter().find(|(flavor, _)| self.flavors.get(flavor).is_some_and(belongs));
            let (flavor, quota) = own.unwrap_or(&group[0]);
            self.charge(key, &mut reservation, flavor, quota);
        }
        self.reservations.insert(key, reservation);
    }

    /// A pod that is reported on another node, or in another queue, is charged anew. Otherwise it keeps its flavors, and
    /// gets one for each resource that it lacked.
    pub(super) fn charge_reported_pod(&mut self, key: Key, node: Name) {
        let has_moved = self.node_of(key).is_some_and(|own| own != node);
        let held = self.reservations.remove(&key);
        self.charge_running_pod(key, node);
        let Some(mut held) = held else { return };
        match self.reservations.get(&key) {
            Some(new) if has_moved || new.cluster_queue != held.cluster_queue => return,
            Some(new) => held.flavors = new.flavors.clone().into_iter().chain(held.flavors).collect(),
            None => {}
        }
        self.reservations.insert(key, held);
    }

    /// A pod that is resized keeps its flavors, and gets one for each resource that it lacked.
    pub(super) fn extend_reservation(&mut self, key: Key, node: Option<Name>) {
        let Some(mut held) = self.reservations.get(&key).cloned() else { return };
        let belongs = |flavor: &Flavor| match node.and_then(|node| self.targets.get(&(TargetKind::Node, node))) {
            Some(node) => has_all(&flavor.node_labels, &node.labels),
            None => self.may_select(key, &flavor.node_labels),
        };
        let mut added = Reservation::default();
        for group in self.cluster_queues.get(held.cluster_queue).into_iter().flat_map(|queue| &queue.groups) {
            let is_held =
                |(flavor, quota): &&(Name, Resources)| quota.keys().any(|it| held.flavors.get(it) == Some(flavor));
            let own = || group.iter().find(|(flavor, _)| self.flavors.get(flavor).is_some_and(belongs));
            let (flavor, quota) = group.iter().find(is_held).or_else(own).unwrap_or(&group[0]);
            self.charge(key, &mut added, flavor, quota);
        }
        held.flavors = added.flavors.into_iter().chain(held.flavors).collect();
        self.reservations.insert(key, held);
    }

    fn asks_of(&self, pod: Key, group: &ResourceGroup) -> bool {
        group.iter().flat_map(|(_, quota)| quota.keys()).any(|resource| self.pods[&pod].asks_for(resource))
    }

    fn charge(&self, pod: Key, reservation: &mut Reservation, flavor: Name, quota: &Resources) {
        let asked = quota.keys().filter(|resource| self.pods[&pod].asks_for(resource));
        reservation.flavors.extend(asked.map(|resource| (*resource, flavor)));
    }

    /// The pod tolerates the flavor's taints, counting the flavor's own tolerations, and may select its labels.
    fn suits(&self, pod: Key, flavor: &Flavor) -> bool {
        let tolerations = self.pods[&pod].tolerations().iter().chain(&flavor.tolerations);
        let is_tolerated =
            |taint: &Taint| tolerations.clone().any(|it| tolerates(it, taint.key, taint.value, taint.effect));
        flavor.taints.iter().all(|taint| taint.effect == Effect::Discourages || is_tolerated(taint))
            && self.may_select(pod, &flavor.node_labels)
    }

    /// The labels do not contradict the pod's node selector or required affinity.
    fn may_select(&self, pod: Key, labels: &Labels) -> bool {
        let spec = &self.pods[&pod].pod.spec;
        agree(&spec.node_selector, labels)
            && (spec.required.is_empty() || spec.required.iter().any(|term| does_not_contradict(&term.labels, labels)))
    }

    /// The pod's demand fits what the other pods leave of the flavor's quota.
    pub(super) fn has_quota(&self, pod: Key, cluster_queue: Name, flavor: Name, quota: &Resources) -> bool {
        quota.iter().all(|(resource, nominal)| {
            let holders = self.reservations.iter().filter(|(holder, held)| {
                **holder != pod && held.cluster_queue == cluster_queue && held.flavors.get(resource) == Some(&flavor)
            });
            let used: i64 = holders.map(|(holder, _)| self.pods[holder].demand(resource)).sum();
            let demand = self.pods[&pod].demand(resource);
            demand == 0 || used + demand <= *nominal
        })
    }
}
