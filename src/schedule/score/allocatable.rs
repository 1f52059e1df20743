//! OCM's ResourceAllocatableCPU and ResourceAllocatableMemory: from -100 for the least to 100 for the most.

use super::Candidates;
use crate::{
    model::ScoredResource,
    schedule::{Context, Slot, Slots},
};

/// A cluster that does not report the resource takes no part, and scores 0.
pub fn score(context: &Context<'_>, resource: ScoredResource, candidates: &Candidates<'_>) -> Vec<i32> {
    let amounts = amounts(context, resource, candidates.slots);
    let range = AllocatableRange::of(&amounts);
    if range.least == range.most {
        return amounts.iter().map(|amount| if amount.is_nan() { 0 } else { 100 }).collect();
    }
    amounts.iter().map(|amount| range.scale(*amount)).collect()
}

/// NaN stands for a cluster that does not report the resource.
fn amounts(context: &Context<'_>, resource: ScoredResource, slots: &[Slot]) -> Vec<f64> {
    context.targets.scored[resource as usize].gather(slots, |amount| *amount)
}

/// The `count` clusters that have the least of a resource, and the `count` that have the most. `None` if that would be
/// all that report it.
pub fn extremes(context: &Context<'_>, resource: ScoredResource, count: usize) -> Option<[Slots; 2]> {
    let slots = context.targets.all().to_vec();
    let mut clusters: Vec<_> = amounts(context, resource, &slots).into_iter().zip(slots).collect();
    clusters.retain(|(amount, _)| !amount.is_nan());
    let middle = clusters.len().checked_sub(2 * count).filter(|middle| *middle > 0)?;
    let by_amount = |one: &(f64, Slot), other: &(f64, Slot)| one.0.total_cmp(&other.0);
    clusters.select_nth_unstable_by(count, by_amount);
    let (least, rest) = clusters.split_at_mut(count);
    rest.select_nth_unstable_by(middle - 1, by_amount);
    Some([&*least, &rest[middle..]].map(|clusters| clusters.iter().map(|(_, slot)| *slot).collect()))
}

/// The least and the most that some clusters have of a resource. Every score is a position between the two.
#[derive(Clone, Copy, PartialEq)]
pub struct AllocatableRange {
    least: f64,
    most: f64,
}

impl AllocatableRange {
    pub fn among(context: &Context<'_>, resource: ScoredResource, slots: &[Slot]) -> Self {
        Self::of(&amounts(context, resource, slots))
    }

    fn of(amounts: &[f64]) -> Self {
        let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
        for &amount in amounts {
            least = if amount < least { amount } else { least };
            most = if amount > most { amount } else { most };
        }
        Self { least, most }
    }

    pub fn contains(self, other: Self) -> bool {
        self.least <= other.least && other.most <= self.most
    }

    /// NaN is cast to 0.
    fn scale(self, amount: f64) -> i32 {
        (((amount - self.least) / (self.most - self.least) - 0.5) * 2.0 * 100.0) as i32
    }

    /// How far a cluster's score moved when its amount went from `before` to `after`, this being the range afterwards.
    /// `None` if the range itself may have moved, and with it every cluster's score.
    pub fn score_difference(self, before: Option<f64>, after: Option<f64>) -> Option<i32> {
        let is_unmoved = self.least < self.most
            && before.is_none_or(|amount| self.least <= amount && amount <= self.most)
            && after.is_none_or(|amount| self.least < amount && amount < self.most);
        let score = |amount: Option<f64>| amount.map_or(0, |amount| self.scale(amount));
        is_unmoved.then(|| score(after) - score(before))
    }
}
