//! Objects by name and as their own types, and what follows from them for a pod.

use std::{cmp::Reverse, fmt};

use super::{Fleet, QueueKey, QueueOrder, Stored};
use crate::{
    admit::Facts,
    model::{
        Body, ClusterQueue, Cohort, DEFAULT_NAMESPACE, Decision, Flavor, Kind, Labels, LimitRange, LocalQueue, Name,
        ObjectKey, Placement, Pod, Priority, Settings, WorkloadKey, built_in_priority, limits,
    },
    proto as pb,
};

/// Why a cohort has no root.
#[derive(Debug, PartialEq)]
pub enum Rootless {
    /// It ends with the cohort that it begins with.
    Cycle(Vec<Name>),
    TooDeep(Name),
}

impl fmt::Display for Rootless {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cycle(names) => write!(f, "the parents of cohorts make a cycle: {}", names.join(" is in ")),
            Self::TooDeep(name) => write!(f, "cohort {name} is more than {} cohorts deep", limits::COHORT_DEPTH),
        }
    }
}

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

    /// A pod or a Job.
    pub fn pod(&self, key: &WorkloadKey) -> Option<(&Stored, &Pod)> {
        let stored = self.object(&key.object(Kind::Pod)).or_else(|| self.object(&key.object(Kind::Job)))?;
        Some((stored, stored.object.pod()?))
    }

    pub fn cohort(&self, name: &str) -> Option<&Cohort> {
        if let Body::Cohort(cohort) = self.body(Kind::Cohort, "", name)? { Some(cohort) } else { None }
    }

    /// A cohort, and each one above it.
    pub fn ancestry(&self, cohort: &Name) -> Result<Vec<Name>, Rootless> {
        let mut path = vec![cohort.clone()];
        while let Some(parent) = path.last().and_then(|last| self.cohort(last)?.parent.as_ref()) {
            let first_visit = path.iter().position(|earlier| earlier == parent);
            path.push(parent.clone());
            match first_visit {
                Some(start) => return Err(Rootless::Cycle(path.split_off(start))),
                None if path.len() > limits::COHORT_DEPTH => return Err(Rootless::TooDeep(cohort.clone())),
                None => {}
            }
        }
        Ok(path)
    }

    /// The node labels of a Topology, the widest first.
    pub fn topology(&self, name: &str) -> Option<&[Name]> {
        if let Body::Topology(levels) = self.body(Kind::Topology, "", name)? { Some(levels) } else { None }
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
            may_gate: !self.has_job_of(pod)
                && decision.is_none_or(|decision| decision.node().is_none() || decision.summary.reservation.is_some()),
        }
    }

    /// Whether a Job that Berth has decides for the pod.
    pub fn has_job_of(&self, pod: &pb::Pod) -> bool {
        pod.metadata.as_ref().is_some_and(|metadata| {
            let namespace = if metadata.namespace.is_empty() { DEFAULT_NAMESPACE } else { &metadata.namespace };
            self.job_of(&namespace.into(), metadata.job().map(Name::from).as_ref()).is_some()
        })
    }

    /// The value of a PriorityClass or a WorkloadPriorityClass.
    pub fn priority_of(&self, kind: Kind, class: &str) -> Option<i32> {
        match self.body(kind, "", class) {
            Some(Body::PriorityClass(class)) => Some(class.value),
            _ => built_in_priority(class).filter(|_| kind == Kind::PriorityClass),
        }
    }

    /// The priority that counts on a node.
    pub fn priority(&self, Priority { class, value, .. }: &Priority) -> i32 {
        let of_class = class.as_ref().and_then(|class| self.priority_of(Kind::PriorityClass, class));
        of_class.or(*value).or(self.default_priority_class.map(|class| class.value)).unwrap_or(0)
    }

    /// Whether its `preemptionPolicy` is `Never`. As with the priority, its class decides if Berth has that.
    pub fn never_preempts(&self, Priority { class, value, never_preempts, .. }: &Priority) -> bool {
        let of_default = self.default_priority_class.is_some_and(|class| class.never_preempts);
        match class.as_ref().and_then(|class| self.body(Kind::PriorityClass, "", class)) {
            Some(Body::PriorityClass(class)) => class.never_preempts,
            _ => *never_preempts || (class.is_none() && value.is_none() && of_default),
        }
    }

    /// Whether such a pod may evict others from a node.
    pub fn may_preempt(&self, priority: &Priority) -> bool {
        self.is_preemption_on(priority) && !self.never_preempts(priority)
    }

    pub fn is_preemption_on(&self, priority: &Priority) -> bool {
        self.settings.preempts.unwrap_or(priority.preempts_by_default)
    }

    pub fn queue_priority(&self, stated: &Priority) -> i32 {
        let of_workload =
            stated.workload_class.as_ref().and_then(|class| self.priority_of(Kind::WorkloadPriorityClass, class));
        of_workload.unwrap_or_else(|| self.priority(stated))
    }

    pub fn queue_order(&self, stored: &Stored, pod: &Pod) -> QueueOrder {
        let priority = self.queue_priority(&pod.requirements.priority);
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
            Some(decision) => {
                let is_out_of_line = [Decision::WAITING_FOR_GROUP, Decision::WAITING_FOR_JOB]
                    .contains(&decision.summary.reason.as_str());
                !decision.holds_anything() && !decision.is_nominated() && !is_out_of_line
            }
            // One that is deferred joins the queue at once, so that it keeps its place in the order.
            None => self.task(key).is_some(),
        };
        has_nothing && pod.gates.is_empty() && !pod.is_ending()
    }
}
