//! The order and pace of a call's attempts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::replica::ReplicaConnection;

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_millis(640);

/// Never empty.
#[derive(Debug)]
pub struct Replicas {
    all: Vec<ReplicaConnection>,
    preferred: AtomicUsize,
}

impl Replicas {
    pub fn new(all: Vec<ReplicaConnection>) -> Option<Self> {
        (!all.is_empty()).then(|| Self { all, preferred: AtomicUsize::new(0) })
    }

    pub fn retries(&self) -> Retries<'_> {
        let index = self.preferred.load(Ordering::Relaxed);
        Retries { replicas: self, index, failures: 0, first_failure: None, pause: FIRST_PAUSE }
    }
}

/// Which replica one call tries next, and when.
pub struct Retries<'a> {
    replicas: &'a Replicas,
    index: usize,
    failures: usize,
    first_failure: Option<Instant>,
    pause: Duration,
}

impl<'a> Retries<'a> {
    pub fn replica(&self) -> &'a ReplicaConnection {
        &self.replicas.all[self.index]
    }

    /// Goes to the next replica: at once, unless all have just failed.
    pub async fn move_on(&mut self) {
        let count = self.replicas.all.len();
        let failed = self.index;
        self.index = (failed + 1) % count;
        self.failures += 1;
        // If another call has moved on already, its choice stands.
        let _ = self.replicas.preferred.compare_exchange(failed, self.index, Ordering::Relaxed, Ordering::Relaxed);
        if self.failures.is_multiple_of(count) {
            // The jitter keeps the clients of a restarted replica from returning together.
            tokio::time::sleep(self.pause.mul_f64(rand::random_range(0.5..1.0))).await;
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
    }

    /// As [`Self::move_on`], and says whether another attempt is allowed.
    pub async fn move_on_within(&mut self, retry_for: Duration) -> bool {
        let first_failure = *self.first_failure.get_or_insert_with(Instant::now);
        self.move_on().await;
        if retry_for.is_zero() { self.failures < self.replicas.all.len() } else { first_failure.elapsed() < retry_for }
    }

    /// The replica has answered, so the next failure starts a new series.
    pub fn succeeded(&mut self) {
        self.failures = 0;
        self.pause = FIRST_PAUSE;
    }
}
