//! A cluster must have room for a placement's replicas. Room limits only new replicas, so one that has some passes.

use crate::{
    model::{Amount, Name, Replicas},
    schedule::{Context, Rejection, Slot, Slots, Targets, index::retain},
};

pub(super) fn feasible(context: &Context<'_>, replicas: &Replicas, slots: &Slots) -> Slots {
    retain(slots, &(slots - &context.with_replicas), |slot| {
        room_for(context.targets, replicas, slot) >= replicas.least_share()
    })
}

pub(super) fn reasons<'a>(context: &Context<'_>, replicas: &Replicas, slot: Slot) -> Vec<Rejection<'a>> {
    let lack = |(resource, amount): &(Name, Amount)| {
        let requested = amount * Amount::from(replicas.least_share());
        let short_by = requested - context.targets.free(slot, resource);
        (requested > 0 && short_by > 0).then(|| Rejection::Lacks { resource: resource.clone(), requested, short_by })
    };
    replicas.requests.iter().filter(|_| !context.with_replicas.contains(slot)).filter_map(lack).collect()
}

/// How many more replicas a cluster can take.
pub fn room_for(clusters: &Targets, replicas: &Replicas, slot: Slot) -> u32 {
    let fitting = replicas.requests.iter().map(|(resource, amount)| clusters.free(slot, resource).max(0) / amount);
    fitting.min().and_then(|most| u32::try_from(most).ok()).unwrap_or(u32::MAX)
}
