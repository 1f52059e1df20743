//! The room that a running pod holds, where its spec does not tell Berth.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    bridge::json::{Json, retain},
    quantity::Quantity,
};

fn quantities(list: &Value) -> impl Iterator<Item = (&String, Quantity)> {
    list.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(resource, amount)| Some((resource, amount.text().parse().ok()?)))
}

/// As in kube-scheduler, a container that is being resized counts with the larger of what it asks for and what it has.
pub fn raise_to_allocated(manifest: &mut Value, pod: &Value) {
    for (list, statuses) in [("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")] {
        for container in manifest["spec"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let status = pod["status"][statuses].items().iter().find(|status| status["name"] == container["name"]);
            let has = status.into_iter().flat_map(|it| [&it["allocatedResources"], &it["resources"]["requests"]]);
            for (resource, amount) in has.flat_map(quantities) {
                let asked = container["resources"]["requests"][resource].text().parse::<Quantity>();
                if asked.is_ok_and(|asked| asked.nanos() < amount.nanos()) {
                    container["resources"]["requests"][resource] = amount.to_string().into();
                    // The new limit may be below it.
                    retain(container["resources"].get_mut("limits"), |name| name != resource);
                }
            }
        }
    }
}

/// For a running pod that Berth refuses, whose room must not be given away: one container that asks for as much as all
/// of its containers together.
pub fn only_its_room(pod: &Value) -> Value {
    let spec = &pod["spec"];
    let containers = ["containers", "initContainers"].into_iter().flat_map(|list| spec[list].items());
    let requests = containers.map(|container| &container["resources"]["requests"]).chain([&spec["overhead"]]);
    let mut totals = BTreeMap::<_, Quantity>::new();
    for (resource, amount) in requests.flat_map(quantities) {
        totals
            .entry(resource)
            .and_modify(|total| *total = total.checked_add(amount).unwrap_or(*total))
            .or_insert(amount);
    }
    let totals: Value = totals.into_iter().map(|(resource, total)| (resource.clone(), total.to_string())).collect();
    let mut reduced = pod.clone();
    retain(reduced.get_mut("metadata"), |name| name != "annotations");
    retain(reduced.pointer_mut("/metadata/labels"), |key| !key.starts_with("kueue.x-k8s.io/"));
    reduced["spec"] = json!({
        "nodeName": spec["nodeName"],
        "priority": spec["priority"],
        "resources": spec["resources"],
        "containers": [{"name": "all", "resources": {"requests": totals, "limits": totals}}],
    });
    reduced["options"]["ignoresTaints"] = true.into();
    reduced
}
