//! OCM's ResourceAllocatableCPU and ResourceAllocatableMemory: from -100 for the least to 100 for the most.

use super::Field;
use crate::schedule::Context;

/// `resource` is 0 for cpu and 1 for memory. A cluster that does not report it takes no part, and scores 0.
pub fn score(context: &Context<'_>, resource: usize, field: &Field<'_>) -> Vec<i32> {
    let amounts = context.targets.scored[resource].gather(field.slots, |amount| *amount);
    let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
    for &amount in &amounts {
        least = if amount < least { amount } else { least };
        most = if amount > most { amount } else { most };
    }
    if least == most {
        return amounts.iter().map(|amount| if amount.is_nan() { 0 } else { 100 }).collect();
    }
    // NaN, which stands for none, is cast to 0.
    amounts.iter().map(|amount| (((amount - least) / (most - least) - 0.5) * 2.0 * 100.0) as i32).collect()
}
