//! Kubernetes' NodeAffinity: the weights of the preferences that a node matches, scaled so that the best has 100.

use super::Field;
use crate::{model::Preference, schedule::Context};

pub fn score(context: &Context<'_>, preferences: &[Preference], field: &Field<'_>) -> Vec<i32> {
    let mut sums = vec![0; field.slots.len()];
    for Preference { weight, term } in preferences {
        let weights = field.sparse_column(&context.targets.matching(term, field.set), |_| *weight);
        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
    }
    let most = sums.iter().copied().max().unwrap_or(0).max(1);
    sums.into_iter().map(|sum| 100 * sum / most).collect()
}
