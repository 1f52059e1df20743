//! Queues that share quota in cohorts, and their pods.

use berth::messages as pb;
use serde_json::{Value, json};

use super::{metadata, nodes};

pub const QUEUES_PER_COHORT: usize = 20;
const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

pub fn flavor() -> Value {
    json!({"apiVersion": KUEUE, "kind": "ResourceFlavor", "metadata": {"name": "any"}})
}

/// A ClusterQueue that borrows and reclaims, and its LocalQueue.
pub fn queue(q: usize, millicores: usize) -> [Value; 2] {
    let metadata = json!({"name": name(q)});
    let resources =
        json!([{"name": "cpu", "nominalQuota": format!("{millicores}m")}, {"name": "memory", "nominalQuota": "100Ti"}]);
    let spec = json!({
        "cohortName": format!("cohort-{}", q / QUEUES_PER_COHORT),
        "namespaceSelector": {},
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "any", "resources": resources}]}],
    });
    [
        json!({"apiVersion": KUEUE, "kind": "ClusterQueue", "metadata": metadata, "spec": spec}),
        json!({"apiVersion": KUEUE, "kind": "LocalQueue", "metadata": metadata, "spec": {"clusterQueue": name(q)}}),
    ]
}

pub fn name(q: usize) -> String {
    format!("queue-{q:04}")
}

/// As [`nodes::pod`], but for its queue and its size.
pub fn pod(j: usize, q: usize, millicores: usize) -> pb::Pod {
    let metadata = metadata(nodes::pod_name(j), [("kueue.x-k8s.io/queue-name", &name(q))]);
    pb::Pod { metadata, spec: Some(nodes::pod_spec(j, millicores)), status: None }
}

/// Spreads numbers over the queues unevenly: the first tenth of the queues gets nearly a third.
pub fn skewed(j: usize, queues: usize) -> usize {
    (j * 7919 % 10_000).pow(2) * queues / 10_000_usize.pow(2)
}
