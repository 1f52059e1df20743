//! Every scorer's opinion of every target in a set, and the best by their weighted sum.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{Candidates, Scorer, Scores};
use crate::{
    proto as pb,
    schedule::{Context, Slot, Slots},
};

pub struct Ranking<'a> {
    context: &'a Context<'a>,
    slots: Vec<Slot>,
    /// Each with its scorer and its weight.
    columns: Vec<(&'a Scorer<'a>, i32, Scores<'a>)>,
    /// No target's total is above its bound, and nearly all equal it.
    bounds: Vec<i32>,
}

impl<'a> Ranking<'a> {
    pub(in crate::schedule) fn new(
        context: &'a Context<'a>,
        scorers: &'a [(Scorer<'a>, i32)],
        feasible: &Slots,
    ) -> Self {
        let _span = tracing::debug_span!("score").entered();
        let slots = feasible.to_vec();
        let candidates = Candidates { set: feasible, slots: &slots };
        let columns: Vec<_> = scorers
            .iter()
            .filter_map(|(scorer, weight)| Some((scorer, *weight, scorer.score(context, &candidates)?)))
            .collect();
        let mut bounds = vec![0; slots.len()];
        for (_, weight, scores) in &columns {
            bounds.iter_mut().zip(&scores.column).for_each(|(bound, score)| *bound += weight * score);
        }
        Self { context, slots, columns, bounds }
    }

    /// The best `count` of the targets that are not in `taken`, best first. Ties go by name.
    pub fn best(&self, count: usize, taken: &Slots) -> Vec<Slot> {
        let ranks = self.context.targets.ranks();
        // The total and the rank of the worst leader, once there are enough leaders.
        let mut bar = (Reverse(i32::MIN), u32::MAX);
        let mut leaders = BinaryHeap::new();
        for (index, (&slot, &bound)) in self.slots.iter().zip(&self.bounds).enumerate() {
            // Most targets fail the first test, which spares reading their rank.
            if Reverse(bound) > bar.0 || (Reverse(bound), ranks[slot as usize]) > bar || taken.contains(slot) {
                continue;
            }
            leaders.push(((Reverse(self.total(index)), ranks[slot as usize]), slot));
            if leaders.len() > count {
                leaders.pop();
                bar = leaders.peek().map_or(bar, |(worst, _)| *worst);
            }
        }
        leaders.into_sorted_vec().into_iter().map(|(_, slot)| slot).collect()
    }

    pub fn all(&self) -> Vec<Slot> {
        self.best(usize::MAX, &Slots::new())
    }

    /// The total and its parts, for a target that was ranked.
    pub fn scores(&self, slot: Slot) -> Option<(i32, Vec<pb::Score>)> {
        let index = self.slots.binary_search(&slot).ok()?;
        let parts =
            self.parts(index).map(|(scorer, weight, score)| pb::Score { scorer: scorer.to_string(), score, weight });
        Some((self.total(index), parts.collect()))
    }

    fn total(&self, index: usize) -> i32 {
        self.parts(index).map(|(_, weight, score)| weight * score).sum()
    }

    /// Each scorer, with its weight and its exact score.
    fn parts(&self, index: usize) -> impl Iterator<Item = (&Scorer<'a>, i32, i32)> {
        self.columns.iter().map(move |(scorer, weight, Scores { column, exact })| {
            let score = exact.as_ref().map_or(column[index], |exact| exact(self.slots[index]));
            debug_assert!(score <= column[index], "{scorer} gave {score} and a bound of {}", column[index]);
            (*scorer, *weight, score)
        })
    }
}
