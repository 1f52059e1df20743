//! All that a filter or a scorer may read besides the workload.

use std::collections::BTreeMap;

use super::{AddOns, CelEvaluator, Slots, Targets};
use crate::model::{Name, Time};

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
        }
    }
}
