//! From an image to the nodes that have it.

use std::{collections::BTreeMap, sync::Arc};

use imbl::OrdMap;

use super::{Slot, Slots};
use crate::model::Name;

type Images = BTreeMap<Name, i64>;

/// By name and size, since nodes may give one image different sizes.
#[derive(Clone, Default)]
pub struct ImageIndex(OrdMap<(Name, i64), Arc<Slots>>);

impl ImageIndex {
    pub fn update(&mut self, slot: Slot, old: Option<&Images>, new: Option<&Images>) {
        for image in only_in(old, new) {
            if self.0.get_mut(&image).map(Arc::make_mut).is_some_and(|slots| slots.remove(slot) && slots.is_empty()) {
                self.0.remove(&image);
            }
        }
        for image in only_in(new, old) {
            Arc::make_mut(self.0.entry(image).or_default()).insert(slot);
        }
    }

    /// Each size that the image has, with its nodes.
    pub fn holders<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = (i64, &'a Slots)> {
        self.0.range((name.clone(), 0)..=(name.clone(), i64::MAX)).map(|((_, size), slots)| (*size, &**slots))
    }
}

fn only_in<'a>(these: Option<&'a Images>, others: Option<&'a Images>) -> impl Iterator<Item = (Name, i64)> {
    let images = these.into_iter().flatten();
    let own = images.filter(move |(name, size)| others.and_then(|others| others.get(*name)) != Some(size));
    own.map(|(name, size)| (name.clone(), *size))
}
