//! An object of the cluster, as Berth is to be told of it.

use std::{
    cmp::Reverse,
    hash::{DefaultHasher, Hash, Hasher},
};

use prost_reflect::{Kind, MessageDescriptor};
use serde_json::{Value, json};

use super::{json::retain, resource::Key};
use crate::{manifest, model::Refusal, proto as pb};

/// Its value tells which cluster an object in Berth came from.
pub const MARK: &str = "berth/cluster";
/// The name in the cluster of a pod that goes by its UID in Berth.
pub const TRUE_NAME: &str = "berth/name";

pub struct Statement {
    pub manifest: Value,
    /// A fault that the bridge itself has found in it.
    pub fault: Option<String>,
    pub rank: Rank,
    /// Where a placement runs, by its pages.
    pub adoption: Option<pb::SavedDecision>,
    pub if_refused: Fallback,
}

/// The order in which a sync that takes several writes must give Berth things, so that nothing is decided on a part of
/// the truth.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Before its node, whose room would otherwise look free.
    RunningPod,
    Inventory,
    Deletion,
    /// Before the new placements, which balance themselves against it.
    Adoption,
    /// With its priority and its time of creation.
    Undecided(Reverse<i64>, String),
}

pub enum Fallback {
    /// Berth keeps the last version that it took.
    Keep,
    Remove,
    /// This manifest stands in for it.
    State(Value),
    /// What this makes of the manifest stands in for it.
    Reduce(fn(&Value) -> Value),
}

impl Statement {
    pub fn new(manifest: Value, rank: Rank) -> Self {
        Self { manifest, fault: None, rank, adoption: None, if_refused: Fallback::Keep }
    }
}

/// The fields of an object that Berth reads. Whatever a newer Kubernetes has added is thus no cause for a refusal, and a
/// change to any other field is no change.
pub fn manifest_of(key: &Key, object: &Value) -> Value {
    let descriptor = pb::pool().get_message_by_name(&format!("berth.v1.{}", key.resource.kind()));
    let mut manifest = descriptor.map_or(json!({}), |descriptor| known_fields(object, &descriptor));
    (manifest["apiVersion"], manifest["kind"]) = (key.resource.api_version().into(), key.resource.kind().into());
    retain(manifest.get_mut("metadata"), |name| name != "generateName");
    manifest
}

fn known_fields(value: &Value, message: &MessageDescriptor) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| known_fields(item, message)).collect(),
        Value::Object(fields) if message.package_name() == "berth.v1" && !message.is_map_entry() => {
            let known = |(name, value): (&String, &Value)| match message.get_field_by_json_name(name)?.kind() {
                Kind::Message(inner) => Some((name.clone(), known_fields(value, &inner))),
                _ => Some((name.clone(), value.clone())),
            };
            fields.iter().filter_map(known).collect()
        }
        _ => value.clone(),
    }
}

/// Reads it as `berth apply` would, and marks it as a cluster's.
pub fn to_object(manifest: &Value, cluster_id: &str) -> Result<pb::Object, String> {
    let file = pb::File { name: String::new(), text: manifest.to_string() };
    let read = manifest::read(&[file]).map_err(|Refusal { field, message, .. }| describe(&field, &message))?;
    let mut object = read.documents.into_iter().next().ok_or("Berth does not read such objects")?.object;
    object.metadata_mut().map(|metadata| metadata.annotations.insert(MARK.into(), cluster_id.into()));
    Ok(object)
}

pub fn describe(field: &str, message: &str) -> String {
    if field.is_empty() { message.into() } else { format!("{field}: {message}") }
}

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
