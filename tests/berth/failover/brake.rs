//! When most targets fall silent, the fault is probably on Berth's side.

use berth::messages::cause::Type;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use super::*;
use crate::support::{eventually, moves, names};

async fn is_braked(berth: &Berth) -> bool {
    let health = HealthClient::new(berth.channel()).check(HealthCheckRequest { service: "berth.Brake".into() }).await;
    health.unwrap().into_inner().status() == ServingStatus::NotServing
}

/// `web` is held on `a`, which is silent with `b` and `c`. The cluster `safe` is not watched.
async fn braked() -> Berth {
    let berth = Berth::start().await;
    berth.apply([clusters(&["a", "b", "c", "safe"]), vec![grace(2), single("web")]]).await;
    let mut watch = berth.watch().await;
    beat(&berth, &["a", "b", "c"]).await;
    assert_eq!(holds(&watch.change().await.decision.unwrap()), [("a", Hold::Brake)]);
    berth
}

#[tokio::test]
async fn silent_clusters_keep_their_work_and_take_no_more_even_after_a_restart() {
    let mut berth = braked().await;
    berth.restart().await;

    eventually(async || is_braked(&berth).await, true).await;
    assert_eq!(names(&berth.place(single("new")).await), ["safe"]);
    assert_eq!(holds(&berth.place(single("web").tolerate("edited")).await), [("a", Hold::Brake)]);
}

#[tokio::test]
async fn a_taint_that_a_person_sets_is_never_braked() {
    let berth = braked().await;
    berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
    assert_eq!(berth.targets("web").await, ["safe"]);
}

#[tokio::test]
async fn when_all_are_heard_again_nothing_has_moved() {
    let berth = braked().await;
    while_beating(&berth, &["a", "b", "c"], eventually(async || is_braked(&berth).await, false)).await;
    assert_eq!(moves(&berth.history("web").await)[..3], ["web +a", "web", "web"]);
}

#[tokio::test]
async fn when_the_others_are_heard_again_the_cluster_that_is_really_down_is_evicted() {
    let berth = braked().await;
    let mut watch = berth.watch().await;
    let eviction = while_beating(&berth, &["b", "c"], watch.change_where(|event| !event.removed.is_empty())).await;
    assert_eq!(eviction.removed, ["a"]);
    assert_eq!(eviction.cause.unwrap().r#type(), Type::BrakeReleased);
}

#[tokio::test]
async fn the_first_to_fall_is_not_evicted_before_the_brake_trips() {
    let berth = Berth::start().await;
    berth.apply([clusters(&["a", "b", "c", "safe"]), vec![grace(6), single("web")]]).await;
    let mut watch = berth.watch().await;
    for name in ["a", "b", "c"] {
        beat(&berth, &[name]).await;
    }
    assert_eq!(holds(&watch.change().await.decision.unwrap()), [("a", Hold::Brake)]);
}

#[tokio::test]
async fn fewer_than_three_silent_targets_do_not_trip_it() {
    let berth = Berth::start().await;
    berth.apply([clusters(&["a", "b", "safe"]), vec![grace(1), single("web")]]).await;
    beat(&berth, &["a", "b"]).await;
    eventually(async || berth.targets("web").await, ["safe"]).await;
    assert!(!is_braked(&berth).await);
}

#[tokio::test]
async fn exactly_the_allowed_share_does_not_trip_it() {
    let all = ["a", "b", "c", "d", "e", "f"];
    let berth = Berth::start().await;
    berth.apply([clusters(&all), vec![grace(5).set("spec.heartbeats.maxSilentPercent", 50), single("web")]]).await;
    let mut watch = berth.watch().await;
    beat(&berth, &all).await;
    assert_eq!(while_beating(&berth, &all[3..], watch.change()).await.added, ["d"]);
}

#[tokio::test]
async fn what_the_brake_lets_go_is_still_paced() {
    let berth = Berth::start().await;
    let paced = grace(2).set("spec.evictions.maxPerMinute", 1);
    berth.apply([clusters(&["a", "b", "c"]), vec![paced, single("p"), single("q")]]).await;
    let mut watch = berth.watch().await;
    beat(&berth, &["a", "b", "c"]).await;
    watch.change().await;

    while_beating(&berth, &["b", "c"], watch.change_where(|event| !event.removed.is_empty())).await;
    assert_eq!(holds(&watch.change().await.decision.unwrap()), [("a", Hold::Paced)]);
}

#[tokio::test]
async fn a_silent_cluster_takes_no_new_work_unless_that_tolerates_silence_for_ever() {
    let berth = braked().await;
    eventually(async || taint_keys(&berth, "c").await, [UNREACHABLE]).await;
    assert_eq!(names(&berth.place(single("patient").tolerate_for(UNREACHABLE, 300)).await), ["safe"]);
    assert_eq!(names(&berth.place(single("reckless").tolerate(UNREACHABLE)).await), ["a"]);

    let why = berth.explain("patient", pb::ExplainRequest { target: "a".into(), ..Default::default() }).await;
    assert_eq!(why.verdicts[0].reasons[0].rule(), pb::rejection::Rule::Silent);
}

#[tokio::test]
async fn a_forecast_shows_what_the_brake_is_about_to_let_go() {
    let berth = braked().await;
    eventually(async || taint_keys(&berth, "c").await, [UNREACHABLE]).await;
    berth.apply(grace(600)).await;
    beat(&berth, &["b", "c"]).await;
    assert_eq!(moves(&berth.forecast("").await.timeline), ["web -a +b"]);
    assert!(berth.explain("web", Default::default()).await.upcoming[0].time.is_some());
}
