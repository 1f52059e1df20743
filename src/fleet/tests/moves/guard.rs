//! What counts as a write's disruption, and what the guard makes of it.

use std::time::Duration;

use serde_json::{Value, json};

use super::{european, outage};
use crate::{
    api::guard,
    fleet::{
        Command,
        tests::world::{World, apply, cluster, delete, placement, selecting, settings, taint, untaint, with},
    },
    model::{Class, Kind},
};

/// Four placements that each want one cluster in Europe.
fn world(clusters: &str, path: &str, value: Value) -> World {
    let apps =
        (0..4).map(|i| placement(&format!("app-{i}"), with(selecting(1, json!({"geo": "eu"})), path, value.clone())));
    World::with(european(clusters).into_iter().chain(apps))
}

fn counts(world: &World, command: &Command) -> (u32, u32) {
    let disruption = guard::admit(&world.view(), command).unwrap();
    (disruption.moved, disruption.emptied)
}

fn drain(world: &World, cluster: &str) -> Command {
    taint(cluster, "outage:NoSelect", world.now)
}

#[test]
fn a_loss_counts_whether_it_comes_now_at_a_deadline_or_after_a_handover() {
    let patient = json!([{"key": "outage", "operator": "Exists", "tolerationSeconds": 3600}]);
    for (path, value) in
        [("stability", json!("Sticky")), ("tolerations", patient), ("failover.handoverSeconds", json!(60))]
    {
        let (two, one) = (world("ab", path, value.clone()), world("a", path, value));
        assert_eq!([counts(&two, &drain(&two, "a")), counts(&one, &drain(&one, "a"))], [(2, 0), (4, 4)], "{path}");
    }
}

#[test]
fn a_paced_loss_counts() {
    let mut world = world("a", "stability", json!("Sticky"));
    world.run(&apply([settings(json!({"evictions": {"maxPerMinute": 1}}))]));
    assert_eq!(counts(&world, &drain(&world, "a")), (4, 4));
}

#[test]
fn a_paced_turn_that_comes_sooner_does_not_count_but_an_eviction_out_of_turn_does() {
    let mut world = world("a", "stability", json!("Sticky"));
    world.run(&apply([settings(json!({"evictions": {"maxPerMinute": 1}}))]));
    world.run(&drain(&world, "a"));
    assert_eq!(counts(&world, &delete(Kind::Placement, "default", "app-1")), (0, 0));
    assert_eq!(counts(&world, &apply([settings(json!({}))])), (3, 3));
    assert_eq!(counts(&world, &delete(Kind::ManagedCluster, "", "a")), (3, 3));
}

#[test]
fn what_is_held_deleted_by_name_or_failing_back_does_not_count() {
    for (path, value) in [("failover.approval", json!("Manual")), ("failover.holdWhenNoReplacement", json!(true))] {
        let world = world("a", path, value);
        assert_eq!(counts(&world, &drain(&world, "a")), (0, 0), "{path}");
    }
    let mut world = world("ab", "failover.failbackSeconds", json!(0));
    assert_eq!(counts(&world, &delete(Kind::Placement, "default", "app-0")), (0, 0));
    world.run(&apply([settings(json!({"stability": "Sticky"}))]));
    outage(&mut world, "a");
    assert_eq!(counts(&world, &untaint("a", "outage")), (0, 0));
}

#[test]
fn what_would_happen_anyway_does_not_count() {
    let mut world = world("ab", "tolerations", json!([{"operator": "Exists", "tolerationSeconds": 60}]));
    outage(&mut world, "a");
    world.wait(1);
    assert_eq!(counts(&world, &taint("a", "later:NoSelect", world.now)), (0, 0));
}

#[test]
fn the_stored_guard_judges_a_write_that_removes_it() {
    let mut world = world("a", "stability", json!("Sticky"));
    world.run(&apply([settings(json!({"guard": {"maxEmptied": 3}}))]));
    let mut typo = apply([cluster("a", json!({"geo": "EU"})), settings(json!({}))]);
    assert!(guard::applies(&world.fleet, &typo));
    let refusal = guard::admit(&world.view(), &typo).unwrap_err();
    assert_eq!(refusal.class, Class::TooDisruptive);
    assert!(refusal.message.contains("leave 4 with none (default/app-0, "), "{refusal}");

    typo.note.forced = true;
    assert!(!guard::applies(&world.fleet, &typo));
}

#[test]
fn one_workload_may_always_move() {
    let mut world = world("abcd", "stability", json!("Sticky"));
    world.run(&apply([settings(json!({"guard": {"maxDisruptedPercent": 0}}))]));
    assert_eq!(counts(&world, &drain(&world, "a")), (1, 0));
    let two = apply(["a", "b"].map(|name| cluster(name, json!({}))));
    assert_eq!(guard::admit(&world.view(), &two).unwrap_err().class, Class::TooDisruptive);
}

#[test]
fn a_write_that_can_disrupt_nothing_is_not_measured() {
    let mut world = world("a", "stability", json!("Sticky"));
    world.run(&apply([settings(json!({"guard": {"maxEmptied": 0}}))]));
    assert!(!guard::applies(&world.fleet, &apply([placement("new", json!({}))])));
    assert!(guard::applies(&world.fleet, &apply([placement("app-0", json!({}))])));
}

#[test]
fn two_drains_that_each_leave_a_cluster_cannot_together_empty_a_workload() {
    for (first, second) in [(("a", 3), ("b", 5)), (("b", 5), ("a", 3))] {
        let mut world = world("a", "stability", json!("Sticky"));
        world.run(&apply(european("b")));
        let planned =
            |(cluster, seconds)| taint(cluster, "upgrade:NoSelect", world.now.plus(Duration::from_secs(seconds)));
        let (first, second) = (planned(first), planned(second));
        world.run(&first);
        assert_eq!(counts(&world, &second), (4, 4));
    }
}
