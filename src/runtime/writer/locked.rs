//! Writing under the lock: take it, catch up, decide, commit.
//!
//! This takes three round trips, and holds up other replicas while it decides. In return it cannot be overtaken, may
//! take any time, and can read heartbeats knowing that no other writer is storing one. A batch that fails here is not
//! tried again: its callers are told.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::commit::{self, MAX_BATCH_WRITES, MAX_LOCK_WAIT};
use crate::{
    runtime::{
        batch::{self, Input},
        error::Error,
        published::Published,
        queue::{Queue, Work},
        replica::Replica,
        silence,
    },
    store::{self, Head, Transaction},
};

/// A replica that is further behind than this lets the others write while it catches up.
const MAX_CATCH_UP_UNDER_LOCK: Duration = Duration::from_secs(1);

/// Writes one batch. Unless that fails, gives the head that it left.
pub async fn write(replica: &Replica, queue: &Queue) -> Option<Head> {
    // What comes after the lock is asked for waits, or it could be dated before it was made.
    let mark = queue.mark();
    match begin(replica).await {
        Ok((transaction, base)) => {
            write_batch(replica, queue, transaction, &base, queue.take(mark, MAX_BATCH_WRITES)).await
        }
        Err(error) => {
            commit::fail(replica, queue.take_all(), &error);
            None
        }
    }
}

/// The lock, and the state at the head that it guards.
async fn begin(replica: &Replica) -> Result<(Transaction<'_>, Arc<Published>), Error> {
    let give_up = Instant::now() + MAX_LOCK_WAIT;
    while Instant::now() < give_up {
        replica.fresh()?;
        let transaction = commit::lock(replica, give_up).await?;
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

async fn write_batch(
    replica: &Replica,
    queue: &Queue,
    mut transaction: Transaction<'_>,
    base: &Published,
    work: Work,
) -> Option<Head> {
    let head = transaction.head();
    let mut liveness = None;
    if silence::needs_check(&base.fleet, &work) {
        match transaction.heartbeats().await {
            Ok(stored) => liveness = Some(silence::liveness_for_batch(replica, queue, base, &head, stored, &work)),
            Err(error) => {
                commit::fail(replica, work, &error.into());
                return None;
            }
        }
    }
    let input = Input { head, fleet: base.fleet.clone(), fresh_since: base.fresh_since, work, liveness };
    let (batch, not_begun) = transaction.keep_alive(batch::decide_on_blocking_thread(input)).await?;
    queue.put_back(not_begun);

    let Some(pending) = &batch.commit else {
        commit::acknowledge(replica, batch);
        transaction.unlock().await;
        return Some(head);
    };
    if let Err(failure) = commit::store(replica, &batch, transaction.commit(pending)).await {
        commit::fail(replica, batch.answers.into_work(), &failure.into());
        return None;
    }
    let head = batch.head;
    commit::acknowledge(replica, batch);
    Some(head)
}
