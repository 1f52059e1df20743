//! Applying events. No rule runs here: each index is brought into line with the facts, and nothing else.

use std::sync::Arc;

use super::{Fleet, LineKey, Stored};
use crate::{
    fleet::Event,
    model::{Body, Decision, Kind, Name, Object, ObjectKey, Revision, TargetKind, WorkloadKey},
    proto::stored::{Assignment, Delta, Task},
    schedule::Targets,
};

impl Fleet {
    pub fn apply(&mut self, event: &Event) {
        self.revision = Revision(self.revision.0 + 1);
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
        old.inspect(|old| self.clocks.set_timer(old, false));
        new.inspect(|new| self.clocks.set_timer(new, true));
        if let Some(placement) = old.and_then(Object::placement) {
            self.kinship.remove(&key.workload(), placement);
        }
        match (new.map(Object::body), old.map(Object::body)) {
            (Some(Body::Placement(placement)), _) => self.kinship.add(key.workload(), placement),
            (Some(Body::Target(target)), _) => self.targets_mut(target.kind).put(target.clone()),
            (None, Some(Body::Target(target))) => self.targets_mut(target.kind).remove(&target.name),
            (Some(Body::Scores(scores)), _) => self.add_ons.set(&key.namespace, &key.name, Some(scores.clone())),
            (None, Some(Body::Scores(_))) => self.add_ons.set(&key.namespace, &key.name, None),
            (Some(Body::Settings(settings)), _) => self.settings = settings.clone(),
            (None, Some(Body::Settings(_))) => self.settings = Arc::default(),
            (Some(Body::PriorityClass { .. }), _) | (_, Some(Body::PriorityClass { .. })) => self.reissue_tickets(),
            (Some(Body::LocalQueue(_)), _) | (_, Some(Body::LocalQueue(_))) => {
                self.lines.reroute(&line_through(key, old), line_through(key, new));
            }
            _ => {}
        }
    }

    fn reissue_tickets(&mut self) {
        let defaults = self.objects_of(Kind::PriorityClass).filter_map(|stored| match stored.object.body() {
            Body::PriorityClass { value, global_default: true } => Some(*value),
            _ => None,
        });
        // Of several defaults Kubernetes takes the lowest.
        self.default_priority = defaults.min();
        for ticket in std::mem::take(&mut self.lines).iter().flat_map(|(_, line)| &line.order) {
            self.index_pod(&ticket.pod, true);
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
            for (target, old, new) in changes {
                old.inspect(|old| fleet.clocks.set(key, &target, *old, false));
                new.inspect(|new| fleet.clocks.set(key, &target, *new, true));
                match (old, new) {
                    (None, Some(_)) => joined.push(target),
                    (Some(_), None) => left.push(target),
                    _ => {}
                }
            }
            fleet.targets_mut(TargetKind::hosting(kind)).shift(key, &joined, &left);
            fleet.unsatisfied += usize::from(decision.as_ref().is_some_and(|new| !new.summary.satisfied));
            let old = match decision {
                Some(decision) => fleet.decisions.insert(key.clone(), Arc::new(decision)),
                None => fleet.decisions.remove(key),
            };
            fleet.unsatisfied -= usize::from(old.is_some_and(|old| !old.summary.satisfied));
        };
        if kind == Kind::Pod { self.reindexing_pod(key, swap) } else { swap(self) }
    }

    /// A pod's load, quota and place in line follow from its object, its decision and its task together. So it is taken
    /// out of them all before any of the three changes, and put back afterwards.
    fn reindexing_pod(&mut self, key: &WorkloadKey, change: impl FnOnce(&mut Self)) {
        self.index_pod(key, false);
        change(self);
        self.index_pod(key, true);
    }

    fn index_pod(&mut self, key: &WorkloadKey, on: bool) {
        let Some((stored, pod)) = self.pod(key) else { return };
        let requirements = pod.requirements.clone();
        if self.is_waiting(key, pod) {
            let (line, ticket) = (self.line_of(&key.namespace, pod), self.ticket(stored, pod));
            if on {
                self.lines.join(line, &requirements, ticket)
            } else {
                self.lines.leave(&line, &requirements, &ticket)
            }
        } else if let Some(decision) = self.decisions.get(key) {
            decision.node().inspect(|node| self.nodes.charge(node, &requirements.requests, if on { 1 } else { -1 }));
            decision
                .summary
                .reservation
                .as_ref()
                .inspect(|reservation| self.ledger.set(key, reservation, &requirements.requests, on));
        }
    }

    fn targets_mut(&mut self, kind: TargetKind) -> &mut Targets {
        match kind {
            TargetKind::Cluster => &mut self.clusters,
            TargetKind::Node => &mut self.nodes,
        }
    }
}

/// The line of the pods that name a local queue, as that queue is or as it is absent.
fn line_through(key: &ObjectKey, local_queue: Option<&Object>) -> LineKey {
    let cluster_queue = match local_queue.map(Object::body) {
        Some(Body::LocalQueue(queue)) => queue.cluster_queue.clone(),
        _ => Name::default(),
    };
    LineKey { cluster_queue, namespace: key.namespace.clone(), local_queue: key.name.clone() }
}
