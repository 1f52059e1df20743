//! The way from a pod through its local queue to a cluster queue, and what can block it.

use std::fmt;

use super::state::{Fleet, QueueKey, QueueOrder, Rootless};
use crate::model::{ClusterQueue, Name, Selector, StopPolicy, kueue};

/// What keeps a whole local queue from being admitted, whatever quota is free.
#[derive(Debug, PartialEq)]
pub enum Blocked {
    NoQueueName,
    NoLocalQueue(Name),
    LocalQueueStopped(Name),
    NoClusterQueue(Name),
    ClusterQueueStopped(Name),
    NoFlavor { cluster_queue: Name, flavor: Name },
    NoTopology { flavor: Name, topology: Name },
    Cohort(Rootless),
    Namespace { cluster_queue: Name, namespace: Name },
}

impl Blocked {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoQueueName | Self::NoLocalQueue(_) | Self::NoClusterQueue(_) => "QueueMissing",
            Self::LocalQueueStopped(_) | Self::ClusterQueueStopped(_) => "QueueStopped",
            Self::NoFlavor { .. } => "FlavorMissing",
            Self::NoTopology { .. } => "TopologyMissing",
            Self::Cohort(_) => "CohortInvalid",
            Self::Namespace { .. } => "NamespaceNotSelected",
        }
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoQueueName => write!(f, "it names no queue in the label {}", kueue::QUEUE_NAME),
            Self::NoLocalQueue(name) => write!(f, "LocalQueue {name} does not exist"),
            Self::LocalQueueStopped(name) => write!(f, "LocalQueue {name} is stopped"),
            Self::NoClusterQueue(name) => write!(f, "ClusterQueue {name} does not exist"),
            Self::ClusterQueueStopped(name) => write!(f, "ClusterQueue {name} is stopped"),
            Self::NoFlavor { cluster_queue, flavor } => {
                write!(f, "ClusterQueue {cluster_queue} lists ResourceFlavor {flavor}, which does not exist")
            }
            Self::NoTopology { flavor, topology } => {
                write!(f, "ResourceFlavor {flavor} names Topology {topology}, which does not exist")
            }
            Self::Cohort(rootless) => rootless.fmt(f),
            Self::Namespace { cluster_queue, namespace } => {
                write!(f, "the namespaceSelector of ClusterQueue {cluster_queue} does not select namespace {namespace}")
            }
        }
    }
}

pub fn route<'a>(fleet: &'a Fleet, key: &QueueKey) -> Result<&'a ClusterQueue, Blocked> {
    let QueueKey { cluster_queue: name, namespace, local_queue } = key;
    let is_stopped = |policy| matches!(policy, StopPolicy::Hold | StopPolicy::HoldAndDrain);
    match fleet.local_queue(namespace, local_queue) {
        None if local_queue.is_empty() => return Err(Blocked::NoQueueName),
        None => return Err(Blocked::NoLocalQueue(local_queue.clone())),
        Some(local) if is_stopped(local.stop) => return Err(Blocked::LocalQueueStopped(local_queue.clone())),
        Some(_) => {}
    }
    let queue = fleet.cluster_queue(name).ok_or_else(|| Blocked::NoClusterQueue(name.clone()))?;
    if is_stopped(queue.stop) {
        return Err(Blocked::ClusterQueueStopped(name.clone()));
    }
    for flavor in queue.flavors() {
        let missing = || Blocked::NoFlavor { cluster_queue: name.clone(), flavor: flavor.clone() };
        let topology = fleet.flavor(flavor).ok_or_else(missing)?.topology.as_ref();
        if let Some(topology) = topology.filter(|topology| fleet.topology(topology).is_none()) {
            return Err(Blocked::NoTopology { flavor: flavor.clone(), topology: topology.clone() });
        }
    }
    if let Some(cohort) = &queue.cohort {
        fleet.ancestry(cohort).map_err(Blocked::Cohort)?;
    }
    let selects = |selector: &Selector| selector.0.is_empty() || selector.matches(&fleet.namespace_labels(namespace));
    if !queue.namespaces.as_ref().is_some_and(selects) {
        return Err(Blocked::Namespace { cluster_queue: name.clone(), namespace: namespace.clone() });
    }
    Ok(queue)
}

/// The first pod that waits in a cluster queue. Pods whose local queue is blocked stand in nobody's way.
pub fn head_of(fleet: &Fleet, cluster_queue: &str) -> Option<QueueOrder> {
    let open = fleet.pending().of_cluster_queue(cluster_queue).filter(|(key, _)| route(fleet, key).is_ok());
    open.filter_map(|(_, queue)| queue.order.get_min()).min().cloned()
}

/// Whether a pod that holds quota in `cluster_queue` must give it up.
pub fn is_draining(fleet: &Fleet, key: &QueueKey, cluster_queue: &str) -> bool {
    let local = fleet.local_queue(&key.namespace, &key.local_queue).map(|queue| queue.stop);
    [local, fleet.cluster_queue(cluster_queue).map(|queue| queue.stop)].contains(&Some(StopPolicy::HoldAndDrain))
}
