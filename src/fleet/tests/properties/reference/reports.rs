//! When a cluster's new allocatable resources or add-on scores can alter a placement's choice.

use super::{
    Reference,
    cluster_scores::{on_scale, weights},
    taints::Tolerations,
};
use crate::fleet::tests::properties::steps::{Effect, Key, Name, PlacementSpec, Prioritizer, TargetKind};

impl Reference {
    /// It cannot if every total stays as it was, nor if a chosen cluster only gains or another only loses.
    pub(super) fn may_alter_choice(&self, before: &Self, key: Key, cluster: Name) -> bool {
        let spec = &self.placements[&key].spec;
        if (spec.count.is_none() && spec.spreads.is_empty()) || self.is_sticky(spec) {
            return false;
        }
        let weighted = |(prioritizer, weight)| Some(weight * self.score_gain(before, key, cluster, prioritizer)?);
        match weights(spec).into_iter().map(weighted).sum::<Option<i32>>() {
            Some(0) => false,
            Some(gain) if spec.spreads.is_empty() => (gain > 0) != self.assigned[&key].contains_key(cluster),
            _ => true,
        }
    }

    /// `None` if the change may have moved the scale, and with it the other clusters' scores.
    fn score_gain(&self, before: &Self, key: Key, cluster: Name, prioritizer: Prioritizer) -> Option<i32> {
        let (old, new) = (before.reported_value(cluster, prioritizer), self.reported_value(cluster, prioritizer));
        if old == new || !matches!(prioritizer, Prioritizer::Allocatable(_)) {
            return Some((new.unwrap_or(0) - old.unwrap_or(0)) as i32);
        }
        let (for_newcomers, for_occupants) = self.feasible_clusters(key.0, &self.placements[&key].spec);
        let range = |clusters: &[Name]| {
            let amounts = clusters.iter().filter_map(|cluster| self.reported_value(cluster, prioritizer));
            amounts.clone().min().zip(amounts.max())
        };
        let (least, most) = range(&for_newcomers).filter(|it| it.0 < it.1 && Some(*it) == range(&for_occupants))?;
        let is_inside =
            old.is_none_or(|old| least <= old && old <= most) && new.is_none_or(|new| least < new && new < most);
        let score = |amount| on_scale(prioritizer, amount, (least, most));
        is_inside.then(|| new.map_or(0, score) - old.map_or(0, score))
    }

    /// For a placement that has none of them, and for one that has them all.
    fn feasible_clusters(&self, namespace: Name, spec: &PlacementSpec) -> (Vec<Name>, Vec<Name>) {
        let tolerations = Tolerations(TargetKind::Cluster, spec.tolerations.clone());
        let has_keys =
            |it: &Name| spec.spreads.iter().all(|spread| !spread.do_not_schedule || self.domain(it, spread).is_some());
        let matched = || self.matched(namespace, spec).into_iter().filter(has_keys);
        (
            matched().filter(|it| tolerations.admit_to(&self.cluster(it).taints, self.now)).collect(),
            matched().filter(|it| tolerations.count(&self.cluster(it).taints, Effect::Evicts, self.now) == 0).collect(),
        )
    }
}
