//! TaintToleration: the more soft taints that are not tolerated, the lower the score.

use super::Candidates;
use crate::{
    model::{Severity, Toleration},
    schedule::{Context, Slots},
};

/// From 100 down to 0.
pub fn score_nodes(context: &Context<'_>, tolerations: &[Toleration], candidates: &Candidates<'_>) -> Vec<i32> {
    score_down_from(100, context, tolerations, &Slots::new(), candidates)
}

/// From 0 down to -100, so that totals equal OCM's where there is no such taint. A cluster that the placement already
/// has counts as untainted, because a soft taint never evicts.
pub fn score_clusters(context: &Context<'_>, tolerations: &[Toleration], candidates: &Candidates<'_>) -> Vec<i32> {
    score_down_from(0, context, tolerations, &context.current, candidates)
}

fn score_down_from(
    top: i32,
    context: &Context<'_>,
    tolerations: &[Toleration],
    exempt: &Slots,
    candidates: &Candidates<'_>,
) -> Vec<i32> {
    let tainted = context.targets.due(Severity::Discourages, tolerations, candidates.set, context.now);
    let counts = candidates.sum(tainted.map(|tainted| (tainted - exempt, 1)));
    let most = counts.iter().fold(1, |most, count| most.max(*count));
    // One is by far the commonest, and then no target needs a division.
    counts.into_iter().map(|count| top - if most == 1 { 100 * count } else { 100 * count / most }).collect()
}
