//! OCM's Balance: from 100 for a cluster that no other placement has, to -100 for the one that most have.

use super::Candidates;
use crate::schedule::Context;

pub fn score(context: &Context<'_>, candidates: &Candidates<'_>) -> Vec<i32> {
    let mut others = context.targets.occupants.counts.to_vec();
    context.counted.iter().for_each(|slot| others[slot as usize] -= 1);
    // The busiest of all, feasible or not.
    let most = f64::from(others.iter().copied().max().unwrap_or(0));
    candidates.column(|slot| match others[slot as usize] {
        0 => 100,
        count => 2 * (100.0 * (0.5 - f64::from(count) / most)) as i32,
    })
}
