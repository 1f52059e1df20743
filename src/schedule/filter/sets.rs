//! A cluster must be in a set that the placement may use.

use crate::{
    model::{ClusterSet, Target},
    schedule::{Rejection, Slots, Targets},
};

pub(super) fn feasible(clusters: &Targets, sets: &[&ClusterSet], slots: &Slots) -> Slots {
    Slots::union(sets.iter().flat_map(|set| &set.0).map(|selector| clusters.labels.select(selector, slots)))
}

pub(super) fn reasons<'a>(sets: &[&ClusterSet], cluster: &Target) -> Vec<Rejection<'a>> {
    Vec::from_iter((!sets.iter().any(|set| set.holds(cluster))).then_some(Rejection::OutsideSets))
}

/// OCM's candidates: the members of the sets that are not being deleted.
pub fn members(clusters: &Targets, sets: &[&ClusterSet]) -> Slots {
    feasible(clusters, sets, clusters.all()) - &clusters.flags.closed
}
