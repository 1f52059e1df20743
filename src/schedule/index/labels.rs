//! From a label, or a claim, to the targets that have it.

use std::sync::Arc;

use imbl::OrdMap;

use super::{Slot, Slots};
use crate::model::{Labels, Lookup, Name, Requirement, Selector, Test};

#[derive(Clone, Default)]
pub struct LabelIndex(OrdMap<Name, Holders>);

/// The targets that have one key.
#[derive(Clone, Default)]
struct Holders {
    all: Arc<Slots>,
    by_value: OrdMap<Name, Arc<Slots>>,
}

impl LabelIndex {
    pub fn update(&mut self, slot: Slot, old: Option<&Labels>, new: Option<&Labels>) {
        for (key, value) in only_in(old, new) {
            let Some(holders) = self.0.get_mut(key) else { continue };
            if holders.by_value.get_mut(value).is_some_and(|slots| remove_last(slots, slot)) {
                holders.by_value.remove(value);
            }
            if remove_last(&mut holders.all, slot) {
                self.0.remove(key);
            }
        }
        for (key, value) in only_in(new, old) {
            let holders = self.0.entry(key.clone()).or_default();
            Arc::make_mut(&mut holders.all).insert(slot);
            Arc::make_mut(holders.by_value.entry(value.clone()).or_default()).insert(slot);
        }
    }

    /// The targets that have the label with this value.
    pub fn domain(&self, key: &str, value: &str) -> Option<&Slots> {
        Some(self.0.get(key)?.by_value.get(value)?)
    }

    /// Each value of the label, with its targets.
    pub fn domains(&self, key: &str) -> impl Iterator<Item = (&Name, &Slots)> {
        self.0.get(key).into_iter().flat_map(|holders| &holders.by_value).map(|(value, slots)| (value, &**slots))
    }

    pub fn select(&self, selector: &Selector, among: &Slots) -> Slots {
        selector.0.iter().fold(among.clone(), |among, requirement| self.meeting(requirement, &among))
    }

    pub fn meeting(&self, requirement: &Requirement, among: &Slots) -> Slots {
        let Some(Holders { all, by_value }) = self.0.get(&requirement.key) else {
            return if requirement.accepts(None) { among.clone() } else { Slots::new() };
        };
        let having = |values: &[Name]| match values {
            [value] => by_value.get(value).map_or_else(Slots::new, |holders| among & &**holders),
            _ => Slots::union(values.iter().filter_map(|value| by_value.get(value)).map(Arc::as_ref)) & among,
        };
        match &requirement.test {
            Test::In(values) => having(values),
            Test::NotIn(values) => among - having(values),
            Test::Exists => among & all.as_ref(),
            Test::DoesNotExist => among - all.as_ref(),
            Test::Above(_) | Test::Below(_) => {
                let accepted = by_value.iter().filter(|(value, _)| requirement.accepts(Some(value)));
                Slots::union(accepted.map(|(_, slots)| slots.as_ref())) & among
            }
        }
    }
}

fn only_in<'a>(these: Option<&'a Labels>, others: Option<&'a Labels>) -> impl Iterator<Item = &'a (Name, Name)> {
    let pairs = these.into_iter().flat_map(Labels::iter);
    pairs.filter(move |(key, value)| others.and_then(|others| others.value(key)) != Some(value))
}

/// Removes the slot, and says whether none is left.
fn remove_last(slots: &mut Arc<Slots>, slot: Slot) -> bool {
    Arc::make_mut(slots).remove(slot);
    slots.is_empty()
}
