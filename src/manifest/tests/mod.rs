mod constraints;
mod files;
mod fuzz;
mod limits;
mod mistakes;
mod schema;
mod workloads;

use serde_json::Value;

use super::{Manifest, read, to_manifest};
use crate::{model::Refusal, proto as pb};

const PLACEMENT: &str = "apiVersion: cluster.open-cluster-management.io/v1beta1\nkind: Placement\n";
const CLUSTER: &str = "apiVersion: cluster.open-cluster-management.io/v1\nkind: ManagedCluster\n";
const POD: &str = "apiVersion: v1\nkind: Pod\n";
const NODE: &str = "apiVersion: v1\nkind: Node\n";
const CLUSTER_QUEUE: &str = "apiVersion: kueue.x-k8s.io/v1beta1\nkind: ClusterQueue\n";

fn try_read(text: &str) -> Result<Manifest, Refusal> {
    read(&[pb::File { name: "fleet.yaml".to_owned(), text: text.to_owned() }])
}

#[track_caller]
fn manifest(text: &str) -> Manifest {
    try_read(text).unwrap_or_else(|refusal| panic!("{refusal}\n{text}"))
}

/// What was kept of each object, as manifests.
#[track_caller]
fn kept(text: &str) -> Vec<Value> {
    manifest(text).documents.iter().map(|document| to_manifest(&document.object)).collect()
}

#[track_caller]
fn refusal(text: &str) -> Refusal {
    try_read(text).expect_err(text)
}

#[track_caller]
fn assert_refused(text: &str, field: &str, words: &str) {
    let refusal = refusal(text);
    assert!(refusal.field == field && refusal.message.contains(words), "{refusal}\n{text}");
}
