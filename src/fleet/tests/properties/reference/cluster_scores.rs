//! How a placement ranks its feasible clusters.

use std::cmp::Reverse;

use super::{Reference, selectors::matches, taints::Tolerations};
use crate::fleet::tests::properties::steps::{Effect, Key, Name, PlacementSpec, Prioritizer, TargetKind};

/// The prioritizers that count. A stated weight replaces a built-in's earlier one, while add-ons add up.
pub fn weights(spec: &PlacementSpec) -> Vec<(Prioritizer, i32)> {
    let defaults = vec![(Prioritizer::Steady, 1), (Prioritizer::Balance, 1), (Prioritizer::TaintToleration, 3)];
    let mut weights = if spec.exact { vec![] } else { defaults };
    for &(prioritizer, weight) in &spec.weights {
        weights.retain(|(earlier, _)| *earlier != prioritizer || matches!(prioritizer, Prioritizer::AddOn(..)));
        weights.push((prioritizer, weight));
    }
    weights.retain(|(_, weight)| *weight != 0);
    weights
}

impl Reference {
    /// Best first, with ties by name. `current` has the clusters that the placement already has.
    pub(super) fn rank_clusters(&self, placement: Key, feasible: &[Name], current: &[Name]) -> Vec<Name> {
        let spec = &self.placements[&placement].spec;
        let tolerations = Tolerations(TargetKind::Cluster, spec.tolerations.clone());
        // A cluster that is already chosen counts as untainted.
        let soft_taints = |cluster: &Name| match current.contains(cluster) {
            true => 0,
            false => tolerations.count(&self.cluster(cluster).taints, Effect::Discourages, self.now) as i32,
        };
        let most_soft_taints = feasible.iter().map(soft_taints).max().unwrap_or(0).max(1);
        let score = |cluster: Name, prioritizer| match prioritizer {
            Prioritizer::Steady => 100 * i32::from(current.contains(&cluster)),
            Prioritizer::Balance => self.balance(placement, cluster),
            Prioritizer::TaintToleration => -100 * soft_taints(&cluster) / most_soft_taints,
            Prioritizer::Allocatable(_) => self.allocatable_score(cluster, prioritizer, feasible),
            Prioritizer::AddOn(..) => self.reported_value(cluster, prioritizer).unwrap_or(0) as i32,
        };
        // The weights of the matching preferences, as a share of the best cluster's.
        let preference = |cluster: &Name| -> i32 {
            let matching = spec.preferences.iter().filter(|(_, labels)| matches(labels, &self.cluster(cluster).labels));
            matching.map(|(weight, _)| weight).sum()
        };
        let most_preferred = feasible.iter().map(preference).max().unwrap_or(0).max(1);
        let total = |cluster: Name| {
            let weighted: i32 = weights(spec).into_iter().map(|(it, weight)| weight * score(cluster, it)).sum();
            weighted + 2 * (100 * preference(&cluster) / most_preferred)
        };
        let mut ranked = feasible.to_vec();
        ranked.sort_by_cached_key(|cluster| (Reverse(total(cluster)), *cluster));
        ranked
    }

    /// The figure of the cluster's own that a prioritizer reads, if it reads one.
    pub(super) fn reported_value(&self, cluster: Name, prioritizer: Prioritizer) -> Option<i64> {
        match prioritizer {
            Prioritizer::Allocatable(resource) => {
                let status = &self.cluster(cluster).status;
                status.allocatable.get(resource).copied().filter(|_| status.has_capacity)
            }
            Prioritizer::AddOn(resource, score) => {
                let scores = self.scores.get(&(cluster, resource)).filter(|scores| !scores.has_expired);
                Some(scores.and_then(|scores| scores.values.get(score)).map_or(0, |value| i64::from(*value)))
            }
            Prioritizer::Steady | Prioritizer::Balance | Prioritizer::TaintToleration => None,
        }
    }

    /// From 100 for a cluster that no other placement uses, to -100 for the most used.
    fn balance(&self, placement: Key, cluster: Name) -> i32 {
        let others = self.placements.keys().filter(|other| **other != placement);
        let used: Vec<Name> = others.flat_map(|other| self.targets_assigned_to(*other)).map(|(name, _)| name).collect();
        let uses = |cluster: &Name| used.iter().filter(|other| *other == cluster).count() as f64;
        let most = used.iter().map(uses).fold(0.0, f64::max);
        if used.contains(&cluster) { 2 * (100.0 * (0.5 - uses(&cluster) / most)) as i32 } else { 100 }
    }

    /// From -100 for the least to 100 for the most.
    fn allocatable_score(&self, cluster: Name, prioritizer: Prioritizer, feasible: &[Name]) -> i32 {
        let amount = |cluster: &Name| self.reported_value(cluster, prioritizer);
        let Some(own) = amount(&cluster) else { return 0 };
        let least = feasible.iter().filter_map(amount).fold(own, i64::min);
        let most = feasible.iter().filter_map(amount).fold(own, i64::max);
        if least == most { 100 } else { on_scale(prioritizer, own, (least, most)) }
    }
}

/// OCM computes in floats, and counts cpu in cores.
pub fn on_scale(prioritizer: Prioritizer, own: i64, (least, most): (i64, i64)) -> i32 {
    let unit = if prioritizer == Prioritizer::Allocatable("cpu") { 1000.0 } else { 1.0 };
    let [own, least, most] = [own, least, most].map(|amount| amount as f64 / unit);
    (((own - least) / (most - least) - 0.5) * 2.0 * 100.0) as i32
}
