//! The rules of `docs/rules.md`, `docs/failover.md` and `docs/queues.md`, written again as plainly as they can be. There
//! is no index, no backlog and no code shared with the engine: every question is answered by reading every object.

mod admission;
mod candidates;
mod cluster_scores;
mod eviction;
mod groups;
mod limit_ranges;
mod lost;
mod moves;
mod nodes;
mod placements;
mod pods;
mod quota;
mod reports;
mod resize;
mod selectors;
mod silence;
mod spread;
mod taints;
mod updates;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use self::{admission::AdmittedPod, lost::LostClusters, moves::Move, silence::Brake, taints::StoredTaint};
pub use self::{eviction::Stay, quota::Reservation};
use super::steps::{
    ClusterQueue, Flavor, Key, Labels, LimitRange, LocalQueue, Name, Placement, PriorityClass, RuntimeClass, SECOND,
    Selector, Settings, Status, Step, TargetKind, Tick,
};

#[derive(Clone, Default)]
pub struct Reference {
    now: Tick,
    settings: Settings,
    targets: BTreeMap<(TargetKind, Name), StoredTarget>,

    cluster_sets: BTreeMap<Name, Option<Selector>>,
    bindings: BTreeSet<Key>,
    scores: BTreeMap<Key, StoredScores>,
    placements: BTreeMap<Key, Placement>,

    namespaces: BTreeMap<Name, Labels>,
    limit_ranges: BTreeMap<Key, LimitRange>,
    runtime_classes: BTreeMap<Name, RuntimeClass>,
    priority_classes: BTreeMap<Name, PriorityClass>,
    workload_priority_classes: BTreeMap<Name, i32>,
    flavors: BTreeMap<Name, Flavor>,
    cluster_queues: BTreeMap<Name, ClusterQueue>,
    local_queues: BTreeMap<Key, LocalQueue>,
    pods: BTreeMap<Key, AdmittedPod>,
    /// How many pods have been created.
    arrivals: usize,

    /// What each workload that has been decided has: a placement's clusters, or a pod's node.
    assigned: BTreeMap<Key, BTreeMap<Name, Stay>>,
    reservations: BTreeMap<Key, Reservation>,
    /// Why each pod that the last step created has to wait.
    first_reasons: BTreeMap<Key, Name>,
    last_eviction: Option<Tick>,
    /// Each placement's unfinished moves.
    moves: BTreeMap<Key, Vec<Move>>,
    lost: BTreeMap<Key, LostClusters>,
    /// The placement of which the last step approved or ended a move, and the cluster that it reported ready.
    prompted: BTreeSet<Key>,
    ready: Option<Name>,
    /// See [`Self::orders_evictions_differently`].
    pub has_met_known_fault: bool,

    heard: BTreeMap<(TargetKind, Name), Tick>,
    reconnected: Tick,
    brakes: BTreeMap<TargetKind, Brake>,
}

#[derive(Clone, PartialEq)]
struct StoredTarget {
    labels: Labels,
    closed: bool,
    taints: Vec<StoredTaint>,
    status: Status,
}

#[derive(Clone)]
struct StoredScores {
    values: BTreeMap<Name, i32>,
    ends: Option<Tick>,
    has_expired: bool,
}

#[derive(Default)]
pub struct Decision {
    pub key: Key,
    pub state: Name,
    pub satisfied: bool,
    /// Any one of these is right.
    pub reasons: Vec<Name>,
    pub targets: BTreeMap<Name, Stay>,
    pub groups: Vec<(Name, Vec<Name>)>,
    pub reservation: Option<Reservation>,
    /// The clusters that it will fail back to, and when.
    pub displaced: Vec<(Name, Option<Tick>)>,
    /// What an approval would add, and what it would remove.
    pub proposed: Option<[Vec<Name>; 2]>,
}

/// How a placement is decided again.
#[derive(Clone, Copy, PartialEq)]
enum Redecision {
    /// OCM's choice from scratch.
    Afresh,
    /// The same, for a change of its own spec.
    AfterSpecEdit,
    /// Keeps every cluster that can stay, and replaces the rest.
    Repair,
}

/// Why a write is refused.
pub type Refusal = &'static str;

impl Reference {
    pub fn take(&mut self, step: &Step) -> Result<(), Refusal> {
        self.first_reasons.clear();
        match step {
            Step::Wait(seconds) => (0..seconds * SECOND).for_each(|_| self.tick()),
            Step::Reconnect => self.reconnected = self.now,
            Step::Heartbeats(targets) => self.change(|world| world.hear(targets)),
            write => {
                // A write is whole or absent.
                let mut written = self.clone();
                written.write(write)?;
                self.change(|world| *world = written);
            }
        }
        Ok(())
    }

    /// By namespace and name.
    pub fn decisions(&self) -> Vec<Decision> {
        let decision = |key: &Key| match self.placements.get(key) {
            Some(placement) => self.placement_decision(*key, &placement.spec),
            None => self.pod_decision(*key),
        };
        self.assigned.keys().map(decision).collect()
    }

    fn tick(&mut self) {
        self.now += 1;
        let now = Some(self.now);
        let taint_ends = self.targets.values().flat_map(|target| &target.taints).any(|taint| taint.until == now);
        if taint_ends || self.scores.values().any(|scores| scores.ends == now) {
            self.change(|world| {
                world.targets.values_mut().for_each(|target| target.taints.retain(|taint| taint.until != now));
                world.scores.values_mut().for_each(|scores| scores.has_expired |= scores.ends == now);
            });
        }
        self.meet_deadlines();
    }

    fn change(&mut self, edit: impl FnOnce(&mut Self)) {
        let before = self.clone();
        edit(self);
        let prompted = std::mem::take(&mut self.prompted);
        self.decide(&before, &prompted);
        self.ready = None;
        self.meet_deadlines();
    }

    fn meet_deadlines(&mut self) {
        while let due = self.due_workloads()
            && !due.is_empty()
        {
            self.decide(&self.clone(), &due);
        }
    }

    /// Placements go first, by name. Then come the pods that have something to give up, and last those that wait.
    fn decide(&mut self, before: &Self, due: &BTreeSet<Key>) {
        let redecided: BTreeMap<Key, _> =
            self.placements.keys().filter_map(|key| Some((*key, self.redecision(before, *key, due)?))).collect();
        // Where a turn to be evicted is free, it is for the pod that is due, not for every pod that waits for one.
        let is_passed_over = |pod: &Key| self.turn_is_free() && self.is_paced(*pod) && !due.contains(pod);
        let holders = self.pods_in_order().into_iter().filter(|pod| self.holds_anything(*pod) && !is_passed_over(pod));
        let mut workloads: Vec<Key> = redecided.keys().copied().chain(holders).collect();
        if self.settings.evictions_per_minute.is_some() && self.turn_is_free() {
            self.has_met_known_fault |= self.orders_evictions_differently(&workloads);
            workloads.sort_by_key(|key| self.overdue_since(*key));
        }
        for key in workloads {
            match redecided.get(&key) {
                Some(how) => self.decide_placement(key, *how),
                None => self.review_pod(before, key),
            }
        }
        for pod in self.pods_in_order() {
            if !self.holds_anything(pod) {
                self.schedule_pod(pod);
            }
        }
    }

    fn targets_of(&self, kind: TargetKind) -> impl Iterator<Item = (Name, &StoredTarget)> + Clone {
        self.targets.iter().filter(move |((other, _), _)| *other == kind).map(|((_, name), target)| (*name, target))
    }

    fn cluster(&self, name: Name) -> &StoredTarget {
        &self.targets[&(TargetKind::Cluster, name)]
    }

    fn targets_assigned_to(&self, workload: Key) -> impl Iterator<Item = (Name, Stay)> + Clone {
        self.assigned.get(&workload).into_iter().flatten().map(|(name, stay)| (*name, *stay))
    }
}
