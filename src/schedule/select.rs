//! Picks a placement's clusters from the feasible ones: the best, as far as its spread constraints allow.

use super::{Query, Slot, Slots, Targets, spread::Spreading};
use crate::model::Spread;

/// Up to `count` of the `feasible` clusters, to join those that are `taken`.
pub fn select(query: &Query<'_>, feasible: &Slots, taken: &Slots, count: usize, spreads: &[Spread]) -> Slots {
    let open = feasible - taken;
    if spreads.is_empty() && count >= open.len() {
        return open;
    }
    let ranking = query.rank(feasible);
    if spreads.is_empty() {
        return ranking.best(count, taken).into_iter().collect();
    }
    let ranked = ranking.best(usize::MAX, taken);
    let spreading = Spreading::new(query.context.targets, spreads, &ranked, feasible, taken);

    // One pick at a time can miss a choice that meets several constraints at once, and would then move a decision that
    // has no reason to move.
    let count = count.min(ranked.len());
    if spreading.is_met_by_best(count) {
        return ranked[..count].iter().collect();
    }
    spreading.pick(count).into_iter().map(|rank| ranked[rank as usize]).collect()
}

/// Whether one cluster could be the next to join those that are `taken`, as far as the `DoNotSchedule` spreads go.
pub fn is_within_skew(clusters: &Targets, spreads: &[Spread], feasible: &Slots, taken: &Slots, slot: Slot) -> bool {
    let ranked: Vec<Slot> =
        [slot].into_iter().chain((feasible - taken).iter().filter(|other| *other != slot)).collect();
    Spreading::new(clusters, spreads, &ranked, feasible, taken).allowed().contains(0)
}
