//! The filters and scorers that decide a workload, in their order and with their weights.

use std::collections::BTreeSet;

use super::{
    TargetChange,
    filter::{Filter, PodAffinityFilter, SpreadFilter, domain_change, predicate_changes},
    score::Scorer,
};
use crate::{
    model::{
        CPU, ClusterSet, MEMORY, Placement, Pod, PodLabels, PodPreferences, PodRequirements, Prioritizer, Scoring,
    },
    proto::rejection::Rule,
};

pub struct Profile<'a> {
    pub(super) filters: Vec<Filter<'a>>,
    pub(super) scorers: Vec<(Scorer<'a>, i32)>,
}

impl<'a> Profile<'a> {
    pub fn for_placement(placement: &'a Placement, sets: &'a [&'a ClusterSet]) -> Self {
        let mut filters = vec![Filter::Sets(sets), Filter::Deleting, Filter::Predicates(&placement.predicates)];
        filters.extend(placement.spreads.iter().filter(|spread| spread.strict).map(Filter::TopologyKey));
        filters.extend(placement.affinities.iter().map(Filter::Affinity));
        filters.extend(placement.replicas.iter().map(Filter::Capacity));
        // This one must be last: the clusters that it alone removes are those that the eviction gate may hold.
        filters.push(Filter::Taints(&placement.tolerations));
        let scorer = |prioritizer: &'a Prioritizer| match prioritizer {
            Prioritizer::Balance => Scorer::Balance,
            Prioritizer::Steady => Scorer::Steady,
            Prioritizer::Allocatable(resource) => Scorer::Allocatable(*resource),
            Prioritizer::TaintToleration => Scorer::ClusterTaints(&placement.tolerations),
            Prioritizer::AddOn { resource, score } => Scorer::AddOn { resource, score },
        };
        let scorers = placement.prioritizers.iter().map(|(prioritizer, weight)| (scorer(prioritizer), *weight));
        let preferences =
            (!placement.preferences.is_empty()).then_some((Scorer::Preferences(&placement.preferences), 2));
        Self { filters, scorers: scorers.chain(preferences).collect() }
    }

    pub fn tolerating_nothing(mut self) -> Self {
        for filter in self.filters.iter_mut().filter(|filter| matches!(filter, Filter::Taints(_))) {
            *filter = Filter::Taints(&[]);
        }
        self
    }

    /// For a rebalance, in which having a cluster counts for nothing, unless the totals are equal.
    pub fn with_steady_as_tie_break(mut self) -> Self {
        /// More than any one score, so that one point of another scorer outweighs all of `Steady`.
        const SCALE: i32 = 1000;
        self.scorers.retain(|(scorer, _)| !matches!(scorer, Scorer::Steady));
        self.scorers.iter_mut().for_each(|(_, weight)| *weight *= SCALE);
        self.scorers.push((Scorer::Steady, 1));
        self
    }

    /// The order and the weights are those of kube-scheduler's default profile.
    /// `requirements` are the pod's own, or those with what its flavors add.
    pub fn for_pod(pod: &'a Pod, requirements: &'a PodRequirements, scoring: &'a Scoring) -> Self {
        let PodRequirements { requests, tolerations, .. } = requirements;
        let PodPreferences { nodes, pods: _, spreads, images, has_default_spreads: _ } = &pod.preferences;
        let scorers = [
            Some((Scorer::NodeTaints(tolerations), 3)),
            (!nodes.is_empty()).then_some((Scorer::NodeAffinity(nodes), 2)),
            Some((Scorer::Allocated(requests, scoring), 1)),
            (!spreads.is_empty()).then_some((Scorer::Spread(pod, requirements), 2)),
            Some((Scorer::PodAffinity(pod), 2)),
            (requests.of(CPU) + requests.of(MEMORY) > 0).then_some((Scorer::BalancedAllocation(requests), 1)),
            Some((Scorer::Images(images), 1)),
        ];
        Self { filters: pod_filters(requirements, &pod.as_seen), scorers: scorers.into_iter().flatten().collect() }
    }

    /// Whether one of these changes to a node can alter whether it takes such a pod.
    pub fn is_pod_affected_by(requirements: &PodRequirements, changes: &BTreeSet<TargetChange>) -> bool {
        let labels = PodLabels::default();
        let profile = Profile { filters: pod_filters(requirements, &labels), scorers: vec![] };
        profile.filters_affected_by().any(|change| changes.contains(&change))
    }

    /// The changes to a target that can alter whether it is feasible.
    pub fn filters_affected_by(&self) -> impl Iterator<Item = TargetChange> {
        self.filters.iter().flat_map(Filter::affected_by).chain([TargetChange::Existence])
    }

    /// The changes to a cluster that can alter a placement's decision.
    pub fn inputs_of(placement: &Placement) -> BTreeSet<TargetChange> {
        let profile = Profile::for_placement(placement, &[]);
        let mut inputs: BTreeSet<_> = profile.filters_affected_by().collect();
        if placement.ranks_clusters() {
            inputs.extend(profile.scorers.iter().flat_map(|(scorer, _)| scorer.affected_by()));
        }
        inputs.extend(placement.spreads.iter().map(domain_change));
        inputs.extend(placement.grouping.selectors().flat_map(predicate_changes));
        inputs
    }

    /// The rules by which its filters reject a target, in the order in which they run.
    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        self.filters.iter().flat_map(Filter::rules).copied()
    }
}

fn pod_filters<'a>(pod: &'a PodRequirements, labels: &'a PodLabels) -> Vec<Filter<'a>> {
    let filters = [
        Some(Filter::Unschedulable(&pod.tolerations)),
        Some(Filter::Taints(&pod.tolerations)),
        Some(Filter::NodeSelector(&pod.node_selector)),
        Some(Filter::NodeAffinity(&pod.terms)),
        (!pod.host_ports.is_empty()).then_some(Filter::Ports(&pod.host_ports)),
        Some(Filter::Fit(&pod.requests)),
        (!pod.claims.is_empty()).then_some(Filter::Volumes(pod)),
        (!pod.spreads.is_empty()).then(|| Filter::Spread(SpreadFilter::new(pod))),
        Some(Filter::PodAffinity(PodAffinityFilter::new(pod, labels))),
    ];
    filters.into_iter().flatten().collect()
}
