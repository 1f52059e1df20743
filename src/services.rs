//! The plain gRPC clients of the `berth.v1` API, generated from `proto/`. [`crate::client`] adds failover to them.

pub use generated::{fleet_service_client, scheduler_service_client};
pub(crate) use generated::{fleet_service_server, scheduler_service_server};

mod generated {
    include!(concat!(env!("OUT_DIR"), "/services/berth.v1.rs"));
}
