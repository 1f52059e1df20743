//! What the two writers share: waiting for the lock, learning how a commit ended, and telling everybody.

use std::time::{Duration, Instant};

use crate::{
    runtime::{
        batch::Decided,
        error::{Error, WriteFault},
        observe,
        queue::Work,
        replica::Replica,
    },
    store::{self, Commit, CommitError, CursorStatus, Position, Transaction},
    telemetry,
};

pub const MAX_BATCH_WRITES: usize = 1024;
/// A live replica may hold the lock for seconds with a very large `Apply`, so a write that is queued waits this long.
pub const MAX_LOCK_WAIT: Duration = Duration::from_secs(30);
/// After waiting this long for the lock, the replica says that it cannot write. A frozen holder is ended sooner.
const LOCK_HELD_AFTER: Duration = Duration::from_secs(5);

/// Why a batch cannot be acknowledged.
pub enum CommitFailure {
    /// It is not stored and never will be, so it may be decided again.
    NotStored(store::Error),
    /// The store could not be asked whether it has the batch.
    OutcomeUnknown,
}

impl From<CommitFailure> for Error {
    fn from(failure: CommitFailure) -> Error {
        match failure {
            CommitFailure::NotStored(error) => error.into(),
            CommitFailure::OutcomeUnknown => Error::OutcomeUnknown,
        }
    }
}

pub async fn lock(replica: &Replica, give_up: Instant) -> Result<Transaction<'_>, Error> {
    let began = Instant::now();
    let mut reconnected = false;
    loop {
        match replica.store.lock().await {
            Ok(transaction) => {
                replica.clear_write_fault(|fault| fault == WriteFault::LockHeld);
                return Ok(transaction);
            }
            Err(store::Error::Busy) if Instant::now() >= give_up => {
                return Err(Error::CannotWrite(WriteFault::LockHeld));
            }
            Err(store::Error::Busy) if began.elapsed() >= LOCK_HELD_AFTER => {
                replica.set_write_fault(WriteFault::LockHeld)
            }
            Err(store::Error::Busy) => {}
            Err(error) if error.is_worth_retrying() && !reconnected => {
                replica.store.reconnect();
                reconnected = true;
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Runs a writer's `attempt` to store a batch, under the batch's spans, and finds out how it ended.
pub async fn store(
    replica: &Replica,
    batch: &Decided,
    attempt: impl Future<Output = Result<(), CommitError>>,
) -> Result<(), CommitFailure> {
    let began = Instant::now();
    let _spans = observe::spans(batch.answers.spans(), &batch.events);
    let stored = match attempt.await {
        Ok(()) => Ok(()),
        Err(CommitError::NotStored(error)) => Err(CommitFailure::NotStored(error)),
        // Heartbeats and uptime leave no trace in the log, and it does no harm to store them twice.
        Err(CommitError::InDoubt(error)) if batch.events.is_empty() => Err(CommitFailure::NotStored(error)),
        Err(CommitError::InDoubt(error)) => resolve_in_doubt(replica, batch.head.position, error).await,
    };
    if stored.is_ok() && !batch.events.is_empty() {
        telemetry::metrics().batch(batch.answers.spans().len(), began.elapsed());
    }
    stored
}

/// Finds out whether a commit whose answer was lost is in the log.
///
/// Looking is not enough, because the commit may still be on its way. So the writer first takes the lock, which waits for
/// a transaction that holds it, and moves the head, which makes a late compare-and-swap fail. After that fence the commit
/// is in the log under its random id, or never will be.
async fn resolve_in_doubt(replica: &Replica, position: Position, cause: store::Error) -> Result<(), CommitFailure> {
    tracing::warn!(error = %cause, "a commit was not confirmed");
    replica.store.reconnect();
    let status = async {
        lock(replica, Instant::now() + MAX_LOCK_WAIT).await?.fence().await?;
        Ok::<_, Error>(replica.store.cursor_status(position).await?)
    };
    match status.await {
        Ok(CursorStatus::Retained) => Ok(()),
        Ok(CursorStatus::Foreign) => Err(CommitFailure::NotStored(cause)),
        Ok(CursorStatus::Pruned) => Err(CommitFailure::OutcomeUnknown),
        Err(error) => {
            replica.note_write_error(&error);
            Err(CommitFailure::OutcomeUnknown)
        }
    }
}

/// Shows readers and watchers a batch that the store has confirmed, and then answers its callers.
pub fn acknowledge(replica: &Replica, batch: Decided) {
    let Decided { base, head, fleet, events, commit, answers } = batch;
    if commit.is_some() {
        // A commit with no events rewrites rows in place, which a full disk may still allow.
        replica.clear_write_fault(|fault| fault != WriteFault::DiskFull || !events.is_empty());
    }
    if !events.is_empty() {
        observe::evictions(&events, replica.store.now());
        replica.advance(base.position, fleet, vec![Commit { position: head.position, time: head.now, events }]);
    }
    answers.send(head.position.revision);
}

/// Gives every caller the error. That includes those that were refused, since a refusal may rest on a neighbour's write.
pub fn fail(replica: &Replica, work: Work, error: &Error) {
    replica.note_write_error(error);
    work.fail(error);
}
