//! Keeps the published state up with what other replicas commit, and says when it cannot.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::{
    Error,
    replica::{CatchUp, Replica},
};
use crate::store;

/// Covers a lost hint, and bounds how long an outage or its end goes unnoticed.
const POLL: Duration = Duration::from_millis(200);
/// Loading is costly, so one that fails is not tried at every poll.
const PAUSE_AFTER_CORRUPTION: Duration = Duration::from_secs(5);

pub async fn run(replica: Arc<Replica>, mut requests: mpsc::UnboundedReceiver<CatchUp>) {
    let mut hints = replica.store.notifications().ready_chunks(1024);
    loop {
        let mut waiting = Vec::new();
        tokio::select! {
            _ = requests.recv_many(&mut waiting, usize::MAX) => {}
            _ = hints.next() => {}
            () = tokio::time::sleep(POLL) => {}
        }

        let mut followed = follow(&replica).await;
        if followed.as_ref().is_err_and(store::Error::is_worth_retrying) {
            replica.store.reconnect();
            followed = follow(&replica).await;
        }
        match (&followed, replica.set_stale(followed.is_err())) {
            (Ok(()), true) => tracing::info!("following the store again"),
            (Err(error), true) => tracing::warn!(%error, "cannot follow the store; reads are stale and writes fail"),
            (_, false) => {}
        }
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

/// Publishes a state no older than the store's head at the time of the call.
async fn follow(replica: &Replica) -> Result<(), store::Error> {
    // Taken first, so that a head that is behind it can only mean a restore.
    let mut base = replica.published();
    let mut head = replica.store.head().await?.position;
    replica.head_revision.store(head.revision.0, Ordering::Relaxed);

    while base.position != head {
        let latest = replica.published();
        if latest.position != base.position {
            // This replica's writer got there first.
            if latest.position.revision >= head.revision && head.revision > base.position.revision {
                break;
            }
            (base, head) = (latest, replica.store.head().await?.position);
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
    replica.set_stale(true);
    let (head, fleet) = replica.store.load().await?;
    replica.replace(head, fleet);
    Ok(())
}
