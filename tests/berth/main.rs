//! The integration tests. They are one binary because each binary takes seconds to link.

#[path = "../support/mod.rs"]
mod support;
mod failover;
mod queues;
mod scenarios;
mod upstream;
mod access;
mod errors;
mod grpcurl;
mod lifecycle;
mod limits;
mod tls;
mod durability;
mod replicas;
mod watch;
mod layers;
mod manifests;
mod cli;
mod client;
mod telemetry;
