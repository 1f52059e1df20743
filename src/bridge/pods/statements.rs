//! A cluster's nodes and pods, and all else that the pod rules read, as Berth is told of them.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Value, json};

use super::{is_finished, node_of, requests, volumes};
use crate::{
    bridge::{
        cache::Cache,
        json::{Json, retain},
        resource::{Key, Resource},
        statement::{Fallback, Rank, Statement, manifest_of},
    },
    model::{Pod, kueue},
};

pub fn of_inventory(key: &Key, object: &Value) -> Statement {
    let mut manifest = manifest_of(key, object);
    if key.resource == Resource::Node {
        // Network plugins and autoscalers write these all the time.
        retain(manifest.get_mut("metadata"), |name| name != "annotations");
        // To Berth, a node that lists no resources has no limit.
        if manifest["status"]["allocatable"].as_object().is_none_or(|resources| resources.is_empty()) {
            manifest["status"]["allocatable"] = json!({"pods": "0"});
        }
    }
    Statement::new(manifest, Rank::Inventory)
}

/// `None` for a pod that neither holds room nor is ours to find room for.
pub fn of_pod(cache: &Cache, key: &Key, pod: &Value, is_ours: bool) -> Option<Statement> {
    let is_bound = node_of(pod).is_some();
    let is_wanted = match is_finished(pod) {
        // It still counts towards the size of its group.
        true => is_ours && pod.label(kueue::GROUP_NAME).is_some(),
        false => is_bound || (is_ours && !pod.is_terminating()),
    };
    if !is_wanted {
        return None;
    }
    let mut manifest = manifest_of(key, pod);
    retain(manifest.pointer_mut("/metadata/annotations"), |key| {
        key == Pod::MIRROR || key.starts_with("kueue.x-k8s.io/")
    });
    let volume =
        |claim: Key| json!({"name": claim.name.as_str(), "persistentVolumeClaim": {"claimName": claim.name.as_str()}});
    manifest["spec"]["volumes"] = volumes::claims(key, pod).map(volume).collect();
    manifest["options"] =
        json!({"staysPut": true, "ignoresTaints": !is_ours, "preemptsByDefault": true, "waitsForClaims": true});
    if is_bound || is_finished(pod) {
        requests::raise_to_allocated(&mut manifest, pod);
        let if_refused = Fallback::Reduce(requests::only_its_room);
        return Some(Statement { if_refused, ..Statement::new(manifest, Rank::RunningPod) });
    }

    // Berth has no such field, and refuses it by name.
    manifest["spec"]["resourceClaims"] = pod["spec"]["resourceClaims"].clone();
    manifest["options"]["defaultSpreadSelector"] = default_spread_selector(cache, key, pod);
    let (priority, created) =
        (pod["spec"]["priority"].as_i64().unwrap_or(0), pod["metadata"]["creationTimestamp"].text());
    Some(Statement {
        if_refused: Fallback::Remove,
        ..Statement::new(manifest, Rank::Undecided(Reverse(priority), created.into()))
    })
}

/// As in kube-scheduler: what the selectors of the pod's Services and of its controller all ask for.
fn default_spread_selector(cache: &Cache, key: &Key, pod: &Value) -> Value {
    let services =
        cache.all_in(Resource::Service, &key.namespace).map(|(_, service)| service["spec"]["selector"].strings());
    let selecting = services.filter(|selector| selector.iter().all(|(key, value)| pod.label(key) == Some(value)));
    let mut labels: BTreeMap<_, _> = selecting.flatten().collect();

    let owner = pod["metadata"]["ownerReferences"].items().iter().find(|owner| owner["controller"] == true);
    let owner = owner.and_then(|owner| {
        let is_its_kind = |it: &Resource| owner["kind"] == it.kind() && owner["apiVersion"] == it.api_version();
        let resource = [Resource::ReplicationController, Resource::ReplicaSet, Resource::StatefulSet]
            .into_iter()
            .find(is_its_kind)?;
        Some((resource, &cache.get(&resource.key(&key.namespace, owner["name"].text()))?["spec"]["selector"]))
    });
    let mut expressions = &[][..];
    match owner {
        Some((Resource::ReplicationController, selector)) => labels.extend(selector.strings()),
        Some((_, selector)) => {
            labels.extend(selector["matchLabels"].strings());
            expressions = selector["matchExpressions"].items();
        }
        None => {}
    }
    if labels.is_empty() && expressions.is_empty() {
        Value::Null
    } else {
        json!({"matchLabels": labels, "matchExpressions": expressions})
    }
}
