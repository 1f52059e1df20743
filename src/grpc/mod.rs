//! gRPC in front of [`Service`]: thin handlers, one error mapping, and the tower layers that every call passes through.

mod auth;
mod deadline;
mod error;
mod fleet;
mod framing;
mod handlers;
mod health;
mod limits;
mod method;
mod observe;
mod request_reader;
mod response_budget;
mod scheduler;
mod stack;
mod wire;

use std::{convert::Infallible, sync::Arc};

use tokio_util::sync::CancellationToken;
use tonic::{Status, codec::CompressionEncoding::Gzip, service::Routes};
use tonic_health::pb::health_server::HealthServer;
use tower::{ServiceBuilder, service_fn};

use self::{auth::Authorizer, handlers::Handlers, health::Health, limits::MAX_STANDARD_REQUEST_BYTES, stack::layer};
pub use self::{
    auth::Peer,
    error::Error,
    framing::{PREFIX_BYTES, frame},
    limits::MAX_REQUEST_BYTES,
    method::Method,
    request_reader::Translation,
    stack::{Request, Response, Stack},
};
use crate::{
    access::Access,
    proto::DESCRIPTORS,
    service::Service,
    services::{fleet_service_server::FleetServiceServer, scheduler_service_server::SchedulerServiceServer},
};

/// Every gRPC service that Berth offers. Each request must carry a [`Peer`]. Cancelling `stopping` ends the streams.
pub fn stack(service: Arc<Service>, access: Access, stopping: CancellationToken) -> Stack {
    let authorizer = Arc::new(Authorizer::new(access, stopping));
    // Outermost first: every refusal is counted, and an unauthorized request is never read.
    ServiceBuilder::new()
        .boxed_clone()
        .layer_fn(|next| layer(next, observe::call))
        .layer_fn(|next| {
            let authorizer = authorizer.clone();
            layer(next, move |request, next| authorizer.clone().call(request, next))
        })
        .layer_fn(|next| {
            let service = service.clone();
            layer(next, move |request, next| request_reader::call(service.clone(), request, next))
        })
        .map_response(response_budget::hold_until_sent)
        .map_err(|never: Infallible| -> Status { match never {} })
        .service(routes(service.clone()))
}

fn routes(service: Arc<Service>) -> Routes {
    const VALID: &str = "the build wrote valid descriptors";
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(health::descriptors())
            // So that a client with no proto files can print an error's details.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    // These bypass the request reader, so tonic decompresses for them, up to the same limit.
    macro_rules! standard {
        ($server:expr) => {
            $server.accept_compressed(Gzip).max_decoding_message_size(MAX_STANDARD_REQUEST_BYTES)
        };
    }
    let health = Health::new(service.updates());
    let handlers = Arc::new(Handlers::new(service));
    let router =
        Routes::new(SchedulerServiceServer::from_arc(handlers.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(FleetServiceServer::from_arc(handlers).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(standard!(HealthServer::new(health.clone())))
            .add_service(standard!(reflection().build_v1().expect(VALID)))
            .add_service(standard!(reflection().build_v1alpha().expect(VALID)))
            .into_axum_router()
            .route_service(health::LIST_PATH, service_fn(move |request| health.clone().list(request)));
    Routes::from(router).prepare()
}
