//! The clusters that a placement may choose from: its cluster sets, and then its predicates.

use super::{Reference, selectors::matches};
use crate::fleet::tests::properties::steps::{
    Cel, Name, PlacementSpec, Predicate, Requirement, SET_LABEL, Selector, TargetKind,
};

/// A cluster is a member if it matches any of these.
type ClusterSet = Vec<Selector>;

impl Reference {
    /// The sets that are bound to the namespace, narrowed by `clusterSets`. `None` if it is bound to none that exists.
    pub(super) fn eligible_sets(&self, namespace: Name, spec: &PlacementSpec) -> Option<Vec<ClusterSet>> {
        let existing = |names: &[Name]| names.iter().filter_map(|name| self.cluster_set(name)).collect::<Vec<_>>();
        let mut bound: Vec<Name> = self.bindings.iter().filter(|key| key.0 == namespace).map(|key| key.1).collect();
        // The namespace `default` sees every cluster until it has a binding.
        if namespace == "default" && bound.is_empty() {
            return Some(if spec.cluster_sets.is_empty() { vec![everything()] } else { existing(&spec.cluster_sets) });
        }
        if existing(&bound).is_empty() {
            return None;
        }
        bound.retain(|name| spec.cluster_sets.is_empty() || spec.cluster_sets.contains(name));
        Some(existing(&bound))
    }

    fn cluster_set(&self, name: Name) -> Option<ClusterSet> {
        let labelled = vec![Requirement::In(SET_LABEL, vec![name])];
        match (self.cluster_sets.get(name), name) {
            (Some(selector), _) => Some(vec![selector.clone().unwrap_or(labelled)]),
            (None, "global") => Some(everything()),
            (None, "default") => Some(vec![labelled, vec![Requirement::DoesNotExist(SET_LABEL)]]),
            (None, _) => None,
        }
    }

    /// The members of the eligible sets that are not being deleted.
    pub(super) fn candidates(&self, namespace: Name, spec: &PlacementSpec) -> Vec<Name> {
        let selectors = self.eligible_sets(namespace, spec).unwrap_or_default().concat();
        let clusters = self.targets_of(TargetKind::Cluster).filter(|(_, cluster)| !cluster.closed);
        let members = clusters.filter(|(_, cluster)| selectors.iter().any(|it| matches(it, &cluster.labels)));
        members.map(|(name, _)| name).collect()
    }

    /// The candidates that pass a predicate, if there are any.
    pub(super) fn matched(&self, namespace: Name, spec: &PlacementSpec) -> Vec<Name> {
        let mut clusters = self.candidates(namespace, spec);
        clusters.retain(|name| spec.predicates.is_empty() || spec.predicates.iter().any(|it| self.passes(name, it)));
        clusters
    }

    pub(super) fn passes(&self, name: Name, predicate: &Predicate) -> bool {
        let cluster = self.cluster(name);
        let is_true = |cel| match cel {
            Cel::LabelIsNot(key, value) => cluster.labels.get(key).is_some_and(|own| *own != value),
            Cel::HasClaim(claim) => cluster.status.claims.contains_key(claim),
            Cel::HasNoTaint(key) => cluster.taints.iter().all(|taint| taint.key != key),
            // CEL sees scores even past `validUntil`.
            Cel::HasPositiveScore(resource, score) => {
                self.scores.get(&(name, resource)).and_then(|it| it.values.get(score)).is_some_and(|value| *value > 0)
            }
        };
        matches(&predicate.labels, &cluster.labels)
            && matches(&predicate.claims, &cluster.status.claims)
            && predicate.cel.is_none_or(is_true)
    }
}

fn everything() -> ClusterSet {
    vec![Selector::new()]
}
