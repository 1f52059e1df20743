//! The Prometheus endpoint.

use std::{io, net::SocketAddr};

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Error;

/// Serves at `/metrics` whatever the returned reader reads, until the returned task is dropped.
pub async fn serve(address: SocketAddr) -> Result<(PrometheusExporter, AbortOnDropHandle<io::Result<()>>), Error> {
    let registry = Registry::new();
    let reader = opentelemetry_prometheus::exporter()
        .with_registry(registry.clone())
        .scope_info_enabled(false)
        .build()
        .map_err(Error::Prometheus)?;

    let cannot_listen = |cause| Error::Listen { address, cause };
    let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;
    tracing::info!("serving metrics at http://{address}/metrics");

    let routes = Router::new().route("/metrics", get(page)).with_state(registry);
    Ok((reader, AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()))))
}

async fn page(State(registry): State<Registry>) -> impl IntoResponse {
    match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => (StatusCode::OK, [(CONTENT_TYPE, TEXT_FORMAT)], text),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, [(CONTENT_TYPE, "text/plain")], error.to_string()),
    }
}
