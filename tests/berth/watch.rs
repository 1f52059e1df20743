//! A watch sends a snapshot, a marker, then every change once and in order.

use berth::messages::{self as pb, WatchDecisionsRequest as Request, watch_decisions_response::Type};
use tonic::Code;

use crate::support::{Berth, Kind, Store, Watcher, eventually, names, objects::*, on_both_stores};

/// An event in short, such as `Changed web [a, b] +b`.
fn short(event: &pb::WatchDecisionsResponse) -> String {
    let decision = event.decision.as_ref().unwrap();
    let moves =
        event.removed.iter().map(|name| format!(" -{name}")).chain(event.added.iter().map(|name| format!(" +{name}")));
    format!("{:?} {} [{}]{}", event.r#type(), decision.name, names(decision).join(", "), moves.collect::<String>())
}

async fn changes(watcher: &mut Watcher, count: usize) -> Vec<pb::WatchDecisionsResponse> {
    let mut events = Vec::new();
    while events.len() < count {
        events.push(watcher.change().await);
    }
    events
}

/// Why a watch cannot resume from a cursor, if it cannot.
async fn refusal(berth: &Berth, cursor: &str) -> Option<Code> {
    let mut client = berth::services::scheduler_service_client::SchedulerServiceClient::new(berth.channel());
    client
        .watch_decisions(Request { cursor: cursor.into(), ..Default::default() })
        .await
        .err()
        .map(|status| status.code())
}

on_both_stores! {
    async fn each_filter_sees_its_own_changes_live_and_the_same_again_from_any_cursor(store: Store) {
        let berth = Berth::on(&store).await;
        let workloads = [placement("web").label("tier", "front"), placement("db").namespace("data")];
        berth.apply(cluster("a")).await;
        berth.apply(workloads).await;
        let everything = Request::default;
        let cases: [(Request, &[&str], &[&str]); 6] = [
            (everything(), &["db", "web"], &[
                "Changed web [a, b] +b", "Changed web [a, b]", "Removed db []", "Changed web [b] -a",
                "Removed web [b] -b",
            ]),
            (Request { namespace: "data".into(), ..everything() }, &["db"], &["Removed db []"]),
            (Request { name: "web".into(), ..everything() }, &["web"], &[
                "Changed web [a, b] +b", "Changed web [a, b]", "Changed web [b] -a", "Removed web [b] -b",
            ]),
            (Request { selector: "tier=front".into(), ..everything() }, &["web"], &[
                "Changed web [a, b] +b", "Removed web [a, b]",
            ]),
            (Request { target: "a".into(), ..everything() }, &["web"], &[
                "Changed web [a, b] +b", "Changed web [a, b]", "Removed web [b] -a",
            ]),
            // It comes whole when it enters the filter, and as differences from then on.
            (Request { target: "b".into(), changes_only: true, ..everything() }, &[], &[
                "Changed web [a, b] +b", "Changed web []", "Changed web [] -a", "Removed web [] -b",
            ]),
        ];
        let mut watchers = Vec::new();
        for (request, ..) in &cases {
            watchers.push(Watcher::open(berth.client(), request.clone()).await);
        }

        berth.apply(cluster("b")).await;
        berth.apply(placement("web").label("tier", "back")).await;
        berth.release("data/db").await;
        berth.taint(Kind::ManagedCluster, "a", "drain=yes:NoSelect").await;
        berth.release("web").await;

        for ((request, snapshot, expected), mut watcher) in cases.into_iter().zip(watchers) {
            let first: Vec<_> = watcher.snapshot.iter().map(|decision| &decision.name).collect();
            assert_eq!(first, snapshot, "{request:?}");
            let mut cursor = watcher.cursor.clone();
            let live = changes(&mut watcher, expected.len()).await;
            assert_eq!(live.iter().map(short).collect::<Vec<_>>(), expected, "{request:?}");

            for (seen, event) in live.iter().enumerate() {
                let mut resumed = Watcher::open(berth.client(), Request { cursor, ..request.clone() }).await;
                assert_eq!(changes(&mut resumed, live.len() - seen).await, live[seen..], "{request:?}");
                cursor = event.cursor.clone();
            }
        }
    }

    async fn a_watch_resumes_within_a_commit_and_across_a_restart(store: Store) {
        let mut berth = Berth::on(&store).await;
        let mut watcher = berth.watch().await;
        berth.apply([cluster("a"), placement("one"), placement("two"), placement("three")]).await;
        let live = changes(&mut watcher, 3).await;
        berth.restart().await;

        let request = Request { cursor: live[0].cursor.clone(), ..Default::default() };
        let mut resumed = Watcher::open(berth.client(), request).await;
        assert_eq!(changes(&mut resumed, 2).await, live[1..]);
        berth.release("two").await;
        assert_eq!(short(&resumed.change().await), "Removed two [a] -a");
    }

    async fn a_cursor_that_cannot_be_resumed_says_why(store: Store) {
        let (berth, other) = tokio::join!(Berth::with(&store, &["--retention", "1s"], &[]), Berth::start());
        let early = berth.watch().await.cursor;
        berth.apply([cluster("a"), placement("web")]).await;
        let late = berth.watch().await.cursor;

        assert_eq!(refusal(&berth, &late[1..]).await, Some(Code::InvalidArgument));
        assert_eq!(refusal(&other, &late).await, Some(Code::FailedPrecondition));
        eventually(async || refusal(&berth, &early).await, Some(Code::OutOfRange)).await;
        assert_eq!(refusal(&berth, &late).await, None, "nothing after it has been pruned");
    }
}

#[tokio::test]
async fn bookmarks_carry_a_quiet_watch_past_other_workloads_changes() {
    let berth = Berth::start().await;
    let request = Request { name: "quiet".into(), ..Default::default() };
    let mut watcher = Watcher::open(berth.client(), request).await;
    let revision = berth.apply([cluster("a"), placement("busy")]).await.revision;
    loop {
        let event = watcher.next().await.unwrap();
        assert_eq!((event.r#type(), &event.decision), (Type::Bookmark, &None));
        if event.revision == revision {
            break;
        }
    }
    assert_eq!(watcher.cursor, berth.watch().await.cursor);
}
