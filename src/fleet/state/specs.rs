//! Placements grouped by their [criteria](Placement::criteria), so that a changed cluster is tested once a group.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use imbl::OrdMap;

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
    /// The kinds of change that can affect them.
    pub inputs: Arc<BTreeSet<TargetChange>>,
    pub members: OrdMap<WorkloadKey, Arc<Placement>>,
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
        let criteria = placement.encoded_spec.slice_ref(placement.criteria());
        let group = self.groups.entry(criteria).or_insert_with(|| {
            let inputs = Profile::inputs_of(placement);
            for input in &inputs {
                *self.readers.entry(input.clone()).or_default() += 1;
            }
            SpecGroup { placement: placement.clone(), inputs: Arc::new(inputs), members: OrdMap::new() }
        });
        group.members.insert(key, placement.clone());
    }

    pub(super) fn remove(&mut self, key: &WorkloadKey, placement: &Placement) {
        let Some(group) = self.groups.get_mut(placement.criteria()) else { return };
        group.members.remove(key);
        if group.members.is_empty() {
            let inputs = group.inputs.clone();
            self.groups.remove(placement.criteria());
            self.forget(&inputs);
        }
    }

    fn forget(&mut self, inputs: &BTreeSet<TargetChange>) {
        for input in inputs {
            match self.readers.get_mut(input) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.readers.remove(input)),
            }
        }
    }
}
