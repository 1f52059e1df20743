//! Reading the log on behalf of watches that are behind.
//!
//! Whatever holds a lock or a permit here runs in a task of its own. A watch's stream is polled only as fast as its
//! caller reads, and a slow caller must not hold up the others.

use std::{collections::HashSet, sync::Arc};

use async_stream::try_stream;
use futures_util::Stream;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::{
    cache::{Cache, Page},
    filter::WatchFilter,
};
use crate::{
    model::{Revision, WorkloadKey},
    runtime::{
        error::Error,
        hub::{Change, ChangeBatch},
        past::{self, Past},
        published::Published,
        replica::Replica,
    },
    store::{Direction, LogRange},
};

/// How many watches may search the whole log by themselves at once.
const MAX_REWINDS: usize = 2;

pub struct Replayer {
    replica: Arc<Replica>,
    pub cache: Cache,
    rewinds: Semaphore,
}

/// One watch's own view of the past.
struct Rewound {
    past: Past,
    /// If the filter reads decisions, the only workloads that `past` is right for.
    workloads: Option<HashSet<WorkloadKey>>,
}

impl Replayer {
    pub fn new(replica: Arc<Replica>, cache: Cache) -> Replayer {
        Replayer { replica, cache, rewinds: Semaphore::new(MAX_REWINDS) }
    }

    /// The changes after a revision, in order, at least up to `end` and at least those that the filter shows. The first
    /// and the last batch may also hold changes from outside that range.
    ///
    /// They come from the shared cache where it reaches. Otherwise, and for one workload, which the log has an index
    /// for, the watch rewinds what it can show to the revision, and then redoes the changes one by one.
    pub fn replay(
        self: Arc<Self>,
        mut after: Revision,
        end: Arc<Published>,
        filter: WatchFilter,
    ) -> impl Stream<Item = Result<ChangeBatch, Error>> {
        try_stream! {
            while after < end.position.revision && filter.decisions.only().is_none() {
                let Some(page) = self.clone().cached_page(after, &end).await? else { break };
                after = page.through;
                yield page.batch;
            }
            let mut range = past::range_since(after, &end, filter.decisions.only());
            if range.is_empty() {
                return;
            }
            let rewinding = tokio::spawn(self.clone().rewind(range.clone(), end, filter.clone()));
            let mut rewound = AbortOnDropHandle::new(rewinding).await.map_err(|_| Error::Internal)??;
            while !range.is_empty() {
                let mut changes = Vec::new();
                for logged in self.replica.store.changes(&mut range, Direction::Forward).await? {
                    if is_wanted(&filter, &rewound.workloads, &logged.delta.key()) {
                        changes.push(Arc::new(Change { after: rewound.past.redo(&logged.delta), logged }));
                    }
                }
                yield ChangeBatch::new(changes.into());
            }
        }
    }

    /// It goes on if the watch ends, since other watches may be waiting for the same page.
    async fn cached_page(self: Arc<Self>, after: Revision, end: &Published) -> Result<Option<Page>, Error> {
        let fresh_since = end.fresh_since;
        let reading = tokio::spawn(async move { self.cache.page_after(&self.replica, after, fresh_since).await });
        reading.await.map_err(|_| Error::Internal)?
    }

    async fn rewind(
        self: Arc<Self>,
        range: LogRange,
        end: Arc<Published>,
        filter: WatchFilter,
    ) -> Result<Rewound, Error> {
        let store = &self.replica.store;
        let mut workloads = None;
        let mut _permit = None;
        if range.workload.is_none() {
            _permit = self.rewinds.acquire().await.ok();
            // A workload can have matched earlier than its last change, so its later changes cannot be skipped on sight.
            if filter.reads_decisions() {
                let mut shown = HashSet::new();
                let mut unread = range.clone();
                while !unread.is_empty() {
                    let page = store.changes(&mut unread, Direction::Forward).await?;
                    let deltas = page.iter().map(|change| &change.delta);
                    shown.extend(deltas.filter(|delta| filter.may_show(delta, &end.fleet)).map(|delta| delta.key()));
                }
                workloads = Some(shown);
            }
        }
        let past = Past::rewind(store, end, range, |key| is_wanted(&filter, &workloads, key)).await?;
        Ok(Rewound { past, workloads })
    }
}

fn is_wanted(filter: &WatchFilter, workloads: &Option<HashSet<WorkloadKey>>, key: &WorkloadKey) -> bool {
    filter.decisions.covers(key) && workloads.as_ref().is_none_or(|workloads| workloads.contains(key))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::TryStreamExt;

    use super::*;
    use crate::{
        api::Scope,
        proto::{self as pb, object_ref::Kind},
        runtime::{Location, Options, Runtime},
        store::testing::{apply, cluster, manifest},
    };

    #[tokio::test]
    async fn watches_that_resume_share_one_rewind_or_else_keep_only_what_they_can_show() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().into());
        let options = Options { location, retention_age: Duration::MAX, retention_bytes: u64::MAX };
        let runtime = Runtime::start(options).await.unwrap();
        let placements = (0..20).map(|i| manifest(Kind::Placement, &format!("p{i}"), "spec: {numberOfClusters: 1}"));
        runtime.write(apply((0..20).map(|i| cluster(&format!("c{i}"))).chain(placements))).await.unwrap();

        let end = runtime.read(0).await.unwrap();
        let replay = async |replayer: &Arc<Replayer>, target: &str| {
            let request = pb::WatchDecisionsRequest { target: target.into(), ..Default::default() };
            let filter = WatchFilter::new(&request, &Scope::All).unwrap();
            let batches: Vec<_> =
                replayer.clone().replay(Revision(0), end.clone(), filter).try_collect().await.unwrap();
            batches.iter().flat_map(|batch| batch.changes.to_vec()).collect::<Vec<_>>()
        };
        let replayer = |weight| Arc::new(Replayer::new(runtime.0.replica.clone(), Cache::new(weight)));

        let shared = replayer(usize::MAX);
        let first = replay(&shared, "c0").await;
        let second = replay(&shared, "c1").await;
        assert_eq!((first.len(), second.len()), (20, 20));
        assert!(first.iter().zip(&second).all(|(first, second)| Arc::ptr_eq(first, second)));

        let on_c0 = first.iter().filter(|change| change.logged.delta.added() == ["c0"]).count();
        assert!((1..20).contains(&on_c0));
        assert_eq!(replay(&replayer(0), "c0").await.len(), on_c0);
    }
}
