//! The recent end of the log, rebuilt once for all the watches that resume from it.
//!
//! When a replica is replaced, its watchers all resume at once, from about the same place. Each needs the whole decision
//! after every change since, which the log does not hold. Here one pass backwards rebuilds those decisions, and the
//! watches only filter the result.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::Instant};

use crate::{
    model::{Revision, Time},
    runtime::{
        error::Error,
        hub::{Change, ChangeBatch},
        past::{self, Past},
        published::Published,
        replica::Replica,
    },
    store::{self, Direction, LogRange, LoggedChange, Store},
};

/// In the units of [`ChangeBatch::weight`]. A move weighs three.
pub const MAX_CACHED_WEIGHT: usize = 100_000;
/// Events that change no decision weigh nothing, but take time to pass over, and other watches wait meanwhile.
const MAX_REVISIONS: u64 = 500_000;
/// Long enough for the watchers of a replica that has gone to come back.
const LIFETIME: Duration = Duration::from_secs(15);

pub struct Cache {
    window: Mutex<Option<Window>>,
    max_weight: usize,
}

/// The changes in an unbroken range of revisions.
struct Window {
    /// Exclusive.
    start: Revision,
    /// Inclusive.
    end: Revision,
    pages: VecDeque<Page>,
    weight: usize,
    /// The decisions at `start`, from which the window can grow backwards.
    past: Past,
    expires: Instant,
}

/// Every change after the page before it, through a revision.
#[derive(Clone)]
pub struct Page {
    pub through: Revision,
    pub batch: ChangeBatch,
}

impl Cache {
    pub fn new(max_weight: usize) -> Cache {
        Cache { window: Mutex::default(), max_weight }
    }

    /// The page that holds the revision after `after`, which the replica must have published. `None` if that is further
    /// back than the cache can hold. `fresh_since` names the history that is meant.
    pub async fn page_after(
        &self,
        replica: &Replica,
        after: Revision,
        fresh_since: Time,
    ) -> Result<Option<Page>, Error> {
        let mut cached = self.window.lock().await;
        let present = replica.published();
        if !present.is_fresh_since(fresh_since) {
            return Err(Error::Unavailable);
        }
        if present.position.revision.0.saturating_sub(after.0) > MAX_REVISIONS {
            return Ok(None);
        }
        // After an error the cache stays empty, since the part of the log that it rests on may have been pruned.
        let mut window = match cached.take().filter(|window| window.past.present().fresh_since == fresh_since) {
            Some(window) if after < window.end => window,
            Some(window) => window.grow_forward(&replica.store, present, self.max_weight).await?,
            None => Window::new(present),
        };
        window.grow_back(&replica.store, after, self.max_weight).await?;
        let index = window.pages.partition_point(|page| page.through <= after);
        let page = window.pages.get(index).filter(|_| window.start <= after).cloned();
        *cached = Some(window);
        Ok(page)
    }

    /// Frees the memory of a window that has had its time.
    pub async fn expire(&self) {
        let expired = self.window.lock().await.take_if(|window| window.expires <= Instant::now());
        if let Some(window) = expired {
            tokio::task::spawn_blocking(|| drop(window));
        }
    }
}

impl Window {
    fn new(present: Arc<Published>) -> Window {
        let end = present.position.revision;
        let expires = Instant::now() + LIFETIME;
        Window { start: end, end, pages: VecDeque::new(), weight: 0, past: Past::new(present), expires }
    }

    /// Moves the start back to `to`, or until the window is full.
    async fn grow_back(&mut self, store: &Store, to: Revision, max_weight: usize) -> Result<(), store::Error> {
        let mut range = LogRange { through: self.start, ..past::range_since(to, self.past.present(), None) };
        while !range.is_empty() && self.weight < max_weight {
            let newest_first = store.changes(&mut range, Direction::Backward).await?;
            let undo = |logged: LoggedChange| Arc::new(Change { after: self.past.undo(&logged.delta), logged });
            let mut changes: Vec<_> = newest_first.into_iter().map(undo).collect();
            changes.reverse();
            let batch = ChangeBatch::new(changes.into());
            self.weight += batch.weight;
            self.pages.push_front(Page { through: self.start, batch });
            self.start = range.through;
            self.expires = Instant::now() + LIFETIME;
        }
        Ok(())
    }

    /// Moves the end up to `present`. If the window would then be too heavy, only the new part is kept.
    async fn grow_forward(
        mut self,
        store: &Store,
        present: Arc<Published>,
        max_weight: usize,
    ) -> Result<Window, store::Error> {
        let mut newer = Window::new(present);
        newer.grow_back(store, self.end, max_weight.saturating_sub(self.weight)).await?;
        if newer.start != self.end {
            return Ok(newer);
        }
        self.end = newer.end;
        self.weight += newer.weight;
        self.pages.extend(newer.pages);
        Ok(self)
    }
}
