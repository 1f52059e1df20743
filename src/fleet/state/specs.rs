//! Placements grouped by their [criteria](Placement::criteria), so that a changed cluster is tested once a group, and an
//! index from what changed to the groups that can notice it.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use imbl::{OrdMap, OrdSet};

use crate::{
    model::{Placement, Selector, Target, WorkloadKey},
    schedule::{Profile, TargetChange},
};

#[derive(Clone, Default)]
pub struct PlacementsBySpec {
    /// By criteria.
    groups: OrdMap<Bytes, Members>,
    /// By the kinds of change that can affect them.
    by_inputs: OrdMap<Arc<BTreeSet<TargetChange>>, BySelectors>,
    /// How many groups each kind of change can affect.
    readers: OrdMap<TargetChange, usize>,
}

pub type Members = OrdMap<WorkloadKey, Arc<Placement>>;

/// The criteria of some groups.
type BySelectors = OrdMap<Selectors, OrdSet<Bytes>>;

/// The label selector and the claim selector of each of a placement's predicates.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selectors(Arc<[[Selector; 2]]>);

impl Selectors {
    fn of(placement: &Placement) -> Self {
        Self(placement.predicates.iter().map(|it| [it.labels.clone(), it.claims.clone()]).collect())
    }

    /// Whether the cluster passes the predicates, as far as is known without running CEL.
    pub fn admit(&self, cluster: &Target) -> bool {
        let matches =
            |[labels, claims]: &[Selector; 2]| labels.matches(&cluster.labels) && claims.matches(&cluster.claims);
        self.0.is_empty() || self.0.iter().any(matches)
    }
}

impl PlacementsBySpec {
    pub fn groups(&self) -> impl Iterator<Item = &Members> {
        self.groups.values()
    }

    pub fn group(&self, criteria: &[u8]) -> Option<&Members> {
        self.groups.get(criteria)
    }

    pub fn by_inputs(&self) -> impl Iterator<Item = (&BTreeSet<TargetChange>, &BySelectors)> {
        self.by_inputs.iter().map(|(inputs, groups)| (&**inputs, groups))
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
        let members = self.groups.entry(criteria.clone()).or_insert_with(|| {
            let inputs = Profile::inputs_of(placement);
            for input in &inputs {
                *self.readers.entry(input.clone()).or_default() += 1;
            }
            let by_selectors = self.by_inputs.entry(Arc::new(inputs)).or_default();
            by_selectors.entry(Selectors::of(placement)).or_default().insert(criteria);
            Members::new()
        });
        members.insert(key, placement.clone());
    }

    pub(super) fn remove(&mut self, key: &WorkloadKey, placement: &Placement) {
        let Some(members) = self.groups.get_mut(placement.criteria()) else { return };
        members.remove(key);
        if members.is_empty() {
            self.remove_group(placement);
        }
    }

    fn remove_group(&mut self, placement: &Placement) {
        let (inputs, selectors) = (Profile::inputs_of(placement), Selectors::of(placement));
        self.groups.remove(placement.criteria());
        for input in &inputs {
            match self.readers.get_mut(input) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.readers.remove(input)),
            }
        }
        let Some(by_selectors) = self.by_inputs.get_mut(&inputs) else { return };
        let Some(groups) = by_selectors.get_mut(&selectors) else { return };
        groups.remove(placement.criteria());
        if groups.is_empty() {
            by_selectors.remove(&selectors);
        }
        if by_selectors.is_empty() {
            self.by_inputs.remove(&inputs);
        }
    }
}
