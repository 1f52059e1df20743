//! A cluster that never sends a heartbeat is not watched, so these tests use such clusters as safe ground.

use std::time::SystemTime;

use berth::messages::{cause::Type, taint::Effect};

use super::*;
use crate::support::{Store, deadlines, eventually, moment, moves, on_both_stores, seconds};

on_both_stores! {
    async fn silence_is_dated_at_the_end_of_the_grace_and_tolerations_count_from_there(store: Store) {
        let berth = Berth::on(&store).await;
        berth.apply([clusters(&["a", "b"]), vec![grace(1), single("web").tolerate_for(UNREACHABLE, 2)]]).await;
        let mut watch = berth.watch().await;
        let sent = SystemTime::now() - Duration::from_millis(100); // The server estimates its store's clock.
        beat(&berth, &["a"]).await;
        let answered = SystemTime::now() + Duration::from_millis(100);

        let warning = watch.change().await;
        let taint = berth.taints(Kind::ManagedCluster, "a").await.remove(0);
        let added = moment(taint.time_added);
        assert_eq!((taint.key.as_str(), taint.effect()), (UNREACHABLE, Effect::NoSelect));
        assert!((sent..=answered).contains(&(added - seconds(1))), "{sent:?} {added:?} {answered:?}");
        assert_eq!(warning.cause.unwrap().r#type(), Type::HeartbeatLost);
        assert_eq!(deadlines(&warning.decision.unwrap()), [("a", Some(added + seconds(2)))]);

        let eviction = watch.change().await;
        assert_eq!(eviction.added, ["b"]);
        assert!(moment(eviction.time) >= added + seconds(2));
    }

    async fn a_heartbeat_lifts_its_own_taint_and_no_other(store: Store) {
        let berth = Berth::on(&store).await;
        berth.apply([grace(1), cluster("a")]).await;
        berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
        beat(&berth, &["a"]).await;
        eventually(async || taint_keys(&berth, "a").await.len(), 2).await;

        berth.apply(cluster("a").label("applied", "again")).await;
        assert_eq!(taint_keys(&berth, "a").await.len(), 2, "Apply keeps the taints that it did not declare");
        while_beating(&berth, &["a"], eventually(async || taint_keys(&berth, "a").await, ["drain"])).await;
    }
}

#[tokio::test]
async fn a_heartbeat_writes_no_event_and_names_the_targets_that_are_unknown() {
    let berth = Berth::start().await;
    let before = berth.apply(clusters(&["a", "b"])).await.revision;

    let unknown = beat(&berth, &["a", "typo", "b"]).await.unknown;
    assert_eq!(Vec::from_iter(unknown.into_iter().map(|target| target.name)), ["typo"]);
    assert_eq!(berth.apply(clusters(&["a", "b"])).await.revision, before);
}

#[tokio::test]
async fn a_silent_node_loses_its_pods() {
    let berth = Berth::start().await;
    berth.apply([grace(1), node("a"), node("b"), pod("job")]).await;
    berth.client().heartbeat(pb::HeartbeatRequest { clusters: vec![], nodes: vec!["a".into()] }).await.unwrap();

    eventually(async || berth.targets("job").await, ["b"]).await;
    let taint = berth.taints(Kind::Node, "a").await.remove(0);
    assert_eq!((taint.key.as_str(), taint.effect()), ("node.kubernetes.io/unreachable", Effect::NoExecute));
}

#[tokio::test]
async fn silence_changes_nothing_for_a_placement_that_tolerates_it_without_limit() {
    let berth = Berth::start().await;
    berth.apply([grace(1), cluster("a"), cluster("b"), placement("web").count(1).tolerate(UNREACHABLE)]).await;
    beat(&berth, &["a"]).await;

    eventually(async || taint_keys(&berth, "a").await, [UNREACHABLE]).await;
    assert_eq!(moves(&berth.history("web").await), ["web +a"]);
}

#[tokio::test]
async fn a_cluster_that_is_deleted_and_made_again_is_not_watched() {
    let berth = Berth::start().await;
    berth.apply(clusters(&["a", "witness"])).await;
    beat(&berth, &["a"]).await;
    berth.delete(Kind::ManagedCluster, "a").await;
    berth.apply([cluster("a"), grace(1)]).await;

    beat(&berth, &["witness"]).await;
    eventually(async || taint_keys(&berth, "witness").await, [UNREACHABLE]).await;
    assert_eq!(taint_keys(&berth, "a").await, [""; 0]);
}

#[tokio::test]
async fn a_longer_grace_revives_no_target_and_an_old_dump_silences_none() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), grace(1)]).await;
    beat(&berth, &["a", "b"]).await;
    eventually(async || taint_keys(&berth, "a").await, [UNREACHABLE]).await;
    let dump = berth.run(&["get", "cluster", "a", "-o", "yaml"], "").await.success();

    berth.apply(grace(600)).await;
    // This has every target judged.
    beat(&berth, &["b"]).await;
    assert_eq!(taint_keys(&berth, "a").await, [UNREACHABLE]);

    beat(&berth, &["a"]).await;
    assert!(berth.apply(dump).await.warnings[0].contains("only silence sets it"));
    assert_eq!(taint_keys(&berth, "a").await, [""; 0]);
}
