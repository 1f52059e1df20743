//! The fields that the first release dropped from a pod, with a warning or none. A pod that it stored may gain them.

use crate::proto::{PodAffinity, pod::Spec, topology_spread_constraint::WhenUnsatisfiable};

/// Gives a stored spec those of them that it lacks and that are stated now, so that they count as no change. That
/// release refused the hard constraints, so none of those is gained.
pub fn restore(stored: &mut Spec, stated: &Spec) {
    let takes_host_ports = |spec: &Spec| {
        let mut ports = spec.containers.iter().chain(&spec.init_containers).flat_map(|container| &container.ports);
        ports.any(|port| spec.host_network || port.host_port != 0)
    };
    let has_ports = stored.containers.iter().chain(&stored.init_containers).any(|it| !it.ports.is_empty());
    if !has_ports && !takes_host_ports(stated) {
        stored.host_network |= stated.host_network;
        let pairs = stored.containers.iter_mut().zip(&stated.containers);
        for (stored, stated) in pairs.chain(stored.init_containers.iter_mut().zip(&stated.init_containers)) {
            stored.ports.clone_from(&stated.ports);
        }
    }
    if stored.volumes.is_empty() {
        stored.volumes.clone_from(&stated.volumes);
    }
    if stored.preemption_policy == 0 {
        stored.preemption_policy = stated.preemption_policy;
    }
    let spreads = &stated.topology_spread_constraints;
    if stored.topology_spread_constraints.is_empty()
        && spreads.iter().all(|spread| spread.when_unsatisfiable() == WhenUnsatisfiable::ScheduleAnyway)
    {
        stored.topology_spread_constraints.clone_from(spreads);
    }
    if let Some(stated) = &stated.affinity {
        let is_soft = |terms: &&PodAffinity| terms.required_during_scheduling_ignored_during_execution.is_empty();
        if let Some(terms) = stated.pod_affinity.as_ref().filter(is_soft) {
            stored.affinity.get_or_insert_default().pod_affinity.get_or_insert_with(|| terms.clone());
        }
        if let Some(terms) = stated.pod_anti_affinity.as_ref().filter(is_soft) {
            stored.affinity.get_or_insert_default().pod_anti_affinity.get_or_insert_with(|| terms.clone());
        }
    }
}
