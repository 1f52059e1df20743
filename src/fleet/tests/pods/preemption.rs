//! Preemption on nodes, at once and with notice.

use serde_json::{Value, json};

use super::{assert_says, waits_for};
use crate::{
    api::{Caller, write},
    fleet::tests::world::{World, apply, delete, deltas, labelled, node, pod, settings, with, with_priority},
    model::Kind,
    proto::{self as pb, cause, decision::State, preemption::Reason},
};

/// One node, which `low` fills.
fn full(preemption: Value) -> World {
    World::with([settings(json!({"preemption": preemption})), node("a", 2), with_priority(pod("low", 2000), 1)])
}

fn high() -> Value {
    with_priority(pod("high", 1000), 9)
}

fn under_notice() -> World {
    let mut world = full(json!({"enabled": true, "noticeSeconds": 60}));
    world.run(&apply([high()]));
    world
}

fn expiry(world: &World, pod: &str) -> Option<i64> {
    Some(world.answer(pod).targets[0].expires_at?.seconds - world.now.to_message().seconds)
}

#[test]
fn it_is_off_unless_enabled() {
    for preemption in [json!({}), json!({"enabled": false}), json!({"noticeSeconds": 60})] {
        let mut world = full(preemption);
        world.run(&apply([high()]));
        assert_eq!((world.targets("low"), world.answer("high").state()), (vec!["a"], State::Pending));
    }
}

#[test]
fn a_dry_run_shows_the_victim_that_the_same_commit_as_the_preemptor_then_evicts() {
    let mut world = full(json!({"enabled": true}));
    let workload = Some(pb::place_request::Workload::Manifest(high().to_string()));
    let request = pb::PlaceRequest { workload, dry_run: true, ..Default::default() };
    let foretold = write::place(request, &Caller::default(), 0).unwrap().simulate(&world.view()).unwrap().preempted;
    assert_eq!(Vec::from_iter(foretold.iter().map(|it| it.name.as_str())), ["low"]);

    // This batch has no time for anything that it may put off.
    world.time_checks_allowed = 0;
    let (_, events) = world.batch(|batch| batch.run(&apply([high()])).unwrap());
    assert_eq!((world.targets("low"), world.targets("high")), (vec![], vec!["a"]));
    assert_eq!(world.answer("high").preempted, foretold);
    let change = deltas(&events)
        .into_iter()
        .find(|delta| delta.name == "low")
        .unwrap()
        .to_change(world.fleet.revision(), world.now);
    assert_eq!(change.cause.unwrap().r#type(), cause::Type::Preempted);
    let preemption = change.decision.unwrap().preemption.unwrap();
    assert_eq!((preemption.reason(), preemption.preemptor.unwrap().name.as_str()), (Reason::OnNode, "high"));

    world.run(&apply([node("b", 2)]));
    assert_eq!((world.targets("low"), world.answer("low").preemption), (vec!["b"], None));
}

#[test]
fn explain_says_why_preemption_would_not_help() {
    let mut world = full(json!({"enabled": true}));
    let polite = with(with_priority(pod("polite", 1000), 9), "spec.preemptionPolicy", json!("Never"));
    world.run(&apply([with_priority(pod("peer", 1000), 1), with_priority(pod("huge", 3000), 9), polite]));
    assert_eq!(world.targets("low"), ["a"]);
    assert_says(&waits_for(&world, "peer"), &["preemption", "lower priority"]);
    assert_says(&waits_for(&world, "huge"), &["preemption"]);
    assert_says(&waits_for(&world, "polite"), &["Never"]);
}

#[test]
fn a_victim_gets_its_notice_while_the_room_is_kept() {
    let mut world = under_notice();
    assert_eq!(expiry(&world, "low"), Some(60));
    let high = world.answer("high");
    assert_eq!((high.reason.as_str(), high.nominated_nodes), ("WaitingForVictims", vec!["a".into()]));
    assert_says(&world.explain("low").upcoming[0].message, &["preempted"]);

    world.run(&apply([with_priority(pod("latecomer", 2000), 1)]));
    world.wait(59);
    assert_eq!(world.targets("low"), ["a"]);
    world.wait(1);
    assert_eq!(["low", "high", "latecomer"].map(|pod| world.targets(pod).len()), [0, 1, 0]);
}

#[test]
fn a_victim_that_leaves_early_gives_its_room_to_the_preemptor() {
    let mut world = under_notice();
    world.run(&apply([with_priority(pod("latecomer", 2000), 1)]));
    world.run(&delete(Kind::Pod, "default", "low"));
    assert_eq!((world.targets("high"), world.targets("latecomer")), (vec!["a"], vec![]));
    assert_eq!(world.fleet.next_deadline(), None);
}

#[test]
fn the_notice_is_called_off_if_the_preemptor_goes_away_or_fits_elsewhere() {
    for command in [delete(Kind::Pod, "default", "high"), apply([node("b", 1)])] {
        let mut world = under_notice();
        world.run(&command);
        assert_eq!((expiry(&world, "low"), world.answer("low").preemption), (None, None));
        assert_eq!(world.fleet.next_deadline(), None);
    }
}

#[test]
fn the_notice_is_called_off_if_the_victim_may_no_longer_be_preempted() {
    let promoted = with(with_priority(pod("low", 2000), 99), "spec.nodeName", json!("a"));
    for change in [promoted, settings(json!({"preemption": {"enabled": false, "noticeSeconds": 60}}))] {
        let mut world = under_notice();
        world.run(&apply([change]));
        assert_eq!((expiry(&world, "low"), world.fleet.next_deadline()), (None, None));
    }
}

#[test]
fn the_notice_is_called_off_if_a_partner_arrives_where_there_is_room() {
    let mut world = full(json!({"enabled": true, "noticeSeconds": 60}));
    let partner =
        |name, node| with(labelled(with_priority(pod(name, 0), 99), "app", "db"), "spec.nodeName", json!(node));
    let term = json!({"topologyKey": "host", "labelSelector": {"matchLabels": {"app": "db"}}});
    let drawn = with(high(), "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution", json!([term]));
    world.run(&apply(["a", "b"].map(|name| labelled(node(name, 2), "host", name))));
    world.run(&apply([partner("db-0", "a"), drawn]));
    assert_eq!(expiry(&world, "low"), Some(60));
    world.run(&apply([partner("db-1", "b")]));
    assert_eq!((expiry(&world, "low"), world.targets("high")), (None, vec!["b"]));
}

#[test]
fn a_pod_that_kept_room_bars_is_told_so() {
    let mut world = under_notice();
    world.run(&apply([with_priority(pod("highest", 2000), 99)]));
    assert_says(&waits_for(&world, "highest"), &["kept for another preemptor"]);
}

#[test]
fn a_static_pod_that_was_preempted_stays_off_other_nodes_when_it_is_applied_as_shown() {
    let shown = with(pod("static", 2000), "metadata.annotations", json!({"kubernetes.io/config.mirror": "1"}));
    let enabled = settings(json!({"preemption": {"enabled": true}}));
    let mut world = World::with([enabled, node("a", 2), with(shown.clone(), "spec.nodeName", json!("a"))]);
    world.run(&apply([high()]));
    world.run(&apply([node("b", 2), shown]));
    assert_eq!((world.targets("high"), world.targets("static")), (vec!["a"], vec![]));
}
