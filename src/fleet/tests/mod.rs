//! The engine's own tests. They drive it through requests, as callers do.

mod causes;
mod conformance;
mod costs;
mod isolation;
mod mirroring;
mod moves;
mod pods;
mod properties;
mod sharing;
pub mod world;
