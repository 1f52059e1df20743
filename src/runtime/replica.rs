//! What a replica's tasks share: the store, and the state that it has published to readers and watchers.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use super::{
    Error, WriteFault,
    watch::{Hub, MAX_WATCHES},
};
use crate::{
    fleet::{Event, Fleet, Outcome},
    model::{Revision, Time},
    store::{Commit, CursorStatus, Head, LoggedChange, Position, Store},
};

/// The fleet at the end of a commit.
#[derive(Clone)]
pub struct Published {
    pub fleet: Fleet,
    /// The replica cannot follow its store, so this may be behind.
    pub stale: bool,
    /// Why the replica cannot write. It clears by itself, whether or not anybody calls.
    pub write_fault: Option<WriteFault>,
    pub(super) position: Position,
    pub(super) time: Time,
    /// When the replica started or last ceased to be stale.
    pub(super) fresh_since: Time,
}

/// Asks the follower for a round that begins after the asking.
pub type CatchUp = oneshot::Sender<Result<(), Error>>;

pub struct Replica {
    pub store: Store,
    /// The newest revision that the store is known to have.
    pub head_revision: AtomicU64,
    pub watch_permits: Arc<Semaphore>,
    published: watch::Sender<Arc<Published>>,
    /// Its lock is held to publish, so that whoever holds it sees the state and the watchers' feeds in step.
    hub: Mutex<Hub>,
    follower: mpsc::UnboundedSender<CatchUp>,
}

impl Replica {
    pub fn new(store: Store, head: Head, fleet: Fleet) -> (Replica, mpsc::UnboundedReceiver<CatchUp>) {
        let (follower, requests) = mpsc::unbounded_channel();
        let published = Published {
            fleet,
            stale: false,
            write_fault: None,
            position: head.position,
            time: head.time,
            fresh_since: store.now(),
        };
        let replica = Replica {
            store,
            head_revision: AtomicU64::new(head.position.revision.0),
            watch_permits: Arc::new(Semaphore::new(MAX_WATCHES)),
            published: watch::Sender::new(Arc::new(published)),
            hub: Mutex::default(),
            follower,
        };
        (replica, requests)
    }

    pub fn published(&self) -> Arc<Published> {
        self.published.borrow().clone()
    }

    pub fn updates(&self) -> watch::Receiver<Arc<Published>> {
        self.published.subscribe()
    }

    pub fn hub(&self) -> MutexGuard<'_, Hub> {
        self.hub.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets a call that needs the store fail at once while the store is away.
    pub fn fresh(&self) -> Result<Arc<Published>, Error> {
        Some(self.published()).filter(|published| !published.stale).ok_or(Error::Unavailable)
    }

    pub async fn catch_up(&self) -> Result<Arc<Published>, Error> {
        self.fresh()?;
        let (request, done) = oneshot::channel();
        self.follower.send(request).map_err(|_| Error::ShuttingDown)?;
        done.await.map_err(|_| Error::ShuttingDown)??;
        Ok(self.published())
    }

    pub async fn at_least(&self, revision: Revision) -> Result<Arc<Published>, Error> {
        let mut published = self.published();
        if published.position.revision < revision {
            published = self.catch_up().await?;
        }
        if published.position.revision < revision { Err(Error::AheadOfStore) } else { Ok(published) }
    }

    /// The first state seen in which the work that a command deferred is done. `None` if the replica has been stale
    /// after `fresh_since`, since it may then wait for ever, or in another history.
    pub async fn settled(&self, outcome: &Outcome, fresh_since: Time) -> Option<Arc<Published>> {
        let unbroken = |published: &Published| !published.stale && published.fresh_since == fresh_since;
        let mut updates = self.updates();
        let published =
            updates.wait_for(|published| !unbroken(published) || outcome.is_settled_in(&published.fleet)).await.ok()?;
        unbroken(&published).then(|| published.clone())
    }

    /// Passes if the log can be read on from a position that a caller gave, and this replica has reached it.
    pub async fn check(&self, position: Position) -> Result<(), Error> {
        if self.fresh().is_ok_and(|published| published.position == position) {
            return Ok(());
        }
        self.catch_up().await?;
        match self.store.cursor_status(position).await? {
            CursorStatus::Retained => Ok(()),
            CursorStatus::Pruned => Err(Error::Pruned),
            CursorStatus::Foreign => Err(Error::ForeignCursor),
        }
    }

    /// Publishes the fleet that the commits lead to from `base`. The writer and the follower can both come with the
    /// same commit: the second finds that `base` has been left behind, and gets false.
    pub fn advance(&self, base: Position, fleet: Fleet, commits: Vec<Commit>) -> bool {
        let mut hub = self.hub();
        let old = self.published();
        let Some(last) = commits.last().filter(|_| old.position == base) else { return false };
        let new = Arc::new(Published { fleet, position: last.position, time: last.time, ..*old });
        self.published.send_replace(new.clone());
        hub.deliver(&new.fleet, commits.into_iter().flat_map(changes));
        true
    }

    /// Publishes a fleet that was loaded afresh. Each watch must then find out from the log whether it can go on.
    pub fn replace(&self, head: Head, fleet: Fleet) {
        let mut hub = self.hub();
        let new = Published { fleet, position: head.position, time: head.time, ..*self.published() };
        self.published.send_replace(Arc::new(new));
        hub.cut_off_all();
    }

    /// Says whether that is news.
    pub fn set_stale(&self, stale: bool) -> bool {
        let hub = self.hub();
        self.published.send_if_modified(|published| {
            let is_news = published.stale != stale;
            if is_news {
                *published =
                    Arc::new(Published { stale, fresh_since: self.store.now(), ..Published::clone(published) });
                hub.wake_all();
            }
            is_news
        })
    }

    /// In revisions.
    pub fn lag(&self) -> u64 {
        self.head_revision.load(Ordering::Relaxed).saturating_sub(self.published().position.revision.0)
    }
}

/// A commit's changes of decisions, each with its own position.
fn changes(Commit { position, time, events }: Commit) -> impl DoubleEndedIterator<Item = LoggedChange> {
    let first = position.revision.0 + 1 - events.len() as u64;
    events.into_iter().enumerate().filter_map(move |(index, event)| {
        let Event::Decided(delta) = event else { return None };
        Some(LoggedChange { position: Position { revision: Revision(first + index as u64), ..position }, time, delta })
    })
}
