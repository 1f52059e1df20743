//! The one task that writes: it takes what is queued, and stores it in one transaction.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Error, Published,
    batch::{self, Decided},
    observe,
    queue::{Chore, Queue, Work},
    replica::Replica,
};
use crate::{
    fleet::Fleet,
    store::{self, Commit, CommitError, Draft, Position, Standing, Transaction},
    telemetry,
};

const MAX_BATCH_WRITES: usize = 1024;
/// A live replica may hold the lock for seconds with a very large `Apply`. A frozen one is thrown out long before this.
const MAX_LOCK_WAIT: Duration = Duration::from_secs(30);
/// A replica that is further behind than this lets the others write while it catches up.
const MAX_CATCH_UP_UNDER_LOCK: Duration = Duration::from_secs(1);

pub async fn run(replica: Arc<Replica>, queue: Arc<Queue>) {
    while queue.wait().await {
        // What comes after the lock is asked for waits, or it could be dated before it was made.
        let mark = queue.mark(MAX_BATCH_WRITES);
        match begin(&replica).await {
            Ok((transaction, base)) => write_batch(&replica, &queue, transaction, base, queue.take(mark)).await,
            Err(error) => queue.take(queue.mark(usize::MAX)).fail(&error),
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

async fn lock(replica: &Replica, give_up: Instant) -> Result<Transaction<'_>, store::Error> {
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
) {
    let head = transaction.head();
    let heartbeats = match must_judge(&base.fleet, &work) {
        false => None,
        true => match transaction.heartbeats().await {
            Ok(heartbeats) => Some(heartbeats),
            Err(error) => return work.fail(&error.into()),
        },
    };
    let deciding = tokio::task::spawn_blocking(move || batch::decide(&base, head, work, heartbeats));
    let Ok(Decided { fleet, events, draft, answers, not_begun }) = transaction.keep_alive(deciding).await else {
        return tracing::error!("a batch panicked, and stored nothing");
    };
    queue.put_back(not_begun);

    let Some(draft) = draft else {
        answers.send(&Ok(head.position.revision));
        return transaction.unlock().await;
    };
    let position = draft.head.position;
    let (started, spans) = (Instant::now(), observe::spans(answers.spans(), &events));
    let committed = commit(replica, transaction, &draft).await;
    drop(spans);

    if committed.is_ok() && !events.is_empty() {
        telemetry::metrics().batch(answers.spans().len(), started.elapsed());
        observe::evictions(&events, replica.store.now());
        replica.advance(head.position, fleet, vec![Commit { position, time: head.now, events }]);
    }
    answers.send(&committed.map(|()| position.revision));
}

/// A silent target loses its taint in the very batch that hears it.
fn must_judge(fleet: &Fleet, work: &Work) -> bool {
    let mut heard = work.heartbeats.iter().flat_map(|heartbeat| &heartbeat.targets);
    work.wants(Chore::Judge) || heard.any(|(kind, name)| fleet.is_silent(*kind, name))
}

async fn commit(replica: &Replica, transaction: Transaction<'_>, draft: &Draft) -> Result<(), Error> {
    let has_events = draft.head.position != transaction.head().position;
    match transaction.commit(draft).await {
        Ok(()) => Ok(()),
        Err(CommitError::Lost(error)) => Err(error.into()),
        Err(CommitError::InDoubt(error)) => {
            tracing::warn!(%error, "a commit was not confirmed");
            // Heartbeats leave no trace in the log.
            match if has_events { fate(replica, draft.head.position).await.ok() } else { None } {
                Some(Standing::Retained) => Ok(()),
                Some(Standing::Foreign) => Err(Error::Unavailable),
                Some(Standing::Pruned) | None => Err(Error::OutcomeUnknown),
            }
        }
    }
}

/// The transaction in doubt held the lock, so it is over once the lock can be had, and the log then has its commit id
/// or never will.
async fn fate(replica: &Replica, position: Position) -> Result<Standing, store::Error> {
    replica.store.reconnect();
    lock(replica, Instant::now() + MAX_LOCK_WAIT).await?.unlock().await;
    replica.store.standing(position).await
}
