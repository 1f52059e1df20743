//! Which workloads the queues offer in a cycle.

use std::{collections::BTreeSet, rc::Rc};

use super::{Head, Resume, Run};
use crate::{
    fleet::{
        plan::{
            pods::Gang,
            queues::{
                bounds::Bounds,
                search::{Choice, Found, Positions, Search},
            },
        },
        route::route,
        state::{MemberId, QuotaTree},
    },
    model::WorkloadKey,
    schedule::Update,
};

impl<'a> Run<'a> {
    pub(super) fn enqueue(&mut self, key: &WorkloadKey) {
        let Some(gang) = self.gang(key) else { return };
        let shape = &self.trial.tree.shape;
        if let Some(queue) = shape.queue(&gang.queue.cluster_queue).filter(|id| shape.root(*id) == self.root) {
            self.lines.entry(queue).or_default().add(gang.order.clone());
        }
    }

    pub(super) fn enqueue_all(&mut self) {
        let fleet = self.trial.fleet;
        if !std::mem::replace(&mut self.left.is_whole, true) {
            let queues = fleet.quota_tree().shape.members[self.root].queues.iter();
            self.bounds = queues.filter_map(|queue| Some((*queue, Bounds::of(fleet, *queue)?))).collect();
            self.unlisted = self.bounds.keys().copied().collect();
        }
    }

    fn list(&mut self, queue: MemberId) {
        let fleet = self.trial.fleet;
        for (key, pending) in fleet.pending().of_cluster_queue(&fleet.quota_tree().shape.members[queue].name) {
            let Ok(policy) = route(fleet, key) else { continue };
            let line = self.lines.entry(queue).or_default();
            match policy.strict {
                true => line.add_all(&pending.order, false),
                false => pending.by_requirements.values().for_each(|alike| line.add_all(alike, true)),
            }
        }
    }

    /// The queues that have a head, in two lists. Those in the second can only borrow what room there is. `None` if
    /// no head could be admitted or preempt.
    ///
    /// The bounds know nothing of arrivals and victims, so while there are any, every queue is in the first.
    pub(super) fn offering_queues(&self) -> Option<(Vec<MemberId>, Vec<MemberId>)> {
        let listed = self.lines.iter().filter(|(_, line)| line.head().is_some()).map(|(queue, _)| *queue);
        let queues: BTreeSet<MemberId> = listed.chain(self.unlisted.iter().copied()).collect();
        if self.has_evicted || !self.left.arrivals.is_empty() || self.bounds.is_empty() {
            return (!queues.is_empty()).then(|| (queues.into_iter().collect(), vec![]));
        }
        let tree = &self.trial.tree;
        let may_move = !self.able(tree, Bounds::may_fit).is_disjoint(&queues);
        let first = may_move.then(|| self.able(tree, Bounds::may_fit_without_borrowing))?;
        Some(queues.into_iter().partition(|queue| first.contains(queue)))
    }

    /// The queues in which some workload might fit in the given sense, or might do something even if none does.
    fn able(&self, tree: &QuotaTree, fits: fn(&Bounds<'a>, &QuotaTree) -> bool) -> BTreeSet<MemberId> {
        let has_borrower = tree.shape.members[self.root].queues.iter().any(|queue| tree.borrows(*queue));
        let able = self.bounds.iter().filter(|(_, it)| fits(it, tree) || it.may_act_without_room(tree, has_borrower));
        able.map(|(queue, _)| *queue).collect()
    }

    /// Whether these heads, which go first since they need not borrow, will leave nothing for anyone. The others then
    /// need no search. They cannot be put off otherwise: which heads meet in a cycle is part of Kueue's answer.
    pub(super) fn will_exhaust(&self, heads: &[Head<'a>]) -> bool {
        let mut heads: Vec<_> = heads.iter().filter(|head| head.choice().is_some()).collect();
        heads.sort_by_key(|head| &head.gang.order);
        let mut tree = self.trial.tree.clone();
        for Head { queue, found, .. } in heads {
            let Found::Ready(Choice { level: 0, grant, demand, .. }) = found else { return false };
            if !grant.victims.is_empty() || self.trial.fleet.settings().fair_sharing.is_some() {
                return false;
            }
            if tree.has_room_for(*queue, demand) {
                tree.update(Update::Add, *queue, demand);
            }
        }
        self.able(&tree, Bounds::may_fit).is_empty()
    }

    pub(super) fn gang(&mut self, key: &WorkloadKey) -> Option<Rc<Gang<'a>>> {
        let fleet = self.trial.fleet;
        let leader = fleet.gang_leader(key, fleet.pod(key)?.1).unwrap_or_else(|| key.clone());
        if !self.gangs.contains_key(&leader) {
            self.gangs.insert(leader.clone(), Rc::new(Gang::of(fleet, key)?));
        }
        self.gangs.get(&leader).cloned()
    }

    /// A gang may be in line under several of its pods, and those that are left of one that has been dealt with go.
    pub(super) fn head(&mut self, queue: MemberId) -> Option<Head<'a>> {
        loop {
            if self.unlisted.remove(&queue) {
                self.list(queue);
            }
            let entry = self.lines.get(&queue)?.head()?.clone();
            let gang = self.gang(&entry.pod)?;
            let leader = &gang.leader().key;
            if self.parked.contains(leader) {
                self.lines.get_mut(&queue)?.park(&entry, gang.leader().pod.is_gang());
                continue;
            }
            let sets = if self.served.contains(leader) { vec![] } else { gang.wanting(&self.trial) };
            if sets.is_empty() {
                self.served.insert(leader.clone());
                self.left.arrivals.remove(leader);
                self.lines.get_mut(&queue)?.remove(&entry);
                continue;
            }
            // This is how an earlier run that had no time to try everyone says so.
            if self.trial.fleet.task(&entry.pod).is_some_and(|task| task.afresh) && !self.left.is_whole {
                self.enqueue_all();
                continue;
            }
            let found = Search::new(&self.trial, Some(&self.holders), &gang, &sets)?.run(&self.resume(queue, leader));
            return Some(Head {
                queue,
                policy: self.trial.fleet.cluster_queue(&gang.queue.cluster_queue)?,
                entry,
                gang,
                found,
            });
        }
    }

    /// A search goes on where it stopped, unless its workload has missed a cycle and its queue's usage has changed.
    fn resume(&self, queue: MemberId, leader: &WorkloadKey) -> Positions {
        let is_current = |it: &&Resume| {
            it.cycle + 1 == self.cycle || self.changed_in.get(&queue).is_none_or(|last| *last < it.cycle)
        };
        self.resumes.get(leader).filter(is_current).map(|resume| resume.positions.clone()).unwrap_or_default()
    }

    pub(super) fn positions(&self) -> Vec<(WorkloadKey, Positions)> {
        self.resumes.iter().map(|(key, resume)| (key.clone(), resume.positions.clone())).collect()
    }
}
