//! OCM's ResourceAllocatableCPU and ResourceAllocatableMemory: from -100 for the least to 100 for the most.

use super::Field;
use crate::schedule::Context;

/// `resource` is 0 for cpu and 1 for memory. A cluster that does not report it takes no part, and scores 0.
pub fn score(context: &Context<'_>, resource: usize, field: &Field<'_>) -> Vec<i32> {
    let amount = |slot| context.targets.scored[slot][resource];
    let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
    for amount in field.slots.iter().copied().filter_map(amount) {
        least = if amount < least { amount } else { least };
        most = if amount > most { amount } else { most };
    }
    field.column(|slot| match amount(slot) {
        None => 0,
        Some(_) if least == most => 100,
        Some(amount) => (((amount - least) / (most - least) - 0.5) * 2.0 * 100.0) as i32,
    })
}
