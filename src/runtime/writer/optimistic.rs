//! Writing without the lock: decide on the head that this replica left, and commit with a compare-and-swap on it.
//!
//! That takes one round trip in place of three, and lets the next batch be decided while this one commits. At most two
//! batches are in hand: one committing, and one decided on the head that the first will leave. If the first is not stored,
//! neither has been shown to anybody, so the work of both goes back to the queue, to be done under the lock.
//!
//! A batch's time is this replica's estimate of the store's clock. The compare-and-swap also fails if that time has not
//! come, or came over a second ago, so a wrong estimate cannot fire a deadline early.

use tokio_util::sync::CancellationToken;

use super::commit::{self, CommitFailure, MAX_BATCH_WRITES};
use crate::{
    fleet::{Action, Fleet},
    model::Time,
    runtime::{
        batch::{self, Decided, Input},
        expiry,
        queue::{Maintenance, Queue, Work, Write},
        replica::Replica,
        silence,
    },
    store::{self, CommitError, Head},
};

/// A batch takes only half of a longer queue, so that there is another to decide while it commits.
const UNDIVIDED_WRITES: usize = 96;
const LIGHT_HEARTBEATS: usize = 100;

pub enum Exit {
    /// The next batch needs the lock, or the queue is closed.
    NeedsLock,
    /// Another replica wrote first, or the store failed.
    NotStored,
}

/// Writes batch after batch, starting from the head that this replica has just left.
pub async fn write(replica: &Replica, queue: &Queue, mut head: Head) -> Exit {
    while queue.wait().await {
        let Some(base) = replica.fresh().ok().filter(|base| base.position == head.position) else { break };
        let decide = async |fleet, head| decide(replica, queue, fleet, head, base.fresh_since).await;
        let mut next = decide(base.fleet.clone(), head).await;
        if next.is_none() {
            break;
        }
        while let Some(batch) = next {
            head = batch.head;
            let fleet = batch.fleet.clone();
            // Without a queued request, the backlog is worked on only for as long as that gets somewhere.
            let goes_on = !batch.events.is_empty() && has_due_work(&fleet, head.now) && !queue.is_closed();
            let committed = CancellationToken::new();
            let committing = async {
                let _signal = committed.drop_guard_ref();
                store_and_answer(replica, batch).await
            };
            let deciding = async {
                let has_work = goes_on || committed.run_until_cancelled(queue.wait()).await?;
                if has_work { decide(fleet, head).await } else { None }
            };
            let outcome;
            (outcome, next) = tokio::join!(biased; committing, deciding);
            if let Err(to_do_again) = outcome {
                queue.put_back(next.map(|batch| batch.answers.into_work()).unwrap_or_default());
                queue.put_back(to_do_again);
                return Exit::NotStored;
            }
        }
        // The callers' answers go out before the old fleet is freed.
        tokio::task::yield_now().await;
    }
    Exit::NeedsLock
}

/// `None` if the work that is queued needs the lock.
async fn decide(replica: &Replica, queue: &Queue, fleet: Fleet, mut head: Head, fresh_since: Time) -> Option<Decided> {
    let work = queue.take(queue.mark(), (queue.writes() / 2).clamp(UNDIVIDED_WRITES, MAX_BATCH_WRITES));
    // A large write could take so long to decide that its compare-and-swap would come too late.
    if silence::needs_check(&fleet, &work) || work.writes.iter().any(Write::is_large) {
        queue.put_back(work);
        return None;
    }
    head.now = replica.store.now().max(head.now);
    if work.wants(Maintenance::DecideEarly) && !work.has_callers() {
        head.now = expiry::imminent(&fleet, head.now).unwrap_or(head.now).max(head.now);
    }
    let is_light = is_light(&fleet, &work, head.now);
    let input = Input { head, fleet, fresh_since, work, liveness: None };
    let (batch, not_begun) =
        if is_light { batch::decide(input) } else { batch::decide_on_blocking_thread(input).await }?;
    queue.put_back(not_begun);
    Some(batch)
}

/// Whether a batch would have something to do with nothing queued.
fn has_due_work(fleet: &Fleet, now: Time) -> bool {
    fleet.has_backlog() || fleet.next_deadline().is_some_and(|deadline| deadline <= now)
}

/// Whether deciding costs about as little as handing it to another thread.
fn is_light(fleet: &Fleet, work: &Work, now: Time) -> bool {
    let uses_only_the_index = |write: &Write| match &write.command.action {
        Action::Place(submission) => submission.object.placement().is_none_or(|placement| !placement.uses_cel()),
        _ => false,
    };
    work.writes.len() <= 1
        && work.writes.iter().all(uses_only_the_index)
        && work.heard().nth(LIGHT_HEARTBEATS).is_none()
        && !has_due_work(fleet, now)
}

/// If the batch is not stored, gives back whatever of it is to be done again.
async fn store_and_answer(replica: &Replica, batch: Decided) -> Result<(), Work> {
    expiry::sleep_until(replica, batch.head.now).await;
    match commit::store(replica, &batch, compare_and_swap(replica, &batch)).await {
        Ok(()) => {
            commit::acknowledge(replica, batch);
            Ok(())
        }
        // After a timeout, another try would keep the callers waiting as long again.
        Err(failure @ (CommitFailure::OutcomeUnknown | CommitFailure::NotStored(store::Error::TimedOut))) => {
            commit::fail(replica, batch.answers.into_work(), &failure.into());
            Err(Work::default())
        }
        Err(CommitFailure::NotStored(_)) => Err(batch.answers.into_work()),
    }
}

async fn compare_and_swap(replica: &Replica, batch: &Decided) -> Result<(), CommitError> {
    let head_was_unchanged = match &batch.commit {
        Some(pending) => replica.store.compare_and_swap(&batch.base, pending).await?,
        // A refusal, too, holds only if nobody else has written.
        None => replica.store.head().await.map_err(CommitError::NotStored)?.is_unchanged_since(&batch.base),
    };
    if head_was_unchanged { Ok(()) } else { Err(CommitError::NotStored(store::Error::Busy)) }
}
