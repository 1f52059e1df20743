//! The messages of the first release, frozen. New programs use [`crate::v1`], which also documents each field.
//!
//! Programs may spell these structs out in full and match these enums with no wildcard, so nothing can be added to
//! them. They are generated from that release's descriptor set, and work with every later server.

use std::fmt;

include!(concat!(env!("OUT_DIR"), "/released/berth.v1.rs"));
include!(concat!(env!("OUT_DIR"), "/released/impls.rs"));

impl fmt::Display for object_ref::Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str_name())
    }
}
