//! The one task that writes: it takes what is queued, and stores it a batch at a time.
//!
//! There are two ways to write a batch. `locked` takes the head's lock and then decides, which always works.
//! `optimistic` decides first and commits with a compare-and-swap on the head, which is faster, but is wasted if another
//! replica writes in between. Both keep one contract, and `commit` holds the code for it:
//!
//! - A batch is stored whole or not at all, and only on the head that it was decided on.
//! - Nothing is shown to a reader or told to a caller, not even a refusal, until the store has confirmed that.
//! - The new state is published before the callers are answered, so a caller can read its own write.
//! - Work that was taken from the queue is either answered or put back, and is put back only if it was not stored.

mod commit;
mod locked;
mod optimistic;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{queue::Queue, replica::Replica};

/// How long a replica keeps to the lock after a compare-and-swap has failed.
const BACKOFF: Duration = Duration::from_secs(1);

pub async fn run(replica: Arc<Replica>, queue: Arc<Queue>) {
    let mut locked_until = Instant::now();
    while queue.wait().await {
        if let Some(head) = locked::write(&replica, &queue).await
            && Instant::now() >= locked_until
            && let optimistic::Exit::NotStored = optimistic::write(&replica, &queue, head).await
        {
            locked_until = Instant::now() + BACKOFF;
        }
    }
}
