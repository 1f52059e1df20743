//! Kubernetes' NodeResourcesFit: the weighted mean share of some resources that would stay free, or with
//! `MostAllocated`, that would be used.

use super::{Candidates, at_most};
use crate::{
    model::{Amount, CPU, MEMORY, Requests, Scoring},
    schedule::{
        Context,
        index::{NodeLoad, NodeUsage},
    },
};

/// Below this, a quotient of floats cannot round up to a whole number.
const EXACT_IN_FLOAT: f64 = (1_u64 << 45) as f64;

pub fn score(context: &Context<'_>, requests: &Requests, scoring: &Scoring, candidates: &Candidates<'_>) -> Vec<i32> {
    let nodes = context.targets;
    let share = |allocatable: Amount, requested: Amount| {
        let used = requested.min(allocatable);
        percent(if scoring.packs { used } else { allocatable - used }, allocatable)
    };
    let weight_of =
        |resource| scoring.weights.iter().find(|(name, _)| name == resource).map_or(0, |(_, weight)| *weight);
    let (weights, own) = ([CPU, MEMORY].map(weight_of), requests.non_zero);
    let own_floats = own.map(|amount| amount as f64);
    // The sum of the weighted scores, and that of the weights. A resource that the node lacks is left out of both.
    let weighted = |share: Option<i32>, weight: i32| share.map_or((0, 0), |share| (share * weight, weight));
    let mut sums = nodes.load.gather(candidates.slots, |slot, NodeLoad { allocatable, non_zero_requested, .. }| {
        let [cpu, memory] = if allocatable.iter().all(|amount| *amount < EXACT_IN_FLOAT) {
            [0, 1].map(|it| {
                let used = at_most(allocatable[it], non_zero_requested[it] + own_floats[it]);
                percent_in_floats(if scoring.packs { used } else { allocatable[it] - used }, allocatable[it])
            })
        } else {
            let NodeUsage { allocatable, non_zero_requested: used, .. } = &nodes.usage[slot];
            [share(allocatable.cpu, used.cpu + own[0]), share(allocatable.memory, used.memory + own[1])]
        };
        let (cpu, memory) = (weighted(cpu, weights[0]), weighted(memory, weights[1]));
        (cpu.0 + memory.0, cpu.1 + memory.1)
    });
    for (resource, weight) in scoring.weights.iter().filter(|(name, _)| name != CPU && name != MEMORY) {
        // A pod that asks for none of an extended resource is not scored by it.
        let own = requests.of(resource);
        if own == 0 && resource != "ephemeral-storage" {
            continue;
        }
        for (sum, slot) in sums.iter_mut().zip(candidates.slots) {
            let allocatable = nodes.at(*slot).map_or(0, |node| node.room(resource));
            let more = weighted(share(allocatable, nodes.requested(*slot, resource) + own), *weight);
            *sum = (sum.0 + more.0, sum.1 + more.1);
        }
    }
    // Two is by far the commonest sum of weights, and a division by a constant is several times faster.
    sums.into_iter().map(|(sum, weights)| if weights == 2 { sum / 2 } else { sum / weights.max(1) }).collect()
}

/// Rounded down. `None` if there is no whole.
fn percent(part: Amount, whole: Amount) -> Option<i32> {
    (100 * part).checked_div(whole).map(|percent| percent as i32)
}

fn percent_in_floats(part: f64, whole: f64) -> Option<i32> {
    (whole > 0.0).then_some((100.0 * part / whole) as i32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn floats_agree_with_integers_next_to_every_whole_percent(whole in 0..EXACT_IN_FLOAT as Amount, near in 0..=100_i128, off in -1..=1_i128) {
            let part = (whole * near / 100 + off).clamp(0, whole);
            prop_assert_eq!(percent_in_floats(part as f64, whole as f64), percent(part, whole));
        }
    }
}
