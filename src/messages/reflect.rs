//! The messages' descriptors, and their JSON form.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage};

/// The API's encoded `FileDescriptorSet`, with its comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

pub fn pool() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the build wrote valid descriptors"));
    &POOL
}

/// Protobuf's JSON form of an API message. `None` if it has none, as with a time beyond the year 9999.
pub fn to_json<M: prost::Name>(message: &M) -> Option<serde_json::Value> {
    let descriptor = pool().get_message_by_name(&M::full_name())?;
    let dynamic = DynamicMessage::decode(descriptor, message.encode_to_vec().as_slice()).ok()?;
    serde_json::to_value(dynamic).ok()
}
