//! Kueue's classic preemption: whom a workload evicts for quota, in its own queue and among those that borrow.

use std::{collections::BTreeSet, rc::Rc};

use super::holders::{Holder, Holders};
use crate::{
    fleet::{
        plan::pods::{Grant, Trial},
        state::{Demand, FlavorResource, MemberId, QueueOrder, QuotaTree},
    },
    model::QueuePreemption,
    proto::{cluster_queue::preemption::Policy, preemption::Reason},
    schedule::Update,
};

pub type Chosen = Vec<(Rc<Holder>, Reason)>;

/// A workload's need for victims.
pub struct Need<'s, 'a> {
    pub trial: &'s Trial<'a>,
    pub holders: &'s Holders,
    pub queue: MemberId,
    pub policy: QueuePreemption,
    pub order: &'s QueueOrder,
    pub demand: &'s Demand,
    /// The parts of the demand that have no room.
    pub contested: &'s BTreeSet<FlavorResource>,
    /// If given, the pods must find nodes too.
    pub grant: Option<&'s Grant<'a>>,
}

/// The quota, and if need be the nodes, with some candidates gone.
pub struct Room<'s, 'a> {
    need: &'s Need<'s, 'a>,
    pub tree: QuotaTree,
    nodes: Option<Trial<'a>>,
    may_borrow: bool,
    gone: Chosen,
}

/// The order in which candidates are taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// It borrows quota that belongs on the asker's side of the tree.
    Owed,
    /// It borrows quota that the asker would have to borrow too.
    Rival,
    Own,
}

struct Candidate {
    holder: Rc<Holder>,
    class: Class,
    /// The lowest cohort that has both its queue and the asker's.
    shared: MemberId,
}

impl<'s, 'a> Need<'s, 'a> {
    /// `None` if evicting all that may be evicted would not do.
    pub fn classic_victims(&self) -> Option<Chosen> {
        let candidates = self.candidates();
        let has = |class| candidates.iter().any(|candidate| candidate.class == class);
        let is_at_quota = self.contested.iter().any(|slot| self.trial.tree.excess(self.queue, *slot) >= 0);
        let must_not_borrow = self.policy.while_borrowing.is_none();
        let attempts: &[bool] = if !(has(Class::Owed) || has(Class::Rival)) || (must_not_borrow && is_at_quota) {
            &[true]
        } else if must_not_borrow && !has(Class::Owed) {
            &[false, true]
        } else {
            &[true, false]
        };
        attempts.iter().find_map(|may_borrow| self.attempt(&candidates, *may_borrow))
    }

    /// Those of a queue's workloads that hold a contested resource, and that the asker's policy allows.
    pub fn allowed_in(&self, queue: MemberId) -> Vec<Rc<Holder>> {
        let (priority, arrival) = (self.order.priority.0, self.order.arrival);
        let Some(policy) = (if queue == self.queue { self.policy.within_queue } else { self.policy.reclaim }) else {
            return vec![];
        };
        // Most arrivals outrank nobody, and that can be told without listing who runs.
        let fleet = self.trial.fleet;
        let mut running = fleet.quota().priorities(&self.trial.tree.shape.members[queue].name);
        if policy == Policy::LowerPriority
            && self.trial.is_unchanged()
            && running.all(|it| fleet.queue_priority(it) >= priority)
        {
            return vec![];
        }
        let is_allowed = |holder: &&Rc<Holder>| {
            let is_older_equal =
                policy == Policy::LowerOrNewerEqualPriority && holder.priority == priority && holder.arrival <= arrival;
            policy.may_evict(priority, holder.priority)
                && !is_older_equal
                && self.contested.iter().any(|slot| holder.demand.contains_key(slot))
        };
        self.holders.of(self.trial, queue).iter().filter(is_allowed).cloned().collect()
    }

    fn candidates(&self) -> Vec<Candidate> {
        let (tree, shape) = (&self.trial.tree, &self.trial.tree.shape);
        let mut all = Vec::new();
        let mut add = |queue, class, shared| {
            all.extend(self.allowed_in(queue).into_iter().map(|holder| Candidate { holder, class, shared }));
        };
        add(self.queue, Class::Own, self.queue);
        let (mut left, mut is_owed) = (self.demand.clone(), false);
        for (side, shared) in shape.path(self.queue).zip(shape.path(self.queue).skip(1)) {
            is_owed |= tree.covers(side, &left);
            left.iter_mut().for_each(|(slot, amount)| *amount = (*amount - tree.spare(side, *slot)).max(0));
            let others =
                shape.members[shared].children.iter().filter(|it| **it != side && self.policy.reclaim.is_some());
            for queue in others.flat_map(|other| &shape.members[*other].queues) {
                if self.borrows_below(tree, *queue, shared) {
                    add(*queue, if is_owed { Class::Owed } else { Class::Rival }, shared);
                }
            }
        }
        all.sort_by_key(|candidate| (candidate.class, candidate.holder.rank()));
        all
    }

    /// Whether a queue, and each cohort above it short of `shared`, borrows a contested resource.
    fn borrows_below(&self, tree: &QuotaTree, queue: MemberId, shared: MemberId) -> bool {
        tree.shape.path(queue).take_while(|id| *id != shared).all(|id| tree.borrows_any(id, self.contested))
    }

    fn attempt(&self, candidates: &[Candidate], may_borrow: bool) -> Option<Chosen> {
        let mut room = Room::new(self, may_borrow);
        for Candidate { holder, class, shared } in candidates {
            let may_displace = self
                .policy
                .while_borrowing
                .is_some_and(|threshold| holder.priority < self.order.priority.0 && holder.priority <= threshold);
            let reason = match class {
                Class::Own => Reason::InClusterQueue,
                Class::Rival if may_displace => Reason::InCohortReclaimWhileBorrowing,
                Class::Rival if may_borrow => continue,
                Class::Owed | Class::Rival => Reason::InCohortReclamation,
            };
            if self.borrows_below(&room.tree, holder.queue, *shared) && room.evict(holder, reason) {
                return Some(room.fill_back());
            }
        }
        None
    }
}

impl<'s, 'a> Room<'s, 'a> {
    pub fn new(need: &'s Need<'s, 'a>, may_borrow: bool) -> Self {
        let nodes = need.grant.map(|_| need.trial.clone());
        Self { need, tree: need.trial.tree.clone(), nodes, may_borrow, gone: vec![] }
    }

    /// Says whether the asker now fits.
    pub fn evict(&mut self, holder: &Rc<Holder>, reason: Reason) -> bool {
        self.update(Update::Remove, holder);
        self.gone.push((holder.clone(), reason));
        self.fits()
    }

    /// Spares each victim without which the asker still fits, from the last but one to the first.
    pub fn fill_back(mut self) -> Chosen {
        let mut victims = std::mem::take(&mut self.gone);
        for index in (0..victims.len().saturating_sub(1)).rev() {
            self.update(Update::Add, &victims[index].0);
            match self.fits() {
                true => drop(victims.swap_remove(index)),
                false => self.update(Update::Remove, &victims[index].0),
            }
        }
        victims
    }

    fn update(&mut self, update: Update, holder: &Holder) {
        self.tree.update(update, holder.queue, &holder.demand);
        let Some(nodes) = &mut self.nodes else { return };
        for key in &holder.members {
            match update {
                Update::Add => nodes.set(key, self.need.trial.allocation(key)),
                Update::Remove => nodes.release(key),
            }
        }
    }

    fn fits(&self) -> bool {
        let Need { queue, demand, grant, .. } = *self.need;
        self.tree.has_room_for(queue, demand)
            && (self.may_borrow || self.tree.covers(queue, demand))
            && self.nodes.as_ref().zip(grant).is_none_or(|(nodes, grant)| nodes.fits(grant).is_ok())
    }
}
