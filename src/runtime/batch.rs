//! Deciding one batch, which is the part of a write that takes processor time.

use std::{
    cell::Cell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use tracing::Span;

use super::{
    Error, liveness,
    queue::{Chore, Heartbeat, Work},
};
use crate::{
    fleet::{Batch, Event, Failure, Fleet, Liveness, Outcome},
    model::{Name, ObjectKey, Revision, TargetKind, Time},
    proto as pb,
    store::{Head, LastHeartbeat, PendingCommit},
};

/// How long each of deadlines, silence, commands and the backlog may take before decisions are put off. Each has its
/// own allowance, so that none can starve another.
const PHASE: Duration = Duration::from_millis(40);
/// No command is begun later than this into its phase: it is better off in the next batch than in the backlog.
const LAST_START: Duration = Duration::from_millis(20);

pub struct Decided {
    /// The head that it was decided on, and the one that it leads to.
    pub base: Head,
    pub head: Head,
    pub fleet: Fleet,
    pub events: Vec<Event>,
    /// `None` if there is nothing to store.
    pub draft: Option<PendingCommit>,
    pub answers: Answers,
}

/// What the callers will be told if the batch commits.
pub struct Answers {
    work: Work,
    /// One for each write.
    outcomes: Vec<Result<Outcome, Error>>,
    /// For each heartbeat, the targets that do not exist.
    unknown: Vec<Vec<pb::ObjectRef>>,
}

/// `None` if it panicked, which its callers learn from their dropped replies.
pub fn here<T>(deciding: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(deciding))
        .inspect_err(|_| tracing::error!("a batch panicked, and stored nothing"))
        .ok()
}

/// The same, off tokio's workers.
pub async fn elsewhere<T: Send + 'static>(deciding: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::task::spawn_blocking(|| here(deciding)).await.ok()?
}

/// `before` is the fleet at `head`. With `stored`, the heartbeats read under the lock, silence is judged. Also gives
/// back the writes that there was no time for.
pub fn decide(
    before: &Fleet,
    fresh_since: Time,
    head: Head,
    mut work: Work,
    stored: Option<Vec<LastHeartbeat>>,
) -> (Decided, Work) {
    let (heard, unknown) = sort_heartbeats(before, &work.heartbeats);
    let (presence, resumed) = liveness::presence(head, fresh_since);

    let phase_began = Cell::new(Instant::now());
    let out_of_time = || phase_began.get().elapsed() > PHASE;
    let mut batch = Batch::new(before.clone(), head.now, &out_of_time);
    batch.fire_deadlines();
    if let Some(stored) = stored {
        phase_began.set(Instant::now());
        batch.judge(&Liveness { resumed, heard: with_latest(stored, &heard, head.now) });
    }

    phase_began.set(Instant::now());
    work.writes.retain(|write| !write.reply.is_closed());
    let mut outcomes = Vec::with_capacity(work.writes.len());
    while (outcomes.is_empty() || phase_began.get().elapsed() < LAST_START)
        && let Some(write) = work.writes.get(outcomes.len())
    {
        outcomes.push(write.span.in_scope(|| batch.run(&write.command).map_err(into_error)));
    }
    let not_begun = Work { writes: work.writes.split_off(outcomes.len()), ..Work::default() };

    phase_began.set(Instant::now());
    batch.drain_backlog();
    let (fleet, events) = batch.finish();

    let must_attend = work.wants(Chore::Attend) && liveness::is_worth_storing(head.uptime, presence);
    let draft = (!events.is_empty() || !heard.is_empty() || must_attend)
        .then(|| PendingCommit::new(head, presence, (before, &fleet), &events, &heard));
    let (base, head) = (head, draft.as_ref().map_or(head, |draft| draft.head));
    (Decided { base, head, fleet, events, draft, answers: Answers { work, outcomes, unknown } }, not_begun)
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

/// The targets that exist, and for each caller those that do not.
fn sort_heartbeats(fleet: &Fleet, heartbeats: &[Heartbeat]) -> (BTreeSet<(TargetKind, Name)>, Vec<Vec<pb::ObjectRef>>) {
    let (mut heard, mut answers) = (BTreeSet::new(), Vec::new());
    for Heartbeat { targets, .. } in heartbeats {
        let (known, unknown): (Vec<_>, Vec<_>) =
            targets.iter().cloned().partition(|(kind, name)| fleet.has_target(*kind, name));
        heard.extend(known);
        answers
            .push(unknown.into_iter().map(|(kind, name)| ObjectKey::global(kind.kind(), name).to_message()).collect());
    }
    (heard, answers)
}

fn with_latest(mut stored: Vec<LastHeartbeat>, latest: &BTreeSet<(TargetKind, Name)>, now: Time) -> Vec<LastHeartbeat> {
    stored.retain(|(kind, name, _)| !latest.contains(&(*kind, name.clone())));
    stored.extend(latest.iter().map(|(kind, name)| (*kind, name.clone(), now)));
    // The table gives its rows in no set order, and events must not depend on one.
    stored.sort_unstable();
    stored
}

impl Answers {
    /// The spans of the calls that wrote.
    pub fn spans(&self) -> impl ExactSizeIterator<Item = &Span> {
        self.work.writes.iter().map(|write| &write.span)
    }

    /// For a batch that is to be decided again.
    pub fn into_work(self) -> Work {
        self.work
    }

    /// A batch that fails takes its refusals with it, since they may rest on a neighbour's write.
    pub fn send(self, committed: &Result<Revision, Error>) {
        let Work { writes, heartbeats, chores } = self.work;
        for (write, outcome) in writes.into_iter().zip(self.outcomes) {
            let _ = write.reply.send(committed.clone().and(outcome));
        }
        for (Heartbeat { reply, .. }, unknown) in heartbeats.into_iter().zip(self.unknown) {
            let _ =
                reply.send(committed.clone().map(|revision| pb::HeartbeatResponse { unknown, revision: revision.0 }));
        }
        for (_, reply) in chores {
            let _ = reply.send(committed.clone().map(drop));
        }
    }
}
