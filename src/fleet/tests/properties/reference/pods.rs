//! The order in which pods are served, when one must leave its node, and what it then gets.

use std::cmp::Reverse;

use super::{Decision, Reference, eviction::Hold, quota::Reservation};
use crate::fleet::tests::properties::steps::{Key, Name, Phase, PodSpec, TargetKind};

/// A decision is not rewritten as other pods come and go, so one that waits in an open queue may give any of these.
const WAITING_REASONS: [Name; 3] = ["InsufficientQuota", "Unschedulable", "WaitingItsTurn"];

/// A node, quota or both.
struct Grant {
    node: Option<Name>,
    reservation: Option<Reservation>,
}

impl Reference {
    /// By priority, and then by arrival.
    pub(super) fn pods_in_order(&self) -> Vec<Key> {
        let mut pods: Vec<Key> = self.pods.keys().copied().collect();
        pods.sort_by_cached_key(|pod| (Reverse(self.priority(*pod)), self.pods[pod].arrival));
        pods
    }

    fn priority(&self, key: Key) -> i32 {
        let pod = &self.pods[&key].pod;
        let of_workload = pod.workload_priority_class.and_then(|name| self.workload_priority_classes.get(name));
        of_workload.copied().unwrap_or(self.priority_of(&pod.spec))
    }

    /// A class that does not exist does not count. Of several default classes, the lowest does.
    pub(super) fn priority_of(&self, spec: &PodSpec) -> i32 {
        let of_class = spec.priority_class.and_then(|name| match name {
            "system-cluster-critical" => Some(2_000_000_000),
            "system-node-critical" => Some(2_000_001_000),
            _ => self.priority_classes.get(name).map(|class| class.value),
        });
        let default =
            self.priority_classes.values().filter(|class| class.global_default).map(|class| class.value).min();
        of_class.or(spec.priority).or(default).unwrap_or(0)
    }

    pub(super) fn node_of(&self, pod: Key) -> Option<Name> {
        self.targets_assigned_to(pod).next().map(|(node, _)| node)
    }

    pub(super) fn holds_anything(&self, pod: Key) -> bool {
        self.node_of(pod).is_some() || self.reservations.contains_key(&pod)
    }

    /// A pod stays on its node until it finishes, its queue is drained, the node is deleted or a taint evicts it.
    pub(super) fn review_pod(&mut self, before: &Self, key: Key) {
        let Some(node) = self.node_of(key) else { return self.schedule_pod(key) };
        // A pod may be recorded on a node before that node is applied.
        let has_node = |world: &Self| world.targets.contains_key(&(TargetKind::Node, node));
        // One that is being deleted keeps only a node that it was reported on.
        let pod = &self.pods[&key];
        let has_ended = pod.is_finished() || (pod.pod.terminating && pod.pod.node_name.is_none());
        if has_ended || self.is_drained(key) || (has_node(before) && !has_node(self)) {
            return self.schedule_pod(key);
        }
        let mut stay = self.stay_on(node, &self.pods[&key].tolerations_with(self.reservations.get(&key)));
        if stay.is_over(self.now) {
            if self.take_turn(key, node, stay) {
                return self.schedule_pod(key);
            }
            stay = stay.held_by(Hold::Paced);
        }
        self.assigned.insert(key, [(node, stay)].into());
        self.charge_running_pod(key, node);
        // It may only now have been charged to a queue, and that one may be draining.
        if self.is_drained(key) {
            self.schedule_pod(key);
        }
    }

    /// Gives the pod what it can get now, in place of what it has.
    pub(super) fn schedule_pod(&mut self, key: Key) {
        let Grant { node, reservation } = self.find_grant(key).unwrap_or_else(|reason| {
            if !self.assigned.contains_key(&key) {
                self.first_reasons.insert(key, reason);
            }
            Grant { node: None, reservation: None }
        });
        let tolerations = self.pods[&key].tolerations_with(reservation.as_ref());
        self.assigned.insert(key, node.map(|node| (node, self.stay_on(node, &tolerations))).into_iter().collect());
        self.reservations.remove(&key);
        self.reservations.extend(reservation.map(|reservation| (key, reservation)));
    }

    /// The error is the reason why it gets nothing.
    fn find_grant(&self, key: Key) -> Result<Grant, Name> {
        let pod = &self.pods[&key];
        if let Some(reason) = self.reason_not_to_try(key) {
            return Err(reason);
        }
        if !pod.needs_quota() {
            return Ok(Grant { node: Some(self.best_node(pod, None).ok_or("Unschedulable")?), reservation: None });
        }
        // Quota and a node are taken together, unless the fleet has no nodes at all.
        let has_no_nodes = self.targets_of(TargetKind::Node).next().is_none();
        let with_node = |reservation: Reservation| {
            let node = self.best_node(pod, Some(&reservation));
            (node.is_some() || has_no_nodes).then_some(Grant { node, reservation: Some(reservation) })
        };
        // A pod that was admitted that way keeps its quota, if one of the first nodes takes it.
        let held = self.reservations.get(&key);
        let kept = held.filter(|_| self.node_of(key).is_none() && !self.is_drained(key));
        if let Some(grant) = kept.cloned().and_then(with_node) {
            return Ok(grant);
        }
        let queue = self.open_queue_of(key)?;
        // An evicted pod goes back to its place in the line, so its quota is offered first to those ahead of it.
        if (self.cluster_queues[queue].strict || held.is_some()) && self.waits_behind_another(key, queue) {
            return Err("WaitingItsTurn");
        }
        let reservations = self.possible_reservations(key, queue).ok_or("InsufficientQuota")?;
        reservations.into_iter().find_map(with_node).ok_or("Unschedulable")
    }

    fn reason_not_to_try(&self, key: Key) -> Option<Name> {
        let pod = &self.pods[&key].pod;
        match pod.phase {
            Some(Phase::Succeeded) => Some("Succeeded"),
            Some(Phase::Failed) => Some("Failed"),
            _ if pod.terminating => Some("Terminating"),
            _ => pod.gated.then_some("SchedulingGated"),
        }
    }

    /// A pod joins the line when it is first decided.
    fn waits_behind_another(&self, key: Key, queue: Name) -> bool {
        self.pods_in_order().into_iter().take_while(|other| *other != key).any(|other| {
            self.assigned.contains_key(&other)
                && !self.holds_anything(other)
                && self.reason_not_to_try(other).is_none()
                && self.pods[&other].needs_quota()
                && self.open_queue_of(other) == Ok(queue)
        })
    }

    pub(super) fn pod_decision(&self, key: Key) -> Decision {
        let (pod, reservation) = (&self.pods[&key], self.reservations.get(&key).cloned());
        let (state, reasons) = match self.reason_not_to_try(key) {
            _ if self.node_of(key).is_some() => ("Placed", vec!["Scheduled"]),
            Some(reason) if pod.is_finished() => ("Finished", vec![reason]),
            Some(reason) if pod.pod.terminating => ("Pending", vec![reason]),
            Some(reason) => ("Gated", vec![reason]),
            None if reservation.is_some() => ("Pending", vec!["QuotaReserved"]),
            None if !pod.needs_quota() => ("Pending", vec!["Unschedulable"]),
            None => match self.open_queue_of(key).err().or(self.first_reasons.get(&key).copied()) {
                Some(reason) => ("Queued", vec![reason]),
                None => ("Queued", WAITING_REASONS.to_vec()),
            },
        };
        let satisfied = state == "Placed" || pod.is_finished();
        Decision {
            key,
            state,
            satisfied,
            reasons,
            targets: self.assigned[&key].clone(),
            reservation,
            ..Decision::default()
        }
    }
}
