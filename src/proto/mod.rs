//! The messages of the `berth.v1` API, generated from `proto/`. Other crates know them as [`crate::v1`].

#[cfg(feature = "server")]
mod json;
#[cfg(feature = "server")]
mod reflect;
#[cfg(feature = "server")]
mod unknown;

use std::fmt;

#[cfg(feature = "server")]
pub(crate) use generated::store::v1 as stored;
pub use generated::v1::*;
#[cfg(feature = "server")]
pub(crate) use {
    json::{encoded_to_json, to_json, to_kubernetes_json},
    reflect::{DESCRIPTORS, pool},
    unknown::unknown_fields,
};

// The nesting mirrors the protobuf packages, which is how the generated files find each other.
mod generated {
    pub mod v1 {
        include!(concat!(env!("OUT_DIR"), "/berth.v1.rs"));
        include!(concat!(env!("OUT_DIR"), "/impls.rs"));
    }

    #[cfg(feature = "server")]
    pub mod store {
        pub mod v1 {
            include!(concat!(env!("OUT_DIR"), "/berth.store.v1.rs"));
        }
    }
}

impl fmt::Display for object_ref::Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str_name())
    }
}
