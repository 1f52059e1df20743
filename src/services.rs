//! The plain gRPC clients of the first release, frozen with [`crate::messages`]. New programs use [`crate::v1`].

#[cfg(feature = "server")]
pub(crate) use current::{fleet_service_server, scheduler_service_server};
pub use released::{fleet_service_client, scheduler_service_client};

/// Today's clients, which `v1` exports, and the traits that the server implements.
pub(crate) mod current {
    include!(concat!(env!("OUT_DIR"), "/services/berth.v1.rs"));
}

mod released {
    include!(concat!(env!("OUT_DIR"), "/released/services/berth.v1.rs"));
}
