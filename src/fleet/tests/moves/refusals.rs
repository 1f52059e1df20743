//! Bad values are refused by field name, and nothing is stored.

use serde_json::{Value, json};

use crate::{
    api::{Caller, write},
    fleet::{
        Failure,
        tests::world::{World, apply, apply_request, placement, settings},
    },
    model::limits,
};

#[test]
fn a_bad_value_is_refused_by_its_field() {
    let web = |spec| placement("web", spec);
    for (object, field) in [
        (settings(json!({"guard": {"maxDisruptedPercent": 101}})), "spec.guard.maxDisruptedPercent"),
        (settings(json!({"guard": {"maxEmptied": -1}})), "spec.guard.maxEmptied"),
        (settings(json!({"heartbeats": {"recoverySeconds": -1}})), "spec.heartbeats.recoverySeconds"),
        (settings(json!({"stability": "Stuck"})), "spec.stability"),
        (web(json!({"failover": {"failbackSeconds": -1}})), "spec.failover.failbackSeconds"),
        (web(json!({"failover": {"handoverSeconds": -1}})), "spec.failover.handoverSeconds"),
        (web(json!({"failover": {"approval": "Never"}})), "spec.failover.approval"),
        (web(json!({"replicas": {}})), "spec.replicas.count"),
        (web(json!({"replicas": {"count": limits::REPLICAS + 1}})), "spec.replicas.count"),
        (web(json!({"replicas": {"count": 1, "division": "Weighted"}})), "spec.replicas.division"),
        (web(json!({"replicas": {"count": 1, "requests": {"cpu": "-1"}}})), "spec.replicas.requests"),
        (web(json!({"affinity": [{"placement": "api"}]})), "spec.affinity[0].type"),
        (web(json!({"affinity": [{"type": "With"}]})), "spec.affinity[0].placement"),
        (web(json!({"preferences": [{"weight": 0, "labelSelector": {}}]})), "spec.preferences[0].weight"),
    ] {
        let refusal = write::apply(apply_request([object]), &Caller::default()).err().unwrap();
        assert!(refusal.field.contains(field), "{field}: {refusal}");
    }
}

fn following(name: &str, leader: &str) -> Value {
    placement(name, json!({"affinity": [{"placement": leader, "type": "With"}]}))
}

fn refusal_of(world: &mut World, objects: impl IntoIterator<Item = Value>) -> String {
    let (result, events) = world.batch(|batch| batch.run(&apply(objects)));
    assert!(events.is_empty());
    let Err(Failure::Refused(refusal)) = result else { panic!("{result:?}") };
    format!("{}: {}", refusal.field, refusal.message)
}

#[test]
fn a_cycle_is_refused_but_an_affinity_can_be_turned_round() {
    let mut world = World::with([following("b", "a"), following("c", "b")]);
    assert_eq!(
        refusal_of(&mut world, [following("a", "c")]),
        "spec.affinity: makes a cycle: a follows c follows b follows a"
    );
    assert_eq!(refusal_of(&mut world, [following("d", "d")]), "spec.affinity: makes a cycle: d follows d");
    assert!(!world.run(&apply([following("a", "b"), placement("b", json!({}))])).is_empty());
}

#[test]
fn only_so_many_placements_are_tied_together() {
    let followers = (1..limits::PLACEMENTS_TIED_BY_AFFINITY).map(|i| following(&format!("follower-{i}"), "leader"));
    let mut world = World::with(followers);
    assert!(refusal_of(&mut world, [following("last", "leader")]).contains("more than 256"));
}
