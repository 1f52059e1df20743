//! Terms, ports, packing and images.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{assert_says, objections};
use crate::{
    fleet::tests::world::{World, apply, delete, labelled, node, object, pod, settings, with},
    model::{Kind, limits},
};

fn host(name: &str) -> Value {
    labelled(node(name, 8), "host", name)
}

fn with_terms(pod: Value, field: &str, terms: Value) -> Value {
    with(pod, &format!("spec.affinity.{field}.requiredDuringSchedulingIgnoredDuringExecution"), terms)
}

fn term(app: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "host"})
}

#[test]
fn explain_names_the_pod_that_is_in_the_way() {
    let database = |name| with_terms(labelled(pod(name, 100), "app", "db"), "podAntiAffinity", json!([term("db")]));
    let mut world = World::with([host("a"), database("db-0"), database("db-1")]);
    assert_says(&objections(&world, "db-1"), &["pod default/db-0"]);
    world.run(&delete(Kind::Pod, "default", "db-0"));
    assert_eq!(world.targets("db-1"), ["a"]);

    let proxy = |name| {
        let container = json!({"name": "main", "ports": [{"containerPort": 80, "hostPort": 8080}]});
        with(pod(name, 0), "spec.containers", json!([container]))
    };
    world.run(&apply([proxy("proxy-0"), proxy("proxy-1")]));
    assert_says(&objections(&world, "proxy-1"), &["8080", "pod default/proxy-0"]);
}

#[test]
fn relabelling_a_namespace_wakes_a_pod_that_selects_namespaces() {
    let selecting = with(term("db"), "namespaceSelector", json!({"matchLabels": {"tier": "data"}}));
    let client = with_terms(pod("client", 100), "podAffinity", json!([selecting]));
    let mut world = World::with([host("a"), labelled(pod("store/db", 100), "app", "db"), client]);
    assert_eq!(world.answer("client").reason, "Unschedulable");
    world.run(&apply([labelled(object(Kind::Namespace, "store", json!({})), "tier", "data")]));
    assert_eq!(world.targets("client"), ["a"]);
}

#[test]
fn terms_have_a_limit() {
    let with_many = |count| with_terms(pod("p", 1), "podAntiAffinity", json!(vec![term("db"); count]));
    let mut world = World::with([host("a")]);
    assert_says(&world.refusal([with_many(limits::POD_TERMS + 1)]), &["spec.affinity.podAntiAffinity", "32"]);
    world.run(&apply([with_many(limits::POD_TERMS)]));
    assert_eq!(world.targets("p"), ["a"]);
}

#[test]
fn packing_leaves_whole_nodes_for_large_pods() {
    let gpu_node = |i| {
        with(node(&format!("n{i}"), 64), "status.allocatable", json!({"cpu": 64, "pods": 110, "nvidia.com/gpu": 8}))
    };
    let gpu_pod = |name: &str, gpus: u32| {
        let container = json!({"name": "main", "resources": {"limits": {"cpu": gpus, "nvidia.com/gpu": gpus}}});
        with(pod(name, 0), "spec.containers", json!([container]))
    };
    let outcome = |scoring| {
        let mut world = World::with((0..40).map(gpu_node).chain([settings(json!({"scoring": scoring}))]));
        let small = Vec::from_iter((0..60).map(|i| format!("small-{i}")));
        world.run(&apply(small.iter().map(|name| gpu_pod(name, 1))));
        world.run(&apply([gpu_pod("large", 8)]));
        (BTreeSet::from_iter(small.iter().flat_map(|name| world.targets(name))).len(), world.answer("large").satisfied)
    };
    assert_eq!(outcome(json!({})), (40, false));
    assert_eq!(outcome(json!({"strategy": "MostAllocated", "resources": {"nvidia.com/gpu": 1}})), (8, true));
}

#[test]
fn a_node_that_has_the_image_is_preferred() {
    let images = json!([{"names": ["model:1"], "sizeBytes": 900_000_000}]);
    let running = |name, image| with(pod(name, 0), "spec.containers", json!([{"name": "main", "image": image}]));
    let nodes = [host("a"), with(host("b"), "status.images", images)];
    for (image, expected) in [("model:1", "b"), ("model:2", "a")] {
        assert_eq!(World::with(nodes.clone().into_iter().chain([running("p", image)])).targets("p"), [expected]);
    }
}
