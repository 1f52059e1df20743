//! What a replica's tasks share: the store, and the state that it has published to readers and watchers.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use tokio::sync::{mpsc, oneshot, watch};

use super::{
    error::{Error, WriteFault},
    hub::Hub,
    leases::Leases,
    published::Published,
    uptime::UptimeLog,
};
use crate::{
    fleet::{Event, Fleet, Outcome},
    model::{Revision, Time},
    store::{Commit, CursorStatus, Head, LoggedChange, Position, Store},
};

/// Asks the follower to read the log. It is answered by a read that begins after the asking.
pub type CatchUp = oneshot::Sender<Result<(), Error>>;

pub struct Replica {
    pub store: Store,
    /// The newest revision that the store is known to have.
    pub head_revision: AtomicU64,
    leases: Mutex<Leases>,
    uptime_log: Mutex<UptimeLog>,
    published: watch::Sender<Arc<Published>>,
    /// Its lock is held to publish, so that whoever holds it sees the state and the watchers' feeds in step.
    hub: Mutex<Hub>,
    follower: mpsc::UnboundedSender<CatchUp>,
}

impl Replica {
    pub fn new(store: Store, head: Head, fleet: Fleet, follower: mpsc::UnboundedSender<CatchUp>) -> Replica {
        let now = store.now();
        Replica {
            store,
            head_revision: AtomicU64::new(head.position.revision.0),
            leases: Mutex::default(),
            uptime_log: Mutex::new(UptimeLog::new(head.uptime, now)),
            published: watch::Sender::new(Arc::new(Published::new(&head, fleet, now))),
            hub: Mutex::default(),
            follower,
        }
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

    pub fn leases(&self) -> MutexGuard<'_, Leases> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn uptime_log(&self) -> MutexGuard<'_, UptimeLog> {
        self.uptime_log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets a call that needs the store fail at once while the replica is stale.
    pub fn fresh(&self) -> Result<Arc<Published>, Error> {
        let published = self.published();
        match published.write_fault {
            _ if !published.stale => Ok(published),
            // No connection is made to a read-only server, so this fault is also why the replica is stale.
            Some(fault @ WriteFault::ReadOnly) => Err(Error::CannotWrite(fault)),
            _ => Err(Error::Unavailable),
        }
    }

    /// Lets a write fail at once if it would only hang. Under the other faults it is tried: it fails quickly, and a
    /// small one may fit on a disk that had no room for a large one.
    pub fn writable(&self) -> Result<Arc<Published>, Error> {
        let published = self.fresh()?;
        match published.write_fault {
            Some(fault @ (WriteFault::LockHeld | WriteFault::StandbyMissing)) => Err(Error::CannotWrite(fault)),
            None | Some(WriteFault::DiskFull | WriteFault::ReadOnly | WriteFault::Other) => Ok(published),
        }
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

    /// The first state seen in which the work that a command deferred is done.
    ///
    /// `None` if that may never come: the replica has been stale after `fresh_since`, and so may be in another history,
    /// or the backlog cannot be stored. A held lock is waited out, since its holder may be working on the backlog.
    pub async fn settled(&self, outcome: &Outcome, fresh_since: Time) -> Option<Arc<Published>> {
        let mut updates = self.updates();
        loop {
            let published = updates.borrow_and_update().clone();
            if !published.is_fresh_since(fresh_since) {
                return None;
            }
            if outcome.is_settled_in(&published.fleet) {
                return Some(published);
            }
            if published.write_fault.is_some_and(|fault| fault != WriteFault::LockHeld) {
                return None;
            }
            drop(published);
            updates.changed().await.ok()?;
        }
    }

    /// Passes if the log can be read on from a position that a caller gave, and this replica has reached it.
    pub async fn check_cursor(&self, position: Position) -> Result<(), Error> {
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
        hub.unsubscribe_all();
    }

    pub fn mark_stale(&self) {
        if !self.published().stale {
            self.toggle_stale();
        }
    }

    pub fn mark_fresh(&self) {
        if self.published().stale {
            self.toggle_stale();
        }
    }

    /// Only the follower calls this, so the state cannot have flipped since it looked.
    fn toggle_stale(&self) {
        let hub = self.hub();
        let old = self.published();
        let new = Published { stale: !old.stale, fresh_since: self.store.now(), ..Published::clone(&old) };
        self.published.send_replace(Arc::new(new));
        hub.wake_all();
    }

    pub fn set_write_fault(&self, fault: WriteFault) {
        let _hub = self.hub();
        if self.published().write_fault != Some(fault) {
            tracing::error!(%fault, "this replica cannot write");
            self.published.send_modify(|published| Arc::make_mut(published).write_fault = Some(fault));
        }
    }

    /// Sets the write fault that an error shows, if it shows one.
    pub fn note_write_error(&self, error: &Error) {
        if let Error::CannotWrite(fault) = error {
            self.set_write_fault(*fault);
        }
    }

    /// Clears the write fault, if it is one that has just been shown to be over.
    pub fn clear_write_fault(&self, is_over: impl Fn(WriteFault) -> bool) {
        // Every commit comes here, and nearly always finds no fault.
        if self.published.borrow().write_fault.is_none() {
            return;
        }
        let _hub = self.hub();
        if let Some(fault) = self.published().write_fault.filter(|fault| is_over(*fault)) {
            tracing::info!(fault = fault.name(), "the write fault is over");
            self.published.send_modify(|published| Arc::make_mut(published).write_fault = None);
        }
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
