//! One workload's filters and scorers, run against the targets.

use super::{Context, Profile, Ranking, Rejection, Slot, Slots};
use crate::{model::Target, proto::rejection::Rule};

pub struct Query<'a> {
    pub context: Context<'a>,
    pub profile: Profile<'a>,
}

/// The targets that went in, and then those that each filter left.
pub struct FilterResult(Vec<Slots>);

impl<'a> Query<'a> {
    pub fn filter(&self, among: &Slots) -> FilterResult {
        let _span = tracing::debug_span!("filter").entered();
        let mut stages = vec![among.clone()];
        for (index, filter) in self.profile.filters.iter().enumerate() {
            let left = &stages[index];
            stages.push(if left.is_empty() { Slots::new() } else { filter.feasible(&self.context, left) });
        }
        FilterResult(stages)
    }

    /// The targets that pass the filters which do not read the pods on them.
    pub fn feasible_when_empty(&self, among: &Slots) -> Slots {
        let filters = self.profile.filters.iter().filter(|filter| !filter.reads_pods());
        filters.fold(among.clone(), |left, filter| filter.feasible(&self.context, &left))
    }

    /// The targets that pass the filters which do.
    pub fn feasible_among_pods(&self, among: &Slots) -> Slots {
        let filters = self.profile.filters.iter().filter(|filter| filter.reads_pods());
        filters.fold(among.clone(), |left, filter| filter.feasible(&self.context, &left))
    }

    /// Every reason why the target is not feasible, in the order of the filters.
    pub fn reasons(&self, slot: Slot, target: &'a Target) -> Vec<Rejection<'a>> {
        self.profile.filters.iter().flat_map(|filter| filter.reasons(&self.context, slot, target)).collect()
    }

    /// Whether the filter that has this rule removed any target.
    pub fn removes_by(&self, result: &FilterResult, rule: Rule) -> bool {
        let mut by_filter = self.profile.filters.iter().zip(result.removed());
        by_filter.any(|(filter, removed)| filter.rules().contains(&rule) && !removed.is_empty())
    }

    pub fn rank(&self, feasible: &Slots) -> Ranking<'_> {
        Ranking::new(&self.context, &self.profile.scorers, feasible)
    }
}

impl FilterResult {
    pub fn feasible(&self) -> &Slots {
        &self.0[self.0.len() - 1]
    }

    /// What each filter removed.
    pub(super) fn removed(&self) -> impl DoubleEndedIterator<Item = Slots> {
        self.0.windows(2).map(|stages| &stages[0] - &stages[1])
    }

    /// Those that only the last filter removed.
    pub fn removed_last(&self) -> Slots {
        self.removed().next_back().unwrap_or_default()
    }
}
