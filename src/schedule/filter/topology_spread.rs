//! Kubernetes' PodTopologySpread: the node's domain may have only so many more matching pods than the emptiest.

use std::cell::OnceCell;

use super::node_affinity;
use crate::{
    model::{Amount, Name, PodRequirements, Requirement, Target, TopologySpread},
    schedule::{
        Context, Presence, Rejection, Resident, Slot, Slots, TargetChange, domains::DomainCounts, index::Counts,
    },
};

pub(in crate::schedule) struct SpreadFilter<'a> {
    pod: &'a PodRequirements,
    /// One for each constraint.
    skews: OnceCell<Vec<Skew>>,
}

struct Skew {
    taking_part: Slots,
    counts: DomainCounts,
    /// The count of the emptiest domain.
    least: Amount,
}

impl<'a> SpreadFilter<'a> {
    pub fn new(pod: &'a PodRequirements) -> Self {
        Self { pod, skews: OnceCell::new() }
    }

    fn skews(&self, context: &Context<'_>) -> impl Iterator<Item = (&'a TopologySpread, &Skew)> {
        let all = || self.pod.spreads.iter().map(|spread| Skew::new(context, self.pod, spread)).collect();
        self.pod.spreads.iter().zip(self.skews.get_or_init(all))
    }

    pub fn feasible(&self, context: &Context<'_>, slots: &Slots) -> Slots {
        let nodes = context.targets;
        self.skews(context).fold(slots.clone(), |slots, (spread, Skew { counts, least, .. })| {
            nodes.labels.meeting(&Requirement::exists(&spread.key), &slots) - counts.above(nodes, most(spread, *least))
        })
    }

    pub fn reasons(&self, context: &Context<'_>, node: &Target) -> Vec<Rejection<'a>> {
        let reason = |(spread, Skew { counts, least, .. }): (&'a TopologySpread, &Skew)| match counts.around(node) {
            None => Some(Rejection::Skewed { spread, counts: None }),
            Some(count) => {
                (count > most(spread, *least)).then_some(Rejection::Skewed { spread, counts: Some((count, *least)) })
            }
        };
        self.skews(context).filter_map(reason).collect()
    }

    pub fn affected_by(&self) -> Vec<TargetChange> {
        vec![TargetChange::AnyLabel, TargetChange::TaintAdded, TargetChange::TaintRemoved]
    }

    pub fn share(&self, context: &Context<'_>, slot: Slot, resident: &Resident<'_>) -> Vec<Amount> {
        let other = &resident.pod.as_seen;
        let may_count = resident.presence != Presence::Terminating && other.namespace == self.pod.namespace;
        let counts = |(spread, skew): (&TopologySpread, &Skew)| {
            may_count && skew.taking_part.contains(slot) && spread.counts(&other.labels)
        };
        self.skews(context).map(|it| if counts(it) { resident.count.into() } else { 0 }).collect()
    }

    /// If the pods that go leave the domain emptier than the emptiest, it passes, so `least` need not be found again.
    pub fn passes_without(&self, context: &Context<'_>, node: &Target, gone: &[Amount]) -> bool {
        self.skews(context).zip(gone).all(|((spread, skew), gone)| {
            skew.counts.around(node).is_some_and(|count| count - gone <= most(spread, skew.least))
        })
    }
}

/// The most pods that a domain may have before the new one joins it.
fn most(spread: &TopologySpread, least: Amount) -> Amount {
    least + Amount::from(spread.max_skew) - Amount::from(spread.counts_owner)
}

impl Skew {
    fn new(context: &Context<'_>, pod: &PodRequirements, spread: &TopologySpread) -> Self {
        let nodes = context.targets;
        let taking_part = taking_part(context, pod, spread, &pod.spreads);
        let pods = counted(context, &pod.namespace, spread);
        let counts = DomainCounts::new(nodes, &spread.key, pods, Some(&taking_part));
        // Every domain that has a pod takes part. One more that does has none, so the rest need not be counted.
        let mut domains = nodes.labels.domains(&spread.key).filter(|(_, slots)| !slots.is_disjoint(&taking_part));
        let is_any_empty = domains.nth(counts.counts().len()).is_some();
        let least = match is_any_empty || counts.counts().len() < spread.min_domains {
            true => 0,
            false => counts.counts().min().unwrap_or(0),
        };
        Self { taking_part, counts, least }
    }
}

/// The nodes whose pods count for a constraint. They have the key of each of `siblings`.
pub(in crate::schedule) fn taking_part(
    context: &Context<'_>,
    pod: &PodRequirements,
    spread: &TopologySpread,
    siblings: &[TopologySpread],
) -> Slots {
    let nodes = context.targets;
    let with_key = |slots, other: &TopologySpread| nodes.labels.meeting(&Requirement::exists(&other.key), &slots);
    let mut slots = siblings.iter().fold(nodes.all().clone(), with_key);
    if spread.honors_node_affinity {
        slots = node_affinity::feasible(context, &pod.terms, &nodes.labels.select(&pod.node_selector, &slots));
    }
    if spread.honors_taints {
        slots -= Slots::union(nodes.untolerated(&pod.tolerations));
    }
    slots
}

/// The pods that a constraint of a pod in this namespace counts.
pub(in crate::schedule) fn counted<'a>(
    context: &Context<'a>,
    namespace: &Name,
    spread: &TopologySpread,
) -> impl Iterator<Item = &'a Counts> + use<'a> {
    let select = |selector| context.targets.pods.selected(selector, Some(std::slice::from_ref(namespace)));
    let pods = spread.selector.as_ref().map(select).unwrap_or_default().into_iter();
    pods.filter(|(_, presence, _)| *presence != Presence::Terminating).map(|(.., counts)| counts)
}
