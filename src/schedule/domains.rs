//! Pods counted by domain: the value that their node has for one label.

use std::collections::BTreeMap;

use super::{Slot, Slots, Targets, index::Counts};
use crate::model::{Amount, Name, Target};

pub struct DomainCounts {
    pub key: Name,
    /// Only the domains that have a pod.
    counts: BTreeMap<Name, Domain>,
}

struct Domain {
    count: Amount,
    /// The first by name of its nodes that have one of the pods.
    example: Slot,
}

impl DomainCounts {
    /// A node that lacks the key is in no domain. With `among`, only the pods on those nodes count.
    pub fn new<'a>(
        nodes: &Targets,
        key: &Name,
        pods: impl IntoIterator<Item = &'a Counts>,
        among: Option<&Slots>,
    ) -> Self {
        let mut counts = BTreeMap::new();
        for (slot, count) in pods.into_iter().flatten().filter(|(slot, _)| among.is_none_or(|it| it.contains(**slot))) {
            if let Some(value) = nodes.at(*slot).and_then(|node| node.labels.get(key)) {
                let domain = counts.entry(value.clone()).or_insert(Domain { count: 0, example: *slot });
                domain.count += Amount::from(*count);
                if nodes.name(*slot) < nodes.name(domain.example) {
                    domain.example = *slot;
                }
            }
        }
        Self { key: key.clone(), counts }
    }

    /// The count of the node's domain. `None` if it lacks the key.
    pub fn around(&self, node: &Target) -> Option<Amount> {
        node.labels.get(&self.key).map(|value| self.counts.get(value).map_or(0, |domain| domain.count))
    }

    /// A node of the same domain that has one of the pods.
    pub fn example_around(&self, node: &Target) -> Option<Slot> {
        Some(self.counts.get(node.labels.get(&self.key)?)?.example)
    }

    /// The count of each domain that has a pod.
    pub fn counts(&self) -> impl ExactSizeIterator<Item = Amount> {
        self.counts.values().map(|domain| domain.count)
    }

    /// The nodes of each domain that has a pod, with its count.
    pub fn domains<'a>(&'a self, nodes: &'a Targets) -> impl Iterator<Item = (&'a Slots, Amount)> {
        self.counts.iter().filter_map(|(value, domain)| Some((nodes.labels.domain(&self.key, value)?, domain.count)))
    }

    /// The nodes of the domains that have more pods than this.
    pub fn above(&self, nodes: &Targets, most: Amount) -> Slots {
        Slots::union(self.domains(nodes).filter(|(_, count)| *count > most).map(|(slots, _)| slots))
    }
}
