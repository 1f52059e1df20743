//! Applying events. No rule runs here: each index is brought into line with the facts, and nothing else.

use std::sync::Arc;

use super::{Fleet, QueueKey, Stored};
use crate::{
    fleet::event::Event,
    model::{Body, Decision, Kind, Name, Object, ObjectKey, Placement, TargetKind, WorkloadKey},
    proto::stored::{Assignment, Delta, Task},
    schedule::{Targets, Update},
};

impl Fleet {
    pub fn apply(&mut self, event: &Event) {
        self.revision = self.revision.next();
        match event {
            Event::Put(object) => {
                let created = self.object(object.key()).map_or(self.revision, |stored| stored.created);
                self.set_object(
                    object.key(),
                    Some(Stored { object: object.clone(), revision: self.revision, created }),
                );
            }
            Event::Deleted(key) => self.set_object(key, None),
            Event::Decided(delta) => self.apply_delta(delta),
            Event::Deferred(deferral) => {
                for workload in &deferral.workloads {
                    self.add_task(workload.into(), deferral.task.clone().unwrap_or_default());
                }
            }
            Event::Completed(completion) => {
                for key in completion.workloads.iter().map(WorkloadKey::from) {
                    self.reindexing_pod(&key, |fleet| drop(fleet.backlog.remove(&key)));
                }
            }
            Event::ClusterChangesDeferred(changes) => {
                drop(self.cluster_changes.insert(changes.since(), changes.clone()))
            }
            Event::ClusterChangesCompleted(through) => self.cluster_changes = self.cluster_changes.split(through).1,
            Event::Control(control) => self.control = Arc::new(control.clone()),
        }
    }

    pub(super) fn add_task(&mut self, key: WorkloadKey, task: Task) {
        self.reindexing_pod(&key, |fleet| fleet.backlog.add(key.clone(), task));
    }

    pub(super) fn set_object(&mut self, key: &ObjectKey, stored: Option<Stored>) {
        let swap = |fleet: &mut Self| {
            let new = stored.as_ref().map(|stored| stored.object.clone());
            let old = match stored {
                Some(stored) => fleet.objects.insert(key.clone(), stored),
                None => fleet.objects.remove(key),
            };
            fleet.reindex_object(key, old.as_ref().map(|stored| &stored.object), new.as_ref());
        };
        if key.kind == Kind::Pod { self.reindexing_pod(&key.workload(), swap) } else { swap(self) }
    }

    fn reindex_object(&mut self, key: &ObjectKey, old: Option<&Object>, new: Option<&Object>) {
        if let Some(old) = old {
            self.deadlines.update_timer(Update::Remove, old);
        }
        if let Some(new) = new {
            self.deadlines.update_timer(Update::Add, new);
        }
        // In this order, so that an edit that keeps an expression keeps its cache.
        if let Some(placement) = new.and_then(Object::placement) {
            self.cel_caches.update(Update::Add, placement);
        }
        if let Some(placement) = old.and_then(Object::placement) {
            self.cel_caches.update(Update::Remove, placement);
            self.specs.remove(&key.workload(), placement);
            self.index_placement(Update::Remove, &key.workload(), placement);
        }
        match (new.map(Object::body), old.map(Object::body)) {
            (Some(Body::Placement(placement)), _) => {
                self.specs.add(key.workload(), placement);
                self.index_placement(Update::Add, &key.workload(), placement);
            }
            (Some(Body::Target(target)), _) => self.targets_mut(target.kind).put(target.clone()),
            (None, Some(Body::Target(target))) => self.targets_mut(target.kind).remove(&target.name),
            (Some(Body::Scores(scores)), _) => self.add_ons.set(&key.namespace, &key.name, Some(scores.clone())),
            (None, Some(Body::Scores(_))) => self.add_ons.set(&key.namespace, &key.name, None),
            (Some(Body::Settings(settings)), _) => self.settings = settings.clone(),
            (None, Some(Body::Settings(_))) => self.settings = Arc::default(),
            (Some(Body::PriorityClass { .. }), _) | (_, Some(Body::PriorityClass { .. })) => self.reorder_pending(),
            (Some(Body::LocalQueue(_)), _) | (_, Some(Body::LocalQueue(_))) => {
                self.pending.rekey(&queue_key(key, old), queue_key(key, new));
            }
            _ => {}
        }
    }

    fn index_placement(&mut self, update: Update, key: &WorkloadKey, placement: &Placement) {
        self.dependents.update_placement(update, key, placement);
        if let Some((replicas, decision)) = placement.replicas.as_ref().zip(self.decisions.get(key)) {
            for (cluster, assignment) in &decision.targets {
                self.clusters.update_replicas(cluster, update, replicas, assignment.replicas);
            }
        }
    }

    fn reorder_pending(&mut self) {
        let defaults = self.objects_of(Kind::PriorityClass).filter_map(|stored| match stored.object.body() {
            Body::PriorityClass { value, global_default: true } => Some(*value),
            _ => None,
        });
        // Of several defaults Kubernetes takes the lowest.
        self.default_priority = defaults.min();
        for order in std::mem::take(&mut self.pending).iter().flat_map(|(_, queue)| &queue.order) {
            self.index_pod(Update::Add, &order.pod);
        }
    }

    fn apply_delta(&mut self, delta: &Delta) {
        let key = delta.key();
        let decision = Decision::after(self.decision(&key).map(Arc::as_ref), delta);
        let kind = delta.after.as_ref().or(delta.before.as_ref()).map_or(Kind::Placement, |summary| summary.kind());
        let changes = delta.targets.iter().map(|target| (Name::from(&target.name), target.before, target.after));
        self.set_decision(&key, kind, decision, changes);
    }

    /// `changes` has each target whose assignment differs, with the old and the new.
    pub(super) fn set_decision(
        &mut self,
        key: &WorkloadKey,
        kind: Kind,
        decision: Option<Decision>,
        changes: impl Iterator<Item = (Name, Option<Assignment>, Option<Assignment>)>,
    ) {
        let swap = |fleet: &mut Self| {
            let (mut joined, mut left) = (Vec::new(), Vec::new());
            let mut shares = Vec::new();
            for (target, old, new) in changes {
                if let Some(old) = old {
                    fleet.deadlines.update(Update::Remove, key, &target, old);
                }
                if let Some(new) = new {
                    fleet.deadlines.update(Update::Add, key, &target, new);
                }
                let [had, has] = [old, new].map(|assignment| assignment.map_or(0, |it| it.replicas));
                shares.extend((had != has).then(|| (target.clone(), had, has)));
                match (old, new) {
                    (None, Some(_)) => joined.push(target),
                    (Some(_), None) => left.push(target),
                    _ => {}
                }
            }
            // A deleted cluster has a slot only while it is occupied, so its usage is changed only then.
            let placement = shares.first().and_then(|_| fleet.workload(key)?.object.placement().cloned());
            let replicas = placement.as_ref().and_then(|placement| placement.replicas.as_ref());
            for (replicas, (cluster, had, _)) in replicas.iter().cycle().zip(&shares) {
                fleet.clusters.update_replicas(cluster, Update::Remove, replicas, *had);
            }
            fleet.targets_mut(TargetKind::hosting(kind)).move_workload(key, &joined, &left);
            for (replicas, (cluster, _, has)) in replicas.iter().cycle().zip(&shares) {
                fleet.clusters.update_replicas(cluster, Update::Add, replicas, *has);
            }
            let new = decision.map(Arc::new);
            let old = match &new {
                Some(new) => fleet.decisions.insert(key.clone(), new.clone()),
                None => fleet.decisions.remove(key),
            };
            for (update, decision) in [(Update::Remove, old), (Update::Add, new)] {
                if let Some(decision) = decision {
                    fleet.index_summary(update, key, &decision);
                }
            }
        };
        if kind == Kind::Pod { self.reindexing_pod(key, swap) } else { swap(self) }
    }

    fn index_summary(&mut self, update: Update, key: &WorkloadKey, decision: &Decision) {
        self.dependents.update_decision(update, key, &decision.summary);
        let counts = [
            (&mut self.placed, !decision.targets.is_empty()),
            (&mut self.unsatisfied, !decision.summary.satisfied),
            (&mut self.set_aside, decision.is_set_aside()),
        ];
        for (count, _) in counts.into_iter().filter(|(_, applies)| *applies) {
            *count = if update == Update::Add { *count + 1 } else { *count - 1 };
        }
    }

    /// A pod's usage of its node, its quota and its place in a pending queue follow from its object, its decision and its task together. So it is taken
    /// out of them all before any of the three changes, and put back afterwards.
    fn reindexing_pod(&mut self, key: &WorkloadKey, change: impl FnOnce(&mut Self)) {
        self.index_pod(Update::Remove, key);
        change(self);
        self.index_pod(Update::Add, key);
    }

    fn index_pod(&mut self, update: Update, key: &WorkloadKey) {
        let Some((stored, pod)) = self.pod(key) else { return };
        let requirements = pod.requirements.clone();
        if self.is_waiting(key, pod) {
            let queue = self.queue_of(&key.namespace, pod);
            let order = self.queue_order(stored, pod);
            match update {
                Update::Remove => self.pending.remove(&queue, &requirements, &order),
                // A task with no revision came with a snapshot, and nobody waits for it.
                Update::Add if self.task(key).is_some_and(|task| task.since > 0) => {
                    self.pending.add(queue.clone(), &requirements, order.clone());
                    self.pending.mark_untried(&queue, order);
                }
                Update::Add => self.pending.add(queue, &requirements, order),
            }
        } else if let Some(decision) = self.decisions.get(key) {
            if let Some(node) = decision.node() {
                self.nodes.update_usage(node, update, &requirements.requests);
            }
            if let Some(reservation) = &decision.summary.reservation {
                self.quota.update(update, key, reservation, &requirements.requests);
            }
        }
    }

    fn targets_mut(&mut self, kind: TargetKind) -> &mut Targets {
        match kind {
            TargetKind::Cluster => &mut self.clusters,
            TargetKind::Node => &mut self.nodes,
        }
    }
}

/// The pending queue of the pods that name a local queue, as that queue is or as it is absent.
fn queue_key(key: &ObjectKey, local_queue: Option<&Object>) -> QueueKey {
    let cluster_queue = match local_queue.map(Object::body) {
        Some(Body::LocalQueue(queue)) => queue.cluster_queue.clone(),
        _ => Name::default(),
    };
    QueueKey { cluster_queue, namespace: key.namespace.clone(), local_queue: key.name.clone() }
}
