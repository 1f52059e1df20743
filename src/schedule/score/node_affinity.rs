//! Kubernetes' NodeAffinity: the weights of the preferences that a node matches, scaled so that the best has 100.

use super::Candidates;
use crate::{model::Preference, schedule::Context};

pub fn score(context: &Context<'_>, preferences: &[Preference], candidates: &Candidates<'_>) -> Vec<i32> {
    let sums = candidates.sum(
        preferences.iter().map(|Preference { weight, term }| (context.targets.matching(term, candidates.set), *weight)),
    );
    let most = sums.iter().copied().max().unwrap_or(0).max(1);
    sums.into_iter().map(|sum| 100 * sum / most).collect()
}
