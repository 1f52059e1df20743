//! Jobs and pod groups.

use serde_json::{Value, json};

use super::{is_admitted, on_node, one_queue, pod_of, shown};
use crate::{
    fleet::tests::{
        pods::assert_says,
        world::{self, World, apply, delete, key, node, pod, queued, with, with_priority},
    },
    model::{Kind, limits},
};

fn job(name: &str, pods: usize) -> Value {
    queued(world::job(name, pods, 1000), "team")
}

fn group(name: &str, pods: usize) -> Vec<Value> {
    world::pod_group(name, pods, 1000).into_iter().map(|pod| queued(pod, "team")).collect()
}

fn single(name: &str, cpus: usize) -> Value {
    queued(pod(name, 1000 * cpus), "team")
}

fn placed(world: &World, group: &str, pods: usize) -> usize {
    (0..pods).map(|index| world.targets(&format!("{group}-{index}")).len()).sum()
}

#[test]
fn a_job_gets_its_quota_and_its_nodes_or_neither() {
    let mut world = one_queue(5, [node("a", 2), node("b", 2), job("train", 5)]);
    assert_eq!((is_admitted(&world, "train"), shown(&world, "train")), (false, String::new()));
    world.run(&apply([single("small", 2)]));
    assert!(is_admitted(&world, "small"));
    world.run(&apply([node("c", 1)]));
    world.run(&delete(Kind::Pod, "default", "small"));
    assert_eq!(shown(&world, "train"), "a=2 b=2 c=1");
}

#[test]
fn a_job_that_names_no_queue_is_skipped() {
    assert!(one_queue(4, [world::job("plain", 2, 1000)]).fleet.decision(&key("plain")).is_none());
}

#[test]
fn a_job_and_its_running_pods_count_once_and_its_end_frees_everything() {
    let mut world = one_queue(3, [node("a", 3), job("train", 2)]);
    let running = |name| on_node(pod_of("train", name, 1000), "a");
    world.run(&apply([running("train-x"), running("train-y")]));
    world.run(&apply([single("third", 1), single("fourth", 2)]));
    assert_eq!(["third", "fourth"].map(|pod| is_admitted(&world, pod)), [true, false]);

    let complete = with(job("train", 2), "status.conditions", json!([{"type": "Complete", "status": "True"}]));
    let succeeded = |name| with(running(name), "status.phase", json!("Succeeded"));
    world.run(&apply([complete, succeeded("train-x"), succeeded("train-y")]));
    assert_eq!(world.targets("fourth"), ["a"]);
}

#[test]
fn a_job_shrinks_in_place_and_waits_again_to_grow() {
    let mut world = one_queue(4, [node("a", 8), job("train", 4), single("waiter", 1)]);
    world.run(&apply([job("train", 3)]));
    assert_eq!((shown(&world, "train"), is_admitted(&world, "waiter")), ("a=3".into(), true));
    world.run(&apply([job("train", 4)]));
    assert!(!is_admitted(&world, "train"));
}

#[test]
fn a_job_that_grows_past_its_quota_waits_again_with_its_running_pods() {
    let running = || on_node(pod_of("train", "train-x", 1000), "a");
    let mut world = one_queue(2, [node("a", 8), job("train", 2)]);
    for change in [running(), job("train", 4), running()] {
        world.run(&apply([change]));
    }
    assert_eq!((is_admitted(&world, "train"), world.answer("train-x").reason), (false, "WaitingForJob".into()));
    world.run(&apply([job("train", 2)]));
    assert_eq!((shown(&world, "train"), world.targets("train-x")), ("a=2".into(), vec!["a"]));
}

#[test]
fn the_end_of_a_job_does_not_start_the_pods_that_waited_for_it() {
    let mut world = one_queue(1, [node("a", 8), job("train", 2), pod_of("train", "train-x", 1000)]);
    world.run(&delete(Kind::Job, "default", "train"));
    world.run(&apply([node("b", 8), world::labelled(pod_of("train", "train-x", 1000), "poked", "yes")]));
    assert_eq!(world.answer("train-x").reason, "WaitingForJob");
}

#[test]
fn a_pod_that_is_larger_than_its_template_gets_none_of_the_places() {
    let mut world = one_queue(2, [node("a", 2), job("train", 2)]);
    world.run(&apply([pod_of("train", "as-stated", 1000), pod_of("train", "larger", 2000)]));
    assert_eq!((world.targets("as-stated"), world.targets("larger")), (vec!["a"], vec![]));
}

#[test]
fn a_group_waits_for_its_last_pod() {
    let mut pods = group("ring", 3);
    let last = pods.pop().unwrap();
    let mut world = one_queue(4, pods.into_iter().chain([node("a", 2), node("b", 1)]));
    assert_says(&world.answer("ring-0").message, &["only 2 of its 3 pods"]);
    world.run(&apply([last]));
    assert_eq!(placed(&world, "ring", 3), 3);
}

#[test]
fn a_gang_that_loses_a_node_is_mended_or_evicted_whole() {
    let nodes = || ["a", "b", "c", "d"].map(|name| node(name, 1));
    let mut of_job = one_queue(4, nodes().into_iter().chain([job("train", 3)]));
    let mut of_group = one_queue(4, nodes().into_iter().chain(group("ring", 3)));
    for (lost, left, count) in [("a", "b=1 c=1 d=1", 3), ("b", "", 0)] {
        of_job.run(&delete(Kind::Node, "", lost));
        of_group.run(&delete(Kind::Node, "", lost));
        assert_eq!((shown(&of_job, "train").as_str(), placed(&of_group, "ring", 3)), (left, count));
    }
    assert_eq!([is_admitted(&of_job, "train"), is_admitted(&of_group, "ring-2")], [false; 2]);
}

#[test]
fn a_victim_takes_its_whole_group_with_it() {
    let mut world = one_queue(3, group("ring", 3).into_iter().chain([node("a", 8)]));
    world.run(&apply([with_priority(single("urgent", 1), 9)]));
    assert_eq!((placed(&world, "ring", 3), world.targets("urgent")), (0, vec!["a"]));
}

#[test]
fn a_pod_that_succeeds_gives_back_its_part_and_one_that_fails_keeps_it_for_a_replacement() {
    for (phase, is_given_back) in [("Succeeded", true), ("Failed", false)] {
        let mut world = one_queue(2, group("ring", 2).into_iter().chain([node("a", 8)]));
        world.run(&apply([single("waiter", 1)]));
        world.run(&apply([with(group("ring", 2).remove(0), "status.phase", json!(phase))]));
        assert_eq!((is_admitted(&world, "waiter"), world.targets("ring-1")), (is_given_back, vec!["a"]), "{phase}");

        world.run(&apply([with(group("ring", 2).remove(0), "metadata.name", json!("replacement"))]));
        assert_eq!(is_admitted(&world, "replacement"), !is_given_back, "{phase}");
    }
}

#[test]
fn gangs_have_limits() {
    let mut world = one_queue(1, []);
    assert_says(&world.refusal([job("huge", limits::JOB_PODS as usize + 1)]), &["spec.parallelism", "10"]);
    assert_says(
        &world.refusal(group("huge", limits::GROUP_PODS as usize + 1).into_iter().take(1)),
        &["pod-group-total-count"],
    );
}
