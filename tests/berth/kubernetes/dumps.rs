//! A cluster that keeps changing, and is dumped into Berth after each change.

use serde_json::{Value, json};

use super::{ApiServer, containers};
use crate::support::{Berth, objects::*};

const KINDS: [&str; 4] = ["nodes", "pods", "runtimeclasses", "limitranges"];

/// The fields that Berth shows exactly as the cluster does.
const FIELDS: [&str; 17] = [
    "/metadata/uid",
    "/metadata/labels",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/overhead",
    "/spec/affinity",
    "/spec/limits",
    "/spec/nodeSelector",
    "/spec/overhead",
    "/spec/priority",
    "/spec/priorityClassName",
    "/spec/runtimeClassName",
    "/spec/tolerations",
    "/spec/unschedulable",
    "/status/allocatable",
    "/status/capacity",
    "/status/phase",
];

struct Mirror {
    cluster: ApiServer,
    berth: Berth,
}

impl Mirror {
    /// Applies a dump, and holds Berth to it.
    async fn sync(&self, step: &str) {
        let yaml = self.cluster.run(&format!("get {} -A -o yaml", KINDS.join(","))).await;
        let applied = self.berth.run(&["apply", "-f", "-"], &yaml).await;
        assert_eq!(applied.code, 0, "{step}: {}", applied.stderr);
        let again = self.berth.apply(&yaml).await;
        assert_eq!((again.created, again.configured), (0, 0), "{step}: the same dump changed something");

        let mut held = Vec::new();
        for kind in KINDS {
            let mut list = self.berth.run(&["get", kind, "-A", "-o", "json"], "").await.json();
            held.append(list["items"].as_array_mut().unwrap());
        }
        let dump: Value = serde_saphyr::from_str(&yaml).unwrap();
        for dumped in dump["items"].as_array().unwrap() {
            let name = &dumped["metadata"]["name"];
            let ours = held.iter().find(|ours| ours["kind"] == dumped["kind"] && ours["metadata"]["name"] == *name);
            let ours = ours.unwrap_or_else(|| panic!("{step}: Berth lacks {name}"));
            // Berth chooses a node for a pod that the cluster has not bound.
            let node_name = dumped.pointer("/spec/nodeName").map(|_| "/spec/nodeName");
            for field in FIELDS.into_iter().chain(node_name) {
                assert_eq!(ours.pointer(field), dumped.pointer(field), "{step}: {field} of {name}");
            }
            assert_eq!(containers(ours), containers(dumped), "{step}: the containers of {name}");
            assert_eq!(taints(ours), taints(dumped), "{step}: the taints of {name}");
        }
    }

    async fn bind(&self, pod: &str, node: &str) {
        self.cluster.create(manifest("v1", "Binding", pod).set("target", json!({"kind": "Node", "name": node}))).await;
    }

    async fn patch(&self, object: &str, subresource: &str, patch: Value) {
        self.cluster.run(&format!("patch {object} --subresource={subresource} --patch={patch}")).await;
    }

    async fn resize(&self, pod: &str, cpu: &str) {
        let container = json!({"name": "app", "resources": {"requests": {"cpu": cpu}}});
        self.patch(&format!("pod/{pod}"), "resize", json!({"spec": {"containers": [container]}})).await;
    }

    /// The nodes that have this much cpu free.
    async fn with_room_for(&self, cpu: &str) -> Value {
        let probe = pod("probe").namespace("probes").request("cpu", cpu).to_string();
        self.berth.run(&["filter", "-f", "-", "-o", "json"], &probe).await.json()["feasible"].take()
    }
}

fn taints(node: &Value) -> Vec<[&Value; 3]> {
    node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| [&it["key"], &it["value"], &it["effect"]])
        .collect()
}

fn machine(name: &str, cpu: &str) -> Manifest {
    node(name).set("status.capacity", json!({"cpu": cpu, "memory": "8Gi", "pods": "10"}))
}

#[tokio::test]
async fn every_dump_of_a_changing_cluster_is_taken_and_held_as_the_cluster_has_it() {
    let Some(cluster) = ApiServer::start().await else { return };
    let mirror = Mirror { cluster, berth: Berth::start().await };
    let Mirror { cluster, berth } = &mirror;

    let terms = json!([
        {"matchExpressions": [{"key": "driver", "operator": "Gt", "values": ["1.5"]}]},
        {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["main"]}]},
    ]);
    let required = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms";
    let sandbox = runtime_class("sandbox").set("overhead.podFixed.memory", "64Mi");
    let odd = pod("odd").set(required, terms).set("spec.runtimeClassName", "sandbox");
    let db = pod("db").request("cpu", "0.5").set("spec.priorityClassName", "system-cluster-critical");
    cluster.create([machine("a", "2"), machine("b", "4").label("pool", "main"), sandbox, db.clone(), odd]).await;
    mirror.sync("create").await;
    assert_eq!(berth.targets("odd").await, ["b"]);

    mirror.resize("db", "5").await;
    cluster.run("delete runtimeclass sandbox").await;
    berth.run(&["delete", "runtimeclass", "sandbox"], "").await.success();
    let defaults = json!([{"type": "Container", "max": {"memory": "1Gi"}}]);
    cluster.create(manifest("v1", "LimitRange", "late").set("spec.limits", defaults)).await;
    mirror.sync("resize a pod that is not bound, and change the rules of admission").await;
    assert_eq!(berth.decision("db").await.reason, "Unschedulable");

    cluster.run("delete limitrange late").await;
    mirror.resize("db", "1").await;
    mirror.bind("db", "a").await;
    mirror.bind("odd", "a").await;
    mirror.patch("pod/db", "status", json!({"status": {"phase": "Running"}})).await;
    mirror.sync("bind").await;
    assert_eq!(mirror.with_room_for("1").await, json!(["a", "b"]));

    mirror.resize("db", "2").await;
    cluster.run("set image pod/db app=app:2").await;
    mirror.sync("resize a running pod, and change its image").await;
    assert_eq!(mirror.with_room_for("1").await, json!(["b"]));

    cluster.run("label node/a node/b pod/db pool=spare --overwrite").await;
    cluster.run("cordon b").await;
    cluster.run("taint node a repair=disk:NoSchedule").await;
    mirror.patch("node/b", "status", json!({"status": {"allocatable": {"cpu": "3"}}})).await;
    mirror.sync("relabel, cordon, taint, and shrink a node").await;

    cluster.run("uncordon b").await;
    cluster.run("taint node a repair-").await;
    mirror.patch("pod/db", "status", json!({"status": {"phase": "Succeeded"}})).await;
    mirror.sync("finish").await;
    assert_eq!(berth.run(&["get", "decision", "db", "-o", "json"], "").await.json()["state"], "Finished");
    assert_eq!(mirror.with_room_for("2").await, json!(["a", "b"]));

    cluster.run("delete pod db --force").await;
    cluster.create(db.request("cpu", "3").set("spec.nodeName", "b")).await;
    mirror.sync("make a pod again on another node").await;
    assert_eq!(mirror.with_room_for("1").await, json!(["a"]));

    cluster.create(pod("doomed").request("cpu", "2").set("metadata.finalizers", json!(["example.com/keep"]))).await;
    mirror.sync("create a pod that takes the last room").await;
    assert_eq!(berth.targets("doomed").await, ["a"]);
    cluster.run("delete pod db doomed --wait=false").await;
    mirror.sync("start to delete a bound pod, and one that is not bound").await;
    assert_eq!(mirror.with_room_for("2").await, json!(["a"]));

    cluster.run("delete pod db --force").await;
    berth.release("db").await;
    cluster.run("delete node a").await;
    cluster.create(machine("a", "8")).await;
    mirror.sync("delete a pod, and make a node again").await;
    assert_eq!(mirror.with_room_for("3").await, json!(["a", "b"]));
    assert_eq!(mirror.with_room_for("8").await, json!(["a"]));
}
