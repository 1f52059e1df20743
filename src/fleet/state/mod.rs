//! The fleet: the facts that are stored, and indexes that follow from them.

mod backlog;
mod cohorts;
mod deadlines;
mod dependents;
mod gangs;
mod lookup;
mod pending;
mod pods;
mod quota;
mod replay;
mod restore;
mod specs;

use std::{
    ops::Bound,
    sync::{Arc, OnceLock},
    time::Duration,
};

use imbl::{OrdMap, ordmap::DiffItem};

use self::{
    backlog::Backlog, deadlines::Deadlines, dependents::Dependents, gangs::Gangs, pending::PendingQueues,
    quota::QuotaUsage,
};
pub use self::{
    backlog::Urgency,
    cohorts::{Demand, FlavorResource, MemberId, QuotaTree, Share},
    deadlines::PendingEviction,
    lookup::Rootless,
    pending::{PendingQueue, QueueKey, QueueOrder},
    quota::charge_for,
    restore::Restore,
    specs::{Members, PlacementsBySpec},
};
use super::cluster_change::ClusterChanges;
use crate::{
    model::{
        Decision, Kind, Name, Object, ObjectKey, PriorityClass, Revision, Settings, Target, TargetKind, Time,
        WorkloadKey,
    },
    proto::stored::{Brake, Control, Task},
    schedule::{AddOns, CelCaches, Targets},
};

/// Cloning is cheap, and a clone shares all that neither side changes.
#[derive(Clone, Default)]
pub struct Fleet {
    revision: Revision,
    objects: OrdMap<ObjectKey, Stored>,
    decisions: OrdMap<WorkloadKey, Arc<Decision>>,
    backlog: Backlog,
    /// By [`ClusterChanges::since`].
    cluster_changes: OrdMap<Revision, ClusterChanges>,
    control: Arc<Control>,

    // The rest are indexes, which follow from the above.
    settings: Arc<Settings>,
    default_priority_class: Option<PriorityClass>,
    clusters: Targets,
    nodes: Targets,
    add_ons: AddOns,
    specs: PlacementsBySpec,
    cel_caches: CelCaches,
    deadlines: Deadlines,
    dependents: Dependents,
    pending: PendingQueues,
    quota: QuotaUsage,
    /// Built when it is first read, so that a write of many queues builds it once.
    quota_tree: OnceLock<QuotaTree>,
    gangs: Gangs,
    placed: usize,
    unsatisfied: usize,
    lost: usize,
    set_aside: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub object: Object,
    /// When it was last written.
    pub revision: Revision,
    /// When it was first written, which is a pod's time of arrival.
    pub created: Revision,
}

pub struct Census {
    pub placed: usize,
    pub unsatisfied: usize,
    /// Those that had a target, and have none.
    pub lost: usize,
    pub set_aside: usize,
    pub held: usize,
    /// Deferred workloads, and deferred changes to clusters.
    pub backlog: usize,
    pub waiting_pods: usize,
}

impl Fleet {
    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn object(&self, key: &ObjectKey) -> Option<&Stored> {
        self.objects.get(key)
    }

    /// The objects of one kind in order, from `first` to the end of the kind.
    pub fn objects_from(&self, first: ObjectKey) -> impl Iterator<Item = &Stored> {
        let kind = first.kind;
        self.objects.range(first..).take_while(move |(key, _)| key.kind == kind).map(|(_, stored)| stored)
    }

    pub fn objects_of(&self, kind: Kind) -> impl Iterator<Item = &Stored> {
        self.objects_from(ObjectKey::global(kind, Name::default()))
    }

    pub fn objects_in(&self, kind: Kind, namespace: &str) -> impl Iterator<Item = &Stored> + use<'_> {
        let first = ObjectKey::new(kind, namespace, "");
        let namespace = first.namespace.clone();
        self.objects_from(first).take_while(move |stored| stored.object.key().namespace == namespace)
    }

    pub fn workload(&self, key: &WorkloadKey) -> Option<&Stored> {
        [Kind::Pod, Kind::Placement, Kind::Job].into_iter().find_map(|kind| self.object(&key.object(kind)))
    }

    pub fn decision(&self, key: &WorkloadKey) -> Option<&Arc<Decision>> {
        self.decisions.get(key)
    }

    pub fn decisions(&self, from: Bound<WorkloadKey>) -> impl Iterator<Item = (&WorkloadKey, &Arc<Decision>)> {
        self.decisions.range((from, Bound::Unbounded))
    }

    /// The decisions that are in both fleets and differ, as they were and as they are. Shared structure is skipped.
    pub fn decisions_changed_since<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = (&'a WorkloadKey, [&'a Decision; 2])> {
        earlier.decisions.diff(&self.decisions).filter_map(|item| match item {
            DiffItem::Update { old: (key, old), new: (_, new) } => Some((key, [&**old, &**new])),
            DiffItem::Add(..) | DiffItem::Remove(..) => None,
        })
    }

    pub fn targets(&self, kind: TargetKind) -> &Targets {
        match kind {
            TargetKind::Cluster => &self.clusters,
            TargetKind::Node => &self.nodes,
        }
    }

    pub fn add_ons(&self) -> &AddOns {
        &self.add_ons
    }

    pub fn specs(&self) -> &PlacementsBySpec {
        &self.specs
    }

    pub fn cel_caches(&self) -> &CelCaches {
        &self.cel_caches
    }

    pub fn deadlines(&self) -> &Deadlines {
        &self.deadlines
    }

    pub fn dependents(&self) -> &Dependents {
        &self.dependents
    }

    pub fn pending(&self) -> &PendingQueues {
        &self.pending
    }

    pub fn quota(&self) -> &QuotaUsage {
        &self.quota
    }

    pub fn quota_tree(&self) -> &QuotaTree {
        self.quota_tree.get_or_init(|| QuotaTree::of(self))
    }

    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// The deferred changes to clusters, oldest first.
    pub fn cluster_changes(&self) -> &OrdMap<Revision, ClusterChanges> {
        &self.cluster_changes
    }

    pub fn has_target(&self, kind: TargetKind, name: &str) -> bool {
        self.targets(kind).get(name).is_some()
    }

    pub fn is_silent(&self, kind: TargetKind, name: &str) -> bool {
        self.targets(kind).get(name).is_some_and(Target::is_silent)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn grace(&self) -> Duration {
        self.settings.grace
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    pub(super) fn brake(&self, kind: TargetKind) -> Option<Brake> {
        match kind {
            TargetKind::Cluster => self.control.cluster_brake,
            TargetKind::Node => self.control.node_brake,
        }
    }

    pub fn is_braked(&self, kind: TargetKind) -> bool {
        self.brake(kind).is_some()
    }

    /// When the brake lets go, if the targets that are heard now go on being heard.
    pub fn brake_release(&self, kind: TargetKind) -> Option<Time> {
        Some(self.release_after(Time::from_micros(self.brake(kind)?.calm_since?)))
    }

    /// Targets return one by one, so the last get half a grace period before a brake lets go.
    pub(super) fn release_after(&self, calm_since: Time) -> Time {
        calm_since.plus(self.grace() / 2)
    }

    /// The earliest time at which pacing allows another eviction.
    pub fn next_paced_eviction(&self) -> Time {
        let paced = self.control.last_eviction.zip(self.settings.eviction_interval);
        paced.map_or(Time::FIRST, |(last, interval)| Time::from_micros(last).plus(interval))
    }

    /// When a batch next has something to do of its own accord.
    pub fn next_deadline(&self) -> Option<Time> {
        let Deadlines { timers, upcoming, paced, notices, .. } = &self.deadlines;
        let paced = paced.get_min().map(|eviction| eviction.deadline.max(self.next_paced_eviction()));
        let upcoming = upcoming.get_min().map(|eviction| eviction.deadline);
        let failback = self.dependents.failbacks.get_min().map(|(time, ..)| *time);
        let notice = notices.get_min().map(|(time, _)| *time).filter(|end| *end != Decision::UNTIL_DELETED);
        [paced, upcoming, failback, notice, timers.get_min().map(|(time, _)| *time)].into_iter().flatten().min()
    }

    pub fn task(&self, key: &WorkloadKey) -> Option<&Task> {
        self.backlog.get(key)
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.len() > 0 || self.control.requeue.is_some() || !self.cluster_changes.is_empty()
    }

    pub fn census(&self) -> Census {
        Census {
            placed: self.placed,
            unsatisfied: self.unsatisfied,
            lost: self.lost,
            set_aside: self.set_aside,
            held: self.deadlines.held(),
            backlog: self.backlog.len() + self.cluster_changes.values().map(|changes| changes.0.len()).sum::<usize>(),
            waiting_pods: self.pending.waiting(),
        }
    }
}
