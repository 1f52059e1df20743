//! What callers are shown of the queues: the usage of a cluster queue or a cohort, and a waiting pod's position.

use std::collections::BTreeMap;

use crate::{
    fleet::{Fleet, MemberId, QuotaTree, waiting_message},
    model::{Amount, Name, Quantity, Time, WorkloadKey},
    proto::{
        cluster_queue::{FairSharingStatus, FlavorUsage, ResourceUsage, Status},
        cohort,
        explain_response::QueuePosition,
    },
};

pub fn queue_status(fleet: &Fleet, tree: &QuotaTree, name: &str) -> Option<Status> {
    let (queue, id) = fleet.cluster_queue(name).zip(tree.shape.queue(name))?;
    let usage = |flavor: &Name, resources: &[Name]| {
        let of_resource = |resource: &Name| {
            let slot = tree.shape.id_of(flavor, resource)?;
            Some(ResourceUsage {
                name: resource.to_string(),
                total: shown(resource, tree.used(id, slot)),
                borrowed: queue.cohort.as_ref().map(|_| shown(resource, tree.excess(id, slot))).unwrap_or_default(),
                quota: String::new(),
            })
        };
        FlavorUsage { name: flavor.to_string(), resources: resources.iter().filter_map(of_resource).collect() }
    };
    let flavors =
        queue.groups.iter().flat_map(|group| group.flavors.iter().map(|it| usage(&it.flavor, &group.resources)));
    Some(Status {
        pending_workloads: fleet.pending().of_cluster_queue(name).map(|(_, queue)| queue.order.len() as i32).sum(),
        admitted_workloads: fleet.quota().holder_count(name) as i32,
        flavors_usage: flavors.collect(),
        fair_sharing: share(tree, id),
    })
}

pub fn cohort_status(tree: &QuotaTree, name: &str) -> Option<cohort::Status> {
    let id = tree.shape.cohort(name)?;
    let cohort = &tree.shape.members[id];
    let mut flavors = BTreeMap::<&Name, Vec<ResourceUsage>>::new();
    for (slot, limits) in &cohort.limits {
        let (flavor, resource) = &tree.shape.names[*slot];
        flavors.entry(flavor).or_default().push(ResourceUsage {
            name: resource.to_string(),
            total: shown(resource, tree.used(id, *slot)),
            borrowed: cohort.parent.map(|_| shown(resource, tree.excess(id, *slot))).unwrap_or_default(),
            quota: shown(resource, limits.quota),
        });
    }
    let flavors_usage = flavors.into_iter().map(|(name, resources)| FlavorUsage { name: name.to_string(), resources });
    Some(cohort::Status { flavors_usage: flavors_usage.collect(), fair_sharing: share(tree, id) })
}

fn share(tree: &QuotaTree, id: MemberId) -> Option<FairSharingStatus> {
    tree.shape.members[id].parent.map(|_| FairSharingStatus { weighted_share: tree.share(id).rounded() })
}

fn shown(resource: &str, amount: Amount) -> String {
    Quantity::of(resource, amount.max(0)).to_string()
}

/// `None` unless it is a pod that waits.
pub fn queue_position(fleet: &Fleet, key: &WorkloadKey, now: Time) -> Option<QueuePosition> {
    let (stored, pod) = fleet.pod(key).filter(|(_, pod)| fleet.is_waiting(key, pod))?;
    let own = fleet.queue_of(&key.namespace, pod);
    let order = fleet.queue_order(stored, pod);
    let queues = || fleet.pending().sharing_with(&own).map(|(_, queue)| &queue.order);
    Some(QueuePosition {
        cluster_queue: own.cluster_queue.to_string(),
        position: queues().map(|pods| pods.range(..order.clone()).count() as u32).sum::<u32>() + 1,
        waiting: queues().map(|pods| pods.len() as u32).sum(),
        message: waiting_message(fleet, key, now)?,
    })
}
