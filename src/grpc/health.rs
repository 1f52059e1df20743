//! `grpc.health.v1.Health`, read from the published snapshot.

use std::sync::Arc;

use futures_util::{StreamExt, stream::BoxStream};
use tokio::sync::watch::Receiver;
use tonic::{Request, Response, Status};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server};

use super::handlers::{Answer, answer};
use crate::{
    model::{Refusal, TargetKind},
    runtime::Published,
    services::{fleet_service_server, scheduler_service_server},
};

/// Not serving while a brake is on. It stands apart from the rest, since the replicas are still fit to take calls.
const BRAKE: &str = "berth.Brake";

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
        "" | scheduler_service_server::SERVICE_NAME | fleet_service_server::SERVICE_NAME => published.stale,
        BRAKE => TargetKind::ALL.into_iter().any(|kind| published.fleet.is_braked(kind)),
        _ => return ServingStatus::ServiceUnknown,
    };
    if failing { ServingStatus::NotServing } else { ServingStatus::Serving }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Answer<HealthCheckResponse> {
        answer(match status(&request.get_ref().service, &self.updates.borrow()) {
            ServingStatus::ServiceUnknown => Err(Refusal::not_found("Berth has no such service").within("service")),
            status => Ok(HealthCheckResponse { status: status.into() }),
        })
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
