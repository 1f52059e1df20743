//! A gapless stream of changes to decisions.
//!
//! A watch is a position in the log. While it keeps up, it is fed from memory. When it resumes, reads too slowly, or
//! its replica reloads, it reads from the log up to where a new feed begins. So it holds bounded memory, and either
//! sends every change or ends with the reason why it cannot.

mod hub;
mod lens;

use std::{sync::Arc, time::Duration};

use async_stream::try_stream;
use futures_util::{
    Stream,
    stream::{BoxStream, StreamExt},
};
use tokio::time::{Instant, timeout_at};

pub use self::hub::Hub;
#[cfg(test)]
pub use self::hub::MAX_BACKLOG;
use self::{
    hub::{Change, Feed},
    lens::Lens,
};
use super::{
    Error, Published, cursor,
    history::{self, Past},
    replica::Replica,
};
use crate::{
    api::{DecisionFilter, Scope},
    model::Revision,
    proto::{self as pb, watch_decisions_response::Type},
    store::{Direction, Position},
};

pub const MAX_WATCHES: usize = 10_000;
/// Bookmarks keep a quiet watch's cursor ahead of pruning.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(200);

type Event = Result<pb::WatchDecisionsResponse, Error>;

pub async fn open(
    replica: Arc<Replica>,
    request: pb::WatchDecisionsRequest,
    scope: &Scope,
) -> Result<BoxStream<'static, Event>, Error> {
    let pb::WatchDecisionsRequest { namespace, name, selector, target, cursor, changes_only, min_revision } = request;
    let lens = Lens { filter: DecisionFilter::new(&namespace, &name, &selector, &target, scope)?, changes_only };
    let permit = replica.watch_permits.clone().try_acquire_owned().map_err(|_| Error::TooManyWatches)?;
    let resume = (!cursor.is_empty()).then(|| cursor::decode(&cursor));
    let resume = resume.transpose().map_err(|refusal| refusal.within("cursor"))?;
    if let Some(position) = resume {
        replica.check(position).await?;
    }
    replica.at_least(Revision(min_revision)).await?;

    // Opened here, so that the snapshot is of the moment of the call, however late the stream is first read.
    let (start, feed) = Feed::open(replica.clone(), lens.filter.only().cloned());
    let watch = Watch { position: resume.unwrap_or(start.position), replica, lens, told_stale: false };
    let events = watch.run(resume.is_none(), start, feed);
    Ok(events.inspect(move |_| _ = &permit).boxed())
}

struct Watch {
    replica: Arc<Replica>,
    lens: Lens,
    /// Every change up to here has been dealt with.
    position: Position,
    told_stale: bool,
}

impl Watch {
    fn run(mut self, with_snapshot: bool, mut start: Arc<Published>, mut feed: Feed) -> impl Stream<Item = Event> {
        try_stream! {
            if with_snapshot {
                for (key, decision) in self.lens.filter.select(&start.fleet, None) {
                    yield lens::snapshot(&start, key, decision);
                }
                yield self.status(Type::Synced, &start);
            }
            loop {
                let feed_begins = start.position;
                for await event in self.read_log(start) {
                    match event {
                        Err(Error::Unavailable) => tokio::time::sleep(RETRY).await,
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
                (start, feed) = Feed::open(self.replica.clone(), self.lens.filter.only().cloned());
            }
        }
    }

    /// The changes up to a published state. The log holds only differences, so whole decisions are had by undoing them
    /// all from that state, and then redoing them one by one.
    fn read_log(&mut self, end: Arc<Published>) -> impl Stream<Item = Event> {
        try_stream! {
            let (store, filter, last) = (&self.replica.store, &self.lens.filter, end.position);
            if self.position != last {
                self.replica.check(self.position).await?;
                let mut range = history::since(self.position.revision, &end, filter);
                if range.is_empty() {
                    // The replica was behind this watch, or in another history. The check has put that right.
                    return;
                }
                let mut past = Past::rewind(store, end, self.position.revision, filter).await?;
                while !range.is_empty() {
                    for logged in store.changes(&mut range, Direction::Forward).await? {
                        self.position = logged.position;
                        if filter.covers(&logged.delta.key())
                            && let Some(event) = self.lens.show(&Change { after: past.redo(&logged.delta), logged })
                        {
                            yield event;
                        }
                    }
                }
                self.position = last;
            }
        }
    }

    /// The changes as they are published, until the feed is cut off.
    fn follow(&mut self, mut feed: Feed) -> impl Stream<Item = pb::WatchDecisionsResponse> {
        async_stream::stream! {
            let (mut sent, mut bookmark_due) = (None, Instant::now() + BOOKMARK_INTERVAL);
            loop {
                let is_news = self.replica.published().stale != self.told_stale;
                if (is_news || Instant::now() >= bookmark_due) && let Some(state) = feed.drained() {
                    (self.position, bookmark_due) = (state.position, Instant::now() + BOOKMARK_INTERVAL);
                    if sent.replace(state.position) != Some(state.position) || is_news {
                        yield self.status(Type::Bookmark, &state);
                    }
                }
                let Ok(parcel) = timeout_at(bookmark_due, feed.next()).await else { continue };
                let Some(parcel) = parcel else { return };
                for change in parcel.changes.iter() {
                    self.position = change.logged.position;
                    if let Some(event) = self.lens.show(change) {
                        sent = Some(self.position);
                        yield event;
                    }
                }
            }
        }
    }

    fn status(&mut self, kind: Type, state: &Published) -> pb::WatchDecisionsResponse {
        self.told_stale = state.stale;
        lens::status(kind, self.position, state)
    }
}
