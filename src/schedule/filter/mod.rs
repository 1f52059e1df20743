//! The rules that remove targets.
//!
//! Each has two forms. `keep` narrows a set through the index and builds no reason: it decides. `object` reads one
//! target plainly and gives every reason: it explains. A property test holds the two to the same answer.

mod fit;
mod node_affinity;
mod predicates;
mod sets;
mod taints;
mod topology;

pub use self::{predicates::passes_predicates, sets::members};
use super::{Context, Query, Rejection, Slot, Slots};
use crate::{
    model::{ClusterSet, Labels, Lookup, NodeSelectorTerm, Predicate, Requests, Selector, Spread, Target, Toleration},
    proto::rejection::Rule,
};

pub(super) enum Filter<'a> {
    Sets(&'a [&'a ClusterSet]),
    Deleting,
    Predicates(&'a [Predicate]),
    TopologyKey(&'a Spread),
    Unschedulable(&'a [Toleration]),
    Taints(&'a [Toleration]),
    NodeSelector(&'a Selector),
    NodeAffinity(&'a [NodeSelectorTerm]),
    Fit(&'a Requests),
}

impl<'a> Filter<'a> {
    fn keep(&self, context: &Context<'_>, slots: &Slots) -> Slots {
        match *self {
            Self::Sets(sets) => sets::keep(context.targets, sets, slots),
            Self::Deleting => slots - &context.targets.marks.closed,
            Self::Predicates(predicates) => predicates::keep(context, predicates, slots),
            Self::TopologyKey(spread) => topology::keep(context, spread, slots),
            Self::Unschedulable(tolerations) => taints::keep_schedulable(context, tolerations, slots),
            Self::Taints(tolerations) => taints::keep(context, tolerations, slots),
            Self::NodeSelector(selector) => context.targets.labels.select(selector, slots),
            Self::NodeAffinity(terms) => node_affinity::keep(context, terms, slots),
            Self::Fit(requests) => fit::keep(context, requests, slots),
        }
    }

    fn object(&self, context: &Context<'a>, slot: Slot, target: &'a Target) -> Vec<Rejection<'a>> {
        match *self {
            Self::Sets(sets) => Vec::from_iter(sets::object(sets, target)),
            Self::Deleting => Vec::from_iter(target.closed.then_some(Rejection::Deleting)),
            Self::Predicates(predicates) => predicates::object(context.add_ons, predicates, target),
            Self::TopologyKey(spread) => Vec::from_iter(topology::object(spread, target)),
            Self::Unschedulable(tolerations) => {
                Vec::from_iter(taints::object_to_cordon(context, tolerations, slot, target))
            }
            Self::Taints(tolerations) => taints::object(context, tolerations, slot, target),
            Self::NodeSelector(selector) => unmet(Rule::NodeSelector, selector, &target.labels).collect(),
            Self::NodeAffinity(terms) => node_affinity::object(terms, target),
            Self::Fit(requests) => fit::object(context, requests, slot, target),
        }
    }
}

fn unmet<'a>(rule: Rule, selector: &'a Selector, labels: &'a Labels) -> impl Iterator<Item = Rejection<'a>> {
    selector.unmet(labels).map(move |requirement| Rejection::Unmet {
        rule,
        requirement,
        found: labels.value(&requirement.key),
    })
}

/// The targets that went in, and then those that each filter left.
pub struct FilterResult(Vec<Slots>);

impl FilterResult {
    pub fn feasible(&self) -> &Slots {
        &self.0[self.0.len() - 1]
    }

    /// Those that only the last filter removed.
    pub fn removed_last(&self) -> Slots {
        &self.0[self.0.len() - 2] - self.feasible()
    }
}

impl<'a> Query<'a> {
    pub fn sift(&self, among: &Slots) -> FilterResult {
        let _span = tracing::debug_span!("filter").entered();
        let mut stages = vec![among.clone()];
        for (index, filter) in self.filters.iter().enumerate() {
            let left = &stages[index];
            stages.push(if left.is_empty() { Slots::new() } else { filter.keep(&self.context, left) });
        }
        FilterResult(stages)
    }

    /// Every reason why the target is not feasible, in the order of the filters.
    pub fn objections(&self, slot: Slot, target: &'a Target) -> Vec<Rejection<'a>> {
        self.filters.iter().flat_map(|filter| filter.object(&self.context, slot, target)).collect()
    }

    /// What each filter removed, with one example, such as `3 like n1 (needs 1 more cpu)`.
    pub fn summarize(&self, sieve: &FilterResult) -> Vec<String> {
        let targets = self.context.targets;
        let describe = |(filter, pair): (&Filter<'a>, &[Slots])| {
            let (removed, ranks) = (&pair[0] - &pair[1], targets.ranks());
            let first = removed.iter().min_by_key(|slot| ranks[*slot as usize])?;
            let reason = filter.object(&self.context, first, targets.at(first)?).into_iter().next()?;
            Some(match (removed.len(), targets.name(first)) {
                (1, name) => format!("{name} ({reason})"),
                (count, name) => format!("{count} like {name} ({reason})"),
            })
        };
        self.filters.iter().zip(sieve.0.windows(2)).filter_map(describe).collect()
    }
}
