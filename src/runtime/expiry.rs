//! Sleeps until the fleet's next deadline, and then has a batch run.
//!
//! No batch is stored before its time by the store's own clock, so waking early fires nothing. Every replica does this:
//! whichever locks the head first fires the deadline, and the others find nothing due. The backlog is worked off the
//! same way, which is how one replica finishes what another began.

use std::{sync::Arc, time::Duration};

use super::{
    error::Error,
    queue::{Maintenance, Queue},
    replica::Replica,
};
use crate::{fleet::Fleet, model::Time};

/// Keeps a long sleep true to the store's clock, should that be set.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// How early a deadline's batch is asked for, so that only its commit is left when the time comes.
const LEAD: Duration = Duration::from_millis(5);
/// A batch that spends its whole slice on costly CEL stores nothing, and yet has made progress.
const AFTER_EMPTY_BATCH: Duration = Duration::from_millis(2);
const AFTER_FAILURE: Duration = Duration::from_millis(20);
const AFTER_WRITE_FAULT: Duration = Duration::from_millis(200);

pub async fn run(replica: Arc<Replica>, queue: Arc<Queue>) {
    let mut updates = replica.updates();
    loop {
        let (position, wait) = {
            let published = updates.borrow_and_update();
            let wait = match published.fleet.next_deadline() {
                _ if published.stale => LONGEST_SLEEP,
                _ if published.fleet.has_backlog() => Duration::ZERO,
                Some(deadline) => deadline.since(replica.store.now()).min(LONGEST_SLEEP),
                None => LONGEST_SLEEP,
            };
            (published.position, wait)
        };
        let has_moved = || replica.published().position != position;
        if wait > LEAD {
            let _ = tokio::time::timeout(wait - LEAD, updates.changed()).await;
        } else if !wait.is_zero() {
            let deadline = replica.store.now().plus(wait);
            if queue.request(Maintenance::DecideEarly).await.is_err() || !has_moved() {
                sleep_until(&replica, deadline).await;
            }
        } else {
            let pause = match queue.request(Maintenance::Tick).await {
                Ok(()) if has_moved() => continue,
                Ok(()) => AFTER_EMPTY_BATCH,
                Err(Error::CannotWrite(_)) => AFTER_WRITE_FAULT,
                Err(_) => AFTER_FAILURE,
            };
            tokio::time::sleep(pause).await;
        }
    }
}

/// The fleet's next deadline, if it is near enough to wait for.
pub fn imminent(fleet: &Fleet, now: Time) -> Option<Time> {
    fleet.next_deadline().filter(|deadline| deadline.since(now) <= LEAD)
}

/// For a short wait. tokio's timer can be two milliseconds late, which is several commits' worth.
pub async fn sleep_until(replica: &Replica, time: Time) {
    let wait = time.since(replica.store.now()).min(LEAD);
    if !wait.is_zero() {
        let _ = tokio::task::spawn_blocking(move || std::thread::sleep(wait)).await;
    }
}
