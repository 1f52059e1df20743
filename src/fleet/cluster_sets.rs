//! The cluster sets that a placement may choose from.

use std::sync::LazyLock;

use super::state::Fleet;
use crate::model::{Body, ClusterSet, DEFAULT_NAMESPACE, Kind, Name, Placement, Target};

static EVERYTHING: LazyLock<ClusterSet> = LazyLock::new(ClusterSet::everything);
static UNCLAIMED: LazyLock<ClusterSet> = LazyLock::new(ClusterSet::unclaimed);

#[derive(PartialEq)]
pub struct EligibleClusterSets<'a> {
    /// Whether the namespace is bound to any set that exists.
    pub bound: bool,
    pub sets: Vec<&'a ClusterSet>,
}

impl<'a> EligibleClusterSets<'a> {
    pub fn of(fleet: &'a Fleet, namespace: &str, placement: &Placement) -> Self {
        let wanted = &placement.cluster_sets;
        let bindings: Vec<&Name> = bindings(fleet, namespace).collect();
        // The namespace `default` needs no set-up: it is bound to every set until it gets a binding of its own.
        if bindings.is_empty() && namespace == DEFAULT_NAMESPACE {
            let named = || Self { bound: true, sets: wanted.iter().filter_map(|name| find(fleet, name)).collect() };
            return if wanted.is_empty() { Self::everything() } else { named() };
        }
        let eligible = bindings.iter().filter(|name| wanted.is_empty() || wanted.contains(name));
        Self {
            bound: bindings.iter().any(|name| find(fleet, name).is_some()),
            sets: eligible.filter_map(|name| find(fleet, name)).collect(),
        }
    }

    pub fn everything() -> Self {
        Self { bound: true, sets: vec![&EVERYTHING] }
    }

    pub fn holds(&self, cluster: &Target) -> bool {
        self.sets.iter().any(|set| set.holds(cluster))
    }
}

/// The names of the sets that a namespace is bound to, whether or not they exist.
pub fn bindings<'a>(fleet: &'a Fleet, namespace: &str) -> impl Iterator<Item = &'a Name> {
    fleet.objects_in(Kind::ManagedClusterSetBinding, namespace).map(|stored| &stored.object.key().name)
}

/// Every set that a placement can be eligible for.
pub fn all(fleet: &Fleet) -> impl Iterator<Item = &ClusterSet> {
    let stored = fleet.objects_of(Kind::ManagedClusterSet).filter_map(|stored| find(fleet, &stored.object.key().name));
    stored.chain([&*EVERYTHING, &*UNCLAIMED])
}

/// The built-in sets stand until one of the same name is applied.
fn find<'a>(fleet: &'a Fleet, name: &str) -> Option<&'a ClusterSet> {
    match (fleet.body(Kind::ManagedClusterSet, "", name), name) {
        (Some(Body::ClusterSet(set)), _) => Some(set),
        (_, "global") => Some(&EVERYTHING),
        (_, "default") => Some(&UNCLAIMED),
        _ => None,
    }
}
