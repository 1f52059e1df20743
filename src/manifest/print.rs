//! A message as a manifest, which both Berth and kubectl take back.
//!
//! Protobuf's own JSON would do, but that it quotes `tolerationSeconds` and writes maps in no order.

use prost::Message;
use prost_reflect::{DynamicMessage, Kind as Type, ReflectMessage, Value};
use serde_json::{Map, Value as Json};

use super::kinds;
use crate::proto as pb;

pub fn to_manifest(object: &pb::Object) -> Json {
    let kind = object.kind();
    let mut manifest = Map::new();
    manifest.insert("apiVersion".to_owned(), kinds::api_version(kind).into());
    manifest.insert("kind".to_owned(), kind.as_str_name().into());
    let envelope = pb::pool()
        .get_message_by_name("berth.v1.Object")
        .and_then(|descriptor| DynamicMessage::decode(descriptor, object.encode_to_vec().as_slice()).ok());
    if let Some(body) = envelope.iter().flat_map(DynamicMessage::fields).find_map(|(_, value)| value.as_message()) {
        manifest.extend(fields(body));
    }
    manifest.into()
}

/// Quotes whatever any YAML reader could take for something other than text, such as `no` and `1.10`.
pub fn to_yaml(value: &Json) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, prefer_block_scalars: false };
    // JSON is YAML too.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}

fn fields(message: &DynamicMessage) -> Map<String, Json> {
    message.fields().map(|(member, value)| (member.json_name().to_owned(), json(value, &member.kind()))).collect()
}

fn json(value: &Value, of_type: &Type) -> Json {
    match value {
        Value::String(text) => text.as_str().into(),
        Value::Bool(boolean) => (*boolean).into(),
        Value::I32(number) => (*number).into(),
        Value::I64(number) => (*number).into(),
        Value::EnumNumber(number) => of_type
            .as_enum()
            .and_then(|choices| choices.get_value(*number))
            .map_or((*number).into(), |choice| choice.name().into()),
        Value::List(items) => items.iter().map(|item| json(item, of_type)).collect(),
        Value::Map(entries) => {
            let mut entries: Vec<_> =
                entries.iter().filter_map(|(key, value)| Some((key.as_str()?, value.as_str()?))).collect();
            entries.sort_unstable();
            entries.into_iter().collect()
        }
        Value::Message(message) if message.descriptor().package_name() == "google.protobuf" => well_known(message),
        Value::Message(message) => fields(message).into(),
        // No object has a field of these types.
        Value::U32(_) | Value::U64(_) | Value::F32(_) | Value::F64(_) | Value::Bytes(_) => Json::Null,
    }
}

fn well_known(message: &DynamicMessage) -> Json {
    let json = serde_json::to_value(message).unwrap_or_default();
    // A google.protobuf.Value holds a count as a double.
    match json.as_f64() {
        Some(count) if count.fract() == 0.0 => (count as i64).into(),
        _ => json,
    }
}
