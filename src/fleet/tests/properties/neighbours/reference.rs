//! Whether a pod fits a node, by looking at every other pod.

use std::collections::BTreeMap;

use super::steps::{NODE_CPUS, Pod, Term, Zone};

pub type Node = &'static str;

#[derive(Default)]
pub struct Reference {
    pub nodes: BTreeMap<Node, Zone>,
    pub pods: BTreeMap<&'static str, Pod>,
}

impl Reference {
    fn domain(&self, node: Node, term: Term) -> Option<&'static str> {
        if term.key == "host" { Some(node) } else { self.nodes[node] }
    }

    pub fn fits(&self, pod: &Pod, node: Node, others: &[(Pod, Node)]) -> bool {
        let here = || others.iter().filter(|(_, at)| *at == node).map(|(other, _)| other);
        let is_near = |at, term| self.domain(at, term).is_some_and(|it| self.domain(node, term) == Some(it));
        let count_in = |domain, term: Term| {
            others.iter().filter(|(other, at)| other.app == term.app && self.domain(at, term) == Some(domain)).count()
        };
        let counts = |term| self.nodes.keys().filter_map(move |at| Some(count_in(self.domain(at, term)?, term)));
        let own_count = |term| self.domain(node, term).map(|domain| count_in(domain, term));

        let has_room = here().map(|other| other.cpus).sum::<u32>() + pod.cpus <= NODE_CPUS;
        let has_port = !pod.has_port || here().all(|other| !other.has_port);
        // The first pod of an app that keeps together may go anywhere.
        let is_drawn = pod.affinity.is_none_or(|term| {
            own_count(term).is_some_and(|count| count > 0 || (pod.app == term.app && counts(term).all(|it| it == 0)))
        });
        let repels = pod.anti_affinity.is_some_and(|term| own_count(term) > Some(0));
        let is_repelled = others
            .iter()
            .any(|(other, at)| other.anti_affinity.is_some_and(|term| term.app == pod.app && is_near(at, term)));
        let is_even = pod.spread.is_none_or(|term| {
            let after = own_count(term).map(|count| count + usize::from(pod.app == term.app));
            after.zip(counts(term).min()).is_some_and(|(after, least)| after <= least + 1)
        });
        has_room && has_port && is_drawn && !repels && !is_repelled && is_even
    }
}
