//! Lifting the queue's scheduling gate from a pod that has been admitted.

use serde_json::{Value, json};

use super::json::Json;
use crate::{manifest::to_manifest, model::kueue, proto as pb};

/// Adds what the pod's flavors gave it in Berth, and removes the queue's gate. `None` if Berth has gated it again.
pub fn ungating_patch(pod: &Value, admitted: &pb::Object) -> Option<Value> {
    let admitted = to_manifest(admitted);
    let is_queues = |gate: &&Value| gate["name"] == kueue::GATE;
    if admitted.uid() != pod.uid() || admitted["spec"]["schedulingGates"].items().iter().any(|gate| is_queues(&gate)) {
        return None;
    }
    // The API server lets tolerations be added, but not be respelt.
    let own = pod["spec"]["tolerations"].items();
    let is_same = |one: &Value, other: &Value| {
        let is_exists = |it: &Value| it["operator"] == "Exists";
        is_exists(one) == is_exists(other)
            && ["key", "value", "effect"].iter().all(|it| one[it].text() == other[it].text())
    };
    let added = admitted["spec"]["tolerations"].items().iter().filter(|it| !own.iter().any(|own| is_same(own, it)));
    let gates: Vec<_> = pod["spec"]["schedulingGates"].items().iter().filter(|gate| !is_queues(gate)).collect();
    Some(json!({"spec": {
        "nodeSelector": admitted["spec"]["nodeSelector"].strings(),
        "tolerations": Vec::from_iter(own.iter().chain(added)),
        "schedulingGates": gates,
    }}))
}
