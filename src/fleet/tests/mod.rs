//! The engine's own tests. They drive it through requests, as callers do.

mod conformance;
mod properties;
