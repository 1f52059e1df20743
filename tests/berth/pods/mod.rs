//! Pods and nodes that are stated more than once, as a live cluster's are.

mod admission;
mod identity;
mod observations;
mod repeats;
mod statuses;

use serde_json::{Value, json};
use tonic::Code;

use crate::support::{Berth, Kind, Store, moves, names, objects::*};

const NONE: [&str; 0] = [];

fn machine(name: &str, cpu: &str) -> Manifest {
    node(name).allocatable("cpu", cpu)
}

fn app(name: &str, cpu: &str) -> Manifest {
    pod(name).request("cpu", cpu)
}

/// A queue named `jobs`, with this much cpu.
fn quota(cpu: &str) -> [Manifest; 3] {
    [flavor("any"), cluster_queue("pool", &[("any", cpu)]), local_queue("jobs", "pool")]
}

impl Manifest {
    fn on(self, node: &str) -> Self {
        self.set("spec.nodeName", node)
    }

    fn uid(self, uid: &str) -> Self {
        self.set("metadata.uid", uid)
    }

    fn phase(self, phase: &str) -> Self {
        self.set("status.phase", phase)
    }

    /// With the fields that an API server sets on every pod.
    fn dumped(self) -> Self {
        self.uid("1").set("metadata.creationTimestamp", "2020-01-01T00:00:00Z").phase("Pending")
    }
}

async fn serving(objects: impl Manifests) -> Berth {
    let berth = Berth::start().await;
    berth.apply(objects).await;
    berth
}

async fn shown(berth: &Berth, kind: &str, name: &str) -> Value {
    berth.run(&["get", kind, name, "-o", "json"], "").await.json()
}

/// Applies the objects, which must store nothing.
async fn assert_no_change(berth: &Berth, objects: impl Manifests, rule: &str) {
    let before = berth.apply(manifest("v1", "Namespace", "default")).await.revision;
    let answer = berth.try_apply(objects).await.unwrap_or_else(|refusal| panic!("{rule}: {refusal}"));
    assert_eq!(answer.revision, before, "{rule}: {answer:?}");
}

#[track_caller]
fn assert_warns(warnings: &[String], words: &str) {
    assert!(warnings.iter().any(|warning| warning.contains(words)), "{warnings:?} lack {words:?}");
}
