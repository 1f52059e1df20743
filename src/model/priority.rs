//! What a pod says of its priority. The classes that it names may come and go, so the fleet works out the value.

use super::Name;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority {
    pub class: Option<Name>,
    /// These two count if there is no such class.
    pub value: Option<i32>,
    pub never_preempts: bool,
    /// It preempts unless the settings say that no pod does.
    pub preempts_by_default: bool,
    /// The WorkloadPriorityClass, which counts only in a queue.
    pub workload_class: Option<Name>,
}

/// A PriorityClass or a WorkloadPriorityClass.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PriorityClass {
    pub value: i32,
    pub is_global_default: bool,
    pub never_preempts: bool,
}

/// The value of a priority class that every Kubernetes cluster has.
pub fn built_in_priority(class: &str) -> Option<i32> {
    match class {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
}
