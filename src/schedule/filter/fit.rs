//! A node must have room for one more pod, and for all that the pod requests.

use std::collections::BTreeMap;

use crate::{
    model::{Amount, Name, PODS, Requests, Target},
    schedule::{
        Context, Rejection, Resident, Slot, Slots, Targets,
        index::{Amounts, retain},
    },
};

pub(super) fn feasible(context: &Context<'_>, requests: &Requests, slots: &Slots) -> Slots {
    let nodes = context.targets;
    let pod = Amounts::of_pod(requests);
    let others: Vec<_> = requests.iter().filter(|(resource, _)| !Amounts::covers(resource)).collect();
    let limited = &nodes.flags.limited;
    let in_doubt = if pod.is_small() && others.is_empty() { &(limited & &*nodes.nearly_full) } else { limited };
    retain(slots, in_doubt, |slot| {
        nodes.usage[slot].has_room_for(pod)
            && others.iter().all(|(resource, amount)| *amount <= nodes.free(slot, resource))
    })
}

pub(super) fn reasons<'a>(context: &Context<'_>, requests: &Requests, slot: Slot, node: &Target) -> Vec<Rejection<'a>> {
    if node.allocatable.is_empty() {
        return vec![];
    }
    let lack = |(resource, requested): (&Name, Amount)| {
        let short_by = requested - context.targets.free(slot, resource);
        (short_by > 0).then(|| Rejection::Lacks { resource: resource.clone(), requested, short_by })
    };
    requests.iter().chain([(&Name::new_static(PODS), 1)]).filter_map(lack).collect()
}

/// Towards each resource that the pod requests, and then towards the number of pods.
pub(super) fn share(requests: &Requests, resident: &Resident<'_>) -> Vec<Amount> {
    let theirs = requests.iter().map(|(resource, _)| resident.pod.requirements.requests.of(resource));
    theirs.chain([1]).map(|amount| amount * Amount::from(resident.count)).collect()
}

pub(super) fn passes_without(nodes: &Targets, requests: &Requests, slot: Slot, gone: &[Amount]) -> bool {
    let fits = |((resource, amount), gone): ((&Name, Amount), &Amount)| amount <= nodes.free(slot, resource) + gone;
    !nodes.flags.limited.contains(slot) || requests.iter().chain([(&Name::new_static(PODS), 1)]).zip(gone).all(fits)
}

/// How many such pods the node has room for.
pub fn pods_that_fit(nodes: &Targets, requests: &Requests, slot: Slot) -> u32 {
    if !nodes.flags.limited.contains(slot) {
        return u32::MAX;
    }
    let times = |(resource, amount): (&Name, Amount)| nodes.free(slot, resource).max(0) / amount;
    let fewest = requests.iter().chain([(&Name::new_static(PODS), 1)]).map(times).min();
    fewest.and_then(|count| count.try_into().ok()).unwrap_or(u32::MAX)
}

/// The most that any of some nodes has free of each resource. It rules out a pod that is too large for all of them
/// without looking at one.
pub struct Headroom<'a> {
    nodes: &'a Targets,
    among: &'a Slots,
    has_unlimited_node: bool,
    most_free: BTreeMap<Name, Amount>,
}

impl<'a> Headroom<'a> {
    pub fn new(nodes: &'a Targets, among: &'a Slots) -> Self {
        Self { nodes, among, has_unlimited_node: !among.is_subset(&nodes.flags.limited), most_free: BTreeMap::new() }
    }

    pub fn may_fit(&mut self, requests: &Requests) -> bool {
        self.has_unlimited_node || requests.iter().all(|(resource, amount)| amount <= self.most_free(resource))
    }

    fn most_free(&mut self, resource: &Name) -> Amount {
        let most = || self.among.iter().map(|slot| self.nodes.free(slot, resource)).max().unwrap_or(0);
        *self.most_free.entry(resource.clone()).or_insert_with(most)
    }
}
