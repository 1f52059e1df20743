//! Which nodes are feasible for a pod, and which of them is best.

use std::cmp::Reverse;

use super::{
    Reference, StoredTarget,
    admission::AdmittedPod,
    quota::Reservation,
    selectors::{has_all, matches},
    taints::{Tolerations, tolerates},
};
use crate::fleet::tests::properties::steps::{CORDON, CPU, Effect, GPU, MEMORY, Name, NodeTerm, PODS, TargetKind};

/// What `NodeResourcesFit` assumes of a container with no request.
const ASSUMED: [(Name, i64); 2] = [(CPU, 100), (MEMORY, 200)];

impl AdmittedPod {
    pub(super) fn tolerations_with(&self, reservation: Option<&Reservation>) -> Tolerations {
        let of_flavors = reservation.into_iter().flat_map(|reservation| &reservation.tolerations);
        Tolerations(TargetKind::Node, self.tolerations().iter().chain(of_flavors).copied().collect())
    }
}

impl Reference {
    pub(super) fn best_node(&self, pod: &AdmittedPod, reservation: Option<&Reservation>) -> Option<Name> {
        let (spec, tolerations) = (&pod.pod.spec, pod.tolerations_with(reservation));
        let is_feasible = |&(name, node): &(Name, &StoredTarget)| {
            (!node.closed || tolerations.1.iter().any(|it| tolerates(it, CORDON, "", Effect::Bars)))
                && tolerations.admit_to(&node.taints, self.now)
                && has_all(&spec.node_selector, &node.labels)
                && reservation.is_none_or(|reservation| has_all(&reservation.node_labels, &node.labels))
                && (spec.required.is_empty() || spec.required.iter().any(|term| meets(term, name, node)))
                && (!pod.is_static() || pod.pod.node_name == Some(name))
                && self.has_room(pod, name, node)
        };
        let feasible: Vec<_> = self.targets_of(TargetKind::Node).filter(is_feasible).collect();

        let soft_taints = |node: &StoredTarget| tolerations.count(&node.taints, Effect::Discourages, self.now) as i64;
        let preference = |name: Name, node: &StoredTarget| -> i64 {
            spec.preferred.iter().filter(|(_, term)| meets(term, name, node)).map(|(weight, _)| weight).sum()
        };
        let most_soft_taints = feasible.iter().map(|(_, node)| soft_taints(node)).max()?.max(1);
        let most_preferred = feasible.iter().map(|(name, node)| preference(name, node)).max()?.max(1);
        let total = |name: Name, node: &StoredTarget| {
            3 * (100 - 100 * soft_taints(node) / most_soft_taints)
                + 2 * (100 * preference(name, node) / most_preferred)
                + self.least_allocated(pod, name, node)
                + self.balanced_allocation(pod, name, node)
        };
        feasible.into_iter().min_by_key(|(name, node)| (Reverse(total(name, node)), *name)).map(|(name, _)| name)
    }

    /// A node with no `allocatable` has no limit.
    fn has_room(&self, pod: &AdmittedPod, name: Name, node: &StoredTarget) -> bool {
        let fits = |resource: Name| {
            pod.demand(resource) == 0
                || self.sum_with(pod, name, |it| it.demand(resource)) <= allocatable(node, resource)
        };
        node.status.allocatable.is_empty() || [CPU, MEMORY, GPU, PODS].into_iter().all(fits)
    }

    /// The mean share of cpu and memory left free, of those that the node has.
    fn least_allocated(&self, pod: &AdmittedPod, name: Name, node: &StoredTarget) -> i64 {
        let percent_free = |(resource, assumed): (Name, i64)| {
            let free =
                allocatable(node, resource) - self.sum_with(pod, name, |it| it.demand_assuming(resource, assumed));
            (100 * free.max(0)).checked_div(allocatable(node, resource))
        };
        let shares: Vec<i64> = ASSUMED.into_iter().filter_map(percent_free).collect();
        shares.iter().sum::<i64>().checked_div(shares.len() as i64).unwrap_or(0)
    }

    /// 100 less half the gap between the percentages of cpu and memory in use. A pod that asks for neither skips it.
    fn balanced_allocation(&self, pod: &AdmittedPod, name: Name, node: &StoredTarget) -> i64 {
        if pod.demand(CPU) + pod.demand(MEMORY) == 0 {
            return 0;
        }
        if allocatable(node, CPU) == 0 || allocatable(node, MEMORY) == 0 {
            return 100;
        }
        let in_use = |resource: Name| {
            (self.sum_with(pod, name, |it| it.demand(resource)) as f64 / allocatable(node, resource) as f64).min(1.0)
        };
        ((1.0 - (in_use(CPU) - in_use(MEMORY)).abs() / 2.0) * 100.0) as i64
    }

    /// A sum over the pods on a node and one more.
    fn sum_with(&self, pod: &AdmittedPod, node: Name, amount: impl Fn(&AdmittedPod) -> i64) -> i64 {
        let running = self.pods.iter().filter(|(key, _)| self.node_of(**key) == Some(node)).map(|(_, pod)| pod);
        running.chain([pod]).map(amount).sum()
    }
}

fn allocatable(node: &StoredTarget, resource: Name) -> i64 {
    node.status.allocatable.get(resource).copied().unwrap_or(0)
}

/// A term with no parts matches nothing.
fn meets(term: &NodeTerm, name: Name, node: &StoredTarget) -> bool {
    term.labels.len() + term.fields.len() > 0
        && matches(&term.labels, &node.labels)
        && matches(&term.fields, &[("metadata.name", name)].into())
}
