//! The one task that writes: it takes what is queued, and stores it in one transaction.
//!
//! A batch is decided under the head's lock, which always works, or ahead of it, which is faster but is wasted if
//! another replica writes first.

mod ahead;
mod locked;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    batch::Decided,
    observe,
    queue::{Chore, Queue, Work},
    replica::Replica,
};
use crate::{
    fleet::Fleet,
    store::{self, Commit, CursorStatus, Position},
    telemetry,
};

const MAX_BATCH_WRITES: usize = 1024;
/// How long a replica that was overtaken keeps to the lock.
const WARY: Duration = Duration::from_secs(1);

pub async fn run(replica: Arc<Replica>, queue: Arc<Queue>) {
    let mut wary_until = Instant::now();
    while queue.wait().await {
        if let Some(head) = locked::write(&replica, &queue).await
            && Instant::now() >= wary_until
            && let Err(ahead::Setback) = ahead::write(&replica, &queue, head).await
        {
            wary_until = Instant::now() + WARY;
        }
    }
}

/// A silent target loses its taint in the very batch that hears it.
fn must_judge(fleet: &Fleet, work: &Work) -> bool {
    let mut heard = work.heartbeats.iter().flat_map(|heartbeat| &heartbeat.targets);
    work.wants(Chore::Judge) || heard.any(|(kind, name)| fleet.is_silent(*kind, name))
}

/// Shows readers and watchers a batch that has been stored, and then answers its callers.
fn publish(replica: &Replica, batch: Decided, commit_began: Instant) {
    let Decided { base, head, fleet, events, answers, draft: _ } = batch;
    if !events.is_empty() {
        telemetry::metrics().batch(answers.spans().len(), commit_began.elapsed());
        observe::evictions(&events, replica.store.now());
        replica.advance(base.position, fleet, vec![Commit { position: head.position, time: head.now, events }]);
    }
    answers.send(&Ok(head.position.revision));
}

/// Whether a commit that was not confirmed is in the log. After the fence it is there, or never will be.
async fn fate(replica: &Replica, position: Position) -> Result<CursorStatus, store::Error> {
    replica.store.reconnect();
    locked::lock(replica, Instant::now() + locked::MAX_LOCK_WAIT).await?.fence().await?;
    replica.store.cursor_status(position).await
}
