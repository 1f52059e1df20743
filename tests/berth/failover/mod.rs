//! Failover, the guards on it, and the three questions: why, what if and what happened.

mod brake;
mod explain;
mod heartbeats;
mod history;
mod hold;
mod maintenance;
mod pacing;
mod preview;

use std::time::Duration;

use berth::messages::{self as pb, decision::Hold};
use serde_json::json;

use crate::support::{Berth, Kind, objects::*, parse_taint};

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";

/// A placement that wants one cluster, and takes the first by name however many others have it.
fn single(name: &str) -> Manifest {
    let steady = json!({"mode": "Exact", "configurations": [{"scoreCoordinate": {"builtIn": "Steady"}}]});
    placement(name).count(1).set("spec.prioritizerPolicy", steady)
}

fn clusters(names: &[&str]) -> Vec<Manifest> {
    names.iter().copied().map(cluster).collect()
}

fn grace(seconds: i32) -> Manifest {
    settings(json!({"heartbeats": {"graceSeconds": seconds}}))
}

/// Asks for the taint `drain:NoSelect` on a cluster.
fn drain(name: &str, reason: &str) -> pb::AddTaintRequest {
    pb::AddTaintRequest {
        kind: Kind::ManagedCluster.into(),
        names: vec![name.into()],
        taint: Some(parse_taint("drain:NoSelect")),
        reason: reason.into(),
        ..Default::default()
    }
}

fn holds(decision: &pb::Decision) -> Vec<(&str, Hold)> {
    decision.targets.iter().map(|target| (target.name.as_str(), target.held())).collect()
}

async fn beat(berth: &Berth, clusters: &[&str]) -> pb::HeartbeatResponse {
    let clusters = clusters.iter().map(ToString::to_string).collect();
    berth.client().heartbeat(pb::HeartbeatRequest { clusters, nodes: vec![] }).await.unwrap()
}

/// Keeps the clusters alive until `wait` is over.
async fn while_beating<T>(berth: &Berth, clusters: &[&str], wait: impl Future<Output = T>) -> T {
    let mut wait = std::pin::pin!(wait);
    loop {
        beat(berth, clusters).await;
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(200), &mut wait).await {
            return outcome;
        }
    }
}

async fn taint_keys(berth: &Berth, cluster: &str) -> Vec<String> {
    berth.taints(Kind::ManagedCluster, cluster).await.into_iter().map(|taint| taint.key).collect()
}
