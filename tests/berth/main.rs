//! The integration tests. They are one binary because each binary takes seconds to link.

mod access;
mod cannot_write;
mod cli;
mod client;
mod durability;
mod errors;
mod failover;
mod grpcurl;
mod http;
mod kubernetes;
mod layers;
mod lifecycle;
mod limits;
mod manifests;
mod moves;
mod operating;
mod pods;
mod postgres;
mod queues;
mod replicas;
mod scenarios;
mod sqlite;
#[path = "../support/mod.rs"]
mod support;
mod telemetry;
mod tls;
mod transport;
mod upgrade;
mod upstream;
mod watch;
