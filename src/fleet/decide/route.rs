//! The way from a pod through its local queue to a cluster queue, and what can block it.

use std::fmt;

use crate::{
    fleet::{
        Fleet,
        state::{LineKey, Ticket},
    },
    model::{ClusterQueue, Name, StopPolicy, kueue},
};

/// What keeps a whole line from being admitted, whatever quota is free.
#[derive(Debug, PartialEq)]
pub enum Blocked {
    NoQueueName,
    NoLocalQueue(Name),
    LocalQueueStopped(Name),
    NoClusterQueue(Name),
    ClusterQueueStopped(Name),
    NoFlavor { cluster_queue: Name, flavor: Name },
    Namespace { cluster_queue: Name, namespace: Name },
}

impl Blocked {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoQueueName | Self::NoLocalQueue(_) | Self::NoClusterQueue(_) => "QueueMissing",
            Self::LocalQueueStopped(_) | Self::ClusterQueueStopped(_) => "QueueStopped",
            Self::NoFlavor { .. } => "FlavorMissing",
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
            Self::Namespace { cluster_queue, namespace } => {
                write!(f, "the namespaceSelector of ClusterQueue {cluster_queue} does not select namespace {namespace}")
            }
        }
    }
}

impl Fleet {
    pub(in crate::fleet) fn route(&self, line: &LineKey) -> Result<&ClusterQueue, Blocked> {
        let (name, namespace) = (&line.cluster_queue, &line.namespace);
        let is_stopped = |policy| matches!(policy, StopPolicy::Hold | StopPolicy::HoldAndDrain);
        match self.local_queue(namespace, &line.local_queue) {
            None if line.local_queue.is_empty() => return Err(Blocked::NoQueueName),
            None => return Err(Blocked::NoLocalQueue(line.local_queue.clone())),
            Some(local) if is_stopped(local.stop) => return Err(Blocked::LocalQueueStopped(line.local_queue.clone())),
            Some(_) => {}
        }
        let queue = self.cluster_queue(name).ok_or_else(|| Blocked::NoClusterQueue(name.clone()))?;
        if is_stopped(queue.stop) {
            return Err(Blocked::ClusterQueueStopped(name.clone()));
        }
        if let Some(flavor) = queue.flavors().find(|flavor| self.flavor(flavor).is_none()) {
            return Err(Blocked::NoFlavor { cluster_queue: name.clone(), flavor: flavor.clone() });
        }
        if !queue.namespaces.as_ref().is_some_and(|selector| selector.matches(&self.namespace_labels(namespace))) {
            return Err(Blocked::Namespace { cluster_queue: name.clone(), namespace: namespace.clone() });
        }
        Ok(queue)
    }

    /// The first pod in a cluster queue's line. Pods whose own line is blocked stand in nobody's way.
    pub(in crate::fleet) fn head_of(&self, cluster_queue: &str) -> Option<Ticket> {
        let open = self.lines.of_queue(cluster_queue).filter(|(key, _)| self.route(key).is_ok());
        open.filter_map(|(_, line)| line.order.get_min()).min().cloned()
    }

    /// Whether a pod that holds quota in `cluster_queue` must give it up.
    pub(super) fn is_draining(&self, line: &LineKey, cluster_queue: &str) -> bool {
        let local = self.local_queue(&line.namespace, &line.local_queue).map(|queue| queue.stop);
        [local, self.cluster_queue(cluster_queue).map(|queue| queue.stop)].contains(&Some(StopPolicy::HoldAndDrain))
    }
}
