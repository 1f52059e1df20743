//! Bounds on what waits in a queue, by which most queues of a busy tree are passed over without a search.
//!
//! When one workload ends, the tree has room for about one more, yet every waiting workload has a claim to be tried.
//! Each test here may say yes in vain, and never says no to a workload that a search would admit or let preempt.

use crate::{
    fleet::state::{FlavorResource, Fleet, MemberId, PendingQueue, QuotaTree, charge_for},
    model::{Amount, Name, PodRequirements},
    proto::cluster_queue::preemption::Policy,
};

pub struct Bounds<'a> {
    queue: MemberId,
    /// The least that any of the workloads asks for, of each resource of which that is more than nothing.
    least: Vec<(&'a Name, Amount)>,
    highest_priority: i32,
    within_queue: Option<Policy>,
    /// The lowest among those that hold quota in the queue, if it has a policy for them.
    lowest_running: Option<i32>,
    reclaims: bool,
    /// Whether it may reclaim for a workload that would then borrow.
    reclaims_to_borrow: bool,
    /// Its head must say why it waits, and holds others back.
    is_strict: bool,
}

impl<'a> Bounds<'a> {
    /// `None` if nothing waits in the queue.
    pub fn of(fleet: &'a Fleet, queue: MemberId) -> Option<Self> {
        let name = &fleet.quota_tree().shape.members[queue].name;
        let pending: Vec<&PendingQueue> = fleet.pending().of_cluster_queue(name).map(|(_, it)| it).collect();
        let first = pending.iter().filter_map(|it| it.order.get_min()).min()?;
        let policy = fleet.cluster_queue(name)?;

        let resources = policy.groups.iter().flat_map(|group| &group.resources);
        let mut least: Vec<_> = resources.map(|resource| (resource, Amount::MAX)).collect();
        for requirements in pending.iter().flat_map(|it| it.by_requirements.keys()) {
            least.iter_mut().for_each(|(resource, least)| *least = demand(requirements, resource).min(*least));
        }
        least.retain(|(_, amount)| *amount > 0);

        let preemption = policy.preemption;
        let running = preemption.within_queue.into_iter().flat_map(|_| fleet.quota().priorities(name));
        Some(Self {
            queue,
            least,
            highest_priority: first.priority.0,
            within_queue: preemption.within_queue,
            lowest_running: running.map(|priority| fleet.queue_priority(priority)).min(),
            reclaims: preemption.reclaim.is_some(),
            reclaims_to_borrow: preemption.while_borrowing.is_some() || fleet.settings().fair_sharing.is_some(),
            is_strict: policy.strict,
        })
    }

    pub fn note_admitted(&mut self, priority: i32) {
        self.lowest_running = Some(self.lowest_running.map_or(priority, |lowest| lowest.min(priority)));
    }

    pub fn may_fit(&self, tree: &QuotaTree) -> bool {
        self.is_within(tree, |slot| tree.available(self.queue, slot).0)
    }

    pub fn may_fit_without_borrowing(&self, tree: &QuotaTree) -> bool {
        self.is_within(tree, |slot| -tree.excess(self.queue, slot))
    }

    /// Whether its head could matter even with no room: by preempting, or as that of a strict queue.
    pub fn may_act_without_room(&self, tree: &QuotaTree, has_borrower: bool) -> bool {
        let lowest_and_policy = self.lowest_running.zip(self.within_queue);
        let outranks =
            lowest_and_policy.is_some_and(|(lowest, policy)| policy.may_evict(self.highest_priority, lowest));
        // Otherwise it reclaims only quota that belongs to it, or to a cohort on its side of the tree.
        let owed = |slot| {
            let below_root = tree.shape.path(self.queue).filter(|id| tree.shape.members[*id].parent.is_some());
            below_root.map(|id| (-tree.excess(id, slot)).max(0)).sum()
        };
        self.is_strict
            || outranks
            || (self.reclaims && has_borrower && (self.reclaims_to_borrow || self.is_within(tree, owed)))
    }

    /// Whether each resource has a flavor with room for the least that is asked of it.
    fn is_within(&self, tree: &QuotaTree, room: impl Fn(FlavorResource) -> Amount) -> bool {
        self.least.iter().all(|(resource, amount)| {
            let mut slots = tree.shape.members[self.queue].limits.keys();
            slots.any(|slot| tree.shape.names[*slot].1 == **resource && *amount <= room(*slot))
        })
    }
}

/// A pod of a group may take over the quota of one that failed, and so may need none.
fn demand(requirements: &PodRequirements, resource: &str) -> Amount {
    match requirements.group {
        Some(_) => 0,
        None => charge_for(&requirements.requests, resource) * Amount::from(requirements.count),
    }
}
