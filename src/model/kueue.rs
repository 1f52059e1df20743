//! The names by which Kueue marks a pod.

pub const GATE: &str = "kueue.x-k8s.io/admission";
/// A label, and also a finalizer.
pub const MANAGED: &str = "kueue.x-k8s.io/managed";
pub const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
/// The label of a pod that Kueue has admitted, alone or with its owner.
pub const CLUSTER_QUEUE_NAME: &str = "kueue.x-k8s.io/cluster-queue-name";
pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
pub const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";

pub const GROUP_NAME: &str = "kueue.x-k8s.io/pod-group-name";
pub const GROUP_TOTAL: &str = "kueue.x-k8s.io/pod-group-total-count";
pub const GROUP_SERVING: &str = "kueue.x-k8s.io/pod-group-serving";
pub const RETRIABLE_IN_GROUP: &str = "kueue.x-k8s.io/retriable-in-group";
pub const ROLE_HASH: &str = "kueue.x-k8s.io/role-hash";

pub const REQUIRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-required-topology";
pub const PREFERRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-preferred-topology";
pub const UNCONSTRAINED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-unconstrained-topology";
