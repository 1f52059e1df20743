//! The rules that remove targets, a file for each.
//!
//! A filter is three functions of the workload and the [`Context`], and it may read nothing else:
//!
//! - `feasible` narrows a set of targets through the index, and builds no reason. It decides. Whatever it can work out
//!   once for the whole set it does first, as kube-scheduler's PreFilter would.
//! - `reasons` reads one target plainly and gives every reason why it fails. It explains. A property test holds the two
//!   to the same answer.
//! - `affected_by` lists the changes to a target that can alter the answer, as kube-scheduler's queueing hints do.

mod affinity;
mod capacity;
mod fit;
mod node_affinity;
mod predicates;
mod selector;
mod sets;
mod taints;
mod topology;

pub use self::{
    capacity::room_for, fit::Headroom, predicates::passes_predicates, sets::members, taints::blocking_taints,
};
pub(super) use self::{predicates::predicate_changes, topology::domain_change};
use super::{Context, Rejection, Slot, Slots, TargetChange};
use crate::{
    model::{
        Affinity, ClusterSet, NodeSelectorTerm, Predicate, Replicas, Requests, Selector, Spread, Target, Toleration,
    },
    proto::rejection::Rule,
};

pub(super) enum Filter<'a> {
    Sets(&'a [&'a ClusterSet]),
    Deleting,
    Predicates(&'a [Predicate]),
    TopologyKey(&'a Spread),
    Affinity(&'a Affinity),
    Capacity(&'a Replicas),
    Unschedulable(&'a [Toleration]),
    Taints(&'a [Toleration]),
    NodeSelector(&'a Selector),
    NodeAffinity(&'a [NodeSelectorTerm]),
    Fit(&'a Requests),
}

impl<'a> Filter<'a> {
    pub fn feasible(&self, context: &Context<'_>, slots: &Slots) -> Slots {
        match *self {
            Self::Sets(sets) => sets::feasible(context.targets, sets, slots),
            Self::Deleting => slots - &context.targets.flags.closed,
            Self::Predicates(predicates) => predicates::feasible(context, predicates, slots),
            Self::TopologyKey(spread) => topology::feasible(context, spread, slots),
            Self::Affinity(term) => affinity::feasible(context, term, slots),
            Self::Capacity(replicas) => capacity::feasible(context, replicas, slots),
            Self::Unschedulable(tolerations) => taints::schedulable(context, tolerations, slots),
            Self::Taints(tolerations) => taints::feasible(context, tolerations, slots),
            Self::NodeSelector(selector) => context.targets.labels.select(selector, slots),
            Self::NodeAffinity(terms) => node_affinity::feasible(context, terms, slots),
            Self::Fit(requests) => fit::feasible(context, requests, slots),
        }
    }

    pub fn reasons(&self, context: &Context<'a>, slot: Slot, target: &'a Target) -> Vec<Rejection<'a>> {
        match *self {
            Self::Sets(sets) => sets::reasons(sets, target),
            Self::Deleting => Vec::from_iter(target.closed.then_some(Rejection::Deleting)),
            Self::Predicates(predicates) => predicates::reasons(context, predicates, target),
            Self::TopologyKey(spread) => topology::reasons(spread, target),
            Self::Affinity(term) => affinity::reasons(context, term, slot, target),
            Self::Capacity(replicas) => capacity::reasons(context, replicas, slot),
            Self::Unschedulable(tolerations) => taints::cordon_reasons(context, tolerations, slot, target),
            Self::Taints(tolerations) => taints::reasons(context, tolerations, slot, target),
            Self::NodeSelector(wanted) => selector::reasons(Rule::NodeSelector, wanted, &target.labels).collect(),
            Self::NodeAffinity(terms) => node_affinity::reasons(terms, target),
            Self::Fit(requests) => fit::reasons(context, requests, slot, target),
        }
    }

    pub fn affected_by(&self) -> Vec<TargetChange> {
        match *self {
            Self::Sets(_) => vec![TargetChange::SetLabel],
            Self::Deleting | Self::Unschedulable(_) => vec![TargetChange::Closed],
            Self::Predicates(predicates) => predicates.iter().flat_map(predicate_changes).collect(),
            Self::TopologyKey(spread) => topology::affected_by(spread),
            Self::Affinity(term) => affinity::affected_by(term),
            // A report moves no replica, and the placements that want room are found through an index of their own.
            Self::Capacity(_) => vec![],
            // The workloads that a new taint evicts are found through the target's occupants.
            Self::Taints(_) => vec![TargetChange::TaintRemoved],
            Self::NodeSelector(wanted) => selector::keys(wanted).map(TargetChange::Label).collect(),
            Self::NodeAffinity(terms) => node_affinity::affected_by(terms),
            Self::Fit(_) => vec![TargetChange::FreeResources],
        }
    }

    /// The rules that its reasons can have.
    pub fn rules(&self) -> &'static [Rule] {
        match self {
            Self::Sets(_) => &[Rule::ClusterSet],
            Self::Deleting => &[Rule::Deleting],
            Self::Predicates(_) => &[Rule::LabelSelector, Rule::ClaimSelector, Rule::CelSelector],
            Self::TopologyKey(_) => &[Rule::TopologyKey],
            Self::Unschedulable(_) => &[Rule::Unschedulable],
            Self::Taints(_) => &[Rule::UntoleratedTaint, Rule::TolerationExpired, Rule::Silent],
            Self::NodeSelector(_) => &[Rule::NodeSelector],
            Self::NodeAffinity(_) => &[Rule::NodeAffinity],
            Self::Affinity(_) => &[Rule::PlacementAffinity],
            Self::Capacity(_) | Self::Fit(_) => &[Rule::InsufficientResource],
        }
    }
}
