//! The messages of the `berth.v1` API.

pub use crate::proto::*;
