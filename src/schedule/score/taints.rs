//! TaintToleration: the more soft taints that are not tolerated, the lower the score.

use super::Field;
use crate::{
    model::{Severity, Toleration},
    schedule::{Context, Slots, notices},
};

/// From 100 down to 0.
pub fn score_nodes(context: &Context<'_>, tolerations: &[Toleration], field: &Field<'_>) -> Vec<i32> {
    score_down_from(100, context, tolerations, &context.targets.marks.discouraged, field)
}

/// From 0 down to -100, so that totals equal OCM's where there is no such taint. A cluster that the placement already
/// has counts as untainted, because a soft taint never evicts.
pub fn score_clusters(context: &Context<'_>, tolerations: &[Toleration], field: &Field<'_>) -> Vec<i32> {
    score_down_from(0, context, tolerations, &(&context.targets.marks.discouraged - &context.current), field)
}

fn score_down_from(
    top: i32,
    context: &Context<'_>,
    tolerations: &[Toleration],
    tainted: &Slots,
    field: &Field<'_>,
) -> Vec<i32> {
    let counts = field.sparse_column(tainted, |slot| {
        let notices =
            context.targets.at(slot).into_iter().flat_map(|target| notices(target, Severity::Discourages, tolerations));
        notices.filter(|notice| notice.is_due(context.now)).count() as i32
    });
    let most = counts.iter().copied().max().unwrap_or(0);
    counts.into_iter().map(|count| if count == 0 { top } else { top - 100 * count / most }).collect()
}
