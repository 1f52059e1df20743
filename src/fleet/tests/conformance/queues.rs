//! Kueue's admissions and preemptions.

use std::{collections::BTreeMap, ops::Bound};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Comparison, replay, same};
use crate::{
    fleet::tests::world::{World, apply, delete, settings},
    model::Kind,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    fair_sharing: Option<Value>,
    objects: Vec<Value>,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    apply: Option<Value>,
    delete: Option<Workload>,
    /// With Kueue's reason.
    preempted: BTreeMap<String, String>,
    admitted: BTreeMap<String, Admission>,
}

#[derive(Deserialize)]
struct Workload {
    kind: String,
    namespace: String,
    name: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Admission {
    cluster_queue: String,
    #[serde(default)]
    flavors: BTreeMap<String, String>,
}

fn admissions(world: &World) -> BTreeMap<String, Option<Admission>> {
    let decisions = world.fleet.decisions(Bound::Unbounded).map(|(key, decision)| decision.to_message(key));
    let admission = |it: crate::proto::Admission| Admission {
        cluster_queue: it.cluster_queue,
        flavors: it.flavors.into_iter().collect(),
    };
    decisions.map(|decision| (decision.name, decision.admission.map(admission))).collect()
}

fn check(Case { fair_sharing, objects, steps }: Case) -> Comparison {
    let fair_sharing = fair_sharing.map(|it| settings(json!({"queueing": {"fairSharing": it}})));
    let mut world = World::with(objects.into_iter().chain(fair_sharing));
    let mut expected = BTreeMap::new();
    for (number, step) in (1..).zip(steps) {
        if let Some(workload) = step.apply {
            expected.insert(workload["metadata"]["name"].as_str().unwrap().to_owned(), None);
            world.run(&apply([workload]));
        }
        if let Some(Workload { kind, namespace, name }) = step.delete {
            expected.remove(&name);
            world.run(&delete(if kind == "Job" { Kind::Job } else { Kind::Pod }, &namespace, &name));
        }
        expected.extend(step.preempted.into_keys().map(|name| (name, None)));
        expected.extend(step.admitted.into_iter().map(|(name, admission)| (name, Some(admission))));
        same(&format!("after step {number}"), &admissions(&world), &expected)?;
    }
    Ok(())
}

#[test]
fn pods_and_jobs_are_admitted_as_in_kueue() {
    replay("kueue-plain", 100, check);
}

#[test]
fn quota_is_lent_and_borrowed_as_in_kueue() {
    replay("kueue-cohorts", 150, check);
}

#[test]
fn victims_are_chosen_as_in_kueue() {
    replay("kueue-preemption", 150, check);
}

#[test]
fn shares_decide_as_in_kueue() {
    replay("kueue-fair", 60, check);
}
