//! Cohorts and gangs, by example. `properties/sharing` generates their combinations.

mod cohorts;
mod gangs;
mod topology;

use serde_json::{Value, json};

use super::world::{World, object, pod, queue, with};
use crate::model::Kind;

/// With the flavor `main`, and the queue `team` that has so many CPUs of it.
fn one_queue(cpus: u32, others: impl IntoIterator<Item = Value>) -> World {
    let spec = json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    World::with(queue("team", json!({"nominalQuota": cpus}), spec).into_iter().chain([flavor()]).chain(others))
}

fn flavor() -> Value {
    object(Kind::ResourceFlavor, "main", json!({}))
}

fn pod_of(job: &str, name: &str, millicores: usize) -> Value {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": "1", "controller": true});
    with(pod(name, millicores), "metadata.ownerReferences", json!([owner]))
}

fn on_node(pod: Value, node: &str) -> Value {
    with(pod, "spec.nodeName", json!(node))
}

fn is_admitted(world: &World, workload: &str) -> bool {
    world.answer(workload).admission.is_some()
}

/// A Job's targets, as "a=2 b=1".
fn shown(world: &World, job: &str) -> String {
    let words = world.answer(job).targets.into_iter().map(|it| format!("{}={}", it.name, it.replicas));
    Vec::from_iter(words).join(" ")
}
