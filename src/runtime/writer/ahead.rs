//! Writing ahead of the lock: decide on the head that this replica left, and commit only if it is still the head.
//!
//! That takes one round trip in place of three, and lets a batch be decided while the one before it commits. A batch
//! that is overtaken has stored and shown nothing, and its work goes back to the queue.

use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::{MAX_BATCH_WRITES, fate, must_judge, publish};
use crate::{
    fleet::{Action, Fleet},
    model::Time,
    runtime::{
        Error,
        batch::{self, Decided},
        expiry, observe,
        queue::{Chore, Queue, Work, Write},
        replica::Replica,
    },
    store::{self, CommitError, CursorStatus, Head},
};

/// A batch takes only half of a longer queue, so that there is another to decide while it commits.
const UNDIVIDED_WRITES: usize = 96;
const LIGHT_HEARTBEATS: usize = 100;
/// A heavier write could take so long to decide that it would have to be decided again.
const HEAVY_BYTES: usize = 1 << 20;

/// A batch was overtaken, or failed.
pub struct Setback;

/// Goes on from `head` until there is work that needs the lock.
pub async fn write(replica: &Replica, queue: &Queue, mut head: Head) -> Result<(), Setback> {
    while queue.wait().await {
        let Some(base) = replica.fresh().ok().filter(|base| base.position == head.position) else { break };
        let decide = async |fleet, head| decide(replica, queue, fleet, head, base.fresh_since).await;
        let mut next = decide(base.fleet.clone(), head).await;
        if next.is_none() {
            break;
        }
        while let Some(batch) = next {
            let (fleet, landed) = (batch.fleet.clone(), CancellationToken::new());
            head = batch.head;
            let landing = async {
                let _signal = landed.drop_guard_ref();
                land(replica, batch).await
            };
            let following = async {
                let has_work = landed.run_until_cancelled(queue.wait()).await?;
                if has_work { decide(fleet, head).await } else { None }
            };
            let outcome;
            (outcome, next) = tokio::join!(biased; landing, following);
            if let Err(undone) = outcome {
                // Each goes to the front, so the later goes first.
                queue.put_back(next.map(|batch| batch.answers.into_work()).unwrap_or_default());
                queue.put_back(undone);
                return Err(Setback);
            }
        }
        // The callers' answers go out before the old fleet is freed.
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// `None` if the work that is queued needs the lock.
async fn decide(replica: &Replica, queue: &Queue, fleet: Fleet, mut head: Head, fresh_since: Time) -> Option<Decided> {
    let work = queue.take(queue.mark((queue.writes() / 2).clamp(UNDIVIDED_WRITES, MAX_BATCH_WRITES)));
    if must_judge(&fleet, &work) || work.writes.iter().any(|write| write.weight > HEAVY_BYTES) {
        queue.put_back(work);
        return None;
    }
    // The commit checks this estimate against the store's clock.
    head.now = replica.store.now().max(head.now);
    if work.wants(Chore::Anticipate) && work.writes.is_empty() && work.heartbeats.is_empty() {
        head.now = expiry::imminent(&fleet, head.now).unwrap_or(head.now).max(head.now);
    }
    let is_light = is_light(&fleet, &work, head.now);
    let deciding = move || batch::decide(&fleet, fresh_since, head, work, None);
    let (batch, not_begun) = if is_light { batch::here(deciding) } else { batch::elsewhere(deciding).await }?;
    queue.put_back(not_begun);
    Some(batch)
}

/// Whether deciding costs about as little as handing it to another thread.
fn is_light(fleet: &Fleet, work: &Work, now: Time) -> bool {
    let uses_only_the_index = |write: &Write| match &write.command.action {
        Action::Place(submission) => submission.object.placement().is_none_or(|placement| !placement.uses_cel()),
        _ => false,
    };
    work.writes.len() <= 1
        && work.writes.iter().all(uses_only_the_index)
        && work.heartbeats.iter().map(|heartbeat| heartbeat.targets.len()).sum::<usize>() <= LIGHT_HEARTBEATS
        && !fleet.has_backlog()
        && fleet.next_deadline().is_none_or(|deadline| deadline > now)
}

/// Stores and answers a batch, or else gives back whatever of it is to be done again.
async fn land(replica: &Replica, batch: Decided) -> Result<(), Work> {
    expiry::sleep_until(replica, batch.head.now).await;
    let (began, spans) = (Instant::now(), observe::spans(batch.answers.spans(), &batch.events));
    let stored = store(replica, &batch).await;
    drop(spans);
    match stored {
        Ok(true) => {
            publish(replica, batch, began);
            Ok(())
        }
        Ok(false) => Err(batch.answers.into_work()),
        Err(error) => {
            batch.answers.send(&Err(error));
            Err(Work::default())
        }
    }
}

/// False if the batch is sure to have stored nothing that matters, and can be tried under the lock.
async fn store(replica: &Replica, batch: &Decided) -> Result<bool, Error> {
    let stored = match &batch.draft {
        Some(draft) => replica.store.compare_and_swap(&batch.base, draft).await,
        // A refusal, too, holds only if nobody else has written.
        None => {
            replica.store.head().await.map(|head| head.is_unchanged_since(&batch.base)).map_err(CommitError::NotStored)
        }
    };
    match stored {
        Ok(stored) => Ok(stored),
        // Another try would keep the callers waiting as long again.
        Err(CommitError::NotStored(store::Error::TimedOut)) => Err(Error::Unavailable),
        Err(CommitError::InDoubt(store::Error::TimedOut)) => Err(Error::OutcomeUnknown),
        Err(CommitError::NotStored(_)) => Ok(false),
        // Heartbeats leave no trace in the log, and may be stored twice.
        Err(CommitError::InDoubt(_)) if batch.events.is_empty() => Ok(false),
        Err(CommitError::InDoubt(error)) => {
            tracing::warn!(%error, "a commit was not confirmed");
            match fate(replica, batch.head.position).await {
                Ok(CursorStatus::Retained) => Ok(true),
                Ok(CursorStatus::Foreign) => Ok(false),
                Ok(CursorStatus::Pruned) | Err(_) => Err(Error::OutcomeUnknown),
            }
        }
    }
}
