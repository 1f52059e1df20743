//! The fleet: the facts that are stored, and indexes that follow from them.

mod backlog;
mod clocks;
mod kin;
mod ledger;
mod lines;
mod lookup;
mod reach;
mod replay;
mod restore;

use std::{ops::Bound, sync::Arc, time::Duration};

use imbl::OrdMap;

use self::{backlog::Backlog, clocks::Clocks, kin::Kinship, ledger::Ledger, lines::Lines};
pub use self::{
    clocks::Term,
    kin::Kin,
    ledger::charge_for,
    lines::{LineKey, Ticket},
    reach::Reach,
    restore::Restore,
};
use crate::{
    model::{Decision, Kind, Name, Object, ObjectKey, Revision, Settings, Target, TargetKind, Time, WorkloadKey},
    proto::stored::{Brake, Control, Task},
    schedule::{AddOns, Targets},
};

/// Cloning is cheap, and a clone shares all that neither side changes.
#[derive(Clone, Default)]
pub struct Fleet {
    revision: Revision,
    objects: OrdMap<ObjectKey, Stored>,
    decisions: OrdMap<WorkloadKey, Arc<Decision>>,
    pub(super) backlog: Backlog,
    control: Arc<Control>,

    settings: Arc<Settings>,
    default_priority: Option<i32>,
    clusters: Targets,
    nodes: Targets,
    pub(super) add_ons: AddOns,
    pub(super) kinship: Kinship,
    pub(super) clocks: Clocks,
    pub(super) lines: Lines,
    pub(super) ledger: Ledger,
    unsatisfied: usize,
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
    pub unsatisfied: usize,
    pub held: usize,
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

    pub fn workload(&self, key: &WorkloadKey) -> Option<&Stored> {
        self.object(&key.object(Kind::Pod)).or_else(|| self.object(&key.object(Kind::Placement)))
    }

    pub fn decision(&self, key: &WorkloadKey) -> Option<&Arc<Decision>> {
        self.decisions.get(key)
    }

    pub fn decisions(&self, from: Bound<WorkloadKey>) -> impl Iterator<Item = (&WorkloadKey, &Arc<Decision>)> {
        self.decisions.range((from, Bound::Unbounded))
    }

    pub fn targets(&self, kind: TargetKind) -> &Targets {
        match kind {
            TargetKind::Cluster => &self.clusters,
            TargetKind::Node => &self.nodes,
        }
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
    pub fn next_turn(&self) -> Time {
        let paced = self.control.last_eviction.zip(self.settings.eviction_interval);
        paced.map_or(Time::FIRST, |(last, interval)| Time::from_micros(last).plus(interval))
    }

    /// When a batch next has something to do of its own accord.
    pub fn next_deadline(&self) -> Option<Time> {
        let paced = self.clocks.paced.get_min().map(|term| term.deadline.max(self.next_turn()));
        let running = self.clocks.running.get_min().map(|term| term.deadline);
        [paced, running, self.clocks.timers.get_min().map(|(time, _)| *time)].into_iter().flatten().min()
    }

    pub fn task(&self, key: &WorkloadKey) -> Option<&Task> {
        self.backlog.get(key)
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.len() > 0 || self.control.wake.is_some()
    }

    /// Whether all the work that was put off at or before `revision` is done.
    pub fn settled(&self, revision: Revision) -> bool {
        let mut owed_since = self.backlog.oldest().into_iter().chain(self.control.wake.as_ref().map(|wake| wake.since));
        owed_since.all(|since| since > revision.0)
    }

    pub fn census(&self) -> Census {
        let (held, backlog, waiting_pods) = (self.clocks.held(), self.backlog.len(), self.lines.waiting());
        Census { unsatisfied: self.unsatisfied, held, backlog, waiting_pods }
    }
}
