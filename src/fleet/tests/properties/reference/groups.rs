//! How a decision is cut into groups.

use super::Reference;
use crate::fleet::tests::properties::steps::{GroupSize, Name, PlacementSpec};

impl Reference {
    /// The first entry of `decisionGroups` that matches the cluster. The remainder comes after them all.
    pub(super) fn group_index(&self, cluster: Name, spec: &PlacementSpec) -> usize {
        spec.groups.iter().position(|(_, selector)| self.passes(cluster, selector)).unwrap_or(spec.groups.len())
    }

    /// `chosen` is in name order, and `staying` counts those of them that are not leaving.
    /// A decision with no clusters has one empty group.
    pub(super) fn groups(&self, spec: &PlacementSpec, chosen: &[Name], staying: usize) -> Vec<(Name, Vec<Name>)> {
        if chosen.is_empty() {
            return vec![("", vec![])];
        }
        let size = match spec.group_size {
            None => chosen.len(),
            Some(GroupSize::Clusters(count)) => count,
            Some(GroupSize::Percent(percent)) => (percent * staying).div_ceil(100),
        };
        let mut groups = Vec::new();
        for (index, name) in spec.groups.iter().map(|(name, _)| *name).chain([""]).enumerate() {
            let members: Vec<Name> = chosen.iter().copied().filter(|it| self.group_index(it, spec) == index).collect();
            groups.extend(members.chunks(size).map(|members| (name, members.to_vec())));
        }
        groups
    }
}
