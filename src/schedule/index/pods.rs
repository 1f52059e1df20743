//! The pods that are on nodes, counted by their labels, their terms, their host ports and their priority.
//!
//! Pods with equal labels, such as a Deployment's, share one count for each node. A selector finds its counts through
//! one label that it needs, so no query reads the pods that it cannot match.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{Slot, Slots, Update};
use crate::{
    model::{HostPort, Labels, Lookup, Name, Pod, PodLabels, PodTerm, Priority, Selector, Settings, Test},
    proto::container_port::Protocol,
};

/// How many pods each node has. None has zero.
pub type Counts = OrdMap<Slot, u32>;

/// The pods that have each term.
type TermCounts = OrdMap<(Arc<PodTerm>, Effect), Counts>;

#[derive(Clone, Default)]
pub struct PodIndex {
    by_labels: OrdMap<(PodLabels, Presence), Counts>,
    /// Each label of each key of `by_labels`.
    holders: OrdSet<(Name, Name, (PodLabels, Presence))>,
    /// By a label that a pod needs in order to match, if there is one.
    terms: OrdMap<Option<(Name, Name)>, TermCounts>,
    ports: OrdMap<(u16, Protocol), OrdMap<HostPort, Counts>>,
    priorities: OrdMap<Priority, Counts>,
    namespaces: OrdMap<Name, Labels>,
}

/// In what way a pod is on its node. All three take room, hold ports and repel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Running,
    /// It no longer counts for spread.
    Terminating,
    /// Room is kept for it. It may never come, so it draws no pod to it.
    Nominated,
}

impl Presence {
    pub fn of(pod: &Pod) -> Self {
        if pod.is_terminating { Self::Terminating } else { Self::Running }
    }
}

/// What a term of a pod on a node does to the new pods that it matches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Bars,
    Scores(i32),
}

/// The labels of a namespace, which need not have been created.
pub struct NamespaceLabels<'a> {
    name: &'a str,
    stated: Option<&'a Labels>,
}

impl Lookup for NamespaceLabels<'_> {
    fn value(&self, key: &str) -> Option<&str> {
        if key == Settings::NAMESPACE_LABEL { Some(self.name) } else { self.stated?.value(key) }
    }
}

impl PodIndex {
    pub fn set_namespace(&mut self, name: &Name, labels: Option<&Labels>) {
        match labels {
            Some(labels) => self.namespaces.insert(name.clone(), labels.clone()),
            None => self.namespaces.remove(name),
        };
    }

    pub(super) fn update(&mut self, update: Update, slot: Slot, pod: &Pod, count: u32, presence: Presence) {
        let change = Change { update, slot, count };
        let key = (pod.as_seen.clone(), presence);
        if change.apply(&mut self.by_labels, &key) {
            for (name, value) in pod.as_seen.labels.iter() {
                let entry = (name.clone(), value.clone(), key.clone());
                match update {
                    Update::Add => self.holders.insert(entry),
                    Update::Remove => self.holders.remove(&entry),
                };
            }
        }
        let requirements = &pod.requirements;
        change.apply(&mut self.priorities, &requirements.priority);
        for port in &requirements.host_ports {
            change.apply_within(&mut self.ports, (port.number, port.protocol), port);
        }
        // kube-scheduler's hardPodAffinityWeight is 1.
        let required = requirements.affinity.iter().map(|term| (term, Effect::Scores(1)));
        let preferred = pod.preferences.pods.iter().map(|(weight, term)| (term, Effect::Scores(*weight)));
        let scoring = required.chain(preferred).filter(|_| presence != Presence::Nominated);
        for (term, effect) in requirements.anti_affinity.iter().map(|term| (term, Effect::Bars)).chain(scoring) {
            let label = term.selector.as_ref().and_then(needed_label).and_then(|(key, values)| match values {
                [only] => Some((key.clone(), only.clone())),
                _ => None,
            });
            change.apply_within(&mut self.terms, label, &(term.clone(), effect));
        }
    }

    pub fn matches(&self, term: &PodTerm, pod: &PodLabels) -> bool {
        term.matches(pod, &NamespaceLabels { name: &pod.namespace, stated: self.namespaces.get(&pod.namespace) })
    }

    /// The pods that match the selector in the sorted `namespaces`, or with `None`, in any.
    pub(in crate::schedule) fn selected<'a>(
        &'a self,
        selector: &Selector,
        namespaces: Option<&[Name]>,
    ) -> Vec<(&'a PodLabels, Presence, &'a Counts)> {
        let mut keys: Vec<&(PodLabels, Presence)> = Vec::new();
        let every = [Name::default()];
        for namespace in namespaces.unwrap_or(&every) {
            let first = (PodLabels { namespace: namespace.clone(), labels: Labels::default() }, Presence::Running);
            let is_within = |(pod, _): &(PodLabels, Presence)| namespaces.is_none() || pod.namespace == *namespace;
            let Some((key, values)) = needed_label(selector) else {
                keys.extend(self.by_labels.range(first..).map(|(key, _)| key).take_while(|key| is_within(key)));
                continue;
            };
            for value in values.chunk_by(|a, b| a == b).map(|equal| &equal[0]) {
                let entries = self.holders.range((key.clone(), value.clone(), first.clone())..);
                let entries = entries.take_while(|entry| (&entry.0, &entry.1) == (key, value) && is_within(&entry.2));
                keys.extend(entries.map(|entry| &entry.2));
            }
        }
        let matching = keys.into_iter().filter(|(pod, _)| selector.matches(&pod.labels));
        matching.filter_map(|key| Some((&key.0, key.1, self.by_labels.get(key)?))).collect()
    }

    pub(in crate::schedule) fn matching(&self, term: &PodTerm) -> Vec<(&PodLabels, Presence, &Counts)> {
        let Some(selector) = &term.selector else { return vec![] };
        let mut pods = self.selected(selector, term.namespace_selector.is_none().then_some(&term.namespaces));
        pods.retain(|(pod, ..)| term.namespace_selector.is_none() || self.matches(term, pod));
        pods
    }

    /// The terms of the pods on nodes that a new pod matches.
    pub(in crate::schedule) fn terms_matching(&self, pod: &PodLabels) -> Vec<(&Arc<PodTerm>, Effect, &Counts)> {
        if self.terms.is_empty() {
            return vec![];
        }
        let labels = pod.labels.iter().cloned().map(Some).chain([None]);
        let terms = labels.filter_map(|label| self.terms.get(&label)).flatten();
        terms.filter(|((term, _), _)| self.matches(term, pod)).map(|((term, effect), on)| (term, *effect, on)).collect()
    }

    pub fn has_terms(&self) -> bool {
        !self.terms.is_empty()
    }

    /// Whether the anti-affinity of some pod on a node matches this one.
    pub fn repels(&self, pod: &PodLabels) -> bool {
        self.terms_matching(pod).iter().any(|(_, effect, _)| *effect == Effect::Bars)
    }

    pub(in crate::schedule) fn holding(&self, port: &HostPort) -> impl Iterator<Item = &Counts> {
        let same_number = self.ports.get(&(port.number, port.protocol)).into_iter().flatten();
        same_number.filter(|(held, _)| held.clashes_with(port)).map(|(_, counts)| counts)
    }

    /// The nodes that have a pod whose priority passes a test.
    pub fn nodes_with(&self, passes: impl Fn(&Priority) -> bool) -> Slots {
        self.priorities.iter().filter(|(priority, _)| passes(priority)).flat_map(|(_, on)| on.keys()).collect()
    }
}

/// A key, and the values of which a pod must have one.
fn needed_label(selector: &Selector) -> Option<(&Name, &[Name])> {
    let needed = selector.0.iter().filter_map(|requirement| match &requirement.test {
        Test::In(values) => Some((&requirement.key, values.as_slice())),
        _ => None,
    });
    needed.min_by_key(|(_, values)| values.len())
}

#[derive(Clone, Copy)]
struct Change {
    update: Update,
    slot: Slot,
    count: u32,
}

impl Change {
    /// Says whether the key came or went.
    fn apply<K: Ord + Clone>(self, index: &mut OrdMap<K, Counts>, key: &K) -> bool {
        let Self { update, slot, count } = self;
        let Some(counts) = index.get_mut(key) else {
            return update == Update::Add && index.insert(key.clone(), Counts::unit(slot, count)).is_none();
        };
        let had = counts.get(&slot).copied().unwrap_or(0);
        match update {
            Update::Add => counts.insert(slot, had + count),
            Update::Remove if had > count => counts.insert(slot, had - count),
            Update::Remove => counts.remove(&slot),
        };
        counts.is_empty() && index.remove(key).is_some()
    }

    fn apply_within<O: Ord + Clone, K: Ord + Clone>(self, index: &mut OrdMap<O, OrdMap<K, Counts>>, outer: O, key: &K) {
        let inner = index.entry(outer.clone()).or_default();
        self.apply(inner, key);
        if inner.is_empty() {
            index.remove(&outer);
        }
    }
}
