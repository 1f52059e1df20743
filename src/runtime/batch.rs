//! Deciding one batch, which is the part of a write that takes processor time.
//!
//! A batch has four phases: deadlines, silence, commands and the backlog. Each has a time slice of its own, so that none
//! can starve another. What a phase has no time for stays due, or goes to the backlog.
//!
//! The slices set the latency of everything that arrives meanwhile. Committing a decision takes about twice as long as
//! making it, and a new write can find one batch committing and the next already decided. A slice of 10 ms therefore
//! keeps a write waiting for up to about 50 ms.

use std::{
    cell::Cell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use tracing::Span;

use super::{
    error::Error,
    leases::TargetKey,
    queue::{Heartbeat, Maintenance, Work},
    uptime,
};
use crate::{
    fleet::{Action, Batch, Event, Failure, Fleet, Liveness, Outcome},
    model::{ObjectKey, Revision, Time},
    proto as pb,
    store::{Head, PendingCommit},
};

const SLICE: Duration = Duration::from_millis(10);
/// No command is begun after [`SLICE`], since it is better off in the next batch than in the backlog. The last one to
/// begin has the rest of this.
const COMMANDS_SLICE: Duration = Duration::from_millis(15);
/// The slice of an older backlog, in a batch that a caller or an eviction is waiting for.
const SHORT_SLICE: Duration = Duration::from_millis(4);

/// The time that a phase has.
#[derive(Clone, Copy)]
enum Slice {
    Until(Instant),
    /// It begins when the phase first looks at the time. A scan that goes on must first find its placements again, which
    /// takes longer the more reports it covers. If that used up the slice, a scan that had fallen behind would test one
    /// placement a batch, and fall further behind.
    FromFirstLook(Duration),
}

impl Slice {
    fn is_over(slice: &Cell<Self>) -> bool {
        match slice.get() {
            Self::Until(end) => Instant::now() > end,
            Self::FromFirstLook(length) => {
                slice.set(Self::Until(Instant::now() + length));
                false
            }
        }
    }
}

/// All that a batch is decided from.
pub struct Input {
    /// Its `now` is the batch's time.
    pub head: Head,
    /// The fleet at `head`.
    pub fleet: Fleet,
    /// The replica's [`fresh_since`](super::published::Published::fresh_since).
    pub fresh_since: Time,
    pub work: Work,
    /// With this, the batch sets and lifts the taints of silence. It must have been read under the lock.
    pub liveness: Option<Liveness>,
}

pub struct Decided {
    /// The head that it was decided on.
    pub base: Head,
    /// The head that it leads to.
    pub head: Head,
    pub fleet: Fleet,
    pub events: Vec<Event>,
    /// `None` if there is nothing to store.
    pub commit: Option<PendingCommit>,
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

/// Also gives back the writes that there was no time to begin. `None` if it panicked, which its callers learn from their
/// dropped replies.
pub fn decide(input: Input) -> Option<(Decided, Work)> {
    let decided = catch_unwind(AssertUnwindSafe(|| run_phases(input)));
    if decided.is_err() {
        tracing::error!("a batch panicked, and stored nothing");
    }
    decided.ok()
}

/// The same, off tokio's workers.
pub async fn decide_on_blocking_thread(input: Input) -> Option<(Decided, Work)> {
    tokio::task::spawn_blocking(|| decide(input)).await.ok()?
}

fn run_phases(Input { head: base, fleet: before, fresh_since, mut work, liveness }: Input) -> (Decided, Work) {
    let slice = Cell::new(Slice::Until(Instant::now()));
    let begin_slice = |length: Duration| slice.set(Slice::Until(Instant::now() + length));
    let out_of_time = || Slice::is_over(&slice);
    let mut batch = Batch::new(before.clone(), base.now, &out_of_time);

    // Deadlines come before commands, so that a command sees the fleet as it should be at the batch's time.
    begin_slice(SLICE);
    batch.fire_deadlines();
    if let Some(liveness) = &liveness {
        begin_slice(SLICE);
        batch.judge(liveness);
    }

    work.writes.retain(|write| !write.reply.is_closed());
    begin_slice(COMMANDS_SLICE);
    let last_start = Instant::now() + SLICE;
    let mut outcomes = Vec::with_capacity(work.writes.len());
    while (outcomes.is_empty() || Instant::now() < last_start)
        && let Some(write) = work.writes.get(outcomes.len())
    {
        outcomes.push(write.span.in_scope(|| batch.run(&write.command).map_err(into_error)));
    }
    let not_begun = Work { writes: work.writes.split_off(outcomes.len()), ..Work::default() };

    // This phase also runs the scan that the batch's status reports share, which is deferred if it is cut short.
    let had_deadline = before.next_deadline().is_some_and(|deadline| deadline <= base.now);
    let is_awaited = work.has_callers() || had_deadline;
    slice.set(Slice::FromFirstLook(if is_awaited && before.has_backlog() { SHORT_SLICE } else { SLICE }));
    batch.drain_backlog();
    let (fleet, events) = batch.finish();

    let (heard, unknown) = sort_heartbeats(&before, &work.heartbeats);
    let forgotten = &forgotten(&work) - &heard;
    let uptime = uptime::extend(base.uptime, fresh_since, base.now);
    let must_commit = !events.is_empty()
        || !heard.is_empty()
        || !forgotten.is_empty()
        || work.wants(Maintenance::Probe)
        || (work.wants(Maintenance::RecordUptime) && uptime::is_due(base.uptime, uptime.until));
    let commit = must_commit
        .then(|| PendingCommit::new(base, uptime, (&before, &fleet), &events, &heard).forgetting(&forgotten));
    let head = commit.as_ref().map_or(base, |commit| commit.head);
    (Decided { base, head, fleet, events, commit, answers: Answers { work, outcomes, unknown } }, not_begun)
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

/// The targets that callers have asked Berth to stop watching.
fn forgotten(work: &Work) -> BTreeSet<TargetKey> {
    let named = work.writes.iter().filter_map(|write| match &write.command.action {
        Action::Forget(targets) => Some(targets),
        _ => None,
    });
    named.flatten().cloned().collect()
}

/// The targets that exist, and for each caller those that do not.
fn sort_heartbeats(fleet: &Fleet, heartbeats: &[Heartbeat]) -> (BTreeSet<TargetKey>, Vec<Vec<pb::ObjectRef>>) {
    let mut heard = BTreeSet::new();
    let mut answers = Vec::new();
    for Heartbeat { targets, .. } in heartbeats {
        let (known, unknown): (Vec<_>, Vec<_>) =
            targets.iter().cloned().partition(|(kind, name)| fleet.has_target(*kind, name));
        heard.extend(known);
        answers
            .push(unknown.into_iter().map(|(kind, name)| ObjectKey::global(kind.kind(), name).to_message()).collect());
    }
    (heard, answers)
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

    pub fn send(self, revision: Revision) {
        let Work { writes, heartbeats, maintenance } = self.work;
        for (write, outcome) in writes.into_iter().zip(self.outcomes) {
            let _ = write.reply.send(outcome);
        }
        for (Heartbeat { reply, .. }, unknown) in heartbeats.into_iter().zip(self.unknown) {
            let _ = reply.send(Ok(pb::HeartbeatResponse { unknown, revision: revision.0 }));
        }
        for (_, reply) in maintenance {
            let _ = reply.send(Ok(()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_comes_before_the_first_look_is_not_counted() {
        let slice = Cell::new(Slice::FromFirstLook(Duration::ZERO));
        assert!(!Slice::is_over(&slice));
        let Slice::Until(end) = slice.get() else { panic!("the slice has not begun") };
        while Instant::now() <= end {}
        assert!(Slice::is_over(&slice));
    }
}
