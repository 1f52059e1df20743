//! Kubernetes' InterPodAffinity: the pod's required terms, and the required anti-affinity of the pods on nodes.
//!
//! A partner is a pod that matches all of the pod's affinity terms. For each term, one must be in the node's domain. The
//! first pod of a set that is to stay together has no partner, and may go anywhere if it matches its own terms.

use std::{cell::OnceCell, sync::Arc};

use crate::{
    model::{Amount, PodLabels, PodRequirements, PodTerm, Requirement, Target},
    schedule::{
        Context, Presence, Rejection, Resident, Slots, TargetChange, domains::DomainCounts, index::Effect,
        rejection::Repulsion,
    },
};

pub(in crate::schedule) struct PodAffinityFilter<'a> {
    pod: &'a PodRequirements,
    labels: &'a PodLabels,
    neighbours: OnceCell<Neighbours>,
}

struct Neighbours {
    /// One for each affinity term.
    partners: Vec<DomainCounts>,
    may_be_first: bool,
    /// One for each anti-affinity term.
    avoided: Vec<DomainCounts>,
    /// The terms of other pods that the pod matches, with the pods that have each.
    repelling: Vec<(Arc<PodTerm>, DomainCounts)>,
}

impl<'a> PodAffinityFilter<'a> {
    pub fn new(pod: &'a PodRequirements, labels: &'a PodLabels) -> Self {
        Self { pod, labels, neighbours: OnceCell::new() }
    }

    fn neighbours(&self, context: &Context<'_>) -> &Neighbours {
        let (nodes, pods) = (context.targets, &context.targets.pods);
        self.neighbours.get_or_init(|| {
            let mut partners = self.pod.affinity.first().map(|term| pods.matching(term)).unwrap_or_default();
            partners.retain(|(other, presence, _)| self.is_partner(context, other, *presence));
            let count = |term: &PodTerm, found: &[(_, _, _)]| {
                DomainCounts::new(nodes, &term.topology_key, found.iter().map(|(.., counts)| *counts), None)
            };
            let repelling =
                pods.terms_matching(self.labels).into_iter().filter(|(_, effect, _)| *effect == Effect::Bars);
            Neighbours {
                partners: self.pod.affinity.iter().map(|term| count(term, &partners)).collect(),
                may_be_first: self.is_partner(context, self.labels, Presence::Running),
                avoided: self.pod.anti_affinity.iter().map(|term| count(term, &pods.matching(term))).collect(),
                repelling: repelling
                    .map(|(term, _, on)| (term.clone(), DomainCounts::new(nodes, &term.topology_key, [on], None)))
                    .collect(),
            }
        })
    }

    fn is_partner(&self, context: &Context<'_>, other: &PodLabels, presence: Presence) -> bool {
        presence != Presence::Nominated
            && self.pod.affinity.iter().all(|term| context.targets.pods.matches(term, other))
    }

    pub fn feasible(&self, context: &Context<'_>, slots: &Slots) -> Slots {
        let (nodes, neighbours) = (context.targets, self.neighbours(context));
        let is_first = neighbours.is_first_without(0);
        let near = neighbours.partners.iter().fold(slots.clone(), |slots, partners| match is_first {
            true => nodes.labels.meeting(&Requirement::exists(&partners.key), &slots),
            false => slots & partners.above(nodes, 0),
        });
        neighbours.in_the_way().fold(near, |slots, pods| slots - pods.above(nodes, 0))
    }

    pub fn reasons(&self, context: &Context<'a>, node: &Target) -> Vec<Rejection<'a>> {
        let neighbours = self.neighbours(context);
        let least = Amount::from(!neighbours.is_first_without(0));
        let lacking = self.pod.affinity.iter().zip(&neighbours.partners);
        let lacking = lacking.filter(|(_, partners)| partners.around(node).is_none_or(|count| count < least));
        let mut reasons: Vec<_> = lacking.map(|(term, _)| Rejection::NoPartner(term)).collect();

        let mut repel = |pods: &DomainCounts, by, is_one: &dyn Fn(&Resident<'_>) -> bool| {
            if let Some(slot) = pods.example_around(node) {
                let pod = context.neighbour(slot, is_one);
                reasons.push(Rejection::Repelled { key: pods.key.clone(), pod, by });
            }
        };
        for (term, pods) in self.pod.anti_affinity.iter().zip(&neighbours.avoided) {
            repel(pods, Repulsion::Own, &|other| context.targets.pods.matches(term, &other.pod.as_seen));
        }
        for (term, pods) in &neighbours.repelling {
            repel(pods, Repulsion::Theirs, &|other| other.pod.requirements.anti_affinity.contains(term));
        }
        reasons
    }

    /// The keys of other pods' terms are not the pod's to know. Whoever wakes waiting pods sees to those.
    pub fn affected_by(&self) -> Vec<TargetChange> {
        let terms = self.pod.affinity.iter().chain(&self.pod.anti_affinity);
        terms.map(|term| TargetChange::Label(term.topology_key.clone())).collect()
    }

    /// As a partner, and then towards each count of [`Neighbours::in_the_way`].
    pub fn share(&self, context: &Context<'_>, resident: &Resident<'_>) -> Vec<Amount> {
        let Resident { pod: other, count, presence, .. } = *resident;
        let is_partner = usize::from(self.is_partner(context, &other.as_seen, presence));
        let avoided =
            self.pod.anti_affinity.iter().map(|term| context.targets.pods.matches(term, &other.as_seen).into());
        let repelling = self.neighbours(context).repelling.iter();
        let repelling =
            repelling.map(|(term, _)| other.requirements.anti_affinity.iter().filter(|it| *it == term).count());
        [is_partner]
            .into_iter()
            .chain(avoided)
            .chain(repelling)
            .map(|times| times as Amount * Amount::from(count))
            .collect()
    }

    pub fn passes_without(&self, context: &Context<'_>, node: &Target, gone: &[Amount]) -> bool {
        let neighbours = self.neighbours(context);
        let least = Amount::from(!neighbours.is_first_without(gone[0]));
        neighbours.partners.iter().all(|partners| partners.around(node).is_some_and(|count| count - gone[0] >= least))
            && neighbours
                .in_the_way()
                .zip(&gone[1..])
                .all(|(pods, gone)| pods.around(node).is_none_or(|it| it == *gone))
    }
}

impl Neighbours {
    /// `gone` is a number of partners that leave a node which has every key.
    fn is_first_without(&self, gone: Amount) -> bool {
        self.may_be_first && self.partners.iter().all(|partners| partners.counts().sum::<Amount>() == gone)
    }

    fn in_the_way(&self) -> impl Iterator<Item = &DomainCounts> {
        self.avoided.iter().chain(self.repelling.iter().map(|(_, pods)| pods))
    }
}
