//! A hub's objects as Berth is told of them. Berth's conveniences for people are undone here, since OCM has none of them.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::{Map, Value, json};

use super::{SPEC, is_ours, pages};
use crate::{
    bridge::{
        cache::{Cache, Object},
        json::{Json, retain},
        resource::{Key, Resource},
        statement::{Fallback, Rank, Statement, manifest_of, to_object},
    },
    manifest,
    model::{self, DEFAULT_NAMESPACE, check_subdomain, limits},
    proto::{self as pb, decision::Phase, saved_decision::Target},
    text::{quoted, suggestion},
};

/// What [`SPEC`] may hold.
const OWN_FIELDS: [&str; 5] = ["stability", "failover", "replicas", "affinity", "preferences"];

const UNREADABLE_TAINT: &str = "berth/unreadable-taint";

/// In Berth, the namespace `default` sees every cluster while it has no binding at all.
pub fn binding_to_nothing() -> Key {
    Resource::ManagedClusterSetBinding.key(DEFAULT_NAMESPACE, "berth-no-such-set")
}

pub fn of_inventory(cache: &Cache, key: &Key) -> Option<Statement> {
    if *key == binding_to_nothing() {
        let (namespace, name) = (key.namespace.as_str(), key.name.as_str());
        let binding = json!({"metadata": {"namespace": namespace, "name": name}, "spec": {"clusterSet": name}});
        return Some(Statement::new(manifest_of(key, &binding), Rank::Inventory));
    }
    let mut manifest = manifest_of(key, cache.get(key)?);
    match key.resource {
        // Berth has the sets `global` and `default` whether or not the hub does.
        Resource::ManagedClusterSetBinding => _ = cache.get(&Resource::ManagedClusterSet.key("", &key.name))?,
        Resource::ManagedCluster => {
            // OCM counts a taint that has no time as ages old, where Berth would stamp it now.
            for taint in manifest.pointer_mut("/spec/taints").and_then(Value::as_array_mut).into_iter().flatten() {
                if taint["timeAdded"].is_null() {
                    taint["timeAdded"] = "1970-01-01T00:00:00Z".into();
                }
            }
            let if_refused = Fallback::Reduce(readable_part_of_cluster);
            return Some(Statement { if_refused, ..Statement::new(manifest, Rank::Inventory) });
        }
        _ => {}
    }
    Some(Statement::new(manifest, Rank::Inventory))
}

/// A hub takes clusters that Berth does not. Without such a cluster every placement would leave it, and with an old
/// version of it none would when it fails. A taint that cannot be read keeps new work off, and evicts nothing.
fn readable_part_of_cluster(cluster: &Value) -> Value {
    const MAX_CLAIMS_BYTES: usize = limits::OBJECT_BYTES / 4;
    let is_readable = |part: &str, content: Value| {
        let mut alone =
            json!({"apiVersion": cluster["apiVersion"], "kind": cluster["kind"], "metadata": {"name": "any"}});
        alone[part] = content;
        to_object(&alone, "").is_ok_and(|object| model::Object::parse(object).is_ok())
    };
    let taints = cluster["spec"]["taints"].items().iter().cloned();
    let (mut taints, unreadable): (Vec<_>, Vec<_>) =
        taints.partition(|it| is_readable("spec", json!({"taints": [it]})));
    let stand_in =
        |taint: &Value| json!({"key": UNREADABLE_TAINT, "effect": "NoSelectIfNew", "timeAdded": taint["timeAdded"]});
    taints.extend(unreadable.first().map(stand_in));

    let mut bytes = 0;
    let claims = cluster["status"]["clusterClaims"].items().iter().filter(|claim| {
        bytes += claim.to_string().len();
        bytes <= MAX_CLAIMS_BYTES && is_readable("status", json!({"clusterClaims": [claim]}))
    });
    let mut reduced = cluster.clone();
    retain(reduced.get_mut("metadata"), |name| name != "annotations");
    (reduced["spec"]["taints"], reduced["status"]["clusterClaims"]) = (taints.into(), claims.cloned().collect());
    reduced
}

/// Pages that the bridge does not write still count for `Balance`: those of a placement that is gone, disabled or
/// misconfigured. Berth gets a placement for them whose scheduling is disabled.
pub fn of_placement(key: &Key, placement: Option<&Object>, pages: &[(&Key, &Object)]) -> Option<Statement> {
    let adoption = (!pages.is_empty()).then(|| adoption(pages));
    let stated = placement.map_or(&Value::Null, AsRef::as_ref);
    let metadata = json!({"namespace": key.namespace.as_str(), "name": key.name.as_str(), "uid": stated.uid()});
    let sets = &stated["spec"]["clusterSets"];
    let stand_in =
        json!({"metadata": metadata, "spec": {"clusterSets": sets}, "options": {"schedulingDisabled": true}});
    let stand_in = manifest_of(key, &stand_in);
    let rank = Rank::Undecided(Reverse(0), String::new());
    if !placement.is_some_and(|placement| is_ours(placement)) {
        let statement = Statement { adoption, ..Statement::new(stand_in, rank) };
        return (placement.is_some() || !pages.is_empty()).then_some(statement);
    }

    let mut manifest = manifest_of(key, stated);
    retain(manifest.get_mut("metadata"), |name| ["namespace", "name", "uid", "labels"].contains(&name));
    manifest["options"] = json!({});
    let own = stated.annotation(SPEC).map(own_fields).transpose();
    for (name, value) in own.iter().flatten().flatten() {
        manifest["spec"][name] = value.clone();
    }
    let fault = own.err().map(|fault| format!("metadata.annotations[{SPEC}]: {fault}"));
    Some(Statement { manifest, fault, rank, adoption, if_refused: Fallback::State(stand_in) })
}

fn own_fields(text: &str) -> Result<Map<String, Value>, String> {
    let Value::Object(fields) = manifest::parse_json(text).map_err(|refusal| refusal.message)? else {
        return Err("must be a mapping, in YAML or JSON".into());
    };
    match fields.keys().find(|name| !OWN_FIELDS.contains(&name.as_str())) {
        Some(name) => {
            Err(format!("{} is none of {}{}", quoted(name), OWN_FIELDS.join(", "), suggestion(name, OWN_FIELDS)))
        }
        None => Ok(fields),
    }
}

fn adoption(pages: &[(&Key, &Object)]) -> pb::SavedDecision {
    let mut targets = BTreeMap::new();
    for (_, page) in pages {
        let terms: Value =
            page.annotation(pages::TARGETS).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        // Anyone may have written a page, and one bad name in it must not cost the placement its other clusters.
        for name in pages::listed(page).filter(|name| check_subdomain(name).is_ok()) {
            let phase = Phase::from_str_name(terms[name]["phase"].text()).unwrap_or_default();
            let replicas = terms[name]["replicas"].as_u64().map_or(0, |count| count.min(limits::REPLICAS.into()));
            targets.insert(name, Target::default().with_name(name).with_phase(phase).with_replicas(replicas as i32));
        }
    }
    pb::SavedDecision::default().with_targets(targets.into_values())
}
