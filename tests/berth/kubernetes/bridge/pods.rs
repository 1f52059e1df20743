//! The bridge as a scheduler of pods.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{Bridge, Plane, our_pod, page, text};
use crate::{
    support::{Berth, Kind, Port, eventually, objects::*},
    tls::Authority,
};

const UNSCHEDULABLE: [&str; 3] = ["PodScheduled", "False", "Unschedulable"];
const HOST: &str = "kubernetes.io/hostname";

fn host(name: &str, cpu: &str) -> Manifest {
    node(name).label(HOST, name).allocatable("cpu", cpu)
}

#[tokio::test]
async fn pods_are_bound_reported_evicted_and_preempted() {
    let Some(cluster) = Plane::start().await else { return };
    let berth = Berth::start().await;
    let foreign = |name, node: &str, cpu| pod(name).request("cpu", cpu).set("spec.nodeName", node);
    cluster.create_all([host("a", "2"), foreign("agent-a", "a", "1"), pod("not-ours"), our_pod("web", "1")]).await;
    let not_ours = cluster.version(&pod("not-ours")).await;
    let bridge = Bridge::start(&cluster, &berth, &["--pods"]).await;
    cluster.binds("web", "a").await;
    let event = cluster.event(&pod("web"), "Scheduled").await;
    assert_eq!(event["reportingController"], "berth");
    assert_eq!(event["regarding"]["uid"], cluster.get(&pod("web")).await["metadata"]["uid"]);

    // It would fit but for the other scheduler's pod.
    let db = our_pod("db", "1").label("app", "db");
    cluster.create(&db).await;
    let why = cluster.reaches(&db, UNSCHEDULABLE).await;
    assert!(why.contains("cpu"), "{why}");
    assert_eq!(cluster.event(&db, "FailedScheduling").await["type"], "Warning");
    cluster.create_all([host("b", "1"), foreign("agent-b", "b", "0")]).await;
    cluster.binds("db", "b").await;

    // A budget protects only a pod that runs.
    cluster.patch_status(&db, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})).await;
    let budget = manifest("policy/v1", "PodDisruptionBudget", "db")
        .set("spec", json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}))
        .set("status", json!({"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}));
    cluster.create(&budget).await;
    berth.taint(Kind::Node, "b", "repair:NoExecute").await;
    eventually(async || bridge.metric("writes_total", &["evict", "failed"]).await.is_some(), true).await;
    assert!(!cluster.is_terminating("db").await);
    cluster.delete(&budget).await;
    cluster.reaches(&db, ["DisruptionTarget", "True", "EvictionByEvictionAPI"]).await;
    cluster.event(&db, "Evicted").await;
    assert!(cluster.is_terminating("db").await);
    assert_eq!(cluster.get(&node("b")).await["spec"]["taints"], Value::Null, "Berth's taints stay in Berth");

    cluster.create(&manifest("scheduling.k8s.io/v1", "PriorityClass", "high").set("value", 1000)).await;
    let urgent = our_pod("urgent", "2").set("spec.priorityClassName", "high");
    // The API server's own admission learns of the class through a watch.
    eventually(async || cluster.dry_run(&urgent).await.is_ok(), true).await;
    cluster.create(&urgent).await;
    for victim in ["web", "agent-a"] {
        cluster.reaches(&pod(victim), ["DisruptionTarget", "True", "PreemptionByScheduler"]).await;
        cluster.event(&pod(victim), "Preempted").await;
        assert!(cluster.is_terminating(victim).await);
    }
    eventually(async || text(&cluster.get(&urgent).await["status"]["nominatedNodeName"]), "a").await;

    // The first victim's room is kept for the preemptor while the second is still stopping.
    cluster.delete(&pod("web")).await;
    eventually(async || berth.get(Kind::Pod, "shop/web").await.is_err(), true).await;
    cluster.create(&our_pod("small", "1")).await;
    cluster.reaches(&pod("small"), UNSCHEDULABLE).await;
    assert_eq!(cluster.node_of("urgent").await, "");
    cluster.delete(&pod("agent-a")).await;
    cluster.binds("urgent", "a").await;

    assert!(!cluster.is_terminating("agent-b").await, "another scheduler's pod is never evicted for a taint");
    assert_eq!(cluster.version(&pod("not-ours")).await, not_ours);
}

#[tokio::test]
async fn a_claim_that_waits_for_its_first_consumer_is_provisioned_before_the_pod_is_bound() {
    const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
    let Some(cluster) = Plane::start().await else { return };
    let berth = Berth::start().await;
    let class = manifest("storage.k8s.io/v1", "StorageClass", "disk")
        .set("provisioner", "example.com/disk")
        .set("volumeBindingMode", "WaitForFirstConsumer");
    let on_disk = |kind, name| {
        manifest("v1", kind, name).set("spec", json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"]}))
    };
    let claim = on_disk("PersistentVolumeClaim", "data").set("spec.resources.requests.storage", "1Gi");
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    cluster.create_all([host("a", "1"), host("b", "1"), class, our_pod("db", "1").push("spec.volumes", volume)]).await;
    let _bridge = Bridge::start(&cluster, &berth, &["--pods"]).await;
    let why = cluster.reaches(&pod("db"), UNSCHEDULABLE).await;
    assert!(why.contains("data"), "{why}");

    cluster.create(&claim).await;
    let selected = async || text(&cluster.get(&claim).await["metadata"]["annotations"][SELECTED_NODE]);
    eventually(selected, "a").await;
    cluster.create(&our_pod("rival-a", "1").select(HOST, "a")).await;
    cluster.reaches(&pod("rival-a"), UNSCHEDULABLE).await;
    assert_eq!(cluster.node_of("db").await, "", "it keeps its room, but is not bound");

    // The provisioner gives up. The node is cordoned first, so that a new choice shows.
    cluster.patch(&node("a"), json!({"spec": {"unschedulable": true}})).await;
    let mirrored = async || berth.run(&["get", "node", "a", "-o", "json"], "").await.success();
    eventually(async || mirrored().await.contains("unschedulable"), true).await;
    cluster.patch(&claim, json!({"metadata": {"annotations": {SELECTED_NODE: null}}})).await;
    eventually(selected, "b").await;

    let on_b = json!({"matchExpressions": [{"key": HOST, "operator": "In", "values": ["b"]}]});
    let made = on_disk("PersistentVolume", "made")
        .set("spec.capacity.storage", "1Gi")
        .set("spec.csi", json!({"driver": "disk.example.com", "volumeHandle": "1"}))
        .push("spec.nodeAffinity.required.nodeSelectorTerms", on_b);
    cluster.create_all([made, our_pod("rival-b", "1").select(HOST, "b")]).await;
    cluster.reaches(&pod("rival-b"), UNSCHEDULABLE).await;
    assert_eq!(cluster.node_of("db").await, "", "the volume is made, but the claim is not bound");

    let completed = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    cluster.patch(&claim, json!({"metadata": completed, "spec": {"volumeName": "made"}})).await;
    cluster.binds("db", "b").await;
}

#[tokio::test]
async fn a_pod_goes_by_its_uid_when_a_placement_has_its_name() {
    let Some(hub) = Plane::hub().await else { return };
    let berth = Berth::start().await;
    hub.create_all([cluster("c"), host("n", "2"), our_pod("pod-first", "1"), placement("placement-first")]).await;
    let bridge = Bridge::start(&hub, &berth, &["--placements", "--pods"]).await;
    hub.binds("pod-first", "n").await;
    hub.decides("placement-first", &["c"]).await;

    hub.create_all([placement("pod-first"), our_pod("placement-first", "1")]).await;
    for name in ["pod-first", "placement-first"] {
        hub.decides(name, &["c"]).await;
        hub.binds(name, "n").await;
        let uid = text(&hub.get(&pod(name)).await["metadata"]["uid"]);
        assert_eq!(berth.targets(&format!("shop/{name}")).await, ["c"]);
        assert_eq!(berth.targets(&format!("shop/{uid}")).await, ["n"]);
    }
    let version = hub.version(&page("pod-first", 1)).await;

    // A new bridge finds both pods under their UIDs, counts each once, and frees the room of the one that goes.
    bridge.stop().await;
    let _bridge = Bridge::start(&hub, &berth, &["--placements", "--pods"]).await;
    hub.create(&our_pod("next", "1")).await;
    hub.reaches(&pod("next"), UNSCHEDULABLE).await;
    hub.delete(&pod("pod-first")).await;
    hub.binds("next", "n").await;
    assert!(!hub.is_terminating("placement-first").await);
    assert_eq!(berth.targets("shop/pod-first").await, ["c"]);
    assert_eq!(hub.version(&page("pod-first", 1)).await, version);
}

#[tokio::test]
async fn the_webhook_gates_our_pods_and_the_bridge_lets_them_through_in_turn() {
    let Some(cluster) = Plane::start().await else { return };
    let mut berth = Berth::start().await;
    let limit = json!({"type": "Container", "max": {"cpu": "4"}});
    let policy = [
        flavor("spot").set("spec.nodeLabels.pool", "spot"),
        cluster_queue("all", &[("spot", "1")]),
        local_queue("team", "all").namespace("shop"),
        manifest("v1", "LimitRange", "modest").namespace("shop").push("spec.limits", limit),
    ];
    berth.apply(policy).await;
    cluster.create_all([host("a", "8"), host("b", "8").label("pool", "spot")]).await;

    let (authority, port) = (Authority::new(), Port::reserve());
    let (address, certificate, key) =
        (port.address().to_string(), authority.path("cert.pem"), authority.path("key.pem"));
    let flags = ["--pods", "--webhook-listen", &address, "--webhook-cert", &certificate, "--webhook-key", &key];
    let bridge = Bridge::start(&cluster, &berth, &flags).await;
    let bundle = STANDARD.encode(fs::read(authority.path("ca.pem")).unwrap());
    let webhook = json!({
        "name": "berth.example.com",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://{address}/admit"), "caBundle": bundle},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        "sideEffects": "None",
        "failurePolicy": "Fail",
    });
    let registration = manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "berth");
    cluster.create(&registration.push("webhooks", webhook)).await;

    let queued = |name| our_pod(name, "1").queue("team");
    let gates = async |pod| cluster.dry_run(&pod).await.map(|pod| pod["spec"]["schedulingGates"].clone());
    let gate = json!([{"name": "kueue.x-k8s.io/admission"}]);
    eventually(async || gates(queued("trial")).await, Ok(gate.clone())).await;
    assert!(berth.get(Kind::Pod, "shop/trial").await.is_err(), "a review stores nothing");
    assert_eq!(gates(pod("not-ours").queue("team")).await, Ok(Value::Null));
    let (code, message) = gates(our_pod("greedy", "5")).await.unwrap_err();
    assert!([403, 422].contains(&code) && message.contains("spec.containers[0]"), "{code}: {message}");

    cluster.create(&queued("first")).await;
    cluster.binds("first", "b").await;
    let first = cluster.get(&pod("first")).await;
    assert_eq!(first["spec"]["nodeSelector"], json!({"pool": "spot"}));
    assert_eq!(first["metadata"]["finalizers"], json!(["kueue.x-k8s.io/managed"]));

    cluster.create_all([queued("second"), our_pod("unqueued", "1").select(HOST, "a")]).await;
    cluster.binds("unqueued", "a").await;
    assert_eq!(cluster.get(&pod("second")).await["spec"]["schedulingGates"], gate);
    cluster.patch_status(&pod("first"), json!({"phase": "Succeeded"})).await;
    cluster.binds("second", "b").await;
    eventually(async || cluster.get(&pod("first")).await["metadata"]["finalizers"].clone(), Value::Null).await;

    // With Berth down, the failure policy decides, and it is not a denial.
    berth.kill();
    let (code, message) = gates(queued("third")).await.unwrap_err();
    assert!(code == 500 && message.contains("failed calling webhook"), "{code}: {message}");
    assert_eq!(gates(pod("not-ours")).await, Ok(Value::Null));
    assert_eq!(bridge.metric("reviews_total", &["denied"]).await, Some(1));
}
