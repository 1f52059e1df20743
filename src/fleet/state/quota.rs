//! The quota in use, and who holds it.

use imbl::{OrdMap, OrdSet};

use crate::{
    model::{Amount, Name, PODS, Requests, WorkloadKey},
    proto::stored::QuotaReservation,
    schedule::Update,
};

/// By cluster queue. An entry outlives its queue for as long as pods hold quota in it.
#[derive(Clone, Default)]
pub struct QuotaUsage(OrdMap<Name, QueueUsage>);

#[derive(Clone, Default)]
struct QueueUsage {
    /// By flavor, then resource.
    used: OrdMap<(Name, Name), Amount>,
    holders: OrdSet<WorkloadKey>,
}

/// What a pod takes of a resource that its queue covers.
pub fn charge_for(requests: &Requests, resource: &str) -> Amount {
    if resource == PODS { 1 } else { requests.of(resource) }
}

impl QuotaUsage {
    pub fn used(&self, queue: &str, flavor: &Name, resource: &Name) -> Amount {
        self.0.get(queue).and_then(|usage| usage.used.get(&(flavor.clone(), resource.clone()))).copied().unwrap_or(0)
    }

    pub fn holders(&self, queue: &str) -> impl Iterator<Item = &WorkloadKey> {
        self.0.get(queue).into_iter().flat_map(|usage| &usage.holders)
    }

    pub fn holder_count(&self, queue: &str) -> usize {
        self.0.get(queue).map_or(0, |usage| usage.holders.len())
    }

    pub fn all_holders(&self) -> impl Iterator<Item = &WorkloadKey> {
        self.0.values().flat_map(|usage| &usage.holders)
    }

    /// Charges the pod's reservation, or refunds it.
    pub(super) fn update(
        &mut self,
        update: Update,
        pod: &WorkloadKey,
        reservation: &QuotaReservation,
        requests: &Requests,
    ) {
        let usage = self.0.entry(Name::from(&reservation.cluster_queue)).or_default();
        for (resource, flavor) in &reservation.flavors {
            *usage.used.entry((flavor.into(), resource.into())).or_default() +=
                update.signed(charge_for(requests, resource));
        }
        match update {
            Update::Add => usage.holders.insert(pod.clone()),
            Update::Remove => usage.holders.remove(pod),
        };
        if usage.holders.is_empty() {
            self.0.remove(reservation.cluster_queue.as_str());
        }
    }
}
