//! Kubernetes' NodeResourcesFit with LeastAllocated: the mean share of cpu and of memory that would stay free.

use super::Field;
use crate::{
    model::{Amount, Requests},
    schedule::Context,
};

pub fn score(context: &Context<'_>, requests: &Requests, field: &Field<'_>) -> Vec<i32> {
    context.targets.gauges.gather(field.slots, |gauge| {
        let free = |resource: usize| {
            percent_free(gauge.room[resource], gauge.non_zero[resource] + requests.non_zero[resource])
        };
        match (free(0), free(1)) {
            (Some(cpu), Some(memory)) => (cpu + memory) / 2,
            (cpu, memory) => cpu.or(memory).unwrap_or(0),
        }
    })
}

/// Rounded down. `None` for a resource with no room, which is left out of the mean.
fn percent_free(room: Amount, load: Amount) -> Option<i32> {
    // Below this, a quotient of floats cannot round up to a whole number, and it is several times faster.
    const EXACT_IN_FLOAT: Amount = 1 << 45;
    let free = (room - load).max(0);
    match room {
        0 => None,
        ..EXACT_IN_FLOAT => Some(((100 * free as i64) as f64 / room as i64 as f64) as i32),
        _ => Some((100 * free / room) as i32),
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
        fn floats_agree_with_integers_next_to_every_whole_percent(room in 1..1_i128 << 47, percent in 0..=100_i128, off in -1..=1_i128) {
            let load = (room * percent / 100 + off).clamp(0, room);
            prop_assert_eq!(percent_free(room, load), Some((100 * (room - load) / room) as i32));
        }
    }
}
