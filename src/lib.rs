//! Berth says where a workload should run, why there, and until when.
//!
//! Start with [`v1`], the API and its client. With `default-features = false` the crate holds nothing of the server.
//! [`messages`], [`services`] and [`client`] are the first release's API, frozen.
//!
//! A module imports only those that `docs/architecture.md` lists before it, and a test holds it to that.

// Parts of the server's layers, such as printing manifests, are used only by the command line.
#![cfg_attr(all(feature = "server", not(feature = "cli")), allow(dead_code, unused_imports))]

pub use {prost, prost_types, tonic};

pub mod client;
pub mod messages;
#[cfg(feature = "server")]
pub mod server;
pub mod services;
pub mod v1;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "server")]
mod access;
#[cfg(feature = "server")]
mod admit;
#[cfg(feature = "server")]
mod api;
#[cfg(feature = "bridge")]
mod bridge;
#[cfg(feature = "server")]
mod cel;
#[cfg(feature = "server")]
mod fleet;
#[cfg(feature = "server")]
mod grpc;
#[cfg(feature = "server")]
mod manifest;
#[cfg(feature = "server")]
mod model;
mod proto;
#[cfg(feature = "server")]
mod quantity;
#[cfg(feature = "server")]
mod runtime;
#[cfg(feature = "server")]
mod schedule;
#[cfg(feature = "server")]
mod service;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod telemetry;
#[cfg(feature = "server")]
mod text;
#[cfg(feature = "server")]
mod timestamp;
#[cfg(feature = "server")]
mod web;

#[cfg(test)]
mod testing;
