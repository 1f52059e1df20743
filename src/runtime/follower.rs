//! Keeps the published state up with what other replicas commit, and says when it cannot.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::{
    error::{Error, WriteFault},
    replica::{CatchUp, Replica},
};
use crate::store;

/// Covers a lost notification, and bounds how long an outage or its end goes unnoticed.
const POLL: Duration = Duration::from_millis(200);
/// Loading is costly, so one that fails is not tried at every poll.
const PAUSE_AFTER_CORRUPTION: Duration = Duration::from_secs(5);

pub async fn run(replica: Arc<Replica>, mut requests: mpsc::UnboundedReceiver<CatchUp>) {
    let mut notifications = replica.store.notifications().ready_chunks(1024);
    loop {
        let mut waiting = Vec::new();
        tokio::select! {
            _ = requests.recv_many(&mut waiting, usize::MAX) => {}
            _ = notifications.next() => {}
            () = tokio::time::sleep(POLL) => {}
        }

        let mut followed = follow(&replica).await;
        if followed.as_ref().is_err_and(store::Error::is_worth_retrying) {
            replica.store.reconnect();
            followed = follow(&replica).await;
        }
        report(&replica, &followed);
        for request in waiting {
            let _ = request.send(followed.as_ref().copied().map_err(|_| Error::Unavailable));
        }
        if let Err(error) = followed {
            replica.store.reconnect();
            if let store::Error::Corrupt(_) = error {
                tracing::error!(%error, "cannot follow the store");
                tokio::time::sleep(PAUSE_AFTER_CORRUPTION).await;
            }
        }
    }
}

fn report(replica: &Replica, followed: &Result<(), store::Error>) {
    let was_stale = replica.published().stale;
    let Err(error) = followed else {
        if was_stale {
            tracing::info!("following the store again");
        }
        return replica.mark_fresh();
    };
    if !was_stale {
        tracing::warn!(%error, "cannot follow the store; reads are stale and writes fail");
    }
    if let store::Error::ReadOnly = error {
        replica.set_write_fault(WriteFault::ReadOnly);
    } else {
        // Callers are given that fault as the reason for staleness, which it no longer is.
        replica.clear_write_fault(|fault| fault == WriteFault::ReadOnly);
    }
    replica.mark_stale();
}

/// Publishes a state no older than the store's head at the time of the call.
async fn follow(replica: &Replica) -> Result<(), store::Error> {
    // Taken first, so that a head that is behind it can only mean a restore.
    let mut base = replica.published();
    let latest = replica.store.head().await?;
    if base.stale || base.write_fault.is_some() {
        replica.uptime_log().note_outage(latest.now);
    }
    replica.uptime_log().observe(latest.uptime, latest.now);
    let mut head = latest.position;
    replica.head_revision.store(head.revision.0, Ordering::Relaxed);

    while base.position != head {
        let latest = replica.published();
        if latest.position != base.position {
            // This replica's writer got there first.
            if latest.position.revision >= head.revision && head.revision > base.position.revision {
                break;
            }
            base = latest;
            head = replica.store.head().await?.position;
            continue;
        }
        let commits = match replica.store.commits(base.position, head).await {
            Err(store::Error::NotInLog) => return reload(replica).await,
            commits => commits?,
        };
        let mut fleet = base.fleet.clone();
        let replay = move || {
            commits.iter().flat_map(|commit| &commit.events).for_each(|event| fleet.apply(event));
            (fleet, commits)
        };
        let replayed = tokio::task::spawn_blocking(replay).await;
        let (fleet, commits) = replayed.map_err(|panic| store::Error::Corrupt(panic.to_string()))?;
        let reached = commits.last().map(|commit| commit.position);
        if replica.advance(base.position, fleet, commits) {
            if reached == Some(head) {
                break;
            }
            base = replica.published();
        }
    }
    Ok(())
}

async fn reload(replica: &Replica) -> Result<(), store::Error> {
    tracing::warn!("the log was restored, or pruned past this replica; loading the fleet again");
    replica.mark_stale();
    let (head, fleet) = replica.store.load().await?;
    replica.replace(head, fleet);
    Ok(())
}
