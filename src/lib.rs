//! Berth says where a workload should run, why there, and until when.
//!
//! A module imports only those that `docs/architecture.md` lists before it, and a test holds it to that.

pub mod client;
pub mod messages;
pub mod server;
pub mod services;

#[doc(hidden)]
pub mod cli;

mod access;
mod admit;
mod api;
mod cel;
mod fleet;
mod grpc;
mod manifest;
mod model;
mod proto;
mod quantity;
mod runtime;
mod schedule;
mod store;
mod telemetry;
mod text;

#[cfg(test)]
mod testing;
