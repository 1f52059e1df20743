//! Prunes the log, in steps small enough to delay nobody.

use std::{sync::Arc, time::Duration};

use super::replica::Replica;

const INTERVAL: Duration = Duration::from_secs(1);
/// After deleting this many events there are probably more.
const LARGE_STEP: u64 = 500;
const BETWEEN_STEPS: Duration = Duration::from_millis(5);

pub async fn run(replica: Arc<Replica>, age: Duration, bytes: u64) {
    let mut pause = INTERVAL;
    loop {
        tokio::time::sleep(pause).await;
        pause = INTERVAL;
        if replica.fresh().is_ok() {
            match replica.store.prune(age, bytes).await {
                Ok(LARGE_STEP..) => pause = BETWEEN_STEPS,
                Ok(_) => {}
                Err(error) => tracing::warn!(%error, "cannot prune the log"),
            }
        }
    }
}
