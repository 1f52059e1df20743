//! The `berth.v1` API: its messages, the plain gRPC clients, and a [`Client`] that fails over between replicas.
//!
//! ```no_run
//! use berth::v1::{Client, ObjectMeta, PlaceRequest, Placement, WatchDecisionsRequest, placement};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new(["http://berth-1:50051", "http://berth-2:50051"])?;
//!
//! let web = Placement::default()
//!     .with_metadata(ObjectMeta::default().with_name("web").with_labels([("tier", "front")]))
//!     .with_spec(placement::Spec::default().with_number_of_clusters(2));
//! client.place(PlaceRequest::default().with_placement(web)).await?;
//!
//! let mut watch = client.watch(WatchDecisionsRequest::default().with_selector("tier=front"));
//! loop {
//!     let event = watch.next().await?;
//!     println!("{:?}: added {:?}, removed {:?}", event.r#type(), event.added, event.removed);
//! }
//! # }
//! ```
//!
//! # Compatibility
//!
//! Later releases add fields, enum values and RPCs, so every type here is `#[non_exhaustive]`. Start a message from
//! `default()`, and set its fields by assignment or with the `with_FIELD` methods. A literal does not compile:
//!
//! ```compile_fail,E0639
//! let request = berth::v1::ReleaseRequest { name: "web".into(), ..Default::default() };
//! ```
//!
//! Rely on a message being `Clone` and `PartialEq`, but not `Copy`, `Eq` or `Hash`: prost derives those only while all
//! of its fields allow it.

pub mod client;

pub use client::Client;

pub use crate::{
    proto::*,
    services::current::{fleet_service_client, scheduler_service_client},
};
