//! What cannot be brought about from outside: limits, and callers and readers that stop at chosen moments.

use futures_util::{FutureExt, StreamExt, future::join_all, poll};

use super::{
    queue::MAX_QUEUED_WRITES,
    watch::{MAX_BACKLOG, MAX_WATCHES},
    *,
};
use crate::{
    model::ObjectKey,
    proto::{object_ref::Kind, watch_decisions_response::Type},
    store::testing::{apply, cluster, delete, on_both_stores, placement},
};

type Watch = BoxStream<'static, Result<pb::WatchDecisionsResponse, Error>>;

async fn start(location: Location) -> Runtime {
    Runtime::start(Options { location, retention_age: Duration::MAX, retention_bytes: u64::MAX }).await.unwrap()
}

async fn synced(runtime: &Runtime) -> Watch {
    let mut watch = runtime.watch(Default::default(), Scope::All).await.unwrap();
    while watch.next().await.unwrap().unwrap().r#type() != Type::Synced {}
    watch
}

async fn change(watch: &mut Watch) -> Result<pb::WatchDecisionsResponse, Error> {
    loop {
        let event = watch.next().await.unwrap()?;
        if event.r#type() != Type::Bookmark {
            return Ok(event);
        }
    }
}

/// Makes changes enough to cut off a watch that is not being read.
async fn overflow(runtime: &Runtime) -> usize {
    const CLUSTERS: usize = 200;
    let placements = MAX_BACKLOG / CLUSTERS + 1;
    runtime.write(apply((0..CLUSTERS).map(|i| cluster(&format!("c{i}"))))).await.unwrap();
    runtime.write(apply((0..placements).map(|i| placement(&format!("p{i}"))))).await.unwrap();
    runtime.write(delete(Kind::ManagedCluster, "c0")).await.unwrap();
    runtime.write(delete(Kind::Placement, "p0")).await.unwrap();
    2 * placements + 1
}

on_both_stores! {
    async fn a_reader_that_stops_gets_the_same_events_as_one_that_keeps_up(location: Location) {
        let runtime = start(location).await;
        let (mut quick, mut slow) = (synced(&runtime).await, synced(&runtime).await);
        let keep_up = async {
            let mut events = vec![change(&mut quick).await.unwrap()];
            while events.last().unwrap().r#type() != Type::Removed {
                events.push(change(&mut quick).await.unwrap());
            }
            events
        };
        let (count, events) = tokio::join!(overflow(&runtime), keep_up);
        assert_eq!(events.len(), count);
        for event in events {
            assert_eq!(change(&mut slow).await.unwrap(), event);
        }
        runtime.write(apply([placement("later")])).await.unwrap();
        assert_eq!(change(&mut slow).await.unwrap(), change(&mut quick).await.unwrap());
    }

    async fn a_reader_that_stops_until_the_log_is_pruned_is_told_so(location: Location) {
        let runtime = start(location).await;
        let mut slow = synced(&runtime).await;
        let count = overflow(&runtime).await;
        while runtime.0.replica.store.prune(Duration::ZERO, 0).await.unwrap() > 0 {}
        let mut received = 0;
        let error = loop {
            match change(&mut slow).await {
                Ok(_) => received += 1,
                Err(error) => break error,
            }
        };
        assert!(matches!(error, Error::Pruned) && received < count, "{error:?} after {received} of {count}");
    }

    async fn a_refusal_and_a_caller_that_hangs_up_leave_their_neighbours_alone(location: Location) {
        let runtime = start(location).await;
        let clash = [placement("web"), crate::store::testing::manifest(Kind::Pod, "web", "")];
        // On this one thread the writer cannot run until the test waits, so these share a batch.
        assert!(runtime.write(apply([cluster("abandoned")])).now_or_never().is_none());
        let commands = clash.into_iter().chain([cluster("a")]).map(|manifest| apply([manifest]));
        let results = join_all(commands.map(|command| runtime.write(command))).await;
        assert!(matches!(results[..], [Ok(_), Err(Error::Refused(_)), Ok(_)]));

        let fleet = &runtime.read(0).await.unwrap().fleet;
        assert!(fleet.has_target(TargetKind::Cluster, "a") && !fleet.has_target(TargetKind::Cluster, "abandoned"));
    }

    async fn shutting_down_finishes_the_queued_writes_and_frees_the_store(location: Location) {
        let runtime = start(location.clone()).await;
        let (queued, ()) = tokio::join!(runtime.write(apply([cluster("a")])), runtime.shutdown());
        assert!(matches!(runtime.write(apply([cluster("b")])).await, Err(Error::ShuttingDown)));

        let key = ObjectKey { kind: Kind::ManagedCluster, namespace: Name::default(), name: "a".into() };
        let reopened = start(location).await.read(0).await.unwrap();
        assert_eq!(reopened.fleet.object(&key).unwrap().revision, queued.unwrap().revision);
    }
}

#[tokio::test]
async fn a_full_queue_refuses_writes_at_once_but_still_takes_heartbeats() {
    let queue = Queue::default();
    let write = || Box::pin(queue.write(delete(Kind::Pod, "job")));
    let mut waiting: Vec<_> = (0..MAX_QUEUED_WRITES).map(|_| write()).collect();
    for write in &mut waiting {
        assert!(poll!(write).is_pending());
    }
    assert!(matches!(write().await, Err(Error::QueueFull)));
    assert!(queue.heartbeat(Vec::new()).now_or_never().is_none());

    assert_eq!(queue.take(queue.mark(1)).heartbeats.len(), 1);
    assert!(write().now_or_never().is_none());
}

#[tokio::test]
async fn watches_are_limited_and_one_that_ends_frees_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let runtime = start(Location::Sqlite(folder.path().into())).await;
    let open = |i| runtime.watch(pb::WatchDecisionsRequest { name: format!("p{i}"), ..Default::default() }, Scope::All);
    let mut watches = join_all((0..MAX_WATCHES).map(open)).await;
    assert!(watches.iter().all(Result::is_ok));
    assert!(matches!(open(0).await, Err(Error::TooManyWatches)));
    watches.pop();
    assert!(open(0).await.is_ok());
}
