//! Taints that begin and end at stated times.

use std::time::SystemTime;

use super::*;
use crate::support::{deadlines, eventually, moment, moves, names, seconds, this_second};

fn planned(request: pb::AddTaintRequest, start: SystemTime, end: SystemTime) -> pb::AddTaintRequest {
    let taint =
        request.taint.map(|taint| pb::Taint { time_added: Some(start.into()), until: Some(end.into()), ..taint });
    pb::AddTaintRequest { taint, ..request }
}

#[tokio::test]
async fn a_planned_taint_shows_its_deadline_at_once_and_does_nothing_until_it_begins() {
    let berth = Berth::start().await;
    berth
        .apply([cluster("a").label("rack", "1"), cluster("b"), single("web"), single("slow").tolerate_for("drain", 60)])
        .await;
    let start = this_second() + seconds(3600);
    let by_label = pb::AddTaintRequest { names: vec![], selector: "rack=1".into(), ..drain("", "") };
    assert_eq!(berth.client().add_taint(planned(by_label, start, start + seconds(600))).await.unwrap().changed, ["a"]);

    assert_eq!(deadlines(&berth.decision("web").await), [("a", Some(start))]);
    assert_eq!(deadlines(&berth.decision("slow").await), [("a", Some(start + seconds(60)))]);
    assert_eq!(deadlines(&berth.place(single("new")).await), [("a", Some(start))]);
}

#[tokio::test]
async fn a_toleration_that_outlasts_the_maintenance_has_no_deadline() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), single("web").tolerate_for("drain", 600)]).await;
    let start = this_second() + seconds(3600);
    berth.client().add_taint(planned(drain("a", ""), start, start + seconds(600))).await.unwrap();

    assert_eq!(deadlines(&berth.decision("web").await), [("a", None)]);
    assert_eq!(berth.forecast("").await.timeline, []);
}

#[tokio::test]
async fn a_maintenance_begins_and_ends_by_itself() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), placement("web")]).await;
    let (start, end) = (this_second() + seconds(2), this_second() + seconds(6));
    berth.client().add_taint(planned(drain("a", "new kernel"), start, end)).await.unwrap();

    eventually(async || taint_keys(&berth, "a").await.len(), 0).await;
    let history = berth.history("web").await;
    let [.., out, back] = history.as_slice() else { panic!("{history:?}") };
    assert_eq!(moves(&[out.clone(), back.clone()]), ["web -a", "web +a"]);
    assert!(moment(out.time) >= start && moment(back.time) >= end, "{history:?}");
    assert_eq!(out.cause.as_ref().unwrap().reason, "new kernel");
}

#[tokio::test]
async fn planned_taints_that_do_not_evict_hold_off_too() {
    let berth = Berth::start().await;
    let start = this_second() + seconds(3600);
    let closing = cluster("a").taint_added("closing:NoSelectIfNew", start).taint_added("costly:PreferNoSelect", start);
    berth.apply([closing, cluster("b")]).await;
    assert_eq!(names(&berth.place(placement("web").count(1)).await), ["a"]);
    assert_eq!(berth.forecast("").await.timeline, []);
}

#[tokio::test]
async fn a_maintenance_that_ends_before_it_begins_is_refused() {
    let berth = Berth::start().await;
    berth.apply(cluster("a")).await;
    let start = this_second() + seconds(3600);
    let refusal = berth.client().add_taint(planned(drain("a", ""), start, start - seconds(1))).await.unwrap_err();
    assert!(refusal.code() == tonic::Code::InvalidArgument && refusal.message().contains("until"), "{refusal}");
}

#[tokio::test]
async fn restating_a_planned_taint_with_no_time_warns_that_it_has_not_begun() {
    let berth = Berth::start().await;
    berth.apply(cluster("a").taint_added("drain:NoSelect", this_second() + seconds(3600))).await;
    let answer = berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
    assert!(answer.warnings[0].contains("keeps its planned start"), "{answer:?}");
}
