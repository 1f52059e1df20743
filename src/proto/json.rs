//! A message as JSON.

use prost_reflect::{DynamicMessage, Kind, MessageDescriptor, SerializeOptions};
use serde_json::Value;

use super::reflect::pool;

/// Protobuf's JSON form of an API message. `None` if it has none, as with a time beyond the year 9999, which no
/// validated object holds.
pub fn to_json<M: prost::Name>(message: &M) -> Option<Value> {
    serialize(message, &SerializeOptions::new())
}

/// As [`to_json`], but with 64-bit integers as numbers. Protobuf quotes them, and Kubernetes refuses a quoted
/// `tolerationSeconds`.
pub fn to_kubernetes_json<M: prost::Name>(message: &M) -> Option<Value> {
    serialize(message, &SerializeOptions::new().stringify_64_bit_integers(false))
}

fn serialize<M: prost::Name>(message: &M, options: &SerializeOptions) -> Option<Value> {
    transcode(&pool().get_message_by_name(&M::full_name())?, &message.encode_to_vec(), options)
}

/// As [`to_json`], for a message that is already encoded.
pub fn encoded_to_json(descriptor: &MessageDescriptor, encoded: &[u8]) -> Option<Value> {
    transcode(descriptor, encoded, &SerializeOptions::new())
}

fn transcode(descriptor: &MessageDescriptor, encoded: &[u8], options: &SerializeOptions) -> Option<Value> {
    let dynamic = DynamicMessage::decode(descriptor.clone(), encoded).ok()?;
    let mut json = dynamic.serialize_with_options(serde_json::value::Serializer, options).ok()?;
    normalize(&mut json, descriptor);
    Some(json)
}

/// Sorts maps, which a dynamic message holds in hash order, so that one answer always prints the same. Also turns
/// `2.0` into `2`, because a `google.protobuf.Value` holds a count as a double.
fn normalize(json: &mut Value, message: &MessageDescriptor) {
    if let Some(count) = json.as_f64().filter(|count| count.fract() == 0.0) {
        *json = (count as i64).into();
    }
    for (name, value) in json.as_object_mut().into_iter().flatten() {
        let Some(field) = message.get_field_by_json_name(name) else { continue };
        match (field.kind(), value) {
            (_, Value::Object(map)) if field.is_map() => map.sort_keys(),
            (Kind::Message(item), Value::Array(items)) => items.iter_mut().for_each(|json| normalize(json, &item)),
            (Kind::Message(inner), value) => normalize(value, &inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Decision, ListDecisionsResponse, Toleration, decision_strategy::GroupStrategy};

    #[test]
    fn maps_print_in_the_order_of_their_keys() {
        let labels = ('a'..='z').map(|key| (key.to_string(), String::new())).collect();
        let decisions = vec![Decision { labels, ..Default::default() }];
        let json = to_json(&ListDecisionsResponse { decisions, ..Default::default() }).unwrap();
        assert!(json["decisions"][0]["labels"].as_object().unwrap().keys().is_sorted());
    }

    #[test]
    fn kubernetes_gets_whole_numbers_unquoted() {
        let toleration = Toleration::default().with_toleration_seconds(30);
        assert_eq!(to_json(&toleration).unwrap().to_string(), r#"{"tolerationSeconds":"30"}"#);
        assert_eq!(to_kubernetes_json(&toleration).unwrap().to_string(), r#"{"tolerationSeconds":30}"#);

        let strategy = GroupStrategy::default().with_clusters_per_decision_group(2.0);
        assert_eq!(to_kubernetes_json(&strategy).unwrap().to_string(), r#"{"clustersPerDecisionGroup":2}"#);
    }
}
