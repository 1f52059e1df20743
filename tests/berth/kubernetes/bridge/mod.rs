//! `berth bridge` between a real Berth and a real API server. An API server takes seconds to start, so each test is one
//! long story. Every workload is in the namespace `shop`.

mod guide;
mod obstacles;
mod outages;
mod placements;
mod plane;
mod pods;
mod process;

use serde_json::{Value, json};

use self::{plane::Plane, process::Bridge};
use crate::support::objects::{Manifest, manifest, pod};

const OCM: &str = "cluster.open-cluster-management.io";

fn page(placement: &str, number: u32) -> Manifest {
    manifest(&format!("{OCM}/v1beta1"), "PlacementDecision", &format!("{placement}-decision-{number}"))
}

/// The leases are in the namespace of the bridge's kubeconfig.
fn lease(role: &str) -> Manifest {
    manifest("coordination.k8s.io/v1", "Lease", &format!("berth-{role}")).namespace("berth")
}

fn our_pod(name: &str, cpu: &str) -> Manifest {
    pod(name).set("spec.schedulerName", "berth").request("cpu", cpu)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The clusters on one page.
fn listed(page: &Value) -> Vec<String> {
    items(&page["status"]["decisions"]).iter().map(|entry| text(&entry["clusterName"])).collect()
}

/// A page's status.
fn listing(clusters: &[&str]) -> Value {
    json!({"decisions": Vec::from_iter(clusters.iter().map(|name| json!({"clusterName": name, "reason": ""})))})
}
