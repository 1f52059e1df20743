//! Who goes next.

use super::*;
use crate::support::names;

fn priority_class(name: &str, value: i32) -> Manifest {
    manifest("scheduling.k8s.io/v1", "PriorityClass", name).set("value", value)
}

fn ranked(pod: Manifest, class: &str) -> Manifest {
    pod.set("spec.priorityClassName", class)
}

/// Releases each pod as it runs, and gives the order in which they ran.
async fn drain(berth: &Berth) -> Vec<String> {
    let mut order = Vec::new();
    while let [only] = running(berth).await.as_slice() {
        berth.release(only).await;
        order.push(only.clone());
    }
    order
}

#[tokio::test]
async fn only_strict_fifo_blocks_behind_a_pod_that_lacks_quota() {
    let only_default = serde_json::json!({"matchLabels": {"kubernetes.io/metadata.name": "default"}});
    for (rule, strategy, namespace_of_b, expected) in [
        ("strict blocks", "StrictFIFO", "default", vec!["a"]),
        ("best effort passes over", "BestEffortFIFO", "default", vec!["a", "c"]),
        ("a pod of an unselected namespace blocks nobody", "StrictFIFO", "lab", vec!["a", "c"]),
    ] {
        let queue =
            pool("5").set("spec.queueingStrategy", strategy).set("spec.namespaceSelector", only_default.clone());
        let berth = serving(queue).await;
        berth.apply([priority_class("high", 100), priority_class("middle", 10), priority_class("low", 1)]).await;
        berth
            .apply([
                local_queue("jobs", "pool").namespace("lab"),
                ranked(job("c", "1"), "low"),
                ranked(job("b", "5"), "middle").namespace(namespace_of_b),
                ranked(job("a", "2"), "high"),
            ])
            .await;
        assert_eq!(running(&berth).await, expected, "{rule}");
    }
}

#[tokio::test]
async fn releasing_the_pod_that_blocks_a_strict_queue_lets_the_rest_go() {
    let berth = serving(pool("2").set("spec.queueingStrategy", "StrictFIFO")).await;
    submit(&berth, [job("huge", "3"), job("x", "1"), job("y", "1")]).await;
    assert_eq!(running(&berth).await, [""; 0]);

    berth.release("huge").await;
    assert_eq!(running(&berth).await, ["x", "y"]);
}

#[tokio::test]
async fn pods_go_by_priority_then_by_arrival_across_local_queues_and_restarts() {
    let mut berth = serving(pool("1")).await;
    berth
        .apply([
            local_queue("other", "pool"),
            priority_class("low", 1),
            priority_class("usual", 10).set("globalDefault", true),
            priority_class("high", 100),
            manifest("kueue.x-k8s.io/v1beta1", "WorkloadPriorityClass", "urgent").set("value", 1000),
        ])
        .await;
    let pods = [
        job("first", "1"),
        ranked(job("low", "1"), "low"),
        job("older", "1").queue("other"),
        job("newer", "1"),
        ranked(job("high", "1"), "high"),
        ranked(job("urgent", "1"), "low").label("kueue.x-k8s.io/priority-class", "urgent"),
    ];
    submit(&berth, pods).await;
    berth.restart().await;

    assert_eq!(drain(&berth).await, ["first", "urgent", "high", "older", "newer", "low"]);
}

#[tokio::test]
async fn an_edit_does_not_cost_a_waiting_pod_its_place() {
    let berth = serving(pool("1")).await;
    submit(&berth, [job("first", "1"), job("older", "1"), job("newer", "1"), job("older", "1").label("edited", "yes")])
        .await;
    assert_eq!(drain(&berth).await, ["first", "older", "newer"]);
}

#[tokio::test]
async fn an_evicted_pod_keeps_its_place() {
    let berth = serving(pool("1")).await;
    submit(&berth, [job("older", "1"), job("newer", "1")]).await;

    berth.taint(Kind::Node, "a", "drain:NoExecute").await;
    assert_eq!(names(&berth.decision("older").await), [""; 0]);
    berth.untaint(Kind::Node, "a", "drain").await;
    assert_eq!(drain(&berth).await, ["older", "newer"]);
}

#[tokio::test]
async fn explain_gives_a_waiting_pod_its_position() {
    let berth = serving(pool("1")).await;
    berth.apply(priority_class("high", 100)).await;
    submit(&berth, [job("first", "1"), job("older", "1"), job("newer", "1"), ranked(job("high", "1"), "high")]).await;

    for (name, position) in [("high", 1), ("older", 2), ("newer", 3)] {
        let queue = berth.explain(name, Default::default()).await.queue.unwrap();
        assert_eq!((queue.cluster_queue.as_str(), queue.position, queue.waiting), ("pool", position, 3), "{name}");
    }
    assert_eq!(berth.explain("first", Default::default()).await.queue, None);
}
