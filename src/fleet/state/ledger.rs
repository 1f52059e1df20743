//! The quota in use, and who holds it.

use imbl::{OrdMap, OrdSet};

use crate::{
    model::{Amount, Name, PODS, Requests, WorkloadKey},
    proto::stored::QuotaReservation,
};

/// By cluster queue. An account outlives its queue for as long as pods hold quota in it.
#[derive(Clone, Default)]
pub struct Ledger(OrdMap<Name, Account>);

#[derive(Clone, Default)]
struct Account {
    /// By flavor, then resource.
    used: OrdMap<(Name, Name), Amount>,
    holders: OrdSet<WorkloadKey>,
}

/// What a pod takes of a resource that its queue covers.
pub fn charge_for(requests: &Requests, resource: &str) -> Amount {
    if resource == PODS { 1 } else { requests.of(resource) }
}

impl Ledger {
    pub fn used(&self, queue: &str, flavor: &Name, resource: &Name) -> Amount {
        self.0
            .get(queue)
            .and_then(|account| account.used.get(&(flavor.clone(), resource.clone())))
            .copied()
            .unwrap_or(0)
    }

    pub fn holders(&self, queue: &str) -> impl Iterator<Item = &WorkloadKey> {
        self.0.get(queue).into_iter().flat_map(|account| &account.holders)
    }

    pub fn holder_count(&self, queue: &str) -> usize {
        self.0.get(queue).map_or(0, |account| account.holders.len())
    }

    pub fn all_holders(&self) -> impl Iterator<Item = &WorkloadKey> {
        self.0.values().flat_map(|account| &account.holders)
    }

    /// Charges the pod's grant, or refunds it.
    pub(super) fn set(&mut self, pod: &WorkloadKey, reservation: &QuotaReservation, requests: &Requests, on: bool) {
        let account = self.0.entry(Name::from(&reservation.cluster_queue)).or_default();
        for (resource, flavor) in &reservation.flavors {
            *account.used.entry((flavor.into(), resource.into())).or_default() +=
                charge_for(requests, resource) * if on { 1 } else { -1 };
        }
        let _ = if on { account.holders.insert(pod.clone()) } else { account.holders.remove(pod) };
        if account.holders.is_empty() {
            self.0.remove(reservation.cluster_queue.as_str());
        }
    }
}
