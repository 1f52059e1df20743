//! What takes quota, and what gives it back.

use serde_json::json;

use super::*;
use crate::support::moves;

#[tokio::test]
async fn a_waiting_pod_is_told_what_is_short_and_by_how_much() {
    let berth = serving(pool("4")).await;
    berth.place(job("first", "3")).await;

    let waiting = berth.place(job("second", "2250m")).await;
    assert_queued(&waiting, "cpu");
    assert_queued(&waiting, "1250m");
    let status = pool_status(&berth).await;
    assert_eq!((status.admitted_workloads, status.pending_workloads), (1, 1));
    assert_eq!(used(&berth).await, ["3"]);
}

#[tokio::test]
async fn demand_is_the_effective_request() {
    let berth = serving(pool("1E")).await;
    berth.apply(runtime_class("sandbox").set("overhead.podFixed.cpu", "250m")).await;
    let init = json!({"name": "init", "resources": {"requests": {"cpu": "5"}}});
    for (rule, pod, expected) in [
        ("a huge quota does not overflow", job("j", "3"), "3"),
        ("overhead counts", job("j", "1").set("spec.runtimeClassName", "sandbox"), "1250m"),
        ("so does a larger init container", job("j", "1").push("spec.initContainers", init), "5"),
        ("a limit stands in", pod("j").queue("jobs").set("spec.containers.0.resources.limits.cpu", "2"), "2"),
    ] {
        berth.place(pod).await;
        assert_eq!(used(&berth).await, [expected], "{rule}");
        berth.release("j").await;
    }
}

#[tokio::test]
async fn every_way_to_end_admits_the_next_pod_in_the_same_step() {
    let berth = serving(pool("1")).await;
    submit(&berth, ["released", "deleted", "succeeded", "failed", "last"].map(|name| job(name, "1"))).await;
    let mut watch = berth.watch().await;
    let ended = |name, phase| job(name, "1").set("status.phase", phase);

    for (next, answered) in [
        ("deleted", berth.release("released").await.revision),
        ("succeeded", berth.delete(Kind::Pod, "deleted").await.revision),
        ("failed", berth.apply(ended("succeeded", "Succeeded")).await.revision),
        ("last", berth.apply(ended("failed", "Failed")).await.revision),
    ] {
        let admission = watch.change_where(|event| !event.added.is_empty()).await;
        assert!(admission.revision <= answered, "{next} came after the answer");
        assert_eq!(admission.decision.unwrap().name, next);
    }
    assert_eq!(used(&berth).await, ["1"]);
}

#[tokio::test]
async fn a_pod_holds_no_quota_while_no_node_fits_it() {
    let berth = serving(pool("4")).await;
    berth.apply(node("a").allocatable("cpu", "2")).await;

    let waiting = berth.place(job("j", "3")).await;
    assert_eq!((waiting.targets, waiting.admission), (vec![], None));
    assert_eq!(used(&berth).await, ["0"]);

    berth.apply(node("b").allocatable("cpu", "4")).await;
    assert_eq!(berth.targets("j").await, ["b"]);
    assert_eq!(used(&berth).await, ["3"]);
}

#[tokio::test]
async fn a_fleet_with_no_nodes_uses_quota_alone_until_it_has_one() {
    let berth = Berth::start().await;
    berth.apply([flavor("any"), pool("4"), local_queue("jobs", "pool")]).await;
    assert_eq!(berth.place(job("big", "3")).await.state(), State::Pending);
    assert_queued(&berth.place(job("small", "2")).await, "cpu");

    berth.apply(node("a").allocatable("cpu", "2")).await;
    assert_eq!(running(&berth).await, ["small"]);
    assert_eq!(used(&berth).await, ["2"]);
}

#[tokio::test]
async fn evictions_and_releases_leak_no_quota() {
    let berth = serving(pool("2")).await;
    for _ in 0..50 {
        assert_eq!(berth.place(job("j", "1")).await.state(), State::Placed);
        berth.taint(Kind::Node, "a", "drain:NoExecute").await;
        berth.release("j").await;
        berth.untaint(Kind::Node, "a", "drain").await;
    }
    assert_eq!(berth.place(job("whole", "2")).await.state(), State::Placed);
    assert_queued(&berth.place(job("more", "1m")).await, "cpu");
}

#[tokio::test]
async fn lowering_a_quota_evicts_nobody() {
    let berth = serving(pool("4")).await;
    submit(&berth, ["p", "q", "r", "s"].map(|name| job(name, "1"))).await;
    berth.apply([pool("2"), job("new", "1")]).await;
    assert_eq!(running(&berth).await, ["p", "q", "r", "s"]);

    for (released, left) in [("p", vec!["q", "r", "s"]), ("q", vec!["r", "s"]), ("r", vec!["new", "s"])] {
        berth.release(released).await;
        assert_eq!(running(&berth).await, left);
    }
}

#[tokio::test]
async fn a_queue_that_is_deleted_and_made_again_remembers_its_usage() {
    let mut berth = serving(pool("2")).await;
    berth.place(job("first", "2")).await;
    berth.delete(Kind::ClusterQueue, "pool").await;
    assert_queued(&berth.place(job("second", "1")).await, "pool");

    berth.restart().await;
    berth.apply(pool("2")).await;
    assert_eq!(running(&berth).await, ["first"]);
}

#[tokio::test]
async fn preview_shows_whom_more_quota_would_admit() {
    let berth = serving(pool("1")).await;
    submit(&berth, ["p", "q", "r", "s"].map(|name| job(name, "1"))).await;

    assert_eq!(moves(&berth.forecast(pool("3")).await.timeline), ["q +a", "r +a"]);
    assert_eq!(running(&berth).await, ["p"]);
    berth.apply(pool("3")).await;
    assert_eq!(running(&berth).await, ["p", "q", "r"]);
}

#[tokio::test]
async fn a_pod_that_holds_quota_alone_may_report_its_node_and_then_its_end() {
    let berth = Berth::start().await;
    berth.apply([flavor("any"), pool("1"), local_queue("jobs", "pool")]).await;
    submit(&berth, [job("first", "1"), job("second", "1")]).await;

    let reported = || job("first", "1").set("spec.nodeName", "elsewhere");
    berth.apply(reported()).await;
    assert_eq!((berth.targets("first").await, used(&berth).await), (vec!["elsewhere".into()], vec!["1".into()]));

    berth.apply(reported().set("status.phase", "Succeeded")).await;
    assert_eq!(berth.decision("second").await.reason, "QuotaReserved");
}

#[tokio::test]
async fn a_pod_that_was_recorded_before_its_queue_existed_uses_its_quota() {
    let berth = Berth::start().await;
    berth.apply([node("a"), job("old", "4").label("kueue.x-k8s.io/managed", "true").set("spec.nodeName", "a")]).await;
    berth.apply([flavor("any"), pool("4"), local_queue("jobs", "pool"), job("new", "4")]).await;
    assert_eq!((running(&berth).await, used(&berth).await), (vec!["old".into()], vec!["4".into()]));
}

#[tokio::test]
async fn a_pod_can_finish_after_its_runtime_class_has_gone() {
    let berth = serving(pool("4")).await;
    let sandboxed = job("j", "1").set("spec.runtimeClassName", "kata");
    berth.apply([runtime_class("kata").set("overhead.podFixed.cpu", "1"), sandboxed.clone()]).await;
    berth.delete(Kind::RuntimeClass, "kata").await;
    let finished = sandboxed.set("status.phase", "Succeeded");
    berth.apply(&finished).await;
    assert_eq!(used(&berth).await, ["0"]);
    assert_eq!(berth.apply(&finished).await.unchanged, 1);
}
