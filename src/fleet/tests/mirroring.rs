//! What the bridge and a restore ask of `Apply`: to adopt decisions, and to store what it can of a mixed write.

use serde_json::{Value, json};

use super::world::*;
use crate::{
    api::{self, Caller, write},
    fleet::Command,
    model::{Kind, ObjectKey},
    proto as pb,
};

fn mirror(objects: impl IntoIterator<Item = Value>, deletions: &[ObjectKey]) -> Command {
    let deletions = deletions.iter().map(|key| pb::Deletion::default().with_object(key.to_message()));
    let request = apply_request(objects).with_mirror(true).with_partial(true).with_deletions(deletions);
    write::apply(request, &Caller::default()).unwrap().command
}

fn saved(workload: &str, clusters: &[&str]) -> Value {
    let mut saved = object(Kind::SavedDecision, workload, Value::Null);
    saved.as_object_mut().unwrap().remove("spec");
    with(saved, "targets", clusters.iter().map(|name| json!({"name": name})).collect())
}

fn fleet(spec: Value) -> World {
    World::with(["a", "b", "c", "d"].map(|name| cluster(name, json!({}))).into_iter().chain([placement("web", spec)]))
}

#[test]
fn an_adopted_decision_is_kept_as_far_as_the_spec_allows() {
    for (rule, stated, expected) in [
        ("it stands", &["c", "d"][..], &["c", "d"][..]),
        ("a surplus is trimmed", &["b", "c", "d"], &["b", "c"]),
        ("a lack is filled", &["d"], &["a", "d"]),
        ("a cluster that is gone is replaced", &["d", "gone"], &["a", "d"]),
    ] {
        let mut world = fleet(json!({"numberOfClusters": 2}));
        world.run(&mirror([saved("web", stated)], &[]));
        assert_eq!(world.targets("web"), expected, "{rule}");
        assert_eq!(world.run(&mirror([saved("web", expected)], &[])), [], "{rule}");
    }
}

#[test]
fn only_a_mirror_may_change_the_decision_of_a_placement_that_exists() {
    let mut world = fleet(json!({"numberOfClusters": 1}));
    let outcome = world.start(&apply([saved("web", &["d"])]));
    assert_eq!((world.targets("web"), outcome.warnings.len()), (vec!["a"], 1));
}

#[test]
fn a_disabled_placement_keeps_what_it_is_given_and_counts_for_balance() {
    let mut world = World::with(["a", "b"].map(|name| cluster(name, json!({}))));
    let theirs = with(placement("theirs", json!({})), "options.schedulingDisabled", json!(true));
    world.run(&mirror([theirs, saved("theirs", &["a"])], &[]));
    world.run(&apply([placement("web", json!({"numberOfClusters": 1}))]));
    world.run(&taint("a", "outage:NoSelect", world.now));
    assert_eq!((world.targets("theirs"), world.targets("web")), (vec!["a"], vec!["b"]));
}

#[test]
fn a_partial_write_stores_and_deletes_the_rest_and_names_each_refusal() {
    let mut world = fleet(json!({"numberOfClusters": 1}));
    // A pod may not take a placement's name.
    let objects = [pod("web", 100), cluster("e", json!({}))];
    let outcome = world.start(&mirror(objects, &[ObjectKey::global(Kind::ManagedCluster, "a")]));
    assert_eq!(Vec::from_iter(outcome.refused.iter().map(|(key, _)| key.kind)), [Kind::Pod]);
    assert!(world.fleet.object(&ObjectKey::global(Kind::ManagedCluster, "e")).is_some());
    assert_eq!(world.targets("web"), ["b"]);
}

#[test]
fn a_decision_says_which_spec_it_answers_even_if_its_clusters_stay() {
    let stated = |spec| with(placement("web", spec), "options", json!({}));
    let mut world = World::with([cluster("a", json!({})), stated(json!({"numberOfClusters": 1}))]);
    let before = world.answer("web");
    world.run(&apply([stated(json!({"numberOfClusters": 1, "tolerations": [{"operator": "Exists"}]}))]));
    let revision = world.fleet.workload(&key("web")).unwrap().revision.0;
    assert!(before.workload_revision > 0 && before.workload_revision < revision);
    assert_eq!((world.answer("web").workload_revision, world.answer("web").targets), (revision, before.targets));
}

#[test]
fn a_restore_keeps_the_order_in_which_pods_arrived_whatever_their_timestamps() {
    let mut world = World::with([node("a", 1), pod("running", 1000)]);
    world.run(&apply([pod("first", 1000)]));
    world.run(&apply([with(pod("second", 1000), "metadata.creationTimestamp", json!("2020-01-01T00:00:00Z"))]));
    let request = pb::ApplyRequest::default().with_objects(api::dump(&world.view()).flat_map(|part| part.objects));

    let mut restored = World { fleet: Default::default(), ..world };
    restored.run(&write::apply(request, &Caller::default()).unwrap().command);
    restored.run(&delete(Kind::Pod, "default", "running"));
    assert_eq!((restored.targets("first"), restored.targets("second")), (vec!["a"], vec![]));
}
