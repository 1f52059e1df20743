//! A message as a manifest, which both Berth and kubectl take back.

use serde::{Serialize, Serializer, ser::Error};
use serde_json::{Map, Value as Json};
use serde_saphyr::DoubleQuoted;

use super::kinds;
use crate::{
    proto as pb,
    text::{escaped_json, steers_terminal},
};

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
    let yaml = serde_saphyr::to_string_with_options(&Escapable(value), options);
    // JSON is YAML too.
    escaped_json(&yaml.unwrap_or_else(|_| format!("{value:#}\n"))).into_owned()
}

/// The YAML writer leaves direction marks as they are. This puts the values that have one in double quotes, where JSON's
/// escapes can replace it afterwards. The writer cannot be told to quote a key, so a key that has one is an error.
struct Escapable<'a>(&'a Json);

impl Serialize for Escapable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Json::String(text) if text.contains(steers_terminal) => DoubleQuoted(text).serialize(serializer),
            Json::Array(items) => serializer.collect_seq(items.iter().map(Escapable)),
            Json::Object(fields) if fields.keys().any(|key| key.contains(steers_terminal)) => {
                Err(S::Error::custom("a key needs escaping"))
            }
            Json::Object(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, Escapable(value)))),
            scalar => scalar.serialize(serializer),
        }
    }
}
