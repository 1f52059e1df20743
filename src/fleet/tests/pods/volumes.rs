//! A pod goes where its volumes can be reached.

use serde_json::{Value, json};

use super::{assert_says, objections};
use crate::{
    fleet::tests::world::{World, apply, labelled, node, object, pod, with},
    model::Kind,
};

const ZONE: &str = "topology.kubernetes.io/zone";

fn world(objects: impl IntoIterator<Item = Value>) -> World {
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let nodes = ["a", "b"].map(|name| labelled(node(name, 4), ZONE, name));
    World::with(nodes.into_iter().chain(objects).chain([with(pod("db", 100), "spec.volumes", volumes)]))
}

fn claim(spec: Value) -> Value {
    object(Kind::PersistentVolumeClaim, "data", spec)
}

fn bound_claim() -> Value {
    let claim = with(claim(json!({"volumeName": "disk"})), "status.phase", json!("Bound"));
    with(claim, "metadata.annotations", json!({"pv.kubernetes.io/bind-completed": "yes"}))
}

fn volume_in(zone: &str) -> Value {
    let terms = json!([{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]);
    object(Kind::PersistentVolume, "disk", json!({"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}))
}

fn class(mode: &str) -> Value {
    let topologies = json!([{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]);
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "fast"},
        "provisioner": "example.com/disk",
        "volumeBindingMode": mode,
        "allowedTopologies": topologies,
    })
}

#[test]
fn a_claim_that_is_not_given_rules_out_no_node() {
    assert_eq!(world([]).targets("db"), ["a"]);
}

#[test]
fn a_bound_claim_follows_its_volume_and_waits_for_it() {
    assert_eq!(world([bound_claim(), volume_in("b")]).targets("db"), ["b"]);
    assert_says(&objections(&world([bound_claim(), volume_in("c")]), "db"), &["data", "volume disk", "cannot reach"]);

    let mut world = world([bound_claim()]);
    assert_says(&objections(&world, "db"), &["volume disk, which does not exist"]);
    world.run(&apply([volume_in("b")]));
    assert_eq!(world.targets("db"), ["b"]);
}

#[test]
fn an_unbound_claim_follows_its_class() {
    let unbound = || claim(json!({"storageClassName": "fast"}));
    assert_eq!(world([unbound(), class("WaitForFirstConsumer")]).targets("db"), ["b"]);

    let mut world = world([unbound(), class("Immediate")]);
    assert_eq!(world.answer("db").reason, "Unschedulable");
    world.run(&apply([bound_claim(), volume_in("a")]));
    assert_eq!(world.targets("db"), ["a"]);
}
