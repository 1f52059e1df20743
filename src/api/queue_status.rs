//! What callers are shown of the queues: a cluster queue's usage, and a waiting pod's position.

use crate::{
    fleet::{Fleet, waiting_message},
    model::{Name, Quantity, Time, WorkloadKey},
    proto::{
        cluster_queue::{FlavorUsage, ResourceUsage, Status},
        explain_response::QueuePosition,
    },
};

pub fn queue_status(fleet: &Fleet, name: &str) -> Option<Status> {
    let usage = |flavor: &Name, resources: &[Name]| {
        let of_resource = |resource: &Name| ResourceUsage {
            name: resource.to_string(),
            total: Quantity::of(resource, fleet.quota().used(name, flavor, resource)).to_string(),
        };
        FlavorUsage { name: flavor.to_string(), resources: resources.iter().map(of_resource).collect() }
    };
    let groups = fleet.cluster_queue(name)?.groups.iter();
    let flavors = groups.flat_map(|group| group.flavors.iter().map(|quota| usage(&quota.flavor, &group.resources)));
    Some(Status {
        pending_workloads: fleet.pending().of_cluster_queue(name).map(|(_, queue)| queue.order.len() as i32).sum(),
        admitted_workloads: fleet.quota().holder_count(name) as i32,
        flavors_usage: flavors.collect(),
    })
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
