//! The rules that remove targets, a file for each.
//!
//! A filter is three functions of the workload and the [`Context`], and it may read nothing else:
//!
//! - `feasible` narrows a set of targets through the index, and builds no reason. It decides. Whatever it can work out
//!   once for the whole set it does first, as kube-scheduler's PreFilter would.
//! - `reasons` reads one target plainly and gives every reason why it fails. It explains. A property test holds the two
//!   to the same answer.
//! - `affected_by` lists the changes to a target that can alter the answer, as kube-scheduler's queueing hints do.
//!
//! A filter that reads the pods on nodes has two more, for preemption. `share` is what one pod adds to each of the sums
//! that the filter tests, and `passes_without` tests a node with some of those shares taken off.

mod affinity;
mod capacity;
mod fit;
mod node_affinity;
mod pod_affinity;
mod ports;
mod predicates;
mod selector;
mod sets;
mod taints;
mod topology;
pub(super) mod topology_spread;
mod volumes;

pub use self::{
    capacity::room_for,
    fit::{Headroom, pods_that_fit},
    predicates::passes_predicates,
    sets::members,
    taints::blocking_taints,
};
pub(super) use self::{
    pod_affinity::PodAffinityFilter, predicates::predicate_changes, topology::domain_change,
    topology_spread::SpreadFilter,
};
use super::{Context, Rejection, Resident, Slot, Slots, TargetChange};
use crate::{
    model::{
        Affinity, Amount, ClusterSet, HostPort, NodeSelectorTerm, PodRequirements, Predicate, Replicas, Requests,
        Selector, Spread, Target, Toleration,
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
    Ports(&'a [HostPort]),
    Fit(&'a Requests),
    Volumes(&'a PodRequirements),
    Spread(SpreadFilter<'a>),
    PodAffinity(PodAffinityFilter<'a>),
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
            Self::Ports(ports) => ports::feasible(context, ports, slots),
            Self::Volumes(pod) => volumes::feasible(context, pod, slots),
            Self::Spread(ref filter) => filter.feasible(context, slots),
            Self::PodAffinity(ref filter) => filter.feasible(context, slots),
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
            Self::Ports(ports) => ports::reasons(context, ports, slot),
            Self::Volumes(pod) => volumes::reasons(context, pod, target),
            Self::Spread(ref filter) => filter.reasons(context, target),
            Self::PodAffinity(ref filter) => filter.reasons(context, target),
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
            Self::Fit(_) | Self::Ports(_) => vec![TargetChange::FreeResources],
            Self::Volumes(_) => volumes::affected_by(),
            Self::Spread(ref filter) => filter.affected_by(),
            Self::PodAffinity(ref filter) => filter.affected_by(),
        }
    }

    pub fn reads_pods(&self) -> bool {
        matches!(self, Self::Ports(_) | Self::Fit(_) | Self::Spread(_) | Self::PodAffinity(_))
    }

    pub fn share(&self, context: &Context<'_>, slot: Slot, resident: &Resident<'_>) -> Vec<Amount> {
        match self {
            Self::Ports(ports) => ports::share(ports, resident),
            Self::Fit(requests) => fit::share(requests, resident),
            Self::Spread(filter) => filter.share(context, slot, resident),
            Self::PodAffinity(filter) => filter.share(context, resident),
            _ => vec![],
        }
    }

    /// `gone` is a sum of one or more shares.
    pub fn passes_without(&self, context: &Context<'_>, slot: Slot, node: &Target, gone: &[Amount]) -> bool {
        match self {
            Self::Ports(ports) => ports::passes_without(context, ports, slot, gone),
            Self::Fit(requests) => fit::passes_without(context.targets, requests, slot, gone),
            Self::Spread(filter) => filter.passes_without(context, node, gone),
            Self::PodAffinity(filter) => filter.passes_without(context, node, gone),
            _ => true,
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
            Self::Ports(_) => &[Rule::HostPort],
            Self::Volumes(_) => &[Rule::Volume],
            Self::Spread(_) => &[Rule::TopologySpread],
            Self::PodAffinity(_) => &[Rule::PodAffinity, Rule::PodAntiAffinity],
        }
    }
}
