//! Has a commit made when nobody else is making one.
//!
//! That records [uptime](super::uptime), without which silence would prove nothing. It is also how a replica with no
//! callers learns that it cannot write, and that it can again: the writer sets and clears the fault as it goes.

use std::{sync::Arc, time::Duration};

use super::{
    error::{Error, WriteFault},
    queue::{Maintenance, Queue},
    replica::Replica,
    uptime::{self, RECORD_INTERVAL},
};

/// While no target is watched, the store is left alone until its last commit is this old.
const IDLE_INTERVAL: Duration = Duration::from_millis(1250);
/// A connection that has just been lost fails once, and the replica is stale soon after if the store is gone.
const FAILURES_BEFORE_FAULT: u32 = 3;

pub async fn record_uptime(replica: Arc<Replica>, queue: Arc<Queue>) {
    let mut failures = 0;
    loop {
        tokio::time::sleep(RECORD_INTERVAL).await;
        // Staleness is the follower's to report, and leaves the gap in uptime that it should.
        let Ok(fault) = replica.fresh().map(|published| published.write_fault) else {
            failures = 0;
            continue;
        };
        if fault == Some(WriteFault::DiskFull) && replica.store.check_space().await.is_ok() {
            replica.clear_write_fault(|fault| fault == WriteFault::DiskFull);
        }
        let result = match fault {
            Some(_) => queue.request(Maintenance::Probe).await,
            None if is_due(&replica).await => queue.request(Maintenance::RecordUptime).await,
            None => Ok(()),
        };
        failures = if let Err(Error::Unavailable | Error::OutcomeUnknown) = result { failures + 1 } else { 0 };
        if failures >= FAILURES_BEFORE_FAULT && replica.fresh().is_ok_and(|published| published.write_fault.is_none()) {
            replica.set_write_fault(WriteFault::Other);
        }
    }
}

async fn is_due(replica: &Replica) -> bool {
    let stored = replica.uptime_log().latest();
    let now = replica.store.now();
    now.since(stored.until) >= IDLE_INTERVAL
        || (uptime::is_due(stored, now) && replica.store.has_heartbeats().await.is_ok_and(|any| any))
}
