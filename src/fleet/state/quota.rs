//! The quota in use, and who holds it.

use imbl::{OrdMap, OrdSet};

use super::deadlines::update_set;
use crate::{
    model::{Amount, Name, PODS, PodRequirements, Priority, Requests, WorkloadKey},
    proto::stored::QuotaReservation,
    schedule::Update,
};

/// By cluster queue. An entry outlives its queue for as long as pods hold quota in it.
#[derive(Clone, Default)]
pub struct QuotaUsage(OrdMap<Name, QueueUsage>);

#[derive(Clone, Default)]
struct QueueUsage {
    /// By flavor, then resource. It includes what is kept for preemptors.
    used: OrdMap<(Name, Name), Amount>,
    holders: OrdSet<WorkloadKey>,
    nominated: OrdSet<WorkloadKey>,
    /// How many of both have each.
    priorities: OrdMap<Priority, Amount>,
}

/// What a pod takes of a resource that its queue covers.
pub fn charge_for(requests: &Requests, resource: &str) -> Amount {
    if resource == PODS { 1 } else { requests.of(resource) }
}

/// What a pod or a Job takes under a reservation: each flavor, with a resource and an amount of it.
pub fn charges<'a>(
    reservation: &'a QuotaReservation,
    PodRequirements { requests, count, .. }: &'a PodRequirements,
) -> impl Iterator<Item = (&'a str, &'a str, Amount)> {
    let amount = |resource| charge_for(requests, resource) * Amount::from(*count);
    reservation.flavors.iter().map(move |(resource, flavor)| (flavor.as_str(), resource.as_str(), amount(resource)))
}

impl QuotaUsage {
    pub fn used(&self, queue: &str, flavor: &Name, resource: &Name) -> Amount {
        self.0.get(queue).and_then(|usage| usage.used.get(&(flavor.clone(), resource.clone()))).copied().unwrap_or(0)
    }

    /// By flavor and resource.
    pub(super) fn all_used(&self, queue: &str) -> impl Iterator<Item = (&(Name, Name), &Amount)> {
        self.0.get(queue).into_iter().flat_map(|usage| &usage.used)
    }

    pub fn holders(&self, queue: &str) -> impl Iterator<Item = &WorkloadKey> {
        self.0.get(queue).into_iter().flat_map(|usage| &usage.holders)
    }

    pub fn priorities(&self, queue: &str) -> impl Iterator<Item = &Priority> {
        self.0.get(queue).into_iter().flat_map(|usage| usage.priorities.keys())
    }

    pub fn holder_count(&self, queue: &str) -> usize {
        self.0.get(queue).map_or(0, |usage| usage.holders.len())
    }

    pub fn all_holders(&self) -> impl Iterator<Item = &WorkloadKey> {
        self.0.values().flat_map(|usage| &usage.holders)
    }

    /// Charges a reservation, or refunds it.
    pub(super) fn update(
        &mut self,
        update: Update,
        key: &WorkloadKey,
        reservation: &QuotaReservation,
        requirements: &PodRequirements,
        is_nominated: bool,
    ) {
        let usage = self.0.entry(Name::from(&reservation.cluster_queue)).or_default();
        for (flavor, resource, amount) in charges(reservation, requirements) {
            *usage.used.entry((flavor.into(), resource.into())).or_default() += update.signed(amount);
        }
        let count = usage.priorities.entry(requirements.priority.clone()).or_default();
        *count += update.signed(1);
        if *count == 0 {
            usage.priorities.remove(&requirements.priority);
        }
        update_set(if is_nominated { &mut usage.nominated } else { &mut usage.holders }, update, Some(key.clone()));
        if usage.holders.is_empty() && usage.nominated.is_empty() {
            self.0.remove(reservation.cluster_queue.as_str());
        }
    }
}
