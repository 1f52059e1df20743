//! A placement's preferences: the weights of those that a cluster matches, scaled so that the best has 100.

use super::Candidates;
use crate::{model::ClusterPreference, schedule::Context};

pub fn score(context: &Context<'_>, preferences: &[ClusterPreference], candidates: &Candidates<'_>) -> Vec<i32> {
    let matching = |preference: &ClusterPreference| {
        (context.targets.labels.select(&preference.labels, candidates.set), preference.weight)
    };
    candidates.share_of_best(preferences.iter().map(matching))
}
