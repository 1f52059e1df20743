//! Watches that fall behind, resume, or are too many.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::BoxStream};

use super::start;
use crate::{
    api::Scope,
    proto::{self as pb, object_ref::Kind, watch_decisions_response::Type},
    runtime::{
        Error, Location, Runtime, cursor,
        hub::MAX_UNREAD_WEIGHT,
        watch::{MAX_WATCHES, Watches},
    },
    store::testing::{apply, cluster, delete, manifest, on_both_stores, placement},
};

type Watch = BoxStream<'static, Result<pb::WatchDecisionsResponse, Error>>;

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
    let placements = MAX_UNREAD_WEIGHT / CLUSTERS + 1;
    runtime.write(apply((0..CLUSTERS).map(|i| cluster(&format!("c{i}"))))).await.unwrap();
    runtime.write(apply((0..placements).map(|i| placement(&format!("p{i}"))))).await.unwrap();
    runtime.write(delete(Kind::ManagedCluster, "c0")).await.unwrap();
    runtime.write(delete(Kind::Placement, "p0")).await.unwrap();
    2 * placements + 1
}

/// A placement on the clusters that have a label, which is itself labelled with its `tier`.
fn selecting(name: &str, tier: &str, zone: &str) -> String {
    let selector = format!("{{labelSelector: {{matchLabels: {{zone: {zone}}}}}}}");
    let spec = format!("spec: {{predicates: [{{requiredClusterSelector: {selector}}}]}}");
    manifest(Kind::Placement, &format!("{name}, labels: {{tier: {tier}}}"), &spec)
}

fn in_zone(name: &str, zone: &str) -> String {
    cluster(&format!("{name}, labels: {{zone: {zone}}}"))
}

/// The changes through that of the placement `last`, which every filter of the test lets through.
async fn changes_until_last(watch: &mut Watch) -> Vec<pb::WatchDecisionsResponse> {
    let mut events = Vec::new();
    loop {
        let event = change(watch).await.unwrap();
        let is_last = event.decision.as_ref().unwrap().name.starts_with("last");
        events.push(event);
        if is_last {
            return events;
        }
    }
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

    async fn a_resumed_watch_sees_what_a_live_one_saw_however_much_the_cache_holds(location: Location) {
        let runtime = start(location).await;
        let replica = &runtime.0.replica;
        let filters = [("", ""), ("a", ""), ("", "tier=gold"), ("a", "tier=gold")];
        let request = |(target, selector): (&str, &str), cursor: &str| pb::WatchDecisionsRequest {
            target: target.into(),
            selector: selector.into(),
            cursor: cursor.into(),
            ..Default::default()
        };
        let caches = [0, 4, 12, usize::MAX].map(|weight| Watches::with_cache_weight(replica.clone(), weight));
        runtime.write(apply([in_zone("a", "x"), in_zone("b", "y"), selecting("stays", "gold", "x")])).await.unwrap();

        // The second round finds the caches filled by the first, and must grow them at both ends.
        for round in 0..2 {
            let origin = cursor::encode(replica.published().position);
            let mut live = Vec::new();
            for filter in filters {
                live.push(runtime.watch(request(filter, &origin), Scope::All).await.unwrap());
            }
            for command in [
                apply([selecting("web", "gold", "x"), selecting("other", "tin", "y")]),
                // `stays` changes, but not on the watched target.
                apply([in_zone("c", "x")]),
                // `web` leaves every filter, and then changes again out of their sight.
                apply([selecting("web", "tin", "y")]),
                apply([in_zone("c", "y")]),
                delete(Kind::Placement, "web"),
                apply([selecting(&format!("last{round}"), "gold", "x")]),
            ] {
                runtime.write(command).await.unwrap();
            }
            runtime.write(delete(Kind::Placement, &format!("last{round}"))).await.unwrap();

            for (filter, live) in filters.into_iter().zip(&mut live) {
                let seen = changes_until_last(live).await;
                assert!(seen.len() >= 5, "{filter:?} saw {seen:?}");
                let cursors: Vec<_> = [&origin].into_iter().chain(seen.iter().map(|event| &event.cursor)).collect();
                for watches in &caches {
                    for skipped in (0..seen.len()).rev() {
                        let mut resumed = watches.open(&request(filter, cursors[skipped]), &Scope::All).await.unwrap();
                        assert_eq!(changes_until_last(&mut resumed).await, seen[skipped..], "{filter:?}");
                    }
                }
            }
        }
    }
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
