//! What the clients saw and what was done to the servers. Postgres runs on this machine, so all share one clock.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use berth::v1::{
    self as pb,
    decision::{Hold, Phase},
    watch_decisions_response::Type,
};
use prost::Message;
use smol_str::SmolStr;

use crate::{deck::Fault, fleet, support::moment};

pub type Time = SystemTime;
pub type Name = SmolStr;

/// To the microsecond, as Berth keeps times.
pub fn now() -> Time {
    UNIX_EPOCH + Duration::from_micros(UNIX_EPOCH.elapsed().unwrap().as_micros() as u64)
}

/// Zero if `later` is not.
pub fn between(earlier: Time, later: Time) -> Duration {
    later.duration_since(earlier).unwrap_or_default()
}

#[derive(Default)]
pub struct History {
    pub writes: Vec<Write>,
    /// Each taint that was sent, whether or not it landed.
    pub taints: Vec<Taint>,
    /// In the order in which they were sent.
    pub heartbeats: Vec<Heartbeat>,
    pub watches: Vec<Watch>,
    pub reads: Vec<Read>,
    /// The errors that questions met, and that no fault explains.
    pub failed_questions: Vec<String>,
    pub faults: Vec<Injection>,
    pub restores: Vec<Restore>,
    /// The last seconds as `ListHistory` gave them: each change's revision and workload.
    pub recounted: Vec<(u64, Name)>,
    /// What each replica held once all was quiet.
    pub memories: Vec<Contents>,
    /// What a new replica loaded from the tables then.
    pub stored: Contents,
}

impl History {
    /// Whether the commit at this mark was undone by a restore.
    pub fn is_lost(&self, mark: Mark) -> bool {
        self.restores.iter().any(|restore| mark.revision > restore.revision && mark.time < restore.restored)
    }

    /// Whether what was read at this mark may stem from a lost commit that its replica still remembered.
    pub fn may_be_lost(&self, mark: Mark) -> bool {
        self.restores.iter().any(|restore| mark.revision > restore.revision && mark.time < restore.recovered)
    }

    pub fn trusted_reads(&self) -> impl Iterator<Item = &Read> {
        self.reads.iter().filter(|read| !self.may_be_lost(read.mark))
    }

    pub fn acknowledged(&self) -> impl DoubleEndedIterator<Item = (&Write, &Ack)> {
        self.writes.iter().filter_map(|write| match &write.outcome {
            Outcome::Acknowledged(ack) => Some((write, ack)),
            Outcome::Overtaken | Outcome::TooDisruptive | Outcome::Unknown | Outcome::Refused(_) => None,
        })
    }

    /// The acknowledged writes, less those made between a dump and its restore.
    pub fn binding(&self) -> impl Iterator<Item = (&Write, &Ack)> {
        self.acknowledged().filter(|(write, ack)| {
            let excuses = |it: &Restore| ack.revision > it.revision && ack.time > it.dumped && write.sent < it.restored;
            !self.restores.iter().any(excuses)
        })
    }
}

/// A revision and a time. A revision alone is ambiguous, because a restore gives the lost ones out again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub revision: u64,
    pub time: Time,
}

/// One request, with all its retries.
pub struct Write {
    pub id: Name,
    pub intent: Intent,
    pub sent: Time,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub enum Intent {
    /// Stores a workload that is labelled with the write's id.
    Place,
    /// Ends the workload of this name.
    Release(Name),
    /// Creates both of `fleet::twins`.
    Twins,
    /// Overwrites the register, if it still has this revision.
    Swap(u64),
    Taint,
    /// Would empty the guarded placements, and create both of `fleet::twins`.
    Typo,
    /// Approves this version of the manual placement.
    Approve(u64),
    /// Reports this cluster ready.
    Ready(Name),
}

pub enum Outcome {
    Acknowledged(Ack),
    /// It came too late: the register had moved on, or the taint, the proposal or the handover had ended.
    Overtaken,
    /// The guard refused it.
    TooDisruptive,
    /// The run ended while it was being retried.
    Unknown,
    /// An error that no fault explains.
    Refused(String),
}

#[derive(Clone, Copy)]
pub struct Ack {
    pub revision: u64,
    pub time: Time,
    pub endpoint: usize,
}

pub struct Taint {
    pub target: Name,
    pub added: Time,
    pub until: Option<Time>,
}

pub struct Heartbeat {
    pub targets: Vec<&'static str>,
    pub sent: Time,
    pub acknowledged: Option<Time>,
}

/// One unbroken sequence of events, over however many connections.
pub struct Watch {
    /// That of the `Synced` marker, or of the event whose cursor it resumed from.
    pub start: Mark,
    pub snapshot: Option<Vec<Decision>>,
    /// Each with the time at which it arrived.
    pub changes: Vec<(Change, Time)>,
    /// That of the last event, bookmarks included.
    pub end: Mark,
    pub failure: Option<(WatchFailure, Time)>,
}

impl Watch {
    pub fn starting_at(start: Mark, snapshot: Option<Vec<Decision>>) -> Self {
        Self { start, snapshot, changes: Vec::new(), end: start, failure: None }
    }
}

#[derive(Debug)]
pub enum WatchFailure {
    Pruned,
    ForeignCursor,
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub mark: Mark,
    pub decision: Decision,
    pub ended: bool,
    pub added: Vec<Name>,
    pub removed: Vec<Name>,
}

impl From<pb::WatchDecisionsResponse> for Change {
    fn from(event: pb::WatchDecisionsResponse) -> Self {
        Self {
            mark: Mark { revision: event.revision, time: moment(event.time) },
            ended: event.r#type() == Type::Removed,
            added: event.added.iter().map(Name::from).collect(),
            removed: event.removed.iter().map(Name::from).collect(),
            decision: event.decision.expect("a change has a decision").into(),
        }
    }
}

/// What the checkers read of a decision. A long run holds a million.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    pub name: Name,
    pub version: u64,
    pub targets: Vec<Target>,
    /// The id of the write that last stored the workload.
    pub write: Name,
    /// 0 for a placement.
    pub cpu: u32,
    /// Empty if it uses none.
    pub queue: Name,
    pub has_quota: bool,
    pub awaits_failback: bool,
    /// Of all but the version.
    pub digest: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub name: Name,
    pub expires: Option<Time>,
    pub held: Hold,
    pub phase: Phase,
    /// More than 1 only for a Job.
    pub pods: u32,
}

impl Target {
    /// Whether no taint threatens it.
    pub fn is_safe(&self) -> bool {
        self.expires.is_none() && self.held == Hold::Unspecified
    }
}

impl Decision {
    /// Names are unique across namespaces, so the checkers go by name alone.
    pub fn in_name_order(decisions: Vec<pb::Decision>) -> Vec<Self> {
        let mut decisions: Vec<_> = decisions.into_iter().map(Self::from).collect();
        decisions.sort_by(|one, other| one.name.cmp(&other.name));
        decisions
    }

    pub fn holds(&self, hold: Hold) -> bool {
        self.targets.iter().any(|target| target.held == hold)
    }

    pub fn target(&self, name: &str) -> Option<&Target> {
        self.targets.iter().find(|target| target.name == name)
    }
}

impl From<pb::Decision> for Decision {
    fn from(mut decision: pb::Decision) -> Self {
        let version = std::mem::take(&mut decision.version);
        let mut digest = DefaultHasher::new();
        decision.encode_to_vec().hash(&mut digest);
        let label = |key| decision.labels.get(key).map(Name::from).unwrap_or_default();
        let target = |target: &pb::decision::Target| Target {
            name: Name::from(&target.name),
            expires: target.expires_at.map(|time| time.try_into().unwrap()),
            held: target.held(),
            phase: target.phase(),
            pods: target.replicas.max(1),
        };
        Self {
            name: Name::from(&decision.name),
            version,
            targets: decision.targets.iter().map(target).collect(),
            write: label(fleet::WRITE_LABEL),
            cpu: label(fleet::CPU_LABEL).parse().unwrap_or(0),
            queue: label(fleet::QUEUE_LABEL),
            awaits_failback: !decision.displaced.is_empty(),
            has_quota: decision.admission.is_some(),
            digest: digest.finish(),
        }
    }
}

pub struct Read {
    /// The revision that the answer speaks of, and a time before it was asked for.
    pub mark: Mark,
    pub answer: Answer,
}

pub enum Answer {
    Decisions {
        min_revision: u64,
        decisions: Vec<Decision>,
    },
    Usage {
        queue: &'static str,
        cpu: u32,
    },
    /// Whether another replica knew the runtime class that the write at the mark had just created.
    Lookup {
        class: String,
        found: bool,
    },
    Explanation {
        decision: Decision,
        /// The targets whose verdict is `Chosen`, in name order.
        chosen: Vec<Name>,
    },
    /// The pods that a lasting taint on this node would evict from it, by `Preview`.
    Forecast {
        node: &'static str,
        evicted: Vec<Name>,
    },
}

pub struct Injection {
    pub fault: Fault,
    /// The replica that it was aimed at, if it was aimed at one.
    pub victim: usize,
    pub during: Range<Time>,
    /// All the time that the run spent on it.
    pub with_recovery: Range<Time>,
}

pub struct Restore {
    /// The last one in the dump.
    pub revision: u64,
    /// When the dump was begun.
    pub dumped: Time,
    /// Every lost commit is from before this time, and every new one from after it.
    pub restored: Time,
    /// When every replica had written again.
    pub recovered: Time,
}

#[derive(Clone, Default, PartialEq)]
pub struct Contents {
    pub revision: u64,
    pub objects: Vec<berth::messages::Object>,
    pub decisions: Vec<Decision>,
}
