//! Deciding one batch. This is the part of a write that takes processor time, so it runs off tokio's workers.

use std::{
    cell::Cell,
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use tracing::Span;

use super::{
    Error, Published, liveness,
    queue::{Chore, Heartbeat, Reply, Work, Write},
};
use crate::{
    fleet::{Batch, Event, Failure, Fleet, Liveness, Outcome},
    messages as pb,
    model::{Name, ObjectKey, Revision, TargetKind, Time},
    store::{Draft, Head, Heard},
};

/// How long each of deadlines, silence, commands and the backlog may take before decisions are put off. Each has its
/// own allowance, so that none can starve another.
const PHASE: Duration = Duration::from_millis(40);
/// No command is begun later than this into its phase: it is better off in the next batch than in the backlog.
const LAST_START: Duration = Duration::from_millis(20);

pub struct Decided {
    pub fleet: Fleet,
    pub events: Vec<Event>,
    /// `None` if there is nothing to store.
    pub draft: Option<Draft>,
    pub answers: Answers,
    pub not_begun: VecDeque<Write>,
}

/// What the callers will be told if the batch commits.
pub struct Answers {
    writes: Vec<(Span, Reply<Outcome>, Result<Outcome, Error>)>,
    heartbeats: Unknown,
    chores: Vec<(Chore, Reply<()>)>,
}

/// `base` is the state at the locked `head`. With `stored`, the heartbeats read under that lock, silence is judged.
pub fn decide(base: &Published, head: Head, work: Work, stored: Option<Vec<Heard>>) -> Decided {
    let attends = work.wants(Chore::Attend);
    let Work { writes: mut not_begun, heartbeats, chores } = work;
    let (heard, heartbeats) = sort_heartbeats(&base.fleet, heartbeats);
    let (presence, resumed) = liveness::presence(head, base.fresh_since);

    let phase_began = Cell::new(Instant::now());
    let out_of_time = || phase_began.get().elapsed() > PHASE;
    let mut batch = Batch::new(base.fleet.clone(), head.now, &out_of_time);
    batch.fire_deadlines();
    if let Some(stored) = stored {
        phase_began.set(Instant::now());
        batch.judge(&Liveness { resumed, heard: with_latest(stored, &heard, head.now) });
    }

    phase_began.set(Instant::now());
    let mut writes = Vec::with_capacity(not_begun.len());
    while (writes.is_empty() || phase_began.get().elapsed() < LAST_START)
        && let Some(Write { command, span, reply, .. }) = not_begun.pop_front()
    {
        if !reply.is_closed() {
            let outcome = span.in_scope(|| batch.run(&command).map_err(into_error));
            writes.push((span, reply, outcome));
        }
    }

    phase_began.set(Instant::now());
    batch.drain_backlog();
    let (fleet, events) = batch.finish();

    let must_attend = attends && liveness::is_worth_storing(head.presence, presence);
    let draft = (!events.is_empty() || !heard.is_empty() || must_attend)
        .then(|| Draft::new(head, presence, (&base.fleet, &fleet), &events, &heard));
    Decided { fleet, events, draft, answers: Answers { writes, heartbeats, chores }, not_begun }
}

fn into_error(failure: Failure) -> Error {
    match failure {
        Failure::Refused(refusal) => Error::Refused(refusal),
        Failure::Panicked => {
            tracing::error!("a command panicked, and changed nothing");
            Error::Internal
        }
    }
}

type Unknown = Vec<(Reply<pb::HeartbeatResponse>, Vec<pb::ObjectRef>)>;

/// The targets that exist, and for each caller those that do not.
fn sort_heartbeats(fleet: &Fleet, heartbeats: Vec<Heartbeat>) -> (BTreeSet<(TargetKind, Name)>, Unknown) {
    let mut heard = BTreeSet::new();
    let answers = heartbeats.into_iter().map(|Heartbeat { targets, reply }| {
        let (known, unknown): (Vec<_>, Vec<_>) =
            targets.into_iter().partition(|(kind, name)| fleet.has_target(*kind, name));
        heard.extend(known);
        let reference = |(kind, name): (TargetKind, Name)| {
            ObjectKey { kind: kind.kind(), namespace: Name::default(), name }.to_message()
        };
        (reply, unknown.into_iter().map(reference).collect())
    });
    let answers = answers.collect();
    (heard, answers)
}

fn with_latest(mut stored: Vec<Heard>, latest: &BTreeSet<(TargetKind, Name)>, now: Time) -> Vec<Heard> {
    stored.retain(|(kind, name, _)| !latest.contains(&(*kind, name.clone())));
    stored.extend(latest.iter().map(|(kind, name)| (*kind, name.clone(), now)));
    // The table gives its rows in no set order, and events must not depend on one.
    stored.sort_unstable();
    stored
}

impl Answers {
    /// The spans of the calls that wrote.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = &Span> {
        self.writes.iter().map(|(span, ..)| span)
    }

    /// A batch that fails takes its refusals with it, since they may rest on a neighbour's write.
    pub fn send(self, committed: &Result<Revision, Error>) {
        for (_, reply, outcome) in self.writes {
            let _ = reply.send(committed.clone().and(outcome));
        }
        for (reply, unknown) in self.heartbeats {
            let _ =
                reply.send(committed.clone().map(|revision| pb::HeartbeatResponse { unknown, revision: revision.0 }));
        }
        for (_, reply) in self.chores {
            let _ = reply.send(committed.clone().map(drop));
        }
    }
}
