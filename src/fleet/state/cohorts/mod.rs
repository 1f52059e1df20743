//! Kueue's arithmetic of quota in a tree of cohorts. `docs/queues.md` states it.

mod shape;
mod share;

use std::{collections::BTreeMap, sync::Arc};

use imbl::OrdMap;

use self::shape::Shape;
pub use self::{
    shape::{FlavorResource, MemberId},
    share::Share,
};
use super::{Fleet, quota::charges};
use crate::{
    model::{Amount, PodRequirements},
    proto::stored::QuotaReservation,
    schedule::Update,
};

/// Amounts of quota. An entry of zero counts as asking for the flavor.
pub type Demand = BTreeMap<FlavorResource, Amount>;

/// Every cluster queue and cohort, with what each uses. A queue with no cohort is a tree by itself. Cloning is cheap.
#[derive(Clone)]
pub struct QuotaTree {
    pub shape: Arc<Shape>,
    /// A cohort uses what its children use beyond the quota that they keep.
    used: OrdMap<(MemberId, FlavorResource), Amount>,
}

impl QuotaTree {
    pub(super) fn of(fleet: &Fleet) -> Self {
        let shape = Arc::new(Shape::of(fleet));
        let mut tree = Self { shape: shape.clone(), used: OrdMap::new() };
        for (id, queue) in shape.members.iter().enumerate().filter(|(_, member)| member.is_queue) {
            for ((flavor, resource), amount) in fleet.quota().all_used(&queue.name) {
                shape.id_of(flavor, resource).into_iter().for_each(|slot| tree.add(id, slot, *amount));
            }
        }
        tree
    }

    pub fn add(&mut self, queue: MemberId, slot: FlavorResource, mut amount: Amount) {
        for id in self.shape.path(queue) {
            if amount == 0 {
                return;
            }
            let kept = self.shape.limits(id, slot).kept();
            let used = self.used.entry((id, slot)).or_default();
            let before = (*used - kept).max(0);
            *used += amount;
            amount = (*used - kept).max(0) - before;
        }
    }

    pub fn update(&mut self, update: Update, queue: MemberId, demand: &Demand) {
        demand.iter().for_each(|(slot, amount)| self.add(queue, *slot, update.signed(*amount)));
    }

    /// Charges a reservation, or refunds it.
    pub fn charge(&mut self, update: Update, reservation: &QuotaReservation, requirements: &PodRequirements) {
        if let Some((queue, demand)) = self.demand_of(reservation, requirements) {
            self.update(update, queue, &demand);
        }
    }

    /// The queue of a reservation, and what it takes there. `None` if the queue is gone.
    pub fn demand_of(&self, held: &QuotaReservation, requirements: &PodRequirements) -> Option<(MemberId, Demand)> {
        let known = |(flavor, resource, amount)| Some((self.shape.id_of(flavor, resource)?, amount));
        Some((self.shape.queue(&held.cluster_queue)?, charges(held, requirements).filter_map(known).collect()))
    }

    pub fn used(&self, id: MemberId, slot: FlavorResource) -> Amount {
        self.used.get(&(id, slot)).copied().unwrap_or(0)
    }

    /// What it uses beyond its quota. It is negative if it uses less.
    pub fn excess(&self, id: MemberId, slot: FlavorResource) -> Amount {
        self.used(id, slot) - self.shape.limits(id, slot).quota
    }

    pub fn borrows_any<'a>(&self, id: MemberId, slots: impl IntoIterator<Item = &'a FlavorResource>) -> bool {
        slots.into_iter().any(|slot| self.excess(id, *slot) > 0)
    }

    /// The unused part of the quota that it does not lend.
    pub fn spare(&self, id: MemberId, slot: FlavorResource) -> Amount {
        (self.shape.limits(id, slot).kept() - self.used(id, slot)).max(0)
    }

    /// How much more it can use, and the member whose quota or borrowing limit sets that.
    pub fn available(&self, id: MemberId, slot: FlavorResource) -> (Amount, MemberId) {
        let (limits, used) = (self.shape.limits(id, slot), self.used(id, slot));
        let Some(parent) = self.shape.members[id].parent else { return (limits.quota - used, id) };
        let (of_parent, bound_by) = self.available(parent, slot);
        let with_parent = (limits.kept() - used).max(0) + of_parent;
        let within_limit = limits.borrowing_limit.map(|limit| limits.quota + limit - used);
        within_limit.filter(|left| *left < with_parent).map_or((with_parent, bound_by), |left| (left, id))
    }

    pub fn has_room(&self, queue: MemberId, slot: FlavorResource, amount: Amount) -> bool {
        amount <= self.available(queue, slot).0.max(0)
    }

    pub fn has_room_for(&self, queue: MemberId, demand: &Demand) -> bool {
        demand.iter().all(|(slot, amount)| self.has_room(queue, *slot, *amount))
    }

    /// Whether it can take all of a demand with no borrowing.
    pub fn covers(&self, id: MemberId, demand: &Demand) -> bool {
        demand.iter().all(|(slot, amount)| self.excess(id, *slot) + amount <= 0)
    }

    /// The first member, from the queue up, whose own quota covers an amount. It is the root if none does.
    pub fn lender(&self, queue: MemberId, slot: FlavorResource, mut amount: Amount) -> MemberId {
        let is_lender = |id: &MemberId| {
            let covers = self.excess(*id, slot) + amount <= 0;
            amount = (amount - self.spare(*id, slot)).max(0);
            covers || self.shape.members[*id].parent.is_none()
        };
        self.shape.path(queue).find(is_lender).unwrap_or(queue)
    }

    /// How far up the tree an amount must be borrowed. It is 0 within the queue's own quota.
    pub fn level(&self, queue: MemberId, slot: FlavorResource, amount: Amount) -> usize {
        self.shape.members[self.lender(queue, slot, amount)].height
    }
}
