//! The messages' descriptors, and their JSON form.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};
use serde_json::Value;

/// The API's encoded `FileDescriptorSet`, with its comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

pub fn pool() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the build wrote valid descriptors"));
    &POOL
}

/// Protobuf's JSON form of an API message. `None` if it has none, as with a time beyond the year 9999.
pub fn to_json<M: prost::Name>(message: &M) -> Option<Value> {
    let descriptor = pool().get_message_by_name(&M::full_name())?;
    let dynamic = DynamicMessage::decode(descriptor.clone(), message.encode_to_vec().as_slice()).ok()?;
    let mut json = serde_json::to_value(dynamic).ok()?;
    sort_maps(&mut json, &descriptor);
    Some(json)
}

/// A dynamic message holds its maps in hash order, so the same answer would print differently each time.
fn sort_maps(json: &mut Value, message: &MessageDescriptor) {
    for (name, value) in json.as_object_mut().into_iter().flatten() {
        let Some(field) = message.get_field_by_json_name(name) else { continue };
        match (field.kind(), value) {
            (_, Value::Object(map)) if field.is_map() => map.sort_keys(),
            (Kind::Message(item), Value::Array(items)) => items.iter_mut().for_each(|json| sort_maps(json, &item)),
            (Kind::Message(inner), value) => sort_maps(value, &inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{Decision, ListDecisionsResponse};

    #[test]
    fn maps_print_in_the_order_of_their_keys() {
        let labels = ('a'..='z').map(|key| (key.to_string(), String::new())).collect();
        let decisions = vec![Decision { labels, ..Default::default() }];
        let json = to_json(&ListDecisionsResponse { decisions, ..Default::default() }).unwrap();
        assert!(json["decisions"][0]["labels"].as_object().unwrap().keys().is_sorted());
    }
}
