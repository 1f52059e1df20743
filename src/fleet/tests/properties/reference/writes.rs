//! What each write does to the stored objects.

use super::{
    Reference, Refusal, StoredScores, StoredTarget,
    taints::{self, Source},
};
use crate::fleet::tests::properties::steps::{
    Body, Key, Kind, Name, Object, Selection, Settings, Status, Step, TargetKind, Tick,
};

impl Reference {
    pub(super) fn write(&mut self, step: &Step) -> Result<(), Refusal> {
        match step {
            Step::Apply(objects) => {
                // Each kind goes in after those that it reads, and pods arrive oldest first.
                let created = |object: &Object| if let Body::Pod(pod) = &object.body { pod.created } else { None };
                let mut objects = objects.clone();
                objects.sort_by_key(|object| (object.id().0, created(object).unwrap_or(Tick::MAX)));
                objects.into_iter().try_for_each(|object| self.put(object))?;
            }
            Step::Place(object) => {
                if let Body::Pod(pod) = &object.body {
                    self.make_way_for(object.key, pod, true);
                }
                self.put(object.clone())?;
            }
            Step::Report(objects) => objects.iter().try_for_each(|object| self.report(object))?,
            Step::Delete(objects) => objects.iter().for_each(|(kind, key)| self.delete(*kind, *key)),
            Step::Release(key) => [Kind::Placement, Kind::Pod].into_iter().for_each(|kind| self.delete(kind, *key)),
            Step::Approve(key) => self.approve(*key)?,
            Step::ReportReady(key, cluster) => self.report_ready(*key, cluster)?,
            Step::AddTaint(kind, selection, taint) => {
                let now = self.now;
                for target in self.selected(*kind, selection)? {
                    taints::add(&mut target.taints, taint, Source::AddTaint, now);
                }
            }
            Step::RemoveTaint(kind, selection, key, effect) => {
                for target in self.selected(*kind, selection)? {
                    target.taints.retain(|taint| taint.key != *key || effect.is_some_and(|it| it != taint.effect));
                }
            }
            Step::Heartbeats(_) | Step::Reconnect | Step::Wait(_) => {}
        }
        Ok(())
    }

    fn put(&mut self, Object { key, body }: Object) -> Result<(), Refusal> {
        let (_, name) = key;
        match body {
            Body::Settings(settings) => self.settings = settings,
            Body::Namespace(labels) => _ = self.namespaces.insert(name, labels),
            Body::LimitRange(range) => _ = self.limit_ranges.insert(key, range),
            Body::RuntimeClass(class) => _ = self.runtime_classes.insert(name, class),
            Body::PriorityClass(class) => _ = self.priority_classes.insert(name, class),
            Body::WorkloadPriorityClass(value) => _ = self.workload_priority_classes.insert(name, value),
            Body::Flavor(flavor) => _ = self.flavors.insert(name, flavor),
            Body::ClusterQueue(queue) => _ = self.cluster_queues.insert(name, queue),
            Body::LocalQueue(queue) => {
                if self.local_queues.insert(key, queue).is_some_and(|old| old.cluster_queue != queue.cluster_queue) {
                    return Err("a local queue cannot move to another cluster queue");
                }
            }
            Body::ClusterSet(selector) => _ = self.cluster_sets.insert(name, selector),
            Body::Binding => _ = self.bindings.insert(key),
            Body::Target(kind, target) => {
                let old = self.targets.remove(&(kind, name));
                let taints = taints::declare(old.as_ref().map_or(&[], |old| &old.taints), &target.taints, self.now);
                // With no status, or an empty one, the stored one stays.
                let status = target.status.filter(says_anything).or(old.map(|old| old.status)).unwrap_or_default();
                let stored = StoredTarget { labels: target.labels, closed: target.closed, taints, status };
                self.targets.insert((kind, name), stored);
            }
            Body::Scores(scores) => {
                let ends = scores.ends_in.map(|ticks| self.now + ticks);
                let has_expired = ends.is_some_and(|ends| ends <= self.now);
                self.scores.insert(key, StoredScores { values: scores.values, ends, has_expired });
            }
            Body::Placement(placement) => _ = self.placements.insert(key, placement),
            Body::Pod(pod) => self.put_pod(key, pod)?,
        }
        Ok(())
    }

    fn report(&mut self, object: &Object) -> Result<(), Refusal> {
        let Body::Target(kind, target) = &object.body else { return self.put(object.clone()) };
        let stored = self.targets.get_mut(&(*kind, object.key.1)).ok_or("a report cannot create a target")?;
        let has_only_claims = *kind == TargetKind::Cluster && stored.status.allocatable.is_empty();
        if let Some(status) = target.status.clone().filter(|status| says_anything(status) || has_only_claims) {
            stored.status = status;
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, kind: Kind, key: Key) {
        let (_, name) = key;
        match kind {
            Kind::Settings => self.settings = Settings::default(),
            Kind::Namespace => _ = self.namespaces.remove(name),
            Kind::LimitRange => _ = self.limit_ranges.remove(&key),
            Kind::RuntimeClass => _ = self.runtime_classes.remove(name),
            Kind::PriorityClass => _ = self.priority_classes.remove(name),
            Kind::WorkloadPriorityClass => _ = self.workload_priority_classes.remove(name),
            Kind::ResourceFlavor => _ = self.flavors.remove(name),
            Kind::ClusterQueue => _ = self.cluster_queues.remove(name),
            Kind::LocalQueue => _ = self.local_queues.remove(&key),
            Kind::ManagedClusterSet => _ = self.cluster_sets.remove(name),
            Kind::ManagedClusterSetBinding => _ = self.bindings.remove(&key),
            Kind::ManagedCluster => {
                self.targets.remove(&(TargetKind::Cluster, name));
                self.scores.retain(|(cluster, _), _| *cluster != name);
            }
            Kind::Node => _ = self.targets.remove(&(TargetKind::Node, name)),
            Kind::AddOnPlacementScore => _ = self.scores.remove(&key),
            // No generated placement shares its name with a pod.
            Kind::Placement | Kind::Pod => {
                self.placements.remove(&key);
                self.pods.remove(&key);
                self.assigned.remove(&key);
                self.reservations.remove(&key);
                self.moves.remove(&key);
                self.lost.remove(&key);
            }
        }
    }

    fn selected(&mut self, kind: TargetKind, selection: &Selection) -> Result<Vec<&mut StoredTarget>, Refusal> {
        if let Selection::Named(names) = selection
            && names.iter().any(|name| !self.targets.contains_key(&(kind, *name)))
        {
            return Err("a target that is named must exist");
        }
        let is_selected = |name: Name, target: &StoredTarget| match selection {
            Selection::Named(names) => names.contains(&name),
            Selection::Labelled(key, value) => target.labels.get(key) == Some(value),
        };
        let selected = self.targets.iter_mut().filter(|(id, target)| id.0 == kind && is_selected(id.1, target));
        Ok(selected.map(|(_, target)| target).collect())
    }
}

fn says_anything(status: &Status) -> bool {
    !status.allocatable.is_empty() || !status.claims.is_empty()
}
