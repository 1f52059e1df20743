//! Writing under the lock: take it, catch up, decide, commit.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{MAX_BATCH_WRITES, fate, must_judge, publish};
use crate::{
    runtime::{
        Error, Published, batch, observe,
        queue::{Queue, Work},
        replica::Replica,
    },
    store::{self, CommitError, CursorStatus, Head, PendingCommit, Transaction},
};

/// A live replica may hold the lock for seconds with a very large `Apply`. A frozen one is thrown out long before this.
pub const MAX_LOCK_WAIT: Duration = Duration::from_secs(30);
/// A replica that is further behind than this lets the others write while it catches up.
const MAX_CATCH_UP_UNDER_LOCK: Duration = Duration::from_secs(1);

/// Writes one batch. Unless that fails, gives the head that it left.
pub async fn write(replica: &Replica, queue: &Queue) -> Option<Head> {
    // What comes after the lock is asked for waits, or it could be dated before it was made.
    let mark = queue.mark(MAX_BATCH_WRITES);
    match begin(replica).await {
        Ok((transaction, base)) => write_batch(replica, queue, transaction, base, queue.take(mark)).await,
        Err(error) => {
            queue.take(queue.mark(usize::MAX)).fail(&error);
            None
        }
    }
}

/// The lock, and the state at the head that it guards.
async fn begin(replica: &Replica) -> Result<(Transaction<'_>, Arc<Published>), Error> {
    let give_up = Instant::now() + MAX_LOCK_WAIT;
    while Instant::now() < give_up {
        replica.fresh()?;
        let transaction = lock(replica, give_up).await?;
        let head = transaction.head().position;
        let mut base = replica.published();
        if base.position != head
            && let Ok(caught_up) = tokio::time::timeout(MAX_CATCH_UP_UNDER_LOCK, replica.catch_up()).await
        {
            base = caught_up?;
        }
        if base.position == head {
            return Ok((transaction, base));
        }
        transaction.unlock().await;
        replica.catch_up().await?;
    }
    Err(store::Error::Busy.into())
}

pub async fn lock(replica: &Replica, give_up: Instant) -> Result<Transaction<'_>, store::Error> {
    let mut reconnected = false;
    loop {
        match replica.store.lock().await {
            Err(store::Error::Busy) if Instant::now() < give_up => {}
            Err(error) if error.is_worth_retrying() && !reconnected => {
                replica.store.reconnect();
                reconnected = true;
            }
            locked => return locked,
        }
    }
}

async fn write_batch(
    replica: &Replica,
    queue: &Queue,
    mut transaction: Transaction<'_>,
    base: Arc<Published>,
    work: Work,
) -> Option<Head> {
    let heartbeats = match must_judge(&base.fleet, &work) {
        false => None,
        true => match transaction.heartbeats().await {
            Ok(heartbeats) => Some(heartbeats),
            Err(error) => {
                work.fail(&error.into());
                return None;
            }
        },
    };
    let head = transaction.head();
    let deciding = batch::elsewhere(move || batch::decide(&base.fleet, base.fresh_since, head, work, heartbeats));
    let (batch, not_begun) = transaction.keep_alive(deciding).await?;
    queue.put_back(not_begun);

    let Some(draft) = &batch.draft else {
        batch.answers.send(&Ok(head.position.revision));
        transaction.unlock().await;
        return Some(head);
    };
    let (began, spans) = (Instant::now(), observe::spans(batch.answers.spans(), &batch.events));
    let committed = commit(replica, transaction, draft).await;
    drop(spans);
    if let Err(error) = committed {
        batch.answers.send(&Err(error));
        return None;
    }
    let head = batch.head;
    publish(replica, batch, began);
    Some(head)
}

async fn commit(replica: &Replica, transaction: Transaction<'_>, draft: &PendingCommit) -> Result<(), Error> {
    let has_events = draft.head.position != transaction.head().position;
    match transaction.commit(draft).await {
        Ok(()) => Ok(()),
        Err(CommitError::NotStored(error)) => Err(error.into()),
        Err(CommitError::InDoubt(error)) => {
            tracing::warn!(%error, "a commit was not confirmed");
            // Heartbeats leave no trace in the log.
            match if has_events { fate(replica, draft.head.position).await.ok() } else { None } {
                Some(CursorStatus::Retained) => Ok(()),
                Some(CursorStatus::Foreign) => Err(Error::Unavailable),
                Some(CursorStatus::Pruned) | None => Err(Error::OutcomeUnknown),
            }
        }
    }
}
