//! TaintToleration: the more soft taints that are not tolerated, the lower the score.

use super::Field;
use crate::{
    model::{Severity, Toleration},
    schedule::{Context, Slots},
};

/// From 100 down to 0.
pub fn score_nodes(context: &Context<'_>, tolerations: &[Toleration], field: &Field<'_>) -> Vec<i32> {
    score_down_from(100, context, tolerations, &Slots::new(), field)
}

/// From 0 down to -100, so that totals equal OCM's where there is no such taint. A cluster that the placement already
/// has counts as untainted, because a soft taint never evicts.
pub fn score_clusters(context: &Context<'_>, tolerations: &[Toleration], field: &Field<'_>) -> Vec<i32> {
    score_down_from(0, context, tolerations, &context.current, field)
}

fn score_down_from(
    top: i32,
    context: &Context<'_>,
    tolerations: &[Toleration],
    exempt: &Slots,
    field: &Field<'_>,
) -> Vec<i32> {
    let tainted = context.targets.due(Severity::Discourages, tolerations, field.set, context.now);
    let counts = field.sum(tainted.map(|tainted| (tainted - exempt, 1)));
    match counts.iter().copied().max() {
        None | Some(0) => vec![top; counts.len()],
        Some(most) => counts.into_iter().map(|count| if count == 0 { top } else { top - 100 * count / most }).collect(),
    }
}
