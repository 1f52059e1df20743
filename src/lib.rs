//! Berth says where a workload should run, why there, and until when.
//!
//! A module imports only those that `docs/architecture.md` lists before it, and a test holds it to that.

pub mod messages;

pub mod services;

pub mod client;
mod telemetry;

mod admit;
mod fleet;
mod model;
mod schedule;

mod api;

mod store;

mod runtime;

mod access;

mod grpc;

pub mod server;

#[cfg(test)]
mod testing;
