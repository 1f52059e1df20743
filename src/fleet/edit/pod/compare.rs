//! Comparing pod specs by value, so that another spelling, or a default that an API server filled in, is no change.

use crate::{
    admit::fill_default_requests,
    fleet::{
        Fleet,
        edit::equality::{normalize_quantities, normalize_tolerations},
    },
    model::{Body, Kind, Name, ObjectKey, Priority, kueue},
    proto::{
        Affinity,
        container_port::Protocol,
        pod::{PreemptionPolicy, Spec},
    },
};

pub const TOLERATIONS: &str = "tolerations";

/// A spec in a form in which equal values compare equal.
pub struct Normalized(Spec);

impl Normalized {
    pub fn new(spec: &Spec, fleet: &Fleet) -> Self {
        let mut spec = spec.clone();
        fill_default_requests(&mut spec);
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            // Kubernetes lets an image change on any pod.
            container.image.clear();
            let resources = container.resources.get_or_insert_default();
            normalize_quantities(&mut resources.requests);
            normalize_quantities(&mut resources.limits);
            for port in &mut container.ports {
                port.set_protocol(port.protocol().max(Protocol::Tcp));
                if spec.host_network && port.host_port == 0 {
                    port.host_port = port.container_port;
                }
            }
        }
        let resources = spec.resources.get_or_insert_default();
        normalize_quantities(&mut resources.requests);
        normalize_quantities(&mut resources.limits);
        spec.volumes.retain(|volume| volume.persistent_volume_claim.is_some());
        normalize_quantities(&mut spec.overhead);
        normalize_tolerations(&mut spec.tolerations);
        let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = spec.affinity.get_or_insert_default();
        node_affinity.get_or_insert_default();
        pod_affinity.get_or_insert_default();
        pod_anti_affinity.get_or_insert_default();

        // The API server gives every pod its priority, and names the default class on those that name none.
        let priority = Priority {
            class: Some(&spec.priority_class_name).filter(|name| !name.is_empty()).map(Name::from),
            value: spec.priority,
            never_preempts: spec.preemption_policy() == PreemptionPolicy::Never,
            ..Priority::default()
        };
        spec.priority = Some(fleet.priority(&priority));
        spec.preemption_policy = if fleet.never_preempts(&priority) { PreemptionPolicy::Never.into() } else { 0 };
        let class = fleet.object(&ObjectKey::global(Kind::PriorityClass, &spec.priority_class_name));
        if class
            .is_some_and(|class| matches!(class.object.body(), Body::PriorityClass(class) if class.is_global_default))
        {
            spec.priority_class_name.clear();
        }
        Self(spec)
    }

    /// Without what a runtime class may have added to it. This stands in for the submitted spec of a pod that was
    /// stored with none: one that was first seen running, or that an older release stored.
    pub fn without_runtime_class(mut self, stated: &Spec) -> Self {
        if !stated.runtime_class_name.is_empty() && stated.runtime_class_name == self.0.runtime_class_name {
            self.0.overhead.clear();
            self.0.node_selector.retain(|key, _| stated.node_selector.contains_key(key));
        }
        self
    }
}

/// A stated spec, set against the stored one.
pub struct Comparison {
    /// The stated spec, with each unchanged field as it is stored.
    pub merged: Spec,
    /// The fields that changed. The node's name, the scheduling gates and images are never among them.
    pub changed: Vec<&'static str>,
}

/// A field is unchanged if it equals that of any of `versions`, which are the ways to write the stored spec.
pub fn compare(stated: &Spec, stored: &Spec, versions: &[Normalized], fleet: &Fleet) -> Comparison {
    let mut merged = stated.clone();
    let mut changed = Vec::new();
    macro_rules! compare_fields {
        ($($field:ident: $name:expr,)*) => {
            let Spec { $($field,)* node_name: _, scheduling_gates: _ } = Normalized::new(stated, fleet).0;
            $(if versions.iter().any(|version| version.0.$field == $field) {
                merged.$field.clone_from(&stored.$field);
            } else {
                changed.push($name);
            })*
        };
    }
    compare_fields! {
        containers: "containers",
        init_containers: "initContainers",
        node_selector: "nodeSelector",
        affinity: "affinity",
        runtime_class_name: "runtimeClassName",
        overhead: "overhead",
        priority_class_name: "priorityClassName",
        priority: "priority",
        preemption_policy: "preemptionPolicy",
        topology_spread_constraints: "topologySpreadConstraints",
        host_network: "hostNetwork",
        resources: "resources",
        volumes: "volumes",
        tolerations: TOLERATIONS,
    }
    let containers = merged.containers.iter_mut().chain(&mut merged.init_containers);
    for (container, as_stated) in containers.zip(stated.containers.iter().chain(&stated.init_containers)) {
        container.image.clone_from(&as_stated.image);
    }
    Comparison { merged, changed }
}

/// Whether it has a scheduling gate other than the queue's.
pub fn has_other_gates(spec: &Spec) -> bool {
    spec.scheduling_gates.iter().any(|gate| gate.name != kueue::GATE)
}
