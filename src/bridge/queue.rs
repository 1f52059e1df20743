//! The workloads whose next step is to be planned, as in client-go's work queue: each is in it once, and has at most one
//! write in flight.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::Duration,
};

use tokio::time::Instant;

use super::resource::Key;

const FIRST_BACKOFF: Duration = Duration::from_millis(25);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct WorkQueue {
    order: VecDeque<Key>,
    /// Those in `order`, and those that will be put there when their write or their backoff ends.
    taken: HashSet<Key>,
    timers: BTreeSet<(Instant, Key)>,
    backoffs: HashMap<Key, Duration>,
}

impl WorkQueue {
    pub fn add(&mut self, key: Key) {
        if self.taken.insert(key.clone()) {
            self.order.push_back(key);
        }
    }

    /// For a workload that has no write in flight.
    pub fn add_at(&mut self, key: Key, time: Instant) {
        self.timers.insert((time, key));
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// Queues the workloads whose time has come.
    pub fn fire_timers(&mut self) {
        while self.next_timer().is_some_and(|time| time <= Instant::now())
            && let Some((_, key)) = self.timers.pop_first()
        {
            if self.backoffs.contains_key(&key) {
                self.taken.remove(&key);
            }
            self.add(key);
        }
    }

    pub fn next(&mut self) -> Option<Key> {
        self.order.pop_front().inspect(|key| _ = self.taken.remove(key))
    }

    /// The workload needs no write.
    pub fn forget(&mut self, key: &Key) {
        self.backoffs.remove(key);
    }

    pub fn begin(&mut self, key: Key) {
        self.taken.insert(key);
    }

    /// After a success it goes first, so that one placement's pages are finished before the next one's are begun.
    pub fn end(&mut self, key: Key, has_succeeded: bool) {
        if has_succeeded {
            self.forget(&key);
            return self.order.push_front(key);
        }
        let backoff = self.backoffs.get(&key).map_or(FIRST_BACKOFF, |last| LONGEST_BACKOFF.min(*last * 2));
        self.backoffs.insert(key.clone(), backoff);
        self.add_at(key, Instant::now() + backoff);
    }
}
