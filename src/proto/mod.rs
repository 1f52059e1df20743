//! The messages of the `berth.v1` API, generated from `proto/`.

mod reflect;

pub(crate) use generated::store::v1 as stored;
pub use generated::v1::*;
pub(crate) use reflect::{DESCRIPTORS, pool, to_json};

// The nesting mirrors the protobuf packages, which is how the generated files find each other.
mod generated {
    pub mod v1 {
        include!(concat!(env!("OUT_DIR"), "/berth.v1.rs"));
    }

    pub mod store {
        pub mod v1 {
            include!(concat!(env!("OUT_DIR"), "/berth.store.v1.rs"));
        }
    }
}
