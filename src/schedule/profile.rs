//! The filters and scorers that decide a workload, in their order and with their weights.

use std::collections::BTreeSet;

use super::{
    TargetChange,
    filter::{Filter, domain_change, predicate_changes},
    score::Scorer,
};
use crate::{
    model::{CPU, ClusterSet, MEMORY, Placement, PodRequirements, Preference, Prioritizer},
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
    pub fn for_pod(requirements: &'a PodRequirements, preferences: &'a [Preference]) -> Self {
        let PodRequirements { requests, node_selector, terms, tolerations } = requirements;
        let filters = vec![
            Filter::Unschedulable(tolerations),
            Filter::Taints(tolerations),
            Filter::NodeSelector(node_selector),
            Filter::NodeAffinity(terms),
            Filter::Fit(requests),
        ];
        let scorers = [
            Some((Scorer::NodeTaints(tolerations), 3)),
            (!preferences.is_empty()).then_some((Scorer::NodeAffinity(preferences), 2)),
            Some((Scorer::LeastAllocated(requests), 1)),
            (requests.of(CPU) + requests.of(MEMORY) > 0).then_some((Scorer::BalancedAllocation(requests), 1)),
        ];
        Self { filters, scorers: scorers.into_iter().flatten().collect() }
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
