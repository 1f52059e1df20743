//! The gangs that hold quota in each queue, as a search for victims reads them.

use std::{cell::RefCell, cmp::Reverse, collections::BTreeMap, rc::Rc};

use crate::{
    fleet::{
        plan::pods::Trial,
        state::{Demand, MemberId},
    },
    model::{Revision, WorkloadKey},
};

pub struct Holder {
    pub members: Vec<WorkloadKey>,
    pub queue: MemberId,
    pub demand: Demand,
    pub priority: i32,
    pub arrival: Revision,
    admission_order: u64,
}

impl Holder {
    /// The least is the first to be evicted: the lowest priority, and then the latest admission.
    pub fn rank(&self) -> (i32, Reverse<u64>, Reverse<Revision>) {
        (self.priority, Reverse(self.admission_order), Reverse(self.arrival))
    }
}

/// A queue's list is made when it is first read, and serves every search until the trial changes that queue.
#[derive(Default)]
pub struct Holders(RefCell<BTreeMap<MemberId, Rc<[Rc<Holder>]>>>);

impl Holders {
    /// In order of [`Holder::rank`].
    pub fn of(&self, trial: &Trial<'_>, queue: MemberId) -> Rc<[Rc<Holder>]> {
        self.0.borrow_mut().entry(queue).or_insert_with(|| list(trial, queue)).clone()
    }

    pub fn forget(&mut self, queue: MemberId) {
        self.0.get_mut().remove(&queue);
    }
}

fn list(trial: &Trial<'_>, queue: MemberId) -> Rc<[Rc<Holder>]> {
    let mut by_leader = BTreeMap::new();
    for (key, reservation, admission_order) in trial.holders(&trial.tree.shape.members[queue].name) {
        let Some((stored, pod)) = trial.fleet.pod(key) else { continue };
        let holder =
            by_leader.entry(trial.fleet.gang_leader(key, pod).unwrap_or_else(|| key.clone())).or_insert(Holder {
                members: vec![],
                queue,
                demand: Demand::new(),
                priority: i32::MIN,
                arrival: stored.created,
                admission_order,
            });
        holder.members.push(key.clone());
        holder.priority = holder.priority.max(trial.fleet.queue_order(stored, pod).priority.0);
        holder.arrival = holder.arrival.min(stored.created);
        holder.admission_order = holder.admission_order.min(admission_order);
        for (slot, amount) in trial.tree.demand_of(reservation, &pod.requirements).into_iter().flat_map(|it| it.1) {
            *holder.demand.entry(slot).or_default() += amount;
        }
    }
    let mut holders: Vec<_> = by_leader.into_values().map(Rc::new).collect();
    holders.sort_by_key(|holder| holder.rank());
    holders.into()
}
