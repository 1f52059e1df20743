//! Changing the requests of a placed pod in place.

use crate::{
    fleet::{Fleet, plan::queues::FlavorAssigner, state::charge_for},
    model::{Decision, Name, Pod, Quantity, Refusal, TargetKind, Within},
    proto::pod::Spec,
};

/// The spec with the other's requests and limits. `None` if they have not the same number of containers.
pub fn with_resources_of(other: &Spec, spec: &Spec) -> Option<Spec> {
    let mut spec = Spec { resources: other.resources.clone(), ..spec.clone() };
    for (own, others) in
        [(&mut spec.containers, &other.containers), (&mut spec.init_containers, &other.init_containers)]
    {
        if own.len() != others.len() {
            return None;
        }
        own.iter_mut().zip(others).for_each(|(own, other)| own.resources.clone_from(&other.resources));
    }
    Some(spec)
}

/// Refuses a pod that grows by more than its node or its quota has left. Nobody is preempted for a resize.
pub fn check(fleet: &Fleet, decision: &Decision, old: &Pod, new: &Pod) -> Result<(), Refusal> {
    let why = match new.is_gang() || decision.is_with_job() {
        true => Some("a pod of a Job or of a pod group cannot be resized".into()),
        false => shortage(fleet, decision, old, new),
    };
    let refusal = why.map(|why| Refusal::invalid(format!("{why}, so it keeps its size and its place")));
    refusal.map_or(Ok(()), Err).within("spec.containers")
}

pub fn shortage(fleet: &Fleet, decision: &Decision, old: &Pod, new: &Pod) -> Option<String> {
    let (had, asks) = (&old.requirements.requests, &new.requirements.requests);
    let grown =
        || asks.iter().map(|(resource, amount)| (resource, amount - had.of(resource))).filter(|(_, more)| *more > 0);

    let nodes = fleet.targets(TargetKind::Node);
    let node = decision.node().and_then(|name| nodes.slot(name).zip(nodes.get(name)));
    if let Some((slot, node)) = node.filter(|(_, node)| !node.allocatable.is_empty())
        && let Some((resource, by)) =
            grown().map(|(it, more)| (it, more - nodes.free(slot, it))).find(|(_, by)| *by > 0)
    {
        return Some(format!("its node {} is {} {resource} short", node.name, Quantity::of(resource, by)));
    }

    let held = decision.summary.reservation.as_ref()?;
    let (tree, queue_name) = (fleet.quota_tree(), &Name::from(&held.cluster_queue));
    let flavors = fleet.cluster_queue(queue_name).map(|queue| {
        let assigner = FlavorAssigner { fleet, queue_name, queue, requirements: &new.requirements, held: Some(held) };
        assigner.extended(held, node.map(|(_, node)| &node.labels)).flavors
    });
    for (resource, _) in grown() {
        let flavor = flavors.as_ref().and_then(|flavors| flavors.get(resource.as_str()));
        let slot = flavor.and_then(|flavor| tree.shape.id_of(flavor, resource));
        let listed = tree
            .shape
            .queue(queue_name)
            .zip(slot)
            .filter(|(id, slot)| tree.shape.members[*id].limits.contains_key(slot));
        let Some((flavor, (id, slot))) = flavor.zip(listed) else {
            return Some(format!("ClusterQueue {queue_name} has no quota for its {resource}"));
        };
        let charged = if held.flavors.contains_key(resource.as_str()) { charge_for(had, resource) } else { 0 };
        let by = charge_for(asks, resource) - charged - tree.available(id, slot).0;
        if by > 0 {
            let by = Quantity::of(resource, by);
            return Some(format!("flavor {flavor} of ClusterQueue {queue_name} is {by} {resource} short"));
        }
    }
    None
}
