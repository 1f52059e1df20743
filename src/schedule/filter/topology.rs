//! A `DoNotSchedule` spread constraint bars the clusters that lack its key.

use crate::{
    model::{Requirement, Spread, Target, Test},
    schedule::{Context, Rejection, Slots, TargetChange},
};

pub(super) fn feasible(context: &Context<'_>, spread: &Spread, slots: &Slots) -> Slots {
    let index = if spread.by_claim { &context.targets.claims } else { &context.targets.labels };
    index.meeting(&Requirement { key: spread.key.clone(), test: Test::Exists }, slots)
}

pub(super) fn reasons<'a>(spread: &'a Spread, cluster: &Target) -> Vec<Rejection<'a>> {
    Vec::from_iter(spread.domain(cluster).is_none().then_some(Rejection::NoTopologyKey(&spread.key)))
}

/// A new taint can leave a domain with no feasible cluster. That domain then no longer counts, so a pick that broke the
/// skew may keep it.
pub(super) fn affected_by(spread: &Spread) -> Vec<TargetChange> {
    vec![domain_change(spread), TargetChange::TaintAdded]
}

pub(in crate::schedule) fn domain_change(spread: &Spread) -> TargetChange {
    if spread.by_claim { TargetChange::Claim(spread.key.clone()) } else { TargetChange::Label(spread.key.clone()) }
}
