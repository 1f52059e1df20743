//! The messages' descriptors.

use std::sync::LazyLock;

use prost_reflect::DescriptorPool;

/// The API's encoded `FileDescriptorSet`, with its comments.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

pub fn pool() -> &'static DescriptorPool {
    static POOL: LazyLock<DescriptorPool> =
        LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).expect("the build wrote valid descriptors"));
    &POOL
}
