//! The indexes that follow from a pod or a Job: its use of nodes and of quota, and its place in a pending queue.

use super::{Fleet, deadlines::update_set, pending::Waiting};
use crate::{
    model::{Body, Decision, Kind, Name, StorageClass, Time, WorkloadKey},
    schedule::{Objects, Presence, Resident, Update},
};

impl Fleet {
    /// All three follow from its object, its decision and its task together. So it is taken out of them before any of
    /// those changes, and put back afterwards.
    pub(super) fn reindexing_pod(&mut self, key: &WorkloadKey, change: impl FnOnce(&mut Self)) {
        self.index_pod(Update::Remove, key);
        change(self);
        self.index_pod(Update::Add, key);
    }

    pub(super) fn index_pod(&mut self, update: Update, key: &WorkloadKey) {
        let Some((stored, pod)) = self.pod(key) else { return };
        if self.is_waiting(key, pod) {
            let decision = self.decision(key);
            let waiting = Waiting {
                queue: self.queue_of(&key.namespace, pod),
                order: self.queue_order(stored, pod),
                requirements: pod.requirements.clone(),
                is_gang: pod.is_gang(),
                is_decided: decision.is_some(),
                lacks_node: decision.is_some_and(|decision| decision.summary.reason == Decision::UNSCHEDULABLE),
                // A task with no revision came with a snapshot, and nobody waits for it.
                is_untried: self.task(key).is_some_and(|task| task.since > 0),
            };
            return match update {
                Update::Add => self.pending.add(waiting),
                Update::Remove => self.pending.remove(&waiting),
            };
        }
        let Some(pod) = stored.object.pod().cloned() else { return };
        let Some(decision) = self.decisions.get(key).filter(|decision| !decision.is_with_job()) else { return };
        for (node, assignment) in decision.targets.iter() {
            self.nodes.update_pods(node, update, &pod, assignment.pods(), Presence::of(&pod));
        }
        let nomination = decision.summary.nomination.as_deref();
        for (node, count) in nomination.iter().flat_map(|nomination| &nomination.nodes) {
            self.nodes.update_pods(node, update, &pod, *count, Presence::Nominated);
        }
        let kept = nomination.and_then(|nomination| nomination.reservation.as_ref());
        if let Some(reservation) = decision.summary.reservation.as_ref().or(kept) {
            self.quota.update(update, key, reservation, &pod.requirements, kept.is_some());
            if let Some(tree) = self.quota_tree.get_mut() {
                tree.charge(update, reservation, &pod.requirements);
            }
        }
    }

    /// A preemptor occupies the nodes that are kept for it, so that a change to one of them finds it.
    pub(super) fn index_nomination(&mut self, update: Update, key: &WorkloadKey) {
        let Some(nomination) = self.decisions.get(key).and_then(|it| it.summary.nomination.as_ref()) else { return };
        update_set(&mut self.deadlines.notices, update, Some((Time::from_micros(nomination.ends_at), key.clone())));
        let nodes: Vec<Name> = nomination.nodes.keys().map(Name::from).collect();
        match update {
            Update::Add => self.nodes.move_workload(key, &nodes, &[]),
            Update::Remove => self.nodes.move_workload(key, &[], &nodes),
        }
    }
}

impl Objects for Fleet {
    fn body(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Body> {
        Fleet::body(self, kind, namespace, name)
    }

    /// Of several, Kubernetes takes the newest.
    fn default_storage_class(&self) -> Option<&StorageClass> {
        let defaults = self.objects_of(Kind::StorageClass).filter_map(|stored| match stored.object.body() {
            Body::StorageClass(class) if class.is_default => Some((stored.created, &**class)),
            _ => None,
        });
        defaults.max_by_key(|(created, _)| *created).map(|(_, class)| class)
    }

    fn resident<'a>(&'a self, key: &'a WorkloadKey, node: &str) -> Option<Resident<'a>> {
        let ((_, pod), decision) = self.pod(key).zip(self.decision(key).filter(|it| !it.is_with_job()))?;
        let placed = decision.targets.get(node).map(|assignment| (assignment.pods(), Presence::of(pod)));
        let nominated = || Some((*decision.summary.nomination.as_ref()?.nodes.get(node)?, Presence::Nominated));
        placed.or_else(nominated).map(|(count, presence)| Resident { key, pod, count, presence })
    }
}
