//! Which pods are managed, and what is refused. Kueue's own webhook cases are in `upstream`.

use serde_json::json;
use tonic::Code;

use super::*;

async fn gates(berth: &Berth, pod: Manifest) -> Vec<String> {
    let spec = berth.try_admit(pod).await.unwrap().pod.unwrap().spec.unwrap();
    spec.scheduling_gates.into_iter().map(|gate| gate.name).collect()
}

#[tokio::test]
async fn the_settings_choose_namespaces_and_pods_by_label() {
    let berth = Berth::start().await;
    let wanted = json!({"matchLabels": {"batch": "yes"}});
    let queueing = settings(json!({"queueing": {"namespaceSelector": wanted, "podSelector": wanted}}));
    berth.apply([queueing, manifest("v1", "Namespace", "lab").label("batch", "yes")]).await;

    for (rule, pod, gated) in [
        ("both match", job("j", "1").namespace("lab").label("batch", "yes"), 1),
        ("the pod does not", job("j", "1").namespace("lab"), 0),
        ("the namespace does not", job("j", "1").namespace("shop").label("batch", "yes"), 0),
    ] {
        assert_eq!(gates(&berth, pod).await.len(), gated, "{rule}");
    }
}

#[tokio::test]
async fn a_pod_is_left_to_its_owner_only_where_the_owner_is_sure_to_be_queued() {
    let berth = Berth::start().await;
    for (rule, manage_all, api_version, kind, gated) in [
        ("a Job need not have a queue, so the pod's own counts", false, "batch/v1", "Job", 1),
        ("where every Job is queued, its pods are not", true, "batch/v1", "Job", 0),
        ("a ReplicaSet is never queued", true, "apps/v1", "ReplicaSet", 1),
    ] {
        berth.apply(settings(json!({"queueing": {"manageJobsWithoutQueueName": manage_all}}))).await;
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": "parent", "uid": "1", "controller": true});
        assert_eq!(gates(&berth, job("j", "1").push("metadata.ownerReferences", owner)).await.len(), gated, "{rule}");
    }
}

#[tokio::test]
async fn a_pod_that_has_the_gate_does_not_get_a_second() {
    let gated = job("j", "1").push("spec.schedulingGates", json!({"name": "kueue.x-k8s.io/admission"}));
    assert_eq!(gates(&Berth::start().await, gated).await, ["kueue.x-k8s.io/admission"]);
}

#[tokio::test]
async fn a_queue_named_default_takes_the_pods_that_name_none() {
    let berth = serving(pool("1")).await;
    berth.apply(local_queue("default", "pool").namespace("lab")).await;

    assert_queued(&berth.place(pod("inside").namespace("lab").request("cpu", "2")).await, "cpu");
    assert_eq!(berth.place(pod("outside").request("cpu", "2")).await.state(), State::Placed);
}

#[tokio::test]
async fn another_gate_holds_a_pod_with_no_quota_taken() {
    let berth = serving(pool("1").set("spec.queueingStrategy", "StrictFIFO")).await;
    let held = job("held", "1").push("spec.schedulingGates", json!({"name": "example.com/review"}));
    assert_eq!(berth.place(held).await.state(), State::Gated);
    assert_eq!(berth.place(job("free", "1")).await.state(), State::Placed);

    berth.release("free").await;
    assert_eq!(berth.decision("held").await.state(), State::Gated);
    assert_eq!(berth.place(job("held", "1")).await.state(), State::Placed);
}

#[tokio::test]
async fn a_pod_changes_queues_only_while_it_waits() {
    let berth = serving(pool("1")).await;
    assert_queued(&berth.place(job("j", "1").queue("typo")).await, "typo");
    assert_eq!(berth.place(job("j", "1")).await.state(), State::Placed);
    assert_eq!(berth.try_place(job("j", "1").queue("typo")).await.unwrap_err().code(), Code::InvalidArgument);
}

#[tokio::test]
async fn what_is_malformed_or_would_let_a_pod_through_wrongly_is_refused_by_field() {
    let berth = serving(pool("1")).await;
    let group = job("j", "1").label("kueue.x-k8s.io/pod-group-name", "g");
    let checks = json!({"admissionChecks": [{"name": "provision"}]});
    for (object, field) in [
        (job("j", "1").queue("My_Queue"), "metadata.labels[kueue.x-k8s.io/queue-name]"),
        (job("j", "1").queue(""), "metadata.labels[kueue.x-k8s.io/queue-name]"),
        (job("j", "1").label("kueue.x-k8s.io/managed", "false"), "metadata.labels[kueue.x-k8s.io/managed]"),
        (group, "kueue.x-k8s.io/pod-group-total-count"),
        (pool("1").set("spec.admissionChecks", json!(["provision"])), "spec.admissionChecks"),
        (pool("1").set("spec.admissionChecksStrategy", checks), "spec.admissionChecksStrategy"),
        (flavor("any").set("spec.topologyName", "racks"), "spec.nodeLabels"),
        (pool("-1"), "nominalQuota"),
        (cluster_queue("pool", &[("any", "1"), ("any", "2")]), "spec.resourceGroups[0].flavors[1]"),
        (
            pool("1").push("spec.resourceGroups.0.coveredResources", json!("memory")),
            "spec.resourceGroups[0].flavors[0]",
        ),
        (local_queue("jobs", "other"), "spec.clusterQueue"),
    ] {
        let refusal = berth.try_apply(&object).await.expect_err(field);
        assert!(refusal.code() == Code::InvalidArgument && refusal.message().contains(field), "{field}: {refusal}");
    }
}

#[tokio::test]
async fn a_cohort_is_named_by_the_field_of_either_version() {
    let berth = Berth::start().await;
    for (version, field) in [("v1beta1", "spec.cohort"), ("v1beta2", "spec.cohortName")] {
        berth.apply(pool("1").set("apiVersion", format!("kueue.x-k8s.io/{version}")).set(field, version)).await;
        let listed = berth.run(&["get", "cohorts"], "").await.success();
        assert_eq!(listed.lines().skip(1).map(|row| row.split(' ').next().unwrap()).collect::<Vec<_>>(), [version]);
        assert_eq!(berth.run(&["get", "cohort", version], "").await.success(), listed);
    }
}
