//! A cluster must share a domain with one of a leader's clusters, or with none of them.

use crate::{
    model::{Affinity, Lookup, Name, Requirement, Target, Test},
    schedule::{Context, Rejection, Slot, Slots, TargetChange},
};

pub(super) fn feasible(context: &Context<'_>, affinity: &Affinity, slots: &Slots) -> Slots {
    let Some(leader) = context.leaders.get(&affinity.leader) else { return slots.clone() };
    let sharing = match &affinity.topology_key {
        None => slots & leader,
        Some(key) => {
            let values = context.targets.each(leader).filter_map(|(_, cluster)| cluster.labels.value(key));
            let requirement = Requirement { key: key.clone(), test: Test::In(values.map(Name::from).collect()) };
            context.targets.labels.meeting(&requirement, slots)
        }
    };
    match affinity.is_apart {
        true => slots - sharing,
        // With no leader to follow, it chooses nothing new and keeps what it has.
        false if leader.is_empty() => slots & &context.current,
        false => sharing,
    }
}

pub(super) fn reasons<'a>(
    context: &Context<'_>,
    affinity: &'a Affinity,
    slot: Slot,
    cluster: &Target,
) -> Vec<Rejection<'a>> {
    let Some(leader) = context.leaders.get(&affinity.leader) else { return vec![] };
    let shares_domain = |(other_slot, other): (Slot, &Target)| match &affinity.topology_key {
        None => other_slot == slot,
        Some(key) => cluster.labels.value(key).is_some_and(|own| other.labels.value(key) == Some(own)),
    };
    let rejection = match (affinity.is_apart, context.targets.each(leader).any(shares_domain)) {
        (false, _) if leader.is_empty() => (!context.current.contains(slot)).then_some(Rejection::NoLeader(affinity)),
        (true, true) | (false, false) => Some(Rejection::Affinity(affinity)),
        (true, false) | (false, true) => None,
    };
    Vec::from_iter(rejection)
}

/// A change to the leader's decision is no change to a target: the leader's own plan decides its followers.
pub(super) fn affected_by(affinity: &Affinity) -> Vec<TargetChange> {
    affinity.topology_key.iter().cloned().map(TargetChange::Label).collect()
}
