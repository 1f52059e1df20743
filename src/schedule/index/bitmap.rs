//! A set of small numbers, as the words of a bit set that are not zero.
//!
//! A query is a few dozen intersections of sets of targets, and here each handles 64 targets at a time. A plain bit
//! set would too, but a label that is unique to each node would then take memory in the square of the fleet. A roaring
//! bitmap keeps a set of up to 4,096 as a list, and merges lists one member at a time. Most sets in a fleet are that small.

use std::{
    borrow::Borrow,
    ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign},
};

/// In order of `index`, and no word is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bitmap(Vec<Word>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Word {
    index: u32,
    bits: u64,
}

impl Word {
    fn of(number: u32) -> Self {
        Self { index: number / u64::BITS, bits: 1 << (number % u64::BITS) }
    }

    /// From the least. Its length is known, so it is collected with no test for room.
    fn members(self) -> impl Iterator<Item = u32> {
        let Self { index, mut bits } = self;
        (0..bits.count_ones()).map(move |_| {
            let lowest = index * u64::BITS + bits.trailing_zeros();
            bits &= bits - 1;
            lowest
        })
    }
}

impl Bitmap {
    pub fn new() -> Self {
        Self::default()
    }

    /// All that are in any of the sets, in one pass over each.
    pub fn union(sets: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        let mut plain = Vec::new();
        for set in sets {
            let words = &set.borrow().0;
            plain.resize(words.last().map_or(0, |last| last.index as usize + 1).max(plain.len()), 0);
            words.iter().for_each(|word| plain[word.index as usize] |= word.bits);
        }
        Self::of_words(plain.len(), (0..).zip(plain).map(|(index, bits)| Word { index, bits }))
    }

    /// It reads every word.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.bits.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, number: u32) -> bool {
        let Word { index, bits } = Word::of(number);
        self.bits_at(index) & bits != 0
    }

    pub fn min(&self) -> Option<u32> {
        self.iter().next()
    }

    /// From the least.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|word| word.members())
    }

    pub fn to_vec(&self) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(self.len());
        self.0.iter().for_each(|word| numbers.extend(word.members()));
        numbers
    }

    /// Says whether it is new.
    pub fn insert(&mut self, number: u32) -> bool {
        let (word, is_new) = (Word::of(number), !self.contains(number));
        match self.position(word.index) {
            Ok(position) => self.0[position].bits |= word.bits,
            Err(position) => self.0.insert(position, word),
        }
        is_new
    }

    /// Says whether it was there.
    pub fn remove(&mut self, number: u32) -> bool {
        let was_there = self.contains(number);
        self.clear(&[Word::of(number)]);
        was_there
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.shared_with(other).all(|word| word.bits == 0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.not_in(other).all(|word| word.bits == 0)
    }

    fn of_words(most: usize, words: impl Iterator<Item = Word>) -> Self {
        let mut kept = Vec::with_capacity(most);
        kept.extend(words.filter(|word| word.bits != 0));
        Self(kept)
    }

    /// Most large sets have a member in every word, and then a word's index says where it is.
    fn position(&self, index: u32) -> Result<usize, usize> {
        let if_no_gap = index.wrapping_sub(self.0.first().ok_or(0_usize)?.index) as usize;
        match self.0.get(if_no_gap) {
            Some(word) if word.index == index => Ok(if_no_gap),
            _ => self.0.binary_search_by_key(&index, |word| word.index),
        }
    }

    fn bits_at(&self, index: u32) -> u64 {
        self.position(index).map_or(0, |position| self.0[position].bits)
    }

    /// It reads only the shorter of the two.
    fn shared_with<'a>(&'a self, other: &'a Self) -> impl ExactSizeIterator<Item = Word> {
        let (short, long) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        short.0.iter().map(|word| Word { bits: word.bits & long.bits_at(word.index), ..*word })
    }

    fn not_in(&self, other: &Self) -> impl Iterator<Item = Word> {
        self.0.iter().map(|word| Word { bits: word.bits & !other.bits_at(word.index), ..*word })
    }

    fn clear(&mut self, words: &[Word]) {
        let mut has_zero = false;
        for word in words {
            if let Ok(position) = self.position(word.index) {
                self.0[position].bits &= !word.bits;
                has_zero |= self.0[position].bits == 0;
            }
        }
        if has_zero {
            self.0.retain(|word| word.bits != 0);
        }
    }
}

impl<Other: Borrow<Bitmap>> BitAnd<Other> for &Bitmap {
    type Output = Bitmap;

    fn bitand(self, other: Other) -> Bitmap {
        let shared = self.shared_with(other.borrow());
        Bitmap::of_words(shared.len(), shared)
    }
}

impl<Other: Borrow<Bitmap>> BitOr<Other> for &Bitmap {
    type Output = Bitmap;

    fn bitor(self, other: Other) -> Bitmap {
        Bitmap::union([self, other.borrow()])
    }
}

impl<Other: Borrow<Bitmap>> Sub<Other> for &Bitmap {
    type Output = Bitmap;

    fn sub(self, other: Other) -> Bitmap {
        match other.borrow() {
            other if other.0.len() < self.0.len() => self.clone() - other,
            other => Bitmap::of_words(self.0.len(), self.not_in(other)),
        }
    }
}

impl<Other: Borrow<Self>> BitAndAssign<Other> for Bitmap {
    fn bitand_assign(&mut self, other: Other) {
        *self = &*self & other;
    }
}

impl<Other: Borrow<Self>> BitOrAssign<Other> for Bitmap {
    fn bitor_assign(&mut self, other: Other) {
        *self = if self.is_empty() { other.borrow().clone() } else { &*self | other };
    }
}

impl<Other: Borrow<Self>> SubAssign<Other> for Bitmap {
    fn sub_assign(&mut self, other: Other) {
        match other.borrow() {
            other if other.0.len() < self.0.len() => self.clear(&other.0),
            other => *self = &*self - other,
        }
    }
}

/// An operator whose left side is owned, by way of the one that assigns.
macro_rules! by_assignment {
    ($($operator:ident::$method:ident by $assign:tt,)*) => {$(
        impl<Other: Borrow<Self>> $operator<Other> for Bitmap {
            type Output = Self;

            fn $method(mut self, other: Other) -> Self {
                self $assign other;
                self
            }
        }
    )*};
}

by_assignment! {
    BitAnd::bitand by &=,
    BitOr::bitor by |=,
    Sub::sub by -=,
}

impl<Number: Borrow<u32>> FromIterator<Number> for Bitmap {
    fn from_iter<Numbers: IntoIterator<Item = Number>>(numbers: Numbers) -> Self {
        let mut set = Self::new();
        numbers.into_iter().for_each(|number| _ = set.insert(*number.borrow()));
        set
    }
}

impl<const N: usize> From<[u32; N]> for Bitmap {
    fn from(numbers: [u32; N]) -> Self {
        numbers.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::seeded;

    /// In any order, and from so few that words have gaps between them to so many that they are nearly full.
    fn numbers() -> impl Strategy<Value = Vec<u32>> {
        prop_oneof![vec(0..1000_u32, 0..12), vec(0..1000_u32, 0..300), vec(120..260_u32, 0..600)]
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn operators_agree_with_a_tree(a in numbers(), b in numbers(), c in numbers()) {
            let [x, y, z] = [&a, &b, &c].map(Bitmap::from_iter);
            let [a, b, c] = [a, b, c].map(BTreeSet::from_iter);
            // Equality of the words also shows that no word of zeros is left.
            for (found, expected) in [
                (&x & &y, &a & &b),
                (&x | &y, &a | &b),
                (&x - &y, &a - &b),
                (x.clone() & &y, &a & &b),
                (x.clone() | &y, &a | &b),
                (x.clone() - &y, &a - &b),
                (Bitmap::union([&x, &y, &z]), &(&a | &b) | &c),
            ] {
                prop_assert_eq!(found.to_vec(), Vec::from_iter(expected.iter().copied()));
                prop_assert_eq!((found.len(), found.min()), (expected.len(), expected.first().copied()));
                prop_assert_eq!(&found, &Bitmap::from_iter(&expected));
                prop_assert_eq!(found.is_subset(&y), expected.is_subset(&b));
                prop_assert_eq!(found.is_disjoint(&y), expected.is_disjoint(&b));
            }
        }

        #[test]
        fn single_changes_agree_with_a_tree(added in numbers(), removed in numbers()) {
            let (mut set, mut tree) = (Bitmap::new(), BTreeSet::new());
            for number in added {
                prop_assert_eq!(set.insert(number), tree.insert(number));
            }
            for number in removed {
                prop_assert_eq!(set.remove(number), tree.remove(&number));
            }
            prop_assert!((0..1100).all(|number| set.contains(number) == tree.contains(&number)));
            prop_assert_eq!(set, Bitmap::from_iter(tree));
        }
    }
}
