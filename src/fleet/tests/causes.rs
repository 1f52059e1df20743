//! Every sentence is true: causes, summaries, remedies and dry runs.

use serde_json::json;

use super::world::*;
use crate::{
    api::{self, Caller, write},
    fleet::{Event, Liveness},
    model::{Kind, TargetKind, Time},
    proto::{self as pb, change::removal::Reason},
};

fn causes(events: &[Event]) -> Vec<String> {
    deltas(events).iter().map(|delta| format!("{}: {}", delta.name, delta.cause.as_ref().unwrap().message)).collect()
}

fn web_on_a() -> World {
    World::with([cluster("a", json!({"env": "prod"})), placement("web", selecting(1, json!({"env": "prod"})))])
}

#[test]
fn an_eviction_is_blamed_on_the_taint_that_evicts() {
    let tolerant = with(selecting(1, json!({})), "tolerations", json!([{"key": "upgrade", "operator": "Exists"}]));
    let mut world = World::with([cluster("a", json!({})), placement("web", tolerant)]);
    let taints = json!([
        {"key": "soft", "effect": "PreferNoSelect"},
        {"key": "upgrade", "effect": "NoSelect"},
        {"key": "outage", "effect": "NoSelect"},
    ]);
    let events = world.run(&apply([with(cluster("a", json!({})), "spec.taints", taints)]));
    assert_eq!(causes(&events), ["web: cluster a was tainted outage:NoSelect"]);
}

#[test]
fn a_planned_taint_that_is_brought_forward_is_the_cause() {
    let mut world = web_on_a();
    world.run(&taint("a", "upgrade:NoSelect", world.now.plus_seconds(3600)));
    let events = world.run(&taint("a", "upgrade:NoSelect", world.now));
    assert_eq!(causes(&events), ["web: cluster a was tainted upgrade:NoSelect"]);
}

#[test]
fn a_write_to_several_clusters_is_blamed_on_the_one_that_each_placement_lost_or_gained() {
    let clusters = |env| ["a", "b", "c"].map(|name| cluster(name, json!({"env": env})));
    let placements = ["p1", "p2", "p3"].map(|name| placement(name, selecting(1, json!({"env": "prod"}))));
    let mut world = World::with(clusters("prod").into_iter().chain(placements));
    let expected =
        ["p1: ManagedCluster a was changed", "p2: ManagedCluster b was changed", "p3: ManagedCluster c was changed"];
    assert_eq!(causes(&world.run(&apply(clusters("porb")))), expected);
    assert_eq!(causes(&world.run(&apply(clusters("prod")))), expected);
}

#[test]
fn a_waiting_pod_is_placed_because_of_the_node_that_it_gets() {
    let mut world = World::with([node("a", 1), node("b", 1), pod("big", 4000)]);
    assert_eq!(causes(&world.run(&apply([node("a", 2), node("b", 4)]))), ["big: Node b was changed"]);
}

#[test]
fn each_removal_has_its_reason() {
    let binding = object(Kind::ManagedClusterSetBinding, "absent", json!({"clusterSet": "absent"}));
    for (command, expected) in [
        (taint("a", "outage:NoSelect", Time::default()), Reason::Taint),
        (apply([cluster("a", json!({"env": "test"}))]), Reason::Selector),
        (apply([binding]), Reason::ClusterSet),
        (apply([placement("web", selecting(0, json!({})))]), Reason::SpecEdit),
        (delete(Kind::ManagedCluster, "", "a"), Reason::TargetDeleted),
        (delete(Kind::Placement, "default", "web"), Reason::WorkloadEnded),
    ] {
        let events = web_on_a().run(&command);
        assert_eq!(deltas(&events)[0].targets[0].reason(), expected);
    }
}

#[test]
fn a_summary_says_only_what_is_true_of_all_that_it_counts() {
    let labels =
        [json!({"pci": "True"}), json!({}), json!({}), json!({"pci": "true"}), json!({"pci": "true", "tier": "2"})];
    let clusters = ["a", "b", "c", "d", "e"].into_iter().zip(labels).map(|(name, labels)| cluster(name, labels));
    let world = World::with(clusters.chain([placement("web", selecting(1, json!({"pci": "true", "tier": "1"})))]));
    let expected = "chose 0 of 1 wanted; ruled out: 3 like a (needs pci=true), 2 like d (needs tier=1)";
    assert_eq!(world.decision("web").summary.message, expected);

    let world = World::with([node("a", 1), node("b", 3), pod("big", 4000)]);
    assert_eq!(world.decision("big").summary.message, "no node fits; ruled out: 2 like a (needs more cpu)");
}

#[test]
fn a_binding_to_a_set_that_is_gone_is_not_called_no_binding() {
    let binding = object(Kind::ManagedClusterSetBinding, "team/edge", json!({"clusterSet": "edge"}));
    let world = World::with([binding, placement("team/web", selecting(1, json!({})))]);
    let expected = "chose 0 of 1 wanted; namespace team is bound to cluster set edge, which does not exist";
    assert_eq!(world.decision("team/web").summary.message, expected);
}

#[test]
fn the_remedy_for_a_silent_cluster_is_a_heartbeat() {
    let mut world = web_on_a();
    let heard = vec![(TargetKind::Cluster, "a".into(), world.now.plus_seconds(-60))];
    world.batch(|batch| batch.judge(&Liveness { resumed: Time::FIRST, heard }));
    let request = pb::ExplainRequest { name: "web".into(), target: "a".into(), ..Default::default() };
    let remedies = api::explain(&world.view(), &request).unwrap().verdicts.remove(0).remedies;
    assert!(remedies[0].starts_with("have it send a heartbeat") && !remedies[0].contains("remove"), "{remedies:?}");
}

#[test]
fn a_dry_run_shows_its_own_effects_and_not_a_planned_drain() {
    let mut world = web_on_a();
    world.run(&apply([cluster("b", json!({"env": "test"})), placement("ci", selecting(1, json!({"env": "test"})))]));
    world.run(&taint("a", "upgrade:NoSelect", world.now.plus_seconds(3600)));
    let dry_run = |object| {
        let write = write::apply(apply_request([object]), &Caller::default()).unwrap();
        let pb::Forecast { timeline, short, .. } = write.simulate(&world.view()).unwrap().forecast.unwrap();
        let changed = timeline.into_iter().map(|change| change.decision.unwrap().name);
        (Vec::from_iter(changed), Vec::from_iter(short.into_iter().map(|decision| decision.name)))
    };
    assert_eq!(dry_run(cluster("unrelated", json!({}))), (vec![], vec![]));
    assert_eq!(dry_run(cluster("b", json!({}))), (vec!["ci".into()], vec!["ci".into()]));
}

#[test]
fn a_taint_that_empties_a_domain_wakes_a_placement_that_its_spread_kept_short() {
    let constraint =
        |key| json!({"topologyKey": key, "topologyKeyType": "Label", "whenUnsatisfiable": "DoNotSchedule"});
    let mut world = World::with([
        cluster("c1", json!({"z": "1", "p": "1"})),
        cluster("c2", json!({"z": "2", "p": "1"})),
        cluster("c3", json!({"z": "1", "p": "2"})),
        placement(
            "web",
            json!({"numberOfClusters": 2, "spreadPolicy": {"spreadConstraints": [constraint("z"), constraint("p")]}}),
        ),
    ]);
    assert_eq!(world.targets("web"), ["c1"]);
    world.run(&taint("c3", "outage:NoSelect", world.now));
    assert_eq!(world.targets("web"), ["c1", "c2"]);
}
