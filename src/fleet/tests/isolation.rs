//! No namespace starves another, and one bad workload stops nothing.

use serde_json::{Value, json};

use super::world::*;
use crate::{
    fleet::plan::PANIC_ON,
    model::{Decision, Kind},
};

fn bound(namespace: &str) -> Value {
    object(Kind::ManagedClusterSetBinding, &format!("{namespace}/global"), json!({"clusterSet": "global"}))
}

fn clusters(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|index| cluster(&format!("c{index:03}"), json!({})))
}

/// Its one expression costs most of what one may on a cluster.
fn costly(name: &str) -> Value {
    let numbers = Vec::from_iter(0..45);
    let expression = format!("{numbers:?}.all(a, {numbers:?}.all(b, a + b >= 0))");
    let predicate = json!({"requiredClusterSelector": {"celSelector": {"celExpressions": [expression]}}});
    placement(name, json!({"numberOfClusters": 1, "predicates": [predicate]}))
}

#[test]
fn a_small_write_is_answered_while_another_namespace_has_a_long_backlog() {
    let mut world = World::with(clusters(3).chain([bound("big"), bound("small")]));
    world.time_checks_allowed = 4;
    let placements =
        |namespace, count| (0..count).map(move |index| placement(&format!("{namespace}/p{index}"), json!({})));
    let big = world.start(&apply(placements("big", 500)));
    let small = world.start(&apply(placements("small", 20)));
    assert!(!small.is_settled_in(&world.fleet));
    for _ in 0..20 {
        world.tick();
    }
    assert!(small.is_settled_in(&world.fleet) && !big.is_settled_in(&world.fleet));
}

#[test]
fn a_pod_overtakes_only_the_untried_pods_of_other_namespaces_that_have_no_higher_priority() {
    for (rule, name, priority, overtakes) in [
        ("another namespace takes its turn", "small/web", 0, true),
        ("a lower priority waits", "small/web", -1, false),
        ("its own namespace keeps its order", "big/web", 0, false),
    ] {
        let mut world = World::with([node("n", 50)]);
        world.time_checks_allowed = 4;
        world.start(&apply((0..50).map(|index| pod(&format!("big/p{index}"), 1000))));
        let outcome = world.start(&apply([with(pod(name, 1000), "spec.priority", json!(priority))]));
        assert_eq!(outcome.is_settled_in(&world.fleet), overtakes, "{rule}");
        world.settle();
        assert_eq!(world.targets(name) == ["n"], overtakes, "{rule}");
    }
}

#[test]
fn costly_cel_is_evaluated_in_slices_and_only_once_for_each_cluster() {
    let mut world = World::with(clusters(20));
    world.time_checks_allowed = 1;
    let outcome = world.start(&apply([costly("costly")]));
    world.start(&apply([placement("web", selecting(1, json!({})))]));
    assert!(!outcome.is_settled_in(&world.fleet));
    assert_eq!(world.targets("web"), ["c000"]);
    world.settle();
    assert_eq!(world.targets("costly"), ["c001"]);

    (world.time_checks, world.time_checks_allowed) = (0, usize::MAX);
    world.run(&apply([cluster("new", json!({}))]));
    assert!(world.time_checks < 6, "{}", world.time_checks);
}

#[test]
fn a_deadline_does_not_wait_for_an_earlier_one_with_costly_cel() {
    let mut world = World::with(clusters(2).chain([costly("costly"), placement("web", selecting(1, json!({})))]));
    world.run(&taint("c000", "drain:NoSelect", world.now.plus_seconds(1)));
    world.run(&taint("c001", "drain:NoSelect", world.now.plus_seconds(2)));
    world.time_checks_allowed = 1;
    world.start(&apply((0..20).map(|index| cluster(&format!("new-{index}"), json!({})))));
    world.now = world.now.plus_seconds(3);
    for _ in 0..2 {
        world.batch(|batch| batch.fire_deadlines());
    }
    assert_eq!((world.targets("costly"), world.targets("web")), (vec!["c000"], vec!["new-0"]));
    world.settle();
    assert!(world.targets("costly")[0].starts_with("new-"));
}

#[test]
fn a_deadline_does_not_wait_for_an_earlier_one_whose_follower_has_costly_cel() {
    let one = |name| placement(name, selecting(1, json!({})));
    let mut world = World::with(clusters(40).chain([one("leader"), one("web")]));
    world.run(&taint("c000", "drain:NoSelect", world.now.plus_seconds(1)));
    world.run(&taint("c001", "drain:NoSelect", world.now.plus_seconds(2)));
    world.time_checks_allowed = 1;
    world.start(&apply([with(costly("follower"), "spec.affinity", json!([{"placement": "leader", "type": "Apart"}]))]));
    world.now = world.now.plus_seconds(3);
    for _ in 0..2 {
        world.batch(|batch| batch.fire_deadlines());
    }
    assert_eq!((world.targets("leader"), world.targets("web")), (vec!["c000"], vec!["c002"]));
}

#[test]
fn costly_cel_does_not_hold_up_the_scan_for_other_namespaces() {
    let mut world = World::with(clusters(60).chain([
        bound("a"),
        bound("b"),
        placement("b/web", selecting(1, json!({"geo": "eu"}))),
    ]));
    world.time_checks_allowed = 3;
    world.start(&apply([costly("a/costly")]));
    let outcome = world.start(&apply([cluster("new", json!({"geo": "eu"}))]));
    while !outcome.is_settled_in(&world.fleet) {
        world.tick();
    }
    assert_eq!((world.targets("a/costly"), world.targets("b/web")), (vec![], vec!["new"]));
    world.settle();
    assert_eq!(world.targets("a/costly").len(), 1);
}

#[test]
fn reports_do_not_undo_the_work_of_cel_that_ignores_them() {
    let report =
        |cpu: usize| apply(clusters(10).map(|cluster| with(cluster, "status.allocatable", json!({"cpu": cpu}))));
    let mut world = World::with([]);
    world.run(&report(1));
    world.time_checks_allowed = 1;
    world.start(&apply([costly("costly")]));
    for cpu in 2..60 {
        world.start(&report(cpu));
        world.tick();
    }
    assert_eq!(world.targets("costly"), ["c000"]);
}

#[test]
fn a_placement_whose_cel_outgrows_the_limit_is_set_aside_and_keeps_its_cluster() {
    let mut world = World::with(clusters(2).chain([costly("costly")]));
    world.run(&apply(clusters(200)));
    assert_eq!(world.decision("costly").summary.reason, Decision::CEL_TOO_COSTLY);
    assert_eq!((world.targets("costly"), world.fleet.census().set_aside), (vec!["c000"], 1));

    world.run(&apply([placement("costly", selecting(1, json!({})))]));
    assert!(world.decision("costly").summary.satisfied && world.fleet.census().set_aside == 0);
}

#[test]
fn a_panic_in_a_deadline_sets_one_workload_aside_and_the_others_move() {
    let on_a = |name| placement(name, json!({"numberOfClusters": 1, "prioritizerPolicy": {"mode": "Exact"}}));
    let mut world = World::with([cluster("a", json!({})), cluster("b", json!({})), on_a("bad"), on_a("good")]);
    world.run(&taint("a", "drain:NoSelect", world.now.plus_seconds(1)));
    world.now = world.now.plus_seconds(2);
    PANIC_ON.set(Some(key("bad")));
    world.settle();
    assert_eq!((world.targets("bad"), world.targets("good")), (vec!["a"], vec!["b"]));
    assert_eq!(world.decision("bad").summary.reason, Decision::SCHEDULER_ERROR);

    PANIC_ON.set(None);
    world.run(&apply([on_a("bad")]));
    assert_eq!(world.targets("bad"), ["b"]);
}

#[test]
fn a_panic_in_the_backlog_sets_one_pod_aside_and_the_others_are_placed() {
    let mut world = World::with([node("n", 8)]);
    world.time_checks_allowed = 0;
    PANIC_ON.set(Some(key("p2")));
    world.run(&apply((0..5).map(|index| pod(&format!("p{index}"), 1000))));
    PANIC_ON.set(None);
    assert_eq!(world.decision("p2").summary.reason, Decision::SCHEDULER_ERROR);
    assert!(["p0", "p1", "p3", "p4"].iter().all(|name| world.targets(name) == ["n"]));
}
