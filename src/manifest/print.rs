//! A message as a manifest, which both Berth and kubectl take back.

use serde_json::{Map, Value as Json};

use super::kinds;
use crate::proto as pb;

pub fn to_manifest(object: &pb::Object) -> Json {
    let kind = object.kind();
    let mut manifest = Map::new();
    manifest.insert("apiVersion".to_owned(), kinds::api_version(kind).into());
    manifest.insert("kind".to_owned(), kind.as_str_name().into());
    // The object is the only field of `pb::Object` that is a message; the others are revisions.
    if let Some(Json::Object(envelope)) = pb::to_kubernetes_json(object)
        && let Some(Json::Object(fields)) = envelope.into_values().find(Json::is_object)
    {
        manifest.extend(fields);
    }
    manifest.into()
}

/// Quotes whatever any YAML reader could take for something other than text, such as `no` and `1.10`.
pub fn to_yaml(value: &Json) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, prefer_block_scalars: false };
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}
