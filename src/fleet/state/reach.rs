//! The cluster sets that a placement may choose from.

use std::sync::LazyLock;

use super::Fleet;
use crate::model::{Body, ClusterSet, DEFAULT_NAMESPACE, Kind, Name, ObjectKey, Placement, Target};

static EVERYTHING: LazyLock<ClusterSet> = LazyLock::new(ClusterSet::everything);
static UNCLAIMED: LazyLock<ClusterSet> = LazyLock::new(ClusterSet::unclaimed);

#[derive(PartialEq)]
pub struct Reach<'a> {
    /// Whether the namespace is bound to any set at all.
    pub bound: bool,
    pub sets: Vec<&'a ClusterSet>,
}

impl Reach<'_> {
    pub fn everywhere() -> Self {
        Self { bound: true, sets: vec![&EVERYTHING] }
    }

    pub fn holds(&self, cluster: &Target) -> bool {
        self.sets.iter().any(|set| set.holds(cluster))
    }
}

impl Fleet {
    pub fn reach(&self, namespace: &str, placement: &Placement) -> Reach<'_> {
        let wanted = &placement.cluster_sets;
        let bindings: Vec<&Name> = self.bindings(namespace).collect();
        // The namespace `default` needs no set-up: it is bound to every set until it gets a binding of its own.
        if bindings.is_empty() && namespace == DEFAULT_NAMESPACE {
            let named =
                || Reach { bound: true, sets: wanted.iter().filter_map(|name| self.cluster_set(name)).collect() };
            return if wanted.is_empty() { Reach::everywhere() } else { named() };
        }
        let eligible = bindings.iter().filter(|name| wanted.is_empty() || wanted.contains(name));
        Reach {
            bound: bindings.iter().any(|name| self.cluster_set(name).is_some()),
            sets: eligible.filter_map(|name| self.cluster_set(name)).collect(),
        }
    }

    pub fn bindings(&self, namespace: &str) -> impl Iterator<Item = &Name> {
        let keys = self
            .objects_from(ObjectKey::new(Kind::ManagedClusterSetBinding, namespace, ""))
            .map(|stored| stored.object.key());
        keys.take_while(move |key| key.namespace == namespace).map(|key| &key.name)
    }

    /// The built-in sets stand until one of the same name is applied.
    fn cluster_set(&self, name: &str) -> Option<&ClusterSet> {
        match (self.body(Kind::ManagedClusterSet, "", name), name) {
            (Some(Body::ClusterSet(set)), _) => Some(set),
            (_, "global") => Some(&EVERYTHING),
            (_, "default") => Some(&UNCLAIMED),
            _ => None,
        }
    }

    /// Every set that a reach can have.
    pub fn cluster_sets(&self) -> impl Iterator<Item = &ClusterSet> {
        let stored =
            self.objects_of(Kind::ManagedClusterSet).filter_map(|stored| self.cluster_set(&stored.object.key().name));
        stored.chain([&*EVERYTHING, &*UNCLAIMED])
    }
}
