//! Kubernetes' NodeResourcesFit with LeastAllocated: the mean share of cpu and of memory that would stay free.

use super::Candidates;
use crate::{
    model::{Amount, Requests},
    schedule::{
        Context,
        index::{Amounts, NodeUsage},
    },
};

pub fn score(context: &Context<'_>, requests: &Requests, candidates: &Candidates<'_>) -> Vec<i32> {
    let pod = Amounts::non_zero_of_pod(requests);
    context.targets.usage.gather(candidates.slots, |NodeUsage { allocatable, non_zero_requested, .. }| {
        let cpu = percent_free(allocatable.cpu, non_zero_requested.cpu + pod.cpu);
        let memory = percent_free(allocatable.memory, non_zero_requested.memory + pod.memory);
        match (cpu, memory) {
            (Some(cpu), Some(memory)) => (cpu + memory) / 2,
            (cpu, memory) => cpu.or(memory).unwrap_or(0),
        }
    })
}

/// Rounded down. `None` for a resource that the node lacks, which is left out of the mean.
fn percent_free(allocatable: Amount, requested: Amount) -> Option<i32> {
    // Below this, a quotient of floats cannot round up to a whole number, and it is several times faster.
    const EXACT_IN_FLOAT: Amount = 1 << 45;
    let free = (allocatable - requested).max(0);
    match allocatable {
        0 => None,
        ..EXACT_IN_FLOAT => Some(((100 * free as i64) as f64 / allocatable as i64 as f64) as i32),
        _ => Some((100 * free / allocatable) as i32),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn floats_agree_with_integers_next_to_every_whole_percent(allocatable in 1..1_i128 << 47, percent in 0..=100_i128, off in -1..=1_i128) {
            let requested = (allocatable * percent / 100 + off).clamp(0, allocatable);
            prop_assert_eq!(percent_free(allocatable, requested), Some((100 * (allocatable - requested) / allocatable) as i32));
        }
    }
}
