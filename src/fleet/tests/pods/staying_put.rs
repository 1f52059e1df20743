//! Pods that a Kubernetes cluster runs, which Berth can mark for eviction but never move.

use serde_json::{Value, json};

use super::{assert_says, objections};
use crate::{
    fleet::tests::world::*,
    model::Kind,
    proto::{change::removal::Reason, decision::State},
};

fn running(name: &str, millicores: usize, node: &str) -> Value {
    with(staying_put(pod(name, millicores)), "spec.nodeName", json!(node))
}

fn eviction(world: &World, pod: &str) -> Option<Reason> {
    world.answer(pod).eviction.map(|eviction| eviction.reason())
}

#[test]
fn a_taint_marks_the_pod_which_keeps_its_room_and_takes_no_other() {
    let mut world = World::with([node("a", 1), node("b", 1), running("web", 1000, "a")]);
    world.run(&taint_target(Kind::Node, "a", "broken:NoExecute", world.now));
    assert_eq!((world.targets("web"), eviction(&world, "web")), (vec!["a"], Some(Reason::Taint)));

    let tolerant = with(pod("tolerant", 1000), "spec.tolerations", json!([{"operator": "Exists"}]));
    world.run(&apply([pod("next", 1000)]));
    world.run(&apply([tolerant]));
    assert_eq!((world.targets("next"), world.targets("tolerant")), (vec!["b"], vec![]));
    world.run(&delete(Kind::Pod, "default", "web"));
    assert_eq!(world.targets("tolerant"), ["a"]);
}

#[test]
fn another_schedulers_pod_is_not_marked_for_a_taint() {
    let theirs = with(running("theirs", 1000, "a"), "options.ignoresTaints", json!(true));
    let mut world = World::with([node("a", 1), theirs]);
    world.run(&taint_target(Kind::Node, "a", "broken:NoExecute", world.now));
    assert_eq!((world.targets("theirs"), eviction(&world, "theirs")), (vec!["a"], None));
}

#[test]
fn a_preemptor_gets_its_node_only_when_the_victim_is_gone() {
    let mut world = World::with([node("a", 2), with_priority(running("low", 2000, "a"), 1)]);
    world.run(&apply([with_priority(staying_put(pod("high", 1000)), 9)]));
    world.wait(24 * 3600);
    assert_eq!((world.targets("low"), world.targets("high")), (vec!["a"], vec![]));
    assert!(eviction(&world, "low").is_some());

    world.run(&delete(Kind::Pod, "default", "low"));
    assert_eq!(world.targets("high"), ["a"]);
}

#[test]
fn settings_that_turn_preemption_off_overrule_the_pods_default() {
    let off = settings(json!({"preemption": {"enabled": false}}));
    let mut world = World::with([off, node("a", 2), with_priority(running("low", 2000, "a"), 1)]);
    world.run(&apply([with_priority(staying_put(pod("high", 1000)), 9)]));
    assert_eq!((eviction(&world, "low"), world.answer("high").state()), (None, State::Pending));
}

#[test]
fn a_pod_that_was_bound_elsewhere_frees_the_node_that_berth_chose() {
    let mut world = World::with([node("a", 1), staying_put(pod("web", 1000))]);
    world.run(&apply([with(node("b", 1), "spec.unschedulable", json!(true)), pod("next", 1000)]));
    assert_eq!((world.targets("web"), world.targets("next")), (vec!["a"], vec![]));
    world.run(&apply([running("web", 1000, "b")]));
    assert_eq!((world.targets("web"), world.targets("next")), (vec!["b"], vec!["a"]));
}

#[test]
fn a_pod_waits_for_a_claim_that_berth_has_yet_to_hear_of() {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "late"}}]);
    let world = World::with([node("a", 1), with(staying_put(pod("db", 100)), "spec.volumes", volumes)]);
    assert_eq!(world.answer("db").state(), State::Pending);
    assert_says(&objections(&world, "db"), &["late"]);
}

#[test]
fn the_default_constraints_spread_pods_that_would_otherwise_share_the_larger_node() {
    let nodes_of = |selector: Value| {
        let host = |name, cpu| labelled(node(name, cpu), "kubernetes.io/hostname", name);
        let mut world = World::with([host("large", 1000), host("small", 10)]);
        for name in ["web-0", "web-1"] {
            let web = labelled(staying_put(pod(name, 500)), "app", "web");
            world.run(&apply([with(web, "options.defaultSpreadSelector", selector.clone())]));
        }
        ["web-0", "web-1"].map(|name| world.targets(name).join(","))
    };
    assert_eq!(nodes_of(Value::Null), ["large", "large"]);
    assert_eq!(nodes_of(json!({"matchLabels": {"app": "web"}})), ["large", "small"]);
}
