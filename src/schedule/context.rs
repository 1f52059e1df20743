//! All that a filter or a scorer may read besides the workload.

use std::collections::BTreeMap;

use super::{AddOns, CelEvaluator, Presence, Slot, Slots, Targets, rejection::Neighbour};
use crate::model::{Body, Kind, Name, Pod, StorageClass, Time, WorkloadKey};

/// The stored objects that the rules for pods read.
pub trait Objects {
    fn body(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Body>;
    fn default_storage_class(&self) -> Option<&StorageClass>;
    /// The pods that a workload has on a node, if they count there.
    fn resident<'a>(&'a self, key: &'a WorkloadKey, node: &str) -> Option<Resident<'a>>;
}

/// A pod on a node, or as many of a Job's pods as are there.
#[derive(Clone, Copy)]
pub struct Resident<'a> {
    pub key: &'a WorkloadKey,
    pub pod: &'a Pod,
    pub count: u32,
    pub presence: Presence,
}

/// What only the rules for pods read.
#[derive(Clone, Copy)]
pub struct PodContext<'a> {
    pub objects: &'a dyn Objects,
    /// The pod's own name, under which it may still occupy a node.
    pub key: &'a WorkloadKey,
    /// Whether a reason may name the pods of a namespace other than the pod's own.
    pub may_name: &'a dyn Fn(&str) -> bool,
}

#[derive(Clone)]
pub struct Context<'a> {
    pub targets: &'a Targets,
    pub add_ons: &'a AddOns,
    pub cel: &'a CelEvaluator<'a>,
    pub now: Time,
    /// The targets that the workload has.
    pub current: Slots,
    /// The targets whose occupancy counts the workload itself. An adopted decision is current before it is counted.
    pub counted: Slots,
    /// The clusters on which the workload has replicas.
    pub with_replicas: Slots,
    /// The clusters of each placement that the workload has an affinity to.
    pub leaders: BTreeMap<Name, Slots>,
    pub pod: Option<PodContext<'a>>,
}

impl<'a> Context<'a> {
    /// For a workload that has no target.
    pub fn new(targets: &'a Targets, add_ons: &'a AddOns, cel: &'a CelEvaluator<'a>, now: Time) -> Self {
        Self {
            targets,
            add_ons,
            cel,
            now,
            current: Slots::new(),
            counted: Slots::new(),
            with_replicas: Slots::new(),
            leaders: BTreeMap::new(),
            pod: None,
        }
    }

    /// The other pods on a node, in no particular order.
    pub fn residents(&self, slot: Slot) -> impl Iterator<Item = Resident<'a>> + use<'a> {
        let (targets, pod) = (self.targets, self.pod);
        let node = targets.name(slot);
        targets.occupants(node).filter_map(move |key| pod.filter(|own| own.key != key)?.objects.resident(key, node))
    }

    /// The first by name of the pods on a node that pass a test.
    pub(super) fn neighbour(&self, slot: Slot, passes: impl Fn(&Resident<'a>) -> bool) -> Neighbour<'a> {
        match self.residents(slot).filter(passes).map(|resident| resident.key).min().zip(self.pod) {
            Some((key, own)) if key.namespace == own.key.namespace || (own.may_name)(&key.namespace) => {
                Neighbour::Named(key)
            }
            Some(_) => Neighbour::Hidden,
            None => Neighbour::Own,
        }
    }
}
