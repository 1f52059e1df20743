//! A change costs what it affects. Work is counted in a batch's looks at the time, so no test here is timed.

use serde_json::{Value, json};

use super::world::*;
use crate::{fleet::Event, model::Kind};

const PLACEMENTS: usize = 300;

fn sized(index: usize, mebibytes: usize) -> Value {
    let memory = json!({"memory": format!("{mebibytes}Mi")});
    let status = json!({"capacity": memory, "allocatable": memory});
    with(cluster(&format!("c{index}"), json!({"env": "prod"})), "status", status)
}

/// Ten clusters of 100,000 to 1,000,000 MiB, and placements that each have a spec of their own.
fn fleet_with(policy: &Value) -> World {
    let spec = |index| {
        let spec = with(selecting(1, json!({"env": "prod"})), "prioritizerPolicy", policy.clone());
        with(spec, "tolerations", json!([{"key": format!("app-{index}"), "operator": "Exists"}]))
    };
    let placements = (0..PLACEMENTS).map(|index| placement(&format!("app-{index}"), spec(index)));
    let mut world = World::with((1..=10).map(|index| sized(index, index * 100_000)).chain(placements));
    world.time_checks = 0;
    world
}

fn by_memory() -> Value {
    json!({"mode": "Exact", "configurations": [{"scoreCoordinate": {"builtIn": "ResourceAllocatableMemory"}}]})
}

#[test]
fn a_field_that_no_placement_reads_costs_nothing_for_each_spec() {
    let mut world = fleet_with(&json!({}));
    let events = world.run(&apply((1..=10).map(|index| with(sized(index, 7), "metadata.labels.owner", json!("x")))));
    assert_eq!((events.len(), world.time_checks), (10, 0));
}

#[test]
fn a_new_taint_costs_only_the_occupants_of_its_cluster() {
    let mut world = fleet_with(&json!({}));
    let occupants = ["a", "b", "c"].map(|name| placement(name, selecting(1, json!({"env": "edge"}))));
    world.run(&apply(occupants.into_iter().chain([cluster("edge", json!({"env": "edge"}))])));
    world.time_checks = 0;
    let events = world.run(&taint("edge", "outage:NoSelect", world.now));
    assert_eq!(deltas(&events).len(), 3);
    assert!(world.time_checks <= 3, "{}", world.time_checks);
}

#[test]
fn a_report_costs_nothing_for_the_distinct_specs_that_select_other_clusters() {
    let mut world = fleet_with(&by_memory());
    let edge = |mebibytes| with(sized(11, mebibytes), "metadata.labels", json!({"env": "edge"}));
    let reader = placement("reader", with(selecting(1, json!({"env": "edge"})), "prioritizerPolicy", by_memory()));
    world.run(&apply([edge(1), reader]));
    world.time_checks = 0;
    world.run(&apply([edge(2)]));
    assert!(world.time_checks <= 1, "{}", world.time_checks);
}

#[test]
fn placements_that_differ_only_in_tolerations_each_score_against_their_own_clusters() {
    let spec = with(selecting(1, json!({})), "prioritizerPolicy", by_memory());
    let tolerant = with(spec.clone(), "tolerations", json!([{"key": "gpu", "operator": "Exists"}]));
    let huge = with(sized(4, 9_000_000), "spec.taints", json!([{"key": "gpu", "effect": "NoSelect"}]));
    let clusters = [sized(1, 100), sized(2, 150), sized(3, 200), huge];
    let mut world = World::with(clusters.into_iter().chain([placement("a", tolerant), placement("b", spec)]));
    // Beside the huge cluster this changes no score.
    world.run(&apply([sized(2, 250)]));
    assert_eq!((world.targets("a"), world.targets("b")), (vec!["c4"], vec!["c2"]));
}

#[test]
fn reports_in_one_batch_share_one_scan() {
    let mut world = fleet_with(&by_memory());
    let reports = Vec::from_iter((2..10).map(|index| apply([sized(index, index * 100_000 + 1)])));
    let (outcomes, events) = world.batch(|batch| Vec::from_iter(reports.iter().map(|it| batch.run(it).unwrap())));
    assert_eq!(events.len(), reports.len());
    assert!(world.time_checks <= PLACEMENTS, "{}", world.time_checks);
    assert!(outcomes.iter().all(|outcome| outcome.is_settled_in(&world.fleet)));
}

#[test]
fn a_scan_that_is_cut_short_is_stored_by_its_cause_and_names_no_placement() {
    let mut world = fleet_with(&by_memory());
    world.time_checks_allowed = 100;
    let events = world.run(&apply([sized(10, 2_000_000)]));
    assert!(events.iter().any(|event| matches!(event, Event::ClusterChangesDeferred(_))));
    let logged: usize = events.iter().map(|event| event.encode().len()).sum();
    assert!(logged < 1000, "{logged} bytes");
}

#[test]
fn a_mass_eviction_is_stored_by_its_cause_too() {
    let mut world = fleet_with(&by_memory());
    let home = world.targets("app-0")[0].to_owned();
    world.time_checks_allowed = 20;
    let outcome = world.start(&taint(&home, "outage:NoSelect", world.now));
    assert!(!outcome.is_settled_in(&world.fleet) && world.fleet.task(&key("app-99")).is_none());
    world.settle();
    assert!((0..PLACEMENTS).all(|index| world.targets(&format!("app-{index}")) != [&home]));
}

#[test]
fn a_report_that_does_move_placements_is_answered_only_when_all_have_moved() {
    let mut world = fleet_with(&by_memory());
    world.time_checks_allowed = 100;
    let outcome = world.start(&apply([sized(3, 2_000_000)]));
    assert!(!outcome.is_settled_in(&world.fleet));
    // It comes back while some have moved and some have not, so the two changes must not cancel out.
    world.start(&apply([sized(3, 300_000)]));
    world.settle();
    assert!(outcome.is_settled_in(&world.fleet));
    assert!((0..PLACEMENTS).all(|index| world.targets(&format!("app-{index}")) == ["c10"]));
}

#[test]
fn a_placement_is_passed_over_when_a_report_cannot_alter_its_choice() {
    let add_on = json!({"type": "AddOn", "addOn": {"resourceName": "usage", "scoreName": "spare"}});
    let policy = json!({"mode": "Exact", "configurations": [{"scoreCoordinate": add_on}, {"scoreCoordinate": {"builtIn": "Balance"}}]});
    let report = |cluster: &str, value: i32| {
        let mut score = object(Kind::AddOnPlacementScore, &format!("{cluster}/usage"), json!({}));
        score.as_object_mut().unwrap().remove("spec");
        apply([with(score, "status.scores", json!([{"name": "spare", "value": value}]))])
    };
    let mut world = World::with([
        cluster("a", json!({})),
        cluster("b", json!({})),
        placement("web", with(selecting(1, json!({})), "prioritizerPolicy", policy)),
    ]);
    // With another placement on a, Balance would move web whenever it is decided afresh.
    world.run(&apply([placement("other", json!({"numberOfClusters": 1, "prioritizerPolicy": {"mode": "Exact"}}))]));
    for (rule, command, expected) in [
        ("its own cluster got better", report("a", 10), "a"),
        ("another got worse", report("b", -10), "a"),
        ("another got better", report("b", -9), "b"),
    ] {
        world.run(&command);
        assert_eq!(world.targets("web"), [expected], "{rule}");
    }
}

#[test]
fn pods_that_cannot_fit_cost_the_others_nothing() {
    let work = |stuck: usize| {
        let big = (0..stuck).map(|index| pod(&format!("research/big-{index}"), 64_000 + index));
        let mut world = World::with(big.chain([node("n", 32)]));
        (world.time_checks, world.time_checks_allowed) = (0, 10);
        world.run(&apply((0..100).map(|index| pod(&format!("web-{index}"), 100))));
        world.run(&delete(Kind::Pod, "default", "web-0"));
        assert_eq!(world.fleet.census().waiting_pods, stuck);
        world.time_checks
    };
    assert_eq!(work(300), work(0));
}

#[test]
fn a_search_among_the_waiting_pods_goes_on_from_where_it_stopped() {
    let selecting_pool =
        |index: usize| with(pod(&format!("p{index:03}"), 1), "spec.nodeSelector", json!({"pool": format!("p{index}")}));
    let mut world = World::with((0..100).map(selecting_pool).chain([node("n", 1)]));
    (world.time_checks, world.time_checks_allowed) = (0, 10);
    world.run(&apply([with(node("n", 1), "metadata.labels", json!({"pool": "p99"}))]));
    assert_eq!(world.targets("p099"), ["n"]);
    assert!(world.time_checks < 130, "{}", world.time_checks);
}
