//! Safe moves, against the real binary.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use berth::v1::{self, Client, decision::Phase, object_ref, taint::Effect};
use serde_json::json;
use tonic::Code;
use tonic_types::StatusExt;

use crate::support::{Berth, Kind, Store, moment, objects::*, on_both_stores};

const REGIONS: [&str; 3] = ["eu", "us", "asia"];

fn client(berth: &Berth) -> Client {
    Client::new([berth.url()]).unwrap()
}

async fn decision(berth: &Berth, name: &str) -> v1::Decision {
    client(berth).get_decision(v1::GetDecisionRequest::default().with_name(name)).await.unwrap().decision.unwrap()
}

async fn everything(client: &Client) -> BTreeMap<String, Vec<String>> {
    let decisions = client.list_decisions(v1::ListDecisionsRequest::default()).await.unwrap().decisions;
    decisions.into_iter().map(|it| (it.name, it.targets.into_iter().map(|target| target.name).collect())).collect()
}

/// Twenty clusters in each region, of uneven sizes.
fn clusters(env: &str) -> Vec<Manifest> {
    let one = |i: usize| {
        let region = REGIONS[i % 3];
        let labelled = cluster(&format!("{region}-{i:02}")).label("env", env).label("region", region);
        labelled.allocatable("cpu", &(16 << (i % 5)).to_string())
    };
    (0..60).map(one).collect()
}

/// Most want one cluster, and some want two or three. Every fifth prefers the largest.
fn placements() -> Vec<Manifest> {
    let one = |i: usize| {
        let wanting = placement(&format!("app-{i:03}")).count([1, 1, 1, 1, 2, 2, 3][i % 7]).select("env", "prod");
        let weight = i32::from(i.is_multiple_of(5));
        let by_size = json!([{"scoreCoordinate": {"builtIn": "ResourceAllocatableCPU"}, "weight": weight}]);
        wanting.set("spec.failover.failbackSeconds", 1).set("spec.prioritizerPolicy.configurations", by_size)
    };
    (0..300).map(one).collect()
}

on_both_stores! {
    async fn a_typo_is_refused_and_after_an_outage_only_the_evicted_move_and_they_go_home(store: Store) {
        let berth = Berth::on(&store).await;
        let client = client(&berth);
        let guard = json!({"maxDisruptedPercent": 10, "maxEmptied": 0});
        berth.apply(settings(json!({"stability": "Sticky", "guard": guard}))).await;
        berth.apply([clusters("prod"), placements()].concat()).await;
        let at_first = everything(&client).await;
        let mut watch = berth.watch().await;

        let refusal = berth.try_apply(clusters("prd")).await.unwrap_err();
        assert_eq!(
            (refusal.code(), &*refusal.get_details_error_info().unwrap().reason),
            (Code::FailedPrecondition, "TOO_DISRUPTIVE")
        );
        assert!(refusal.message().contains("leave 300 with none"), "{refusal}");

        let evicted = at_first.iter().filter(|(_, clusters)| clusters.iter().any(|name| name.starts_with("eu-")));
        let mut away: BTreeMap<_, _> = evicted.collect();
        assert!((50..250).contains(&away.len()));
        let outage = v1::AddTaintRequest::default()
            .with_kind(object_ref::Kind::ManagedCluster)
            .with_selector("region=eu")
            .with_taint(v1::Taint::default().with_key("outage").with_effect(Effect::NoSelect));
        assert_eq!(client.add_taint(outage.clone()).await.unwrap_err().code(), Code::FailedPrecondition);
        let disruption = client.add_taint(outage.with_force(true)).await.unwrap().disruption.unwrap();
        assert_eq!((disruption.moved as usize, disruption.emptied), (away.len(), 0));
        assert!(everything(&client).await.values().flatten().all(|name| !name.starts_with("eu-")));

        let recovery =
            v1::RemoveTaintRequest::default().with_kind(object_ref::Kind::ManagedCluster).with_selector("region=eu");
        client.remove_taint(recovery.with_key("outage")).await.unwrap();
        while !away.is_empty() {
            let decision = watch.change().await.decision.unwrap();
            let home = away.get(&decision.name).expect("only a placement that is away from home changes");
            if crate::support::names(&decision) == **home {
                away.remove(&decision.name);
            }
        }
        assert_eq!(everything(&client).await, at_first);
    }

    async fn a_failback_and_its_handover_survive_a_kill_and_come_on_time(store: Store) {
        let mut berth = Berth::on(&store).await;
        let web = placement("web").count(1).set("spec.failover", json!({"failbackSeconds": 2, "handoverSeconds": 2}));
        berth.apply([cluster("a"), cluster("b"), web.set("spec.stability", "Sticky")]).await;
        berth.taint(Kind::ManagedCluster, "a", "outage:NoSelect").await;
        client(&berth).report_ready(v1::ReportReadyRequest::default().with_name("web").with_target("b")).await.unwrap();
        berth.untaint(Kind::ManagedCluster, "a", "outage").await;
        let returns_at = moment(decision(&berth, "web").await.displaced[0].returns_at);
        let mut watch = berth.watch().await;

        berth.kill();
        berth.restart().await;
        let began = watch.change().await;
        assert!(began.added == ["a"] && began.removed.is_empty() && moment(began.time) >= returns_at);
        let ends_at = moment(began.decision.unwrap().targets[1].expires_at);
        assert_eq!(ends_at, moment(began.time) + Duration::from_secs(2));

        berth.kill();
        berth.restart().await;
        let ended = watch.change().await;
        assert!(ended.removed == ["b"] && moment(ended.time) >= ends_at);
        assert_eq!(decision(&berth, "web").await.targets[0].phase(), Phase::Unspecified);
    }

    async fn a_rollback_restores_what_is_feasible_and_names_the_rest(store: Store) {
        let berth = Berth::on(&store).await;
        berth.apply([settings(json!({"stability": "Sticky"})), cluster("a"), cluster("b"), cluster("c")]).await;
        berth.apply([placement("one").count(1), placement("two").count(1)]).await;
        let to = SystemTime::now();
        for name in ["a", "b"] {
            berth.taint(Kind::ManagedCluster, name, "oops:NoSelect").await;
        }
        berth.untaint(Kind::ManagedCluster, "a", "oops").await;

        let rollback = v1::RollbackRequest::default().with_to(to);
        let planned = client(&berth).rollback(rollback.clone().with_dry_run(true)).await.unwrap();
        assert_eq!((planned.forecast.unwrap().timeline.len(), berth.targets("one").await), (1, vec!["c".to_owned()]));
        let done = client(&berth).rollback(rollback).await.unwrap();
        assert_eq!((done.changed, done.disruption.unwrap().moved), (vec!["default/one".to_owned()], 1));
        assert_eq!((&*done.unrestored[0].name, &done.unrestored[0].clusters), ("two", &vec!["b".to_owned()]));
        assert_eq!([berth.targets("one").await, berth.targets("two").await], [["a"], ["c"]]);
    }
}

#[tokio::test]
async fn a_silent_cluster_keeps_its_taint_for_the_recovery_time() {
    let berth = Berth::start().await;
    let heartbeats = settings(json!({"heartbeats": {"graceSeconds": 2, "recoverySeconds": 1}}));
    berth.apply([heartbeats, cluster("a"), placement("web")]).await;
    let mut watch = berth.watch().await;
    let client = client(&berth);
    let heartbeat = || client.heartbeat(v1::HeartbeatRequest::default().with_clusters(["a"]));
    heartbeat().await.unwrap();
    assert_eq!(watch.change().await.removed, ["a"]);

    let heard = SystemTime::now();
    heartbeat().await.unwrap();
    let returned = watch.change().await;
    assert!(returned.added == ["a"] && moment(returned.time) >= heard + Duration::from_secs(1));
}
