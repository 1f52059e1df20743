//! Builders of manifests in upstream's shapes, which hide whatever a test is not about.

use std::{fmt, time::SystemTime};

use serde_json::{Value, json};

use super::parse_taint;

const OCM: &str = "cluster.open-cluster-management.io";
const KUEUE: &str = "kueue.x-k8s.io";

/// One object. It displays as a YAML document with its `---`, so several can be strung together.
#[derive(Clone, Debug)]
pub struct Manifest(pub Value);

pub fn manifest(api_version: &str, kind: &str, name: &str) -> Manifest {
    Manifest(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
}

pub fn cluster(name: &str) -> Manifest {
    manifest(&format!("{OCM}/v1"), "ManagedCluster", name).set("spec.hubAcceptsClient", true)
}

/// It has no capacity limit until it is given `allocatable`.
pub fn node(name: &str) -> Manifest {
    manifest("v1", "Node", name)
}

/// It takes every feasible cluster until it is given a `count`.
pub fn placement(name: &str) -> Manifest {
    manifest(&format!("{OCM}/v1beta1"), "Placement", name).set("spec", json!({}))
}

pub fn pod(name: &str) -> Manifest {
    manifest("v1", "Pod", name).set("spec.containers", json!([{"name": "app", "image": "app:1"}]))
}

pub fn runtime_class(name: &str) -> Manifest {
    manifest("node.k8s.io/v1", "RuntimeClass", name).set("handler", "runsc")
}

pub fn settings(spec: Value) -> Manifest {
    manifest("berth/v1", "Settings", "default").set("spec", spec)
}

pub fn flavor(name: &str) -> Manifest {
    manifest(&format!("{KUEUE}/v1beta1"), "ResourceFlavor", name)
}

/// Open to every namespace, with this much CPU in each flavor.
pub fn cluster_queue(name: &str, cpu_by_flavor: &[(&str, &str)]) -> Manifest {
    let quota =
        |(flavor, cpu): &(&str, &str)| json!({"name": flavor, "resources": [{"name": "cpu", "nominalQuota": cpu}]});
    let flavors: Vec<_> = cpu_by_flavor.iter().map(quota).collect();
    manifest(&format!("{KUEUE}/v1beta1"), "ClusterQueue", name)
        .set("spec.namespaceSelector", json!({}))
        .push("spec.resourceGroups", json!({"coveredResources": ["cpu"], "flavors": flavors}))
}

pub fn local_queue(name: &str, cluster_queue: &str) -> Manifest {
    manifest(&format!("{KUEUE}/v1beta1"), "LocalQueue", name).set("spec.clusterQueue", cluster_queue)
}

impl Manifest {
    /// Sets the field at a dotted path, such as `spec.containers.0.image`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *self.field(path) = value.into();
        self
    }

    /// Adds to the list at a dotted path.
    pub fn push(mut self, path: &str, item: Value) -> Self {
        match self.field(path) {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.set("metadata.namespace", namespace)
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.entry("metadata.labels", key, value)
    }

    /// `taint` is `key=value:Effect`.
    pub fn taint(self, taint: &str) -> Self {
        self.push("spec.taints", taint_fields(taint))
    }

    pub fn taint_added(self, taint: &str, added: SystemTime) -> Self {
        let mut taint = taint_fields(taint);
        taint["timeAdded"] = prost_types::Timestamp::from(added).to_string().into();
        self.push("spec.taints", taint)
    }

    /// Also makes room for 110 pods, since a node has none of a resource that it does not list.
    pub fn allocatable(self, resource: &str, quantity: &str) -> Self {
        let roomy = self.0["kind"] == "Node" && self.0["status"]["allocatable"].is_null();
        let target = if roomy { self.entry("status.allocatable", "pods", "110") } else { self };
        target.entry("status.allocatable", resource, quantity)
    }

    pub fn count(self, clusters: i32) -> Self {
        self.set("spec.numberOfClusters", clusters)
    }

    /// Takes only the clusters, or the nodes, that have this label.
    pub fn select(self, key: &str, value: &str) -> Self {
        if self.0["kind"] == "Pod" {
            return self.entry("spec.nodeSelector", key, value);
        }
        self.push(
            "spec.predicates",
            json!({"requiredClusterSelector": {"labelSelector": {"matchLabels": {key: value}}}}),
        )
    }

    pub fn tolerate(self, key: &str) -> Self {
        self.push("spec.tolerations", json!({"key": key, "operator": "Exists"}))
    }

    /// Tolerates the evicting taint with this key, for a time.
    pub fn tolerate_for(self, key: &str, seconds: i64) -> Self {
        let effect = if self.0["kind"] == "Pod" { "NoExecute" } else { "NoSelect" };
        let toleration = json!({"key": key, "operator": "Exists", "effect": effect, "tolerationSeconds": seconds});
        self.push("spec.tolerations", toleration)
    }

    pub fn request(self, resource: &str, quantity: &str) -> Self {
        self.entry("spec.containers.0.resources.requests", resource, quantity)
    }

    pub fn queue(self, local_queue: &str) -> Self {
        self.label(&format!("{KUEUE}/queue-name"), local_queue)
    }

    /// Unlike a path, `key` may have dots.
    fn entry(mut self, path: &str, key: &str, value: &str) -> Self {
        self.field(path)[key] = value.into();
        self
    }

    fn field(&mut self, path: &str) -> &mut Value {
        path.split('.').fold(&mut self.0, |value, step| match step.parse::<usize>() {
            Ok(index) => &mut value[index],
            Err(_) => &mut value[step],
        })
    }
}

fn taint_fields(text: &str) -> Value {
    let taint = parse_taint(text);
    json!({"key": taint.key, "value": taint.value, "effect": taint.effect().as_str_name()})
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "---\n{}", self.0)
    }
}

/// YAML text, a builder, or a list of either.
pub trait Manifests {
    fn text(&self) -> String;
}

impl Manifests for Manifest {
    fn text(&self) -> String {
        self.to_string()
    }
}

impl Manifests for str {
    fn text(&self) -> String {
        self.to_owned()
    }
}

impl Manifests for String {
    fn text(&self) -> String {
        self.clone()
    }
}

impl<T: Manifests> Manifests for [T] {
    fn text(&self) -> String {
        self.iter().map(T::text).collect()
    }
}

impl<T: Manifests, const N: usize> Manifests for [T; N] {
    fn text(&self) -> String {
        self.as_slice().text()
    }
}

impl<T: Manifests> Manifests for Vec<T> {
    fn text(&self) -> String {
        self.as_slice().text()
    }
}

impl<T: Manifests + ?Sized> Manifests for &T {
    fn text(&self) -> String {
        T::text(self)
    }
}
