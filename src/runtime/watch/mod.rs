//! A gapless stream of changes to decisions.
//!
//! A watch is a position in the log. While it keeps up, it is fed from memory. When it resumes, reads too slowly, or
//! its replica reloads, it reads from the log up to where a new feed begins. So it holds bounded memory, and either
//! sends every change or ends with the reason why it cannot.

mod cache;
mod feed;
mod filter;
mod replay;

use std::{sync::Arc, time::Duration};

use async_stream::try_stream;
use futures_util::{
    Stream,
    stream::{BoxStream, StreamExt},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use self::{
    cache::{Cache, MAX_CACHED_WEIGHT},
    feed::Feed,
    filter::WatchFilter,
    replay::Replayer,
};
use super::{cursor, error::Error, published::Published, replica::Replica};
use crate::{
    api::Scope,
    model::Revision,
    proto::{self as pb, watch_decisions_response::Type},
    store::Position,
};

pub const MAX_WATCHES: usize = 10_000;
/// Bookmarks keep a quiet watch's cursor ahead of pruning.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(200);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(5);

type Event = Result<pb::WatchDecisionsResponse, Error>;

/// What the watches of one replica share.
pub struct Watches {
    replica: Arc<Replica>,
    permits: Arc<Semaphore>,
    replayer: Arc<Replayer>,
}

impl Watches {
    pub fn new(replica: Arc<Replica>) -> Watches {
        Watches::with_cache_weight(replica, MAX_CACHED_WEIGHT)
    }

    pub fn with_cache_weight(replica: Arc<Replica>, max_weight: usize) -> Watches {
        let replayer = Arc::new(Replayer::new(replica.clone(), Cache::new(max_weight)));
        Watches { replica, permits: Arc::new(Semaphore::new(MAX_WATCHES)), replayer }
    }

    pub fn count(&self) -> usize {
        MAX_WATCHES - self.permits.available_permits()
    }

    pub async fn expire_cache(self: Arc<Self>) {
        loop {
            tokio::time::sleep(EXPIRY_INTERVAL).await;
            self.replayer.cache.expire().await;
        }
    }

    pub async fn open(
        &self,
        request: &pb::WatchDecisionsRequest,
        scope: &Scope,
    ) -> Result<BoxStream<'static, Event>, Error> {
        let filter = WatchFilter::new(request, scope)?;
        let permit = self.permits.clone().try_acquire_owned().map_err(|_| Error::TooManyWatches)?;
        let resume = (!request.cursor.is_empty()).then(|| cursor::decode(&request.cursor));
        let resume = resume.transpose().map_err(|refusal| refusal.within("cursor"))?;
        if let Some(position) = resume {
            self.replica.check_cursor(position).await?;
        }
        self.replica.at_least(Revision(request.min_revision)).await?;

        // Opened here, so that the snapshot is of the moment of the call, however late the stream is first read.
        let (start, feed) = Feed::open(&self.replica, filter.decisions.only());
        let watch = Watch {
            replica: self.replica.clone(),
            replayer: self.replayer.clone(),
            filter,
            position: resume.unwrap_or(start.position),
            needs_snapshot: resume.is_none(),
            told_stale: false,
            _permit: permit,
        };
        Ok(watch.run(start, feed).boxed())
    }
}

struct Watch {
    replica: Arc<Replica>,
    replayer: Arc<Replayer>,
    filter: WatchFilter,
    /// Every change up to here has been dealt with.
    position: Position,
    needs_snapshot: bool,
    told_stale: bool,
    _permit: OwnedSemaphorePermit,
}

impl Watch {
    fn run(mut self, mut start: Arc<Published>, mut feed: Feed) -> impl Stream<Item = Event> {
        try_stream! {
            if self.needs_snapshot {
                for (key, decision) in self.filter.decisions.select(&start.fleet, None) {
                    yield filter::snapshot(&start, key, decision);
                }
                yield self.status(Type::Synced, &start);
            }
            loop {
                let feed_begins = start.position;
                for await event in self.read_log(start) {
                    match event {
                        Err(Error::Unavailable | Error::CannotWrite(_)) => tokio::time::sleep(RETRY).await,
                        event => yield event?,
                    }
                }
                if self.position == feed_begins {
                    for await event in self.follow(feed) {
                        yield event;
                    }
                } else if let Some(stale) = Some(self.replica.published()).filter(|it| it.stale && !self.told_stale) {
                    yield self.status(Type::Bookmark, &stale);
                }
                (start, feed) = Feed::open(&self.replica, self.filter.decisions.only());
            }
        }
    }

    /// The changes up to a published state.
    fn read_log(&mut self, end: Arc<Published>) -> impl Stream<Item = Event> {
        try_stream! {
            let last = end.position;
            if self.position == last {
                return;
            }
            self.replica.check_cursor(self.position).await?;
            if self.position.revision >= last.revision {
                // The replica was behind this watch, or in another history. The check has put that right.
                return;
            }
            for await batch in self.replayer.clone().replay(self.position.revision, end, self.filter.clone()) {
                let batch = batch?;
                for change in batch.changes.iter() {
                    let position = change.logged.position;
                    if self.position.revision < position.revision && position.revision <= last.revision {
                        self.position = position;
                        if let Some(event) = self.filter.show(change) {
                            yield event;
                        }
                    }
                }
            }
            self.position = last;
        }
    }

    /// The changes as they are published, until the feed ends.
    fn follow(&mut self, mut feed: Feed) -> impl Stream<Item = pb::WatchDecisionsResponse> {
        async_stream::stream! {
            let mut sent = None;
            let mut bookmark_due = Instant::now() + BOOKMARK_INTERVAL;
            loop {
                let staleness_changed = self.replica.published().stale != self.told_stale;
                if (staleness_changed || Instant::now() >= bookmark_due) && let Some(state) = feed.drained() {
                    self.position = state.position;
                    bookmark_due = Instant::now() + BOOKMARK_INTERVAL;
                    if sent.replace(state.position) != Some(state.position) || staleness_changed {
                        yield self.status(Type::Bookmark, &state);
                    }
                }
                let Ok(batch) = timeout_at(bookmark_due, feed.next()).await else { continue };
                let Some(batch) = batch else { return };
                for change in batch.changes.iter() {
                    self.position = change.logged.position;
                    if let Some(event) = self.filter.show(change) {
                        sent = Some(self.position);
                        yield event;
                    }
                }
            }
        }
    }

    fn status(&mut self, kind: Type, state: &Published) -> pb::WatchDecisionsResponse {
        self.told_stale = state.stale;
        filter::status(kind, self.position, state)
    }
}
