//! Placements grouped by spec. Those with equal specs read a cluster alike, so a changed cluster is tested once a group.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use imbl::{OrdMap, OrdSet};

use crate::{
    model::{Placement, WorkloadKey},
    schedule::{Profile, TargetChange},
};

#[derive(Clone, Default)]
pub struct PlacementsBySpec {
    groups: OrdMap<Bytes, SpecGroup>,
    /// How many groups each kind of change can affect.
    readers: OrdMap<TargetChange, usize>,
}

#[derive(Clone)]
pub struct SpecGroup {
    /// Any one of the members.
    pub placement: Arc<Placement>,
    pub members: OrdSet<WorkloadKey>,
}

impl PlacementsBySpec {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &SpecGroup> {
        self.groups.values()
    }

    /// Whether a change of this kind can affect any placement.
    pub fn has_readers(&self, change: &TargetChange) -> bool {
        self.readers.contains_key(change)
    }

    pub fn has_cel_readers(&self) -> bool {
        matches!(self.readers.get_max(), Some((TargetChange::Cel(_), _)))
    }

    pub(super) fn add(&mut self, key: WorkloadKey, placement: &Arc<Placement>) {
        let group = self.groups.entry(placement.encoded_spec.clone()).or_insert_with(|| {
            for input in Profile::inputs_of(placement) {
                *self.readers.entry(input).or_default() += 1;
            }
            SpecGroup { placement: placement.clone(), members: OrdSet::new() }
        });
        group.members.insert(key);
    }

    pub(super) fn remove(&mut self, key: &WorkloadKey, placement: &Placement) {
        let Some(group) = self.groups.get_mut(&placement.encoded_spec) else { return };
        group.members.remove(key);
        if group.members.is_empty() {
            self.groups.remove(&placement.encoded_spec);
            self.forget(Profile::inputs_of(placement));
        }
    }

    fn forget(&mut self, inputs: BTreeSet<TargetChange>) {
        for input in inputs {
            match self.readers.get_mut(&input) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.readers.remove(&input)),
            }
        }
    }
}
