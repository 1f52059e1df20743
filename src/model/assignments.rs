//! The targets of a decision, by name.

use imbl::{OrdMap, ordmap::DiffItem};

use super::Name;
use crate::proto::stored::Assignment;

/// Many targets are a tree that shares structure with earlier versions, so that changing one of thousands costs little.
/// But the smallest tree takes a kilobyte, and a pod has one node, so a single target is kept by itself.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Assignments {
    single: Option<(Name, Assignment)>,
    /// Empty, unless there are two or more.
    several: OrdMap<Name, Assignment>,
}

impl Assignments {
    pub fn len(&self) -> usize {
        self.single.iter().len() + self.several.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, name: &str) -> Option<&Assignment> {
        match &self.single {
            Some((own, assignment)) => (own == name).then_some(assignment),
            None => self.several.get(name),
        }
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Assignment)> {
        self.single.iter().map(|(name, assignment)| (name, assignment)).chain(&self.several)
    }

    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.iter().map(|(name, _)| name)
    }

    pub fn values(&self) -> impl Iterator<Item = &Assignment> {
        self.iter().map(|(_, assignment)| assignment)
    }

    pub fn first(&self) -> Option<&Name> {
        self.single.as_ref().or_else(|| self.several.get_min()).map(|(name, _)| name)
    }

    pub fn insert(&mut self, name: Name, assignment: Assignment) {
        self.several.extend(self.single.take().filter(|(own, _)| *own != name));
        if self.several.is_empty() {
            self.single = Some((name, assignment));
        } else {
            self.several.insert(name, assignment);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.single.take_if(|(own, _)| own == name);
        if self.several.remove(name).is_some() && self.several.len() == 1 {
            self.single = std::mem::take(&mut self.several).into_iter().next();
        }
    }

    /// Each target that differs, with its assignment here and in `later`. What the two share is not read.
    pub fn diff(&self, later: &Self) -> Vec<(Name, Option<Assignment>, Option<Assignment>)> {
        let [old, new] = [self, later]
            .map(|it| it.single.clone().map_or_else(|| it.several.clone(), |(name, it)| OrdMap::unit(name, it)));
        let sides = |difference: DiffItem<'_, '_, Name, Assignment>| match difference {
            DiffItem::Add(name, &new) => (name.clone(), None, Some(new)),
            DiffItem::Update { old: (name, &old), new: (_, &new) } => (name.clone(), Some(old), Some(new)),
            DiffItem::Remove(name, &old) => (name.clone(), Some(old), None),
        };
        old.diff(&new).map(sides).collect()
    }
}

impl FromIterator<(Name, Assignment)> for Assignments {
    fn from_iter<I: IntoIterator<Item = (Name, Assignment)>>(targets: I) -> Self {
        let mut all = Self::default();
        targets.into_iter().for_each(|(name, assignment)| all.insert(name, assignment));
        all
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn it_is_a_sorted_map_at_every_size(steps in prop::collection::vec(("[abc]", prop::option::of(0..2_u32)), 0..20)) {
            let (mut targets, mut plain) = (Assignments::default(), BTreeMap::new());
            for (name, replicas) in steps {
                let (name, before) = (Name::from(name), targets.clone());
                let new = replicas.map(|replicas| Assignment { replicas, ..Assignment::default() });
                let old = match new {
                    Some(new) => {
                        targets.insert(name.clone(), new);
                        plain.insert(name.clone(), new)
                    }
                    None => {
                        targets.remove(&name);
                        plain.remove(&name)
                    }
                };
                prop_assert!(targets.iter().eq(&plain));
                prop_assert_eq!((targets.len(), targets.first()), (plain.len(), plain.keys().next()));
                prop_assert_eq!(targets.get(&name), new.as_ref());
                prop_assert_eq!(&targets, &plain.clone().into_iter().collect());
                prop_assert_eq!(before.diff(&targets), Vec::from_iter((old != new).then_some((name, old, new))));
            }
        }
    }
}
