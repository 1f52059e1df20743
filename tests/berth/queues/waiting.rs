//! A pod whose queue is missing, stopped or closed to it waits, and is never refused.

use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_pod_goes_ahead_when_the_missing_object_arrives() {
    let queue = cluster_queue("pool", &[("any", "1"), ("spare", "1")]);
    let berth = serving(queue.clone()).await;
    berth.apply(flavor("spare")).await;
    for (kind, name, object) in [
        (Kind::LocalQueue, "jobs", local_queue("jobs", "pool")),
        (Kind::ClusterQueue, "pool", queue),
        (Kind::ResourceFlavor, "spare", flavor("spare")),
    ] {
        berth.delete(kind, name).await;
        assert_queued(&berth.place(job("j", "1")).await, name);
        berth.apply(object).await;
        assert_eq!(running(&berth).await, ["j"], "{name}");
        berth.release("j").await;
    }
}

#[tokio::test]
async fn a_resource_in_no_group_makes_a_pod_wait_unless_it_asks_for_none() {
    let berth = serving(pool("4")).await;
    let with_gpus =
        |name, count| job(name, "1").set("spec.containers.0.resources.limits", json!({"example.com/gpu": count}));
    assert_queued(&berth.place(with_gpus("some", "2")).await, "example.com/gpu");
    assert_eq!(berth.place(with_gpus("none", "0")).await.state(), State::Placed);
}

#[tokio::test]
async fn a_queue_admits_only_the_namespaces_that_it_selects() {
    let berth = serving(pool("4").set("spec.namespaceSelector", Value::Null)).await;
    assert_queued(&berth.place(job("j", "1")).await, "namespace");

    berth.apply(pool("4").set("spec.namespaceSelector.matchLabels.batch", "yes")).await;
    assert_queued(&berth.decision("j").await, "namespace");
    berth.apply(manifest("v1", "Namespace", "default").label("batch", "yes")).await;
    assert_eq!(running(&berth).await, ["j"]);
}

#[tokio::test]
async fn a_managed_pod_with_no_queue_name_waits() {
    let berth = serving(pool("4")).await;
    berth.apply(settings(json!({"queueing": {"manageJobsWithoutQueueName": true}}))).await;
    assert_queued(&berth.place(pod("j")).await, "queue");
}

#[tokio::test]
async fn hold_admits_no_more_and_drain_also_evicts() {
    for queue in [pool("4"), local_queue("jobs", "pool")] {
        let berth = serving(pool("4")).await;
        berth.place(job("early", "1")).await;
        for (policy, expected, cpu) in
            [("Hold", vec!["early"], "1"), ("HoldAndDrain", vec![], "0"), ("None", vec!["early", "late"], "2")]
        {
            berth.apply([queue.clone().set("spec.stopPolicy", policy), job("late", "1")]).await;
            assert_eq!(running(&berth).await, expected, "{policy} on {queue}");
            assert_eq!(used(&berth).await, [cpu], "{policy} on {queue}");
        }
    }
}
