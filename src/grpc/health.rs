//! `grpc.health.v1.Health`, read from the published snapshot.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    future::ready,
    sync::{Arc, LazyLock},
};

use futures_util::{StreamExt, stream::BoxStream};
use prost::Message;
use prost_types::{
    DescriptorProto, FieldDescriptorProto, FileDescriptorSet, MessageOptions, MethodDescriptorProto,
    field_descriptor_proto::{Label, Type},
};
use tokio::sync::watch::Receiver;
use tonic::{Request, Response, Status, body::Body, codec::CompressionEncoding, server::Grpc};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server};
use tonic_prost::ProstCodec;
use tower::service_fn;

use super::{error::Error, handlers::Answer, limits::MAX_STANDARD_REQUEST_BYTES};
use crate::{
    model::{Refusal, TargetKind},
    runtime::Published,
    service,
    services::{fleet_service_server, scheduler_service_server},
};

/// Not serving while a brake is on. It stands apart from the rest, since the replicas are still fit to take calls.
const BRAKE: &str = "berth.Brake";

const SERVICES: [&str; 4] = ["", scheduler_service_server::SERVICE_NAME, fleet_service_server::SERVICE_NAME, BRAKE];

#[derive(Clone)]
pub struct Health {
    updates: Receiver<Arc<Published>>,
}

impl Health {
    pub fn new(updates: Receiver<Arc<Published>>) -> Self {
        Self { updates }
    }
}

fn status(service: &str, published: &Published) -> ServingStatus {
    let failing = match service {
        BRAKE => TargetKind::ALL.into_iter().any(|kind| published.fleet.is_braked(kind)),
        _ if SERVICES.contains(&service) => !service::is_healthy(published),
        _ => return ServingStatus::ServiceUnknown,
    };
    if failing { ServingStatus::NotServing } else { ServingStatus::Serving }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Answer<HealthCheckResponse> {
        match status(&request.get_ref().service, &self.updates.borrow()) {
            ServingStatus::ServiceUnknown => {
                Err(Error::from(Refusal::not_found("Berth has no such service").within("service")).into())
            }
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Answer<Self::WatchStream> {
        let service = request.into_inner().service;
        let mut updates = self.updates.clone();
        let statuses = async_stream::stream! {
            loop {
                let sent = status(&service, &updates.borrow());
                yield Ok(HealthCheckResponse { status: sent.into() });
                if updates.wait_for(|published| status(&service, published) != sent).await.is_err() {
                    return;
                }
            }
        };
        Ok(Response::new(statuses.boxed()))
    }
}

// gRPC's health.proto has a third method, List, which tonic-health lacks. The rest of this file adds it.

pub const LIST_PATH: &str = "/grpc.health.v1.Health/List";

#[derive(Message)]
struct HealthListResponse {
    #[prost(btree_map = "string, message", tag = "1")]
    statuses: BTreeMap<String, HealthCheckResponse>,
}

impl Health {
    pub async fn list(self, request: http::Request<axum::body::Body>) -> Result<http::Response<Body>, Infallible> {
        let published = self.updates.borrow().clone();
        let handler = service_fn(move |_: Request<()>| {
            let entry = |name: &str| (name.to_owned(), HealthCheckResponse { status: status(name, &published).into() });
            ready(Ok::<_, Status>(Response::new(HealthListResponse { statuses: SERVICES.map(entry).into() })))
        });
        let mut grpc = Grpc::new(ProstCodec::<HealthListResponse, ()>::default())
            .accept_compressed(CompressionEncoding::Gzip)
            .max_decoding_message_size(MAX_STANDARD_REQUEST_BYTES);
        Ok(grpc.unary(handler, request).await)
    }
}

/// The service's encoded `FileDescriptorSet`, with `List` and its messages.
pub fn descriptors() -> &'static [u8] {
    static DESCRIPTORS: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut set =
            FileDescriptorSet::decode(tonic_health::pb::FILE_DESCRIPTOR_SET).expect("tonic ships valid descriptors");
        let file = &mut set.file[0];
        file.message_type.extend(list_messages());
        file.service[0].method.push(MethodDescriptorProto {
            name: Some("List".into()),
            input_type: Some(".grpc.health.v1.HealthListRequest".into()),
            output_type: Some(".grpc.health.v1.HealthListResponse".into()),
            ..Default::default()
        });
        set.encode_to_vec()
    });
    &DESCRIPTORS
}

fn list_messages() -> [DescriptorProto; 2] {
    let message = |name: &str, field| DescriptorProto { name: Some(name.into()), field, ..Default::default() };
    let field = |number, name: &str, label: Label, message: Option<&str>| FieldDescriptorProto {
        number: Some(number),
        name: Some(name.into()),
        json_name: Some(name.into()),
        label: Some(label.into()),
        r#type: Some(if message.is_some() { Type::Message } else { Type::String }.into()),
        type_name: message.map(|name| format!(".grpc.health.v1.{name}")),
        ..Default::default()
    };
    // A descriptor spells a map as a list of entries.
    let key = field(1, "key", Label::Optional, None);
    let value = field(2, "value", Label::Optional, Some("HealthCheckResponse"));
    let options = Some(MessageOptions { map_entry: Some(true), ..Default::default() });
    let entry = DescriptorProto { options, ..message("StatusesEntry", vec![key, value]) };
    let statuses = field(1, "statuses", Label::Repeated, Some("HealthListResponse.StatusesEntry"));
    let response = DescriptorProto { nested_type: vec![entry], ..message("HealthListResponse", vec![statuses]) };
    [message("HealthListRequest", vec![]), response]
}
