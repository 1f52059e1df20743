//! Objects by name and as their own types, and what follows from them for a pod.

use std::cmp::Reverse;

use super::{Fleet, QueueKey, QueueOrder, Stored};
use crate::{
    admit::Facts,
    model::{
        Body, ClusterQueue, DEFAULT_NAMESPACE, Flavor, Kind, Labels, LimitRange, LocalQueue, Lookup, Name, ObjectKey,
        Placement, Pod, Settings, WorkloadKey, built_in_priority, kueue,
    },
    proto as pb,
};

impl Fleet {
    pub fn body(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Body> {
        self.object(&ObjectKey::new(kind, namespace, name)).map(|stored| stored.object.body())
    }

    pub fn flavor(&self, name: &str) -> Option<&Flavor> {
        if let Body::Flavor(flavor) = self.body(Kind::ResourceFlavor, "", name)? { Some(flavor) } else { None }
    }

    pub fn cluster_queue(&self, name: &str) -> Option<&ClusterQueue> {
        if let Body::ClusterQueue(queue) = self.body(Kind::ClusterQueue, "", name)? { Some(queue) } else { None }
    }

    pub fn local_queue(&self, namespace: &str, name: &str) -> Option<&LocalQueue> {
        if let Body::LocalQueue(queue) = self.body(Kind::LocalQueue, namespace, name)? { Some(queue) } else { None }
    }

    pub fn placement(&self, key: &WorkloadKey) -> Option<&Placement> {
        Some(self.object(&key.object(Kind::Placement))?.object.placement()?)
    }

    pub fn pod(&self, key: &WorkloadKey) -> Option<(&Stored, &Pod)> {
        let stored = self.object(&key.object(Kind::Pod))?;
        Some((stored, stored.object.pod()?))
    }

    pub fn namespace_labels(&self, namespace: &str) -> Labels {
        let stated = if let Some(Body::Namespace(labels)) = self.body(Kind::Namespace, "", namespace) {
            Some(labels)
        } else {
            None
        };
        let own = (Name::new_static(Settings::NAMESPACE_LABEL), namespace.into());
        stated.into_iter().flat_map(Labels::iter).cloned().chain([own]).collect()
    }

    fn limit_ranges(&self, namespace: &str) -> impl Iterator<Item = (&Name, &LimitRange)> {
        self.objects_in(Kind::LimitRange, namespace).filter_map(|Stored { object, .. }| match object.body() {
            Body::LimitRange(range) => Some((&object.key().name, &**range)),
            _ => None,
        })
    }

    pub fn admission_facts(&self, pod: &pb::Pod) -> Facts<'_> {
        let (namespace, name) =
            pod.metadata.as_ref().map_or(("", ""), |metadata| (&metadata.namespace, &metadata.name));
        let namespace = if namespace.is_empty() { DEFAULT_NAMESPACE } else { namespace };
        let class = self.body(Kind::RuntimeClass, "", pod.spec.as_ref().map_or("", |spec| &spec.runtime_class_name));
        let decision = self.decision(&WorkloadKey::new(namespace, name));
        Facts {
            settings: self.settings(),
            runtime_class: if let Some(Body::RuntimeClass(class)) = class { Some(class) } else { None },
            limit_ranges: self.limit_ranges(namespace).collect(),
            namespace_labels: self.namespace_labels(namespace),
            has_default_queue: self.local_queue(namespace, "default").is_some(),
            may_gate: decision
                .is_none_or(|decision| decision.node().is_none() || decision.summary.reservation.is_some()),
        }
    }

    /// The value of a PriorityClass or a WorkloadPriorityClass.
    pub fn priority_of(&self, kind: Kind, class: &str) -> Option<i32> {
        match self.body(kind, "", class) {
            Some(Body::PriorityClass { value, .. }) => Some(*value),
            _ => built_in_priority(class).filter(|_| kind == Kind::PriorityClass),
        }
    }

    /// That of a pod that states none and names no class.
    pub fn default_priority(&self) -> i32 {
        self.default_priority.unwrap_or(0)
    }

    pub fn queue_order(&self, stored: &Stored, pod: &Pod) -> QueueOrder {
        let of_workload = pod
            .labels
            .value(kueue::PRIORITY_CLASS)
            .and_then(|class| self.priority_of(Kind::WorkloadPriorityClass, class));
        let of_pod = || pod.priority_class.as_ref().and_then(|class| self.priority_of(Kind::PriorityClass, class));
        let priority = of_workload.or_else(of_pod).or(pod.priority).unwrap_or(self.default_priority());
        QueueOrder { priority: Reverse(priority), arrival: stored.created, pod: stored.object.key().workload() }
    }

    pub fn queue_of(&self, namespace: &Name, pod: &Pod) -> QueueKey {
        if !pod.queued {
            return QueueKey::default();
        }
        let local_queue = pod.queue_name().unwrap_or_default();
        let cluster_queue = self.local_queue(namespace, local_queue).map(|queue| queue.cluster_queue.clone());
        QueueKey {
            cluster_queue: cluster_queue.unwrap_or_default(),
            namespace: namespace.clone(),
            local_queue: local_queue.into(),
        }
    }

    /// Whether the pod is in a pending queue: it wants quota or a node, and has neither.
    pub fn is_waiting(&self, key: &WorkloadKey, pod: &Pod) -> bool {
        let has_nothing = match self.decision(key) {
            Some(decision) => decision.node().is_none() && decision.summary.reservation.is_none(),
            // One that is deferred joins the queue at once, so that it keeps its place in the order.
            None => self.task(key).is_some(),
        };
        has_nothing && pod.gates.is_empty() && !pod.is_ending()
    }
}
