//! What cannot be brought about from outside: limits, and callers and readers that stop at chosen moments.

mod heartbeats;
mod watch;

use futures_util::{FutureExt, future::join_all};

use super::*;
use crate::{
    model::ObjectKey,
    proto::object_ref::Kind,
    store::testing::{apply, cluster, manifest, on_both_stores, placement},
};

async fn start(location: Location) -> Runtime {
    Runtime::start(Options { location, retention_age: Duration::MAX, retention_bytes: u64::MAX }).await.unwrap()
}

on_both_stores! {
    async fn a_refusal_and_a_caller_that_hangs_up_leave_their_neighbours_alone(location: Location) {
        let runtime = start(location).await;
        let clash = [placement("web"), manifest(Kind::Pod, "web", "")];
        // On this one thread the writer cannot run until the test waits, so these share a batch.
        assert!(runtime.write(apply([cluster("abandoned")])).now_or_never().is_none());
        let commands = clash.into_iter().chain([cluster("a")]).map(|manifest| apply([manifest]));
        let results = join_all(commands.map(|command| runtime.write(command))).await;
        assert!(matches!(results[..], [Ok(_), Err(Error::Refused(_)), Ok(_)]));

        let fleet = &runtime.read(0).await.unwrap().fleet;
        assert!(fleet.has_target(TargetKind::Cluster, "a") && !fleet.has_target(TargetKind::Cluster, "abandoned"));
    }

    async fn a_search_of_history_ends_on_time_though_the_log_holds_no_decision(location: Location) {
        let runtime = start(location).await;
        runtime.write(apply((0..2500).map(|i| cluster(&format!("c{i}"))))).await.unwrap();
        runtime.write(apply([manifest(Kind::Placement, "web", "spec: {numberOfClusters: 1}")])).await.unwrap();

        let mut request = pb::ListHistoryRequest::default();
        let mut page_sizes = Vec::new();
        while page_sizes.is_empty() || !request.page_token.is_empty() {
            let page = history::list(&runtime.0.replica, &request, &Scope::All, Duration::ZERO).await.unwrap();
            page_sizes.push(page.changes.len());
            request.page_token = page.next_page_token;
        }
        assert_eq!(page_sizes, [0, 0, 1], "with no time, each page searches 1,024 events");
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
