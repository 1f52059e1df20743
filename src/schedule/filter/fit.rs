//! A node must have room for one more pod, and for all that the pod requests.

use std::collections::BTreeMap;

use crate::{
    model::{Amount, Name, PODS, Requests, Target},
    schedule::{
        Context, Rejection, Slot, Slots, Targets,
        index::{Amounts, NodeUsage, retain},
    },
};

pub(super) fn feasible(context: &Context<'_>, requests: &Requests, slots: &Slots) -> Slots {
    let nodes = context.targets;
    let pod = Amounts::of_pod(requests);
    let others: Vec<_> = requests.iter().filter(|(resource, _)| !Amounts::covers(resource)).collect();
    retain(slots, &nodes.flags.limited, |slot| {
        let NodeUsage { allocatable, requested, .. } = &nodes.usage[slot];
        (pod.cpu == 0 || requested.cpu + pod.cpu <= allocatable.cpu)
            && (pod.memory == 0 || requested.memory + pod.memory <= allocatable.memory)
            && requested.pods < allocatable.pods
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
