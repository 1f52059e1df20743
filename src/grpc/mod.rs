//! The gRPC edge: thin handlers, one error mapping, and the tower layers that every call passes through.

mod budget;
mod error;
mod fleet;
mod guard;
mod handlers;
mod health;
mod intake;
mod lanes;
mod limits;
mod method;
mod observe;
mod outbox;
mod scheduler;
mod wire;

use std::{convert::Infallible, sync::Arc};

use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body, service::Routes};
use tonic_health::pb::health_server::HealthServer;
use tower::{Service, ServiceBuilder, service_fn};

pub use limits::MAX_STREAMS_PER_CONNECTION;

use self::{
    guard::Guard,
    handlers::Handlers,
    health::Health,
    intake::Intake,
    lanes::Lanes,
    limits::{MAX_REQUEST_BYTES, MAX_STANDARD_REQUEST_BYTES},
};
use crate::{
    access::Access,
    proto::DESCRIPTORS,
    runtime::Runtime,
    services::{fleet_service_server::FleetServiceServer, scheduler_service_server::SchedulerServiceServer},
};

type Request = http::Request<Body>;
type Response = http::Response<Body>;

/// A layer, with all that lies under it.
pub trait Stack<E = Status>:
    Service<Request, Response = Response, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

impl<E, S> Stack<E> for S where
    S: Service<Request, Response = Response, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

/// Every service that Berth offers. Cancelling `stopping` ends their streams.
pub fn service(runtime: Runtime, access: Access, stopping: CancellationToken) -> impl Stack<Infallible> {
    let lanes = Lanes::new();
    let guard = Arc::new(Guard::new(access, stopping));
    let intake = Arc::new(Intake::new(lanes.clone()));
    // Outermost first: every refusal is counted, and a stranger's request is never read.
    ServiceBuilder::new()
        .layer_fn(|next| layer(next, observe::call))
        .layer_fn(|next| {
            let guard = guard.clone();
            layer(next, move |request, next| guard.clone().call(request, next))
        })
        .layer_fn(|next| {
            let intake = intake.clone();
            layer(next, move |request, next| intake.clone().call(request, next))
        })
        .map_response(outbox::hold_until_sent)
        .map_err(|never: Infallible| -> Status { match never {} })
        .service(routes(runtime, lanes))
}

/// Puts an async function in front of `next`, without boxing its future.
fn layer<S, E, F>(next: S, call: impl Fn(Request, S) -> F + Clone + Send + 'static) -> impl Stack<E>
where
    S: Stack,
    F: Future<Output = Result<Response, E>> + Send + 'static,
{
    service_fn(move |request| call(request, next.clone()))
}

fn routes(runtime: Runtime, lanes: Lanes) -> Routes {
    const VALID: &str = "the build wrote valid descriptors";
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // So that a client with no proto files can print an error's details.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let health = HealthServer::new(Health::new(runtime.updates()));
    let handlers = Arc::new(Handlers::new(runtime, lanes));
    Routes::new(SchedulerServiceServer::from_arc(handlers.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(FleetServiceServer::from_arc(handlers).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(health.max_decoding_message_size(MAX_STANDARD_REQUEST_BYTES))
        .add_service(reflection().build_v1().expect(VALID).max_decoding_message_size(MAX_STANDARD_REQUEST_BYTES))
        .add_service(reflection().build_v1alpha().expect(VALID).max_decoding_message_size(MAX_STANDARD_REQUEST_BYTES))
        .prepare()
}
