//! A `DoNotSchedule` spread constraint bars the clusters that lack its key.

use crate::{
    model::{Requirement, Spread, Target, Test},
    schedule::{Context, Rejection, Slots},
};

pub(super) fn keep(context: &Context<'_>, spread: &Spread, slots: &Slots) -> Slots {
    let index = if spread.by_claim { &context.targets.claims } else { &context.targets.labels };
    index.meeting(&Requirement { key: spread.key.clone(), test: Test::Exists }, slots)
}

pub(super) fn object<'a>(spread: &'a Spread, cluster: &Target) -> Option<Rejection<'a>> {
    spread.domain(cluster).is_none().then_some(Rejection::NoTopologyKey(&spread.key))
}
