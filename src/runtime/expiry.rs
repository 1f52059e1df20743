//! Sleeps until the fleet's next deadline, and then has a batch run.
//!
//! The batch decides what is due by the store's own clock, so waking early fires nothing. Every replica does this:
//! whichever locks the head first fires the deadline, and the others find nothing due. The backlog is worked off the
//! same way, which is how one replica finishes what another began.

use std::{sync::Arc, time::Duration};

use super::{
    queue::{Chore, Queue},
    replica::Replica,
};

/// Keeps a long sleep true to the store's clock, should that be set.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// tokio's timer can be this late, which is several commits' worth, so the last stretch is slept by a thread.
const TIMER_SLACK: Duration = Duration::from_millis(2);
const RETRY: Duration = Duration::from_millis(20);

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
        if wait > TIMER_SLACK {
            let _ = tokio::time::timeout(wait - TIMER_SLACK, updates.changed()).await;
        } else if !wait.is_zero() {
            let _ = tokio::task::spawn_blocking(move || std::thread::sleep(wait)).await;
        } else if queue.chore(Chore::Tick).await.is_err() || replica.published().position == position {
            tokio::time::sleep(RETRY).await;
        }
    }
}
