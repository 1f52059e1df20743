//! A pod that names its node says what is so.

use super::*;

const REQUIRED: &str = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";

#[tokio::test]
async fn a_resize_is_recorded_either_way_and_its_room_is_given_out() {
    let berth = serving([machine("a", "2"), app("db", "1")]).await;
    berth.apply(app("db", "2").on("a")).await;
    assert_eq!(names(&berth.place(app("web", "1")).await), NONE);
    assert_no_change(&berth, app("db", "1"), "the request that placed it is still a repeat").await;

    berth.apply(app("db", "1").on("a")).await;
    assert_eq!(berth.targets("web").await, ["a"]);
}

#[tokio::test]
async fn a_resize_changes_the_quota_in_use() {
    let berth = serving(quota("2")).await;
    berth.apply([node("a"), node("b"), app("first", "2").queue("jobs"), app("second", "1").queue("jobs")]).await;
    assert_eq!(berth.targets("second").await, NONE);
    berth.apply(app("first", "1").queue("jobs").on("a")).await;
    assert_eq!(berth.decision("second").await.reason, "Scheduled");
}

#[tokio::test]
async fn a_pod_that_is_reported_on_another_node_is_charged_to_that_nodes_flavor() {
    let kind = |name: &str| [node(name).label("kind", name), flavor(name).set("spec.nodeLabels.kind", name)];
    let berth = serving([kind("a"), kind("b")]).await;
    let job = app("job", "1").queue("jobs");
    berth.apply([cluster_queue("pool", &[("a", "1"), ("b", "1")]), local_queue("jobs", "pool"), job.clone()]).await;
    assert_eq!(berth.targets("job").await, ["a"]);

    berth.apply(job.on("b")).await;
    let decision = berth.decision("job").await;
    assert_eq!(names(&decision), ["b"]);
    assert_eq!(decision.admission.unwrap().flavors["cpu"], "b");
}

#[tokio::test]
async fn an_evicted_pod_goes_back_to_its_reported_node_once_it_may_stay_there() {
    let report = app("web", "1").on("a");
    let berth = serving([node("a"), node("b"), report.clone()]).await;
    berth.taint(Kind::Node, "a", "repair:NoExecute").await;
    assert_no_change(&berth, &report, "it would be evicted again at once").await;
    assert_warns(&berth.apply(&report).await.warnings, "the eviction stands");
    assert_eq!(berth.targets("web").await, ["b"]);

    berth.untaint(Kind::Node, "a", "repair").await;
    berth.apply(&report).await;
    assert_eq!(berth.targets("web").await, ["a"]);
}

#[tokio::test]
async fn a_static_pod_ignores_taints_and_fits_no_other_node() {
    let mirror = app("proxy", "1").on("a").set("metadata.annotations", json!({"kubernetes.io/config.mirror": "1"}));
    let berth = serving([machine("a", "1"), machine("b", "1"), mirror]).await;
    berth.taint(Kind::Node, "a", "reserved:NoExecute").await;
    assert_eq!(berth.targets("proxy").await, ["a"]);

    berth.delete(Kind::Node, "a").await;
    assert_eq!(berth.targets("proxy").await, NONE);
    berth.apply(machine("a", "1")).await;
    assert_eq!(berth.targets("proxy").await, ["a"]);
}

#[tokio::test]
async fn a_terminating_pod_keeps_only_the_node_that_it_names() {
    let terminating = |pod: Manifest| pod.set("metadata.deletionTimestamp", "2020-01-01T00:00:00Z");
    let berth = serving(quota("1")).await;
    let unbound = app("unbound", "1").queue("jobs");
    berth.apply([machine("a", "2"), terminating(app("bound", "1").on("a")), unbound.clone()]).await;
    assert_eq!(names(&berth.place(app("next", "1").queue("jobs")).await), NONE);

    berth.apply(terminating(unbound)).await;
    assert_eq!(berth.decision("unbound").await.reason, "Terminating");
    assert_eq!([berth.targets("bound").await, berth.targets("next").await], [["a"], ["a"]]);

    berth.apply(machine("b", "2")).await;
    berth.taint(Kind::Node, "a", "repair:NoExecute").await;
    assert_eq!(berth.targets("next").await, ["b"]);
    assert_eq!(berth.decision("bound").await.reason, "Terminating");
}

#[tokio::test]
async fn what_only_berth_would_refuse_is_recorded_with_a_warning_and_survives_a_restart() {
    let term =
        |key, operator, value| json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
    let odd_term = pod("term").set(REQUIRED, json!([term("driver", "Gt", "1.5"), term("pool", "In", "main")]));
    let mut berth = serving([node("a"), node("b").label("driver", "2"), node("c").label("pool", "main")]).await;
    for (pod, field) in [(odd_term, "values[0]"), (pod("label").queue("My_Queue"), "queue-name")] {
        assert_eq!(berth.try_apply(&pod).await.unwrap_err().code(), Code::InvalidArgument);
        assert_warns(&berth.apply(pod.on("a")).await.warnings, field);
    }
    berth.restart().await;
    berth.delete(Kind::Node, "a").await;
    assert_eq!(berth.targets("term").await, ["c"]);
}

#[tokio::test]
async fn a_dumped_pod_that_changed_before_it_was_bound_is_decided_again() {
    let berth = serving([machine("a", "1"), app("web", "1").dumped()]).await;
    berth.apply([machine("b", "2"), app("web", "2").dumped()]).await;
    assert_eq!(berth.targets("web").await, ["b"]);
}

#[tokio::test]
async fn a_running_pod_whose_quota_is_not_counted_earns_a_warning() {
    let berth = serving(quota("1")).await;
    let running = |name| app(name, "1").on("a").label("kueue.x-k8s.io/cluster-queue-name", "pool");
    let managed = |name, queue| running(name).label("kueue.x-k8s.io/managed", "true").queue(queue);
    assert_warns(&berth.apply(running("of-a-job")).await.warnings, "ClusterQueue pool, and that quota is not counted");
    assert_warns(&berth.apply(managed("lost", "other")).await.warnings, "until LocalQueue other exists");
    assert_eq!(berth.apply([managed("counted", "jobs"), running("done").phase("Failed")]).await.warnings, NONE);
}
