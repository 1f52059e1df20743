//! Kubernetes' NodeAffinity: the weights of the preferences that a node matches, scaled so that the best has 100.

use super::Candidates;
use crate::{model::Preference, schedule::Context};

pub fn score(context: &Context<'_>, preferences: &[Preference], candidates: &Candidates<'_>) -> Vec<i32> {
    let matching = |Preference { weight, term }: &Preference| (context.targets.matching(term, candidates.set), *weight);
    candidates.share_of_best(preferences.iter().map(matching))
}
