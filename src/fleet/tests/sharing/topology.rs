//! Gangs that ask to land within one rack or block.

use serde_json::{Value, json};

use super::{flavor, on_node, pod_of, shown};
use crate::{
    fleet::tests::{
        pods::assert_says,
        world::{World, apply, delete, job, labelled, node, object, queue, queued, with},
    },
    model::{Kind, kueue},
};

/// A node's name is its block, its rack and a number.
fn racked(name: &str, cpus: u32) -> Value {
    labelled(labelled(labelled(node(name, cpus), "pool", "gpu"), "block", &name[..1]), "rack", &name[..2])
}

/// Block `a` has racks of 4 and 2 CPUs, and block `b` has one of 3.
fn world(annotation: &str, level: &str, pods: usize) -> World {
    World::with(objects(annotation, level, pods))
}

fn objects(annotation: &str, level: &str, pods: usize) -> Vec<Value> {
    let topology = object(Kind::Topology, "hall", json!({"levels": [{"nodeLabel": "block"}, {"nodeLabel": "rack"}]}));
    let flavor = with(flavor(), "spec", json!({"topologyName": "hall", "nodeLabels": {"pool": "gpu"}}));
    let nodes = [("ax1", 2), ("ax2", 2), ("ay1", 2), ("bz1", 2), ("bz2", 1)].map(|(name, cpus)| racked(name, cpus));
    let job = with(job("train", pods, 1000), "spec.template.metadata.annotations", json!({annotation: level}));
    let others = [topology, flavor, queued(job, "team")];
    queue("team", json!({"nominalQuota": 99}), json!({})).into_iter().chain(nodes).chain(others).collect()
}

#[test]
fn a_required_level_takes_the_tightest_domain_that_holds_the_gang() {
    for (level, pods, expected) in [
        ("rack", 2, "ay1=2"),
        ("rack", 3, "bz1=2 bz2=1"),
        ("rack", 4, "ax1=2 ax2=2"),
        ("rack", 5, ""),
        ("block", 5, "ax1=2 ax2=2 ay1=1"),
        ("block", 7, ""),
    ] {
        assert_eq!(shown(&world(kueue::REQUIRED_TOPOLOGY, level, pods), "train"), expected, "{pods} in a {level}");
    }
}

#[test]
fn a_preferred_level_gives_way_to_the_levels_above() {
    for (pods, expected) in
        [(3, "bz1=2 bz2=1"), (5, "ax1=2 ax2=2 ay1=1"), (9, "ax1=2 ax2=2 ay1=2 bz1=2 bz2=1"), (10, "")]
    {
        assert_eq!(shown(&world(kueue::PREFERRED_TOPOLOGY, "rack", pods), "train"), expected, "{pods} pods");
    }
}

#[test]
fn a_gang_that_no_rack_holds_says_so_and_lands_when_one_grows() {
    let mut world = world(kueue::REQUIRED_TOPOLOGY, "rack", 5);
    assert_says(&world.answer("train").message, &["rack", "4", "5"]);
    world.run(&apply([racked("bz3", 2)]));
    assert_eq!(shown(&world, "train"), "bz1=2 bz2=1 bz3=2");
}

#[test]
fn a_gang_that_was_first_seen_running_keeps_to_its_rack_and_its_flavor() {
    let others = [node("a0", 64), on_node(pod_of("train", "train-x", 1000), "bz2")];
    let mut world = World::with(objects(kueue::REQUIRED_TOPOLOGY, "rack", 2).into_iter().chain(others));
    assert_eq!(shown(&world, "train"), "bz1=1 bz2=1");
    world.run(&delete(Kind::Node, "", "bz2"));
    assert_eq!(shown(&world, "train"), "bz1=2");
}
