//! A workload compiled to the filters and scorers that decide it.

use super::{AddOns, Slots, Targets, filter::Filter, score::Scorer};
use crate::model::{CPU, ClusterSet, MEMORY, Placement, PodRequirements, Preference, Prioritizer, Time};

/// What a query reads besides the workload.
pub struct Context<'a> {
    pub targets: &'a Targets,
    pub add_ons: &'a AddOns,
    pub now: Time,
    /// The targets that the workload has.
    pub current: Slots,
    /// The targets whose occupancy counts the workload itself. An adopted decision is current before it is counted.
    pub counted: Slots,
}

impl<'a> Context<'a> {
    /// For a workload that has no target.
    pub fn of_newcomer(targets: &'a Targets, add_ons: &'a AddOns, now: Time) -> Self {
        Self { targets, add_ons, now, current: Slots::new(), counted: Slots::new() }
    }
}

pub struct Query<'a> {
    pub context: Context<'a>,
    /// The taint filter comes last for clusters, so that what it alone removes can be held.
    pub(super) filters: Vec<Filter<'a>>,
    pub(super) scorers: Vec<(Scorer<'a>, i32)>,
}

impl<'a> Query<'a> {
    pub fn for_placement(context: Context<'a>, placement: &'a Placement, sets: &'a [&'a ClusterSet]) -> Self {
        let mut filters = vec![Filter::Sets(sets), Filter::Deleting, Filter::Predicates(&placement.predicates)];
        filters.extend(placement.spreads.iter().filter(|spread| spread.strict).map(Filter::TopologyKey));
        filters.push(Filter::Taints(&placement.tolerations));
        let scorer = |prioritizer: &'a Prioritizer| match prioritizer {
            Prioritizer::Balance => Scorer::Balance,
            Prioritizer::Steady => Scorer::Steady,
            Prioritizer::AllocatableCpu => Scorer::AllocatableCpu,
            Prioritizer::AllocatableMemory => Scorer::AllocatableMemory,
            Prioritizer::TaintToleration => Scorer::ClusterTaints(&placement.tolerations),
            Prioritizer::AddOn { resource, score } => Scorer::AddOn { resource, score },
        };
        let scorers =
            placement.prioritizers.iter().map(|(prioritizer, weight)| (scorer(prioritizer), *weight)).collect();
        Self { context, filters, scorers }
    }

    /// The order and the weights are those of kube-scheduler's default profile.
    pub fn for_pod(context: Context<'a>, requirements: &'a PodRequirements, preferences: &'a [Preference]) -> Self {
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
        Self { context, filters, scorers: scorers.into_iter().flatten().collect() }
    }
}
