//! Situations that have hurt the users of other schedulers. Those about heartbeats and pacing are in `failover`,
//! and those about quota in `queues`.

use berth::messages::decision::State;
use serde_json::json;
use tonic::Code;

use crate::support::{Berth, Kind, deadlines, moment, moves, names, objects::*, seconds, this_second};

fn add_on_score(cluster: &str, value: i32) -> Manifest {
    manifest("cluster.open-cluster-management.io/v1alpha1", "AddOnPlacementScore", "usage")
        .namespace(cluster)
        .set("status.scores", json!([{"name": "free", "value": value}]))
}

fn by_add_on_score(placement: Manifest) -> Manifest {
    let coordinate = json!({"type": "AddOn", "addOn": {"resourceName": "usage", "scoreName": "free"}});
    placement
        .set("spec.prioritizerPolicy", json!({"mode": "Exact", "configurations": [{"scoreCoordinate": coordinate}]}))
}

fn spread_by(key: &str, placement: Manifest) -> Manifest {
    let constraint = json!({"topologyKey": key, "topologyKeyType": "Label", "whenUnsatisfiable": "DoNotSchedule"});
    placement.push("spec.spreadPolicy.spreadConstraints", constraint)
}

#[tokio::test]
async fn a_toleration_that_is_lengthened_midway_counts_from_the_same_taint() {
    let berth = Berth::start().await;
    let added = this_second() - seconds(500);
    let web = |seconds| placement("web").count(1).tolerate_for("drain", seconds);
    berth.apply([cluster("a").taint_added("drain:NoSelect", added), cluster("b"), web(1000)]).await;

    assert_eq!(deadlines(&berth.place(web(6000)).await), [("a", Some(added + seconds(6000)))]);
    let timeline = berth.forecast("").await.timeline;
    assert_eq!(moves(&timeline), ["web -a +b"]);
    assert_eq!(moment(timeline[0].time), added + seconds(6000));
}

#[tokio::test]
async fn zero_and_negative_seconds_evict_at_once_and_absent_or_huge_ones_never() {
    let berth = Berth::start().await;
    for (kind, target, workload, taint) in [
        (Kind::ManagedCluster, cluster("a"), placement as fn(&str) -> Manifest, "drain:NoSelect"),
        (Kind::Node, node("a"), pod, "drain:NoExecute"),
    ] {
        let cases = [
            ("zero", workload("zero").tolerate_for("drain", 0), vec![]),
            ("negative", workload("negative").tolerate_for("drain", -1), vec![]),
            ("least", workload("least").tolerate_for("drain", i64::MIN), vec![]),
            ("absent", workload("absent").tolerate("drain"), vec![("a", None)]),
            ("huge", workload("huge").tolerate_for("drain", i64::MAX), vec![("a", None)]),
        ];
        berth.apply(target).await;
        for (_, workload, _) in &cases {
            assert_eq!(names(&berth.place(workload).await), ["a"]);
        }
        berth.taint(kind, "a", taint).await;
        for (name, _, expected) in cases {
            assert_eq!(deadlines(&berth.decision(name).await), expected, "{name} seconds under {taint}");
            berth.release(name).await;
        }
    }
}

#[tokio::test]
async fn a_pod_never_lands_on_a_node_that_would_evict_it_at_once() {
    let berth = Berth::start().await;
    berth.apply(node("a").taint("drain:NoExecute")).await;
    assert_eq!(berth.place(pod("job").tolerate_for("drain", 0)).await.state(), State::Pending);

    berth.untaint(Kind::Node, "a", "drain").await;
    assert_eq!(moves(&berth.history("job").await), ["job", "job +a"]);
}

#[tokio::test]
async fn a_pods_first_matching_toleration_counts_and_admit_warns_of_the_hidden_one() {
    let berth = Berth::start().await;
    let job = pod("job").tolerate_for("", 300).tolerate("drain");
    let warnings = berth.try_admit(&job).await.unwrap().warnings;
    assert!(warnings.iter().any(|warning| warning.contains("tolerations[1]")), "{warnings:?}");

    let added = this_second();
    berth.apply([node("a"), job]).await;
    berth.apply(node("a").taint_added("drain:NoExecute", added)).await;
    assert_eq!(deadlines(&berth.decision("job").await), [("a", Some(added + seconds(300)))]);
}

#[tokio::test]
async fn a_flapping_taint_removes_nothing_and_leaves_no_deadline() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), placement("web").count(1).tolerate_for("flap", 30)]).await;
    for _ in 0..10 {
        berth.taint(Kind::ManagedCluster, "a", "flap:NoSelect").await;
        berth.untaint(Kind::ManagedCluster, "a", "flap").await;
    }

    assert_eq!(moves(&berth.history("web").await), [vec!["web +a"], vec!["web"; 20]].concat());
    assert_eq!(deadlines(&berth.decision("web").await), [("a", None)]);
    assert_eq!(berth.forecast("").await.timeline, []);
}

#[tokio::test]
async fn a_recovered_cluster_gets_its_work_back_only_if_the_scoring_prefers_it() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), add_on_score("a", 80), add_on_score("b", 50)]).await;
    berth.place(placement("steady").count(1)).await;
    berth.place(by_add_on_score(placement("exact").count(1))).await;

    berth.taint(Kind::ManagedCluster, "a", "outage:NoSelect").await;
    berth.untaint(Kind::ManagedCluster, "a", "outage").await;
    assert_eq!(moves(&berth.history("steady").await), ["steady +a", "steady -a +b"]);
    assert_eq!(moves(&berth.history("exact").await), ["exact +a", "exact -a +b", "exact -b +a"]);
}

#[tokio::test]
async fn a_cluster_that_loses_its_taint_is_added_by_one_event() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b").taint("new:NoSelect"), placement("web")]).await;
    berth.apply(cluster("b")).await;
    assert_eq!(moves(&berth.history("web").await), ["web +a", "web +b"]);
}

#[tokio::test]
async fn a_relabelled_cluster_is_removed_by_one_event() {
    let berth = Berth::start().await;
    let in_env = |name, env| cluster(name).label("env", env);
    berth.apply([in_env("a", "prod"), in_env("b", "prod"), placement("web").select("env", "prod")]).await;
    berth.apply(in_env("b", "dev")).await;
    assert_eq!(moves(&berth.history("web").await), ["web +a +b", "web -b"]);
}

#[tokio::test]
async fn a_better_score_moves_the_decision_in_the_same_write() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), add_on_score("a", 80), add_on_score("b", 50)]).await;
    berth.place(by_add_on_score(placement("web").count(1))).await;

    let written = berth.apply(add_on_score("b", 90)).await.revision;
    let history = berth.history("web").await;
    assert_eq!(moves(&history), ["web +a", "web -a +b"]);
    assert!(history[1].revision <= written);
}

#[tokio::test]
async fn four_clusters_spread_over_two_providers_are_two_and_two() {
    let berth = Berth::start().await;
    let six_at =
        |provider| Vec::from_iter((1..=6).map(|n| cluster(&format!("{provider}{n}")).label("provider", provider)));
    berth.apply([six_at("a"), six_at("b")]).await;
    assert_eq!(names(&berth.place(spread_by("provider", placement("web").count(4))).await), ["a1", "a2", "b1", "b2"]);
}

#[tokio::test]
async fn a_zone_with_no_feasible_cluster_does_not_count_towards_the_skew() {
    let berth = Berth::start().await;
    let in_zone = |name, zone| cluster(name).label("zone", zone);
    berth.apply([in_zone("a1", "a"), in_zone("a2", "a"), in_zone("b1", "b").taint("outage:NoSelect")]).await;
    assert_eq!(names(&berth.place(spread_by("zone", placement("web").count(2))).await), ["a1", "a2"]);
}

#[tokio::test]
async fn a_spread_key_that_no_cluster_has_is_named_in_the_message() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b")]).await;
    let decision = berth.place(spread_by("rack", placement("web").count(2))).await;
    assert!(decision.targets.is_empty() && decision.message.contains("rack"), "{decision:?}");
}

#[tokio::test]
async fn tolerations_of_one_key_with_different_values_both_survive_the_merge() {
    let berth = Berth::start().await;
    let of_value = |value| json!({"key": "team", "operator": "Equal", "value": value});
    berth.apply(runtime_class("sandbox").push("scheduling.tolerations", of_value("red"))).await;

    let job = pod("job").set("spec.runtimeClassName", "sandbox").push("spec.tolerations", of_value("blue"));
    let tolerations = berth.try_admit(job).await.unwrap().pod.unwrap().spec.unwrap().tolerations;
    assert_eq!(Vec::from_iter(tolerations.into_iter().map(|toleration| toleration.value)), ["blue", "red"]);
}

#[tokio::test]
async fn a_typo_in_a_live_placement_is_refused_and_its_decision_stands() {
    let berth = Berth::start().await;
    let web = |operator| {
        let selector = json!({"matchExpressions": [{"key": "env", "operator": operator, "values": ["prod"]}]});
        placement("web").push("spec.predicates", json!({"requiredClusterSelector": {"labelSelector": selector}}))
    };
    berth.apply(cluster("a").label("env", "prod")).await;
    let before = berth.place(web("In")).await;

    let refusal = berth.try_apply(web("in")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    let (_, advice) = refusal.message().split_once("labelSelector.matchExpressions[0].operator").expect("the field");
    assert!(advice.contains("In"), "{advice}");
    assert_eq!(berth.decision("web").await, before);
}

#[tokio::test]
async fn the_cel_of_a_placement_is_limited_across_its_predicates() {
    let berth = Berth::start().await;
    let predicate =
        |count| json!({"requiredClusterSelector": {"celSelector": {"celExpressions": vec!["true"; count]}}});
    let web = |second| placement("web").set("spec.predicates", [predicate(8), predicate(second)]);
    berth.apply(web(8)).await;
    let refusal = berth.try_apply(web(9)).await.unwrap_err();
    assert!(refusal.message().contains("spec.predicates: may hold at most 16 CEL"), "{refusal}");
}

#[tokio::test]
async fn a_failed_pod_that_runs_again_is_recorded_where_it_says() {
    let berth = Berth::start().await;
    let report = |phase| pod("job").set("spec.nodeName", "b").set("status.phase", phase);
    berth.apply([node("a"), node("b"), report("Failed")]).await;
    assert_eq!(names(&berth.place(report("Running")).await), ["b"]);
}

#[tokio::test]
async fn a_waiting_pod_stops_saying_that_there_are_no_nodes_when_one_comes() {
    let berth = Berth::start().await;
    berth.place(pod("job").request("cpu", "2")).await;
    berth.apply(node("small").allocatable("cpu", "1")).await;
    assert_eq!(berth.decision("job").await.message, "no node fits; ruled out: small (needs 1 more cpu)");
}

#[tokio::test]
async fn huge_pages_cannot_be_overcommitted() {
    let refusal = Berth::start().await.try_admit(pod("db").request("hugepages-2Mi", "2Mi")).await.unwrap_err();
    assert!(refusal.message().contains("needs an equal limit"), "{refusal:?}");
}
