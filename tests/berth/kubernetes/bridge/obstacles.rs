//! What Berth refuses, holds back or loses must not cost other work its place, or its failover.

use serde_json::{Value, json};

use super::{Bridge, Plane, our_pod, page};
use crate::support::{Berth, objects::*};

const UNSCHEDULABLE: [&str; 3] = ["PodScheduled", "False", "Unschedulable"];

fn taints(taints: &[(&str, &str)]) -> Value {
    let taint =
        |(key, effect): &(&str, &str)| json!({"key": key, "effect": effect, "timeAdded": "2020-01-01T00:00:00Z"});
    json!({"spec": {"taints": Vec::from_iter(taints.iter().map(taint))}})
}

#[tokio::test]
async fn placements_fail_over_from_a_refused_cluster_and_while_the_guard_holds_other_changes() {
    let Some(hub) = Plane::hub().await else { return };
    let berth = Berth::start().await;
    berth.apply(settings(json!({"guard": {"maxEmptied": 0}}))).await;
    let in_prod = |name| cluster(name).label("env", "prod");
    let (web, too_long) = (placement("web").count(1).select("env", "prod"), placement(&"n".repeat(64)));
    hub.create_all([in_prod("a"), web.clone(), too_long.clone()]).await;
    let bridge = Bridge::start(&hub, &berth, &["--placements"]).await;
    hub.decides("web", &["a"]).await;
    let why = hub.reaches(&too_long, ["PlacementMisconfigured", "True", "Misconfigured"]).await;
    assert!(why.contains("63 characters"), "{why}");

    // Berth refuses this key, and must still hear of the taint that follows.
    let (key, down) = ("k".repeat(70), ("down", "NoSelect"));
    hub.create(&in_prod("b")).await;
    hub.patch(&cluster("a"), taints(&[(&key, "PreferNoSelect")])).await;
    hub.event(&cluster("a"), "Refused").await;
    assert_eq!(hub.clusters("web").await, ["a"]);
    hub.patch(&cluster("a"), taints(&[(&key, "PreferNoSelect"), down])).await;
    hub.decides("web", &["b"]).await;

    // A typo is held, also by the next bridge, which goes on with the spec that Berth has.
    let typo = json!([{"requiredClusterSelector": {"labelSelector": {"matchLabels": {"env": "prdo"}}}}]);
    hub.patch(&web, json!({"spec": {"predicates": typo}})).await;
    hub.event(&web, "TooDisruptive").await;
    bridge.stop().await;
    let _bridge = Bridge::start(&hub, &berth, &["--placements"]).await;
    hub.delete(&page("web", 1)).await;
    hub.decides("web", &["b"]).await;

    // This taint is held for want of a replacement, and goes through without the typo once there is one.
    hub.patch(&cluster("b"), taints(&[down])).await;
    hub.event(&cluster("b"), "TooDisruptive").await;
    hub.create(&in_prod("c")).await;
    hub.decides("web", &["c"]).await;
}

#[tokio::test]
async fn room_is_held_by_a_refused_pod_and_a_shrinking_one_and_a_deleted_node_comes_back() {
    let Some(cluster) = Plane::start().await else { return };
    let berth = Berth::start().await;
    let tolerations = Vec::from_iter((0..129).map(|n| json!({"key": format!("k{n}"), "operator": "Exists"})));
    let refused = pod("refused").request("cpu", "1").set("spec.nodeName", "a").set("spec.tolerations", tolerations);
    let shrinking = pod("shrinking").request("cpu", "1").set("spec.nodeName", "a");
    let idle = node("idle").allocatable("cpu", "8");
    cluster.create_all([node("a").allocatable("cpu", "3"), idle, refused.clone(), shrinking.clone()]).await;
    let has = async |cpu: &str| {
        let name = cluster.get(&shrinking).await["spec"]["containers"][0]["name"].clone();
        let mut status = json!({"name": name, "image": "app", "imageID": "", "ready": true, "restartCount": 0});
        status["allocatedResources"] = json!({"cpu": cpu});
        cluster.patch_status(&shrinking, json!({"containerStatuses": [status]})).await
    };
    has("2").await;
    let _bridge = Bridge::start(&cluster, &berth, &["--pods"]).await;
    cluster.event(&refused, "Refused").await;
    berth.run(&["delete", "node", "idle"], "").await.success();

    let on_a =
        json!({"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": on_a}});
    let small = our_pod("small", "1").set("spec.affinity", affinity);
    cluster.create_all([small.clone(), our_pod("large", "8")]).await;
    cluster.reaches(&small, UNSCHEDULABLE).await;
    has("1").await;
    cluster.binds("small", "a").await;
    cluster.binds("large", "idle").await;
}
