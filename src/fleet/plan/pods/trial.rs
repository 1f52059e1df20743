//! The nodes and the quota as they would be if some pods had other allocations.
//!
//! A search tries many of these and keeps one, so a trial holds no events and is cheap to clone. `commit` turns the one
//! that is kept into decisions.

use std::{borrow::Cow, rc::Rc};

use imbl::OrdMap;

use super::allocation::Allocation;
use crate::{
    fleet::state::{Fleet, QuotaTree},
    model::{Body, Kind, Name, Pod, StorageClass, TargetKind, Time, WorkloadKey},
    proto::{ObjectRef, stored::QuotaReservation},
    schedule::{Objects, Resident, Targets, Update},
};

#[derive(Clone)]
pub struct Trial<'a> {
    pub fleet: &'a Fleet,
    pub now: Time,
    pub nodes: Cow<'a, Targets>,
    pub tree: QuotaTree,
    pub(super) changed: OrdMap<WorkloadKey, Rc<Allocation>>,
    /// The victims that had a place in the fleet, as their eviction left them.
    pub(super) evicted: OrdMap<WorkloadKey, Rc<Allocation>>,
    /// The `admission_order` that was last given. Those of the fleet are no higher than its revision.
    pub(super) last_admission: u64,
    has_nominated: bool,
}

impl<'a> Trial<'a> {
    pub fn new(fleet: &'a Fleet, now: Time) -> Self {
        Self {
            fleet,
            now,
            nodes: Cow::Borrowed(fleet.targets(TargetKind::Node)),
            tree: fleet.quota_tree().clone(),
            changed: OrdMap::new(),
            evicted: OrdMap::new(),
            last_admission: fleet.revision().0,
            has_nominated: false,
        }
    }

    pub fn allocation(&self, key: &WorkloadKey) -> Rc<Allocation> {
        self.changed.get(key).cloned().unwrap_or_else(|| Rc::new(self.stored(key)))
    }

    /// What it has in the fleet.
    pub(super) fn stored(&self, key: &WorkloadKey) -> Allocation {
        self.fleet.decision(key).map(|decision| Allocation::of(decision)).unwrap_or_default()
    }

    pub fn is_unchanged(&self) -> bool {
        self.changed.is_empty()
    }

    pub fn has_changed(&self, key: &WorkloadKey) -> bool {
        self.changed.contains_key(key)
    }

    pub fn is_empty(&self, key: &WorkloadKey) -> bool {
        let in_fleet = || self.fleet.decision(key).is_none_or(|it| !it.holds_anything() && !it.is_nominated());
        self.changed.get(key).map_or_else(in_fleet, |allocation| allocation.is_empty())
    }

    /// The workloads that hold quota in a cluster queue and are under no notice, each with its `admission_order`.
    pub fn holders<'s>(&'s self, queue: &'s str) -> impl Iterator<Item = (&'s WorkloadKey, &'s QuotaReservation, u64)> {
        let stored =
            self.fleet.quota().holders(queue).filter(|key| !self.changed.contains_key(*key)).filter_map(|key| {
                let summary = &self.fleet.decision(key)?.summary;
                let is_free = summary.preemption.as_ref().is_none_or(|it| it.at.is_none());
                Some((key, summary.reservation.as_ref().filter(|_| is_free)?, summary.admission_order))
            });
        let changed = self.changed.iter().filter(|(_, it)| it.is_held() && it.notice_ends().is_none());
        let changed = changed.filter_map(|(key, it)| Some((key, it.reservation.as_ref()?, it.admission_order)));
        stored.chain(changed.filter(move |(_, reservation, _)| reservation.cluster_queue == queue))
    }

    pub fn set(&mut self, key: &WorkloadKey, allocation: impl Into<Rc<Allocation>>) {
        let Some((_, pod)) = self.fleet.pod(key) else { return };
        let (old, new) = (self.allocation(key), allocation.into());
        if !old.has_same_place(&new) || (old.is_with_job, old.nominated_until) != (new.is_with_job, new.nominated_until)
        {
            let only_in = |one: &Allocation, other: &Allocation| -> Vec<Name> {
                one.nodes.keys().filter(|name| !other.nodes.contains_key(*name)).cloned().collect()
            };
            self.count(Update::Remove, pod, &old);
            if !old.nodes.keys().eq(new.nodes.keys()) {
                self.nodes.to_mut().move_workload(key, &only_in(&new, &old), &only_in(&old, &new));
            }
            self.count(Update::Add, pod, &new);
        }
        self.has_nominated |= new.nominated_until.is_some();
        self.changed.insert(key.clone(), new);
    }

    pub fn release(&mut self, key: &WorkloadKey) {
        self.set(key, self.allocation(key).released());
    }

    fn count(&mut self, update: Update, pod: &Pod, allocation: &Allocation) {
        for (node, assignment) in allocation.nodes.iter().filter(|_| !allocation.is_with_job) {
            self.nodes.to_mut().update_pods(node, update, pod, assignment.pods(), allocation.presence(pod));
        }
        if let Some(reservation) = &allocation.reservation {
            self.tree.charge(update, reservation, &pod.requirements);
        }
    }

    /// Takes the quota of some workloads out of another tree.
    pub fn refund<'k>(&self, tree: &mut QuotaTree, keys: impl IntoIterator<Item = &'k WorkloadKey>) {
        for key in keys {
            if let Some((reservation, (_, pod))) = self.allocation(key).reservation.as_ref().zip(self.fleet.pod(key)) {
                tree.charge(Update::Remove, reservation, &pod.requirements);
            }
        }
    }

    fn nominated(&self) -> impl Iterator<Item = (&WorkloadKey, Rc<Allocation>)> {
        let stored = self.fleet.deadlines().notices.iter().map(|(_, key)| key);
        let keys = stored.filter(|key| !self.changed.contains_key(*key)).chain(self.changed.keys());
        keys.map(|key| (key, self.allocation(key))).filter(|(_, allocation)| allocation.nominated_until.is_some())
    }

    pub fn may_have_notices(&self) -> bool {
        self.has_nominated || !self.fleet.deadlines().notices.is_empty()
    }

    /// Those of a preemptor's victims that are still under its notice.
    pub fn under_notice(&self, preemptor: &WorkloadKey, victims: &[ObjectRef]) -> Vec<WorkloadKey> {
        let is_under_notice = |key: &WorkloadKey| {
            let allocation = self.allocation(key);
            let notice = allocation.preemption.as_ref().filter(|it| it.at.is_some());
            notice.and_then(|it| it.preemptor.as_ref()).is_some_and(|it| WorkloadKey::from(it) == *preemptor)
        };
        victims.iter().map(WorkloadKey::from).filter(is_under_notice).collect()
    }

    /// As it will be when every notice has ended. A search for more victims starts from this, or it would count the
    /// same room twice: once for each victim under notice, and once for its preemptor.
    pub fn after_notices(&self) -> Self {
        let mut trial = self.clone();
        for (preemptor, allocation) in self.nominated() {
            self.under_notice(preemptor, &allocation.preempted).iter().for_each(|victim| trial.release(victim));
        }
        trial
    }

    /// With only what is in use now.
    pub fn without_nominations(&self) -> Self {
        let mut trial = self.clone();
        self.nominated().for_each(|(key, _)| trial.release(key));
        trial
    }
}

impl Objects for Trial<'_> {
    fn body(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Body> {
        self.fleet.body(kind, namespace, name)
    }

    fn default_storage_class(&self) -> Option<&StorageClass> {
        self.fleet.default_storage_class()
    }

    fn resident<'s>(&'s self, key: &'s WorkloadKey, node: &str) -> Option<Resident<'s>> {
        let Some(allocation) = self.changed.get(key) else { return self.fleet.resident(key, node) };
        let ((_, pod), assignment) = self.fleet.pod(key).zip(allocation.nodes.get(node))?;
        (!allocation.is_with_job).then(|| Resident {
            key,
            pod,
            count: assignment.pods(),
            presence: allocation.presence(pod),
        })
    }
}
