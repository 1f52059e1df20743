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
            Event::Put(object, _) => {
                let created = self.object(object.key()).map_or(self.revision, |stored| stored.created);
                self.set_object(
                    object.key(),
                    Some(Stored { object: object.clone(), revision: self.revision, created }),
                );
            }
            Event::Deleted(key, _) => self.set_object(key, None),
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
            if let Some(old) = fleet.objects.get(key).filter(|_| key.kind == Kind::Pod) {
                fleet.gangs.update(Update::Remove, old);
            }
            stored.iter().for_each(|new| fleet.gangs.update(Update::Add, new));
            let old = match stored {
                Some(stored) => fleet.objects.insert(key.clone(), stored),
                None => fleet.objects.remove(key),
            };
            fleet.reindex_object(key, old.as_ref().map(|stored| &stored.object), new.as_ref());
        };
        if key.kind.runs_on_nodes() { self.reindexing_pod(&key.workload(), swap) } else { swap(self) }
    }

    fn reindex_object(&mut self, key: &ObjectKey, old: Option<&Object>, new: Option<&Object>) {
        if let Some(old) = old {
            self.deadlines.update_timer(Update::Remove, old);
        }
        if let Some(new) = new {
            self.deadlines.update_timer(Update::Add, new);
        }
        if matches!(key.kind, Kind::ClusterQueue | Kind::Cohort | Kind::ResourceFlavor) {
            self.quota_tree.take();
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
            (Some(Body::Namespace(labels)), _) => self.nodes.pods.set_namespace(&key.name, Some(labels)),
            (None, Some(Body::Namespace(_))) => self.nodes.pods.set_namespace(&key.name, None),
            (Some(Body::PriorityClass(_)), _) | (_, Some(Body::PriorityClass(_))) => self.reorder_pending(),
            (Some(Body::LocalQueue(_)), _) | (_, Some(Body::LocalQueue(_))) => {
                self.pending.rekey(&queue_key(key, old), queue_key(key, new));
            }
            _ => {}
        }
    }

    fn index_placement(&mut self, update: Update, key: &WorkloadKey, placement: &Placement) {
        self.dependents.update_placement(update, key, placement);
        if let Some((replicas, decision)) = placement.replicas.as_ref().zip(self.decisions.get(key)) {
            for (cluster, assignment) in decision.targets.iter() {
                self.clusters.update_replicas(cluster, update, replicas, assignment.replicas);
            }
        }
    }

    fn reorder_pending(&mut self) {
        let defaults = self.objects_of(Kind::PriorityClass).filter_map(|stored| match stored.object.body() {
            Body::PriorityClass(class) if class.is_global_default => Some(*class),
            _ => None,
        });
        // Of several defaults Kubernetes takes the lowest.
        self.default_priority_class = defaults.min();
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
        if !kind.runs_on_nodes() {
            return swap(self);
        }
        self.reindexing_pod(key, |fleet| {
            fleet.index_nomination(Update::Remove, key);
            swap(fleet);
            fleet.index_nomination(Update::Add, key);
        });
    }

    fn index_summary(&mut self, update: Update, key: &WorkloadKey, decision: &Decision) {
        self.dependents.update_decision(update, key, &decision.summary);
        let counts = [
            (&mut self.placed, !decision.targets.is_empty()),
            (&mut self.unsatisfied, !decision.summary.satisfied),
            (&mut self.lost, decision.summary.loss.is_some()),
            (&mut self.set_aside, decision.is_set_aside()),
        ];
        for (count, _) in counts.into_iter().filter(|(_, applies)| *applies) {
            *count = if update == Update::Add { *count + 1 } else { *count - 1 };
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
