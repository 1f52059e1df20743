//! The Prometheus endpoint, and beside it the probes.

use std::{
    net::SocketAddr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::error::Error;

/// The port takes anyone, so these keep it from using up the file descriptors that the store needs.
const MAX_CONNECTIONS: usize = 16;
const CONNECTION_TIME: Duration = Duration::from_secs(10);

static IS_READY: AtomicBool = AtomicBool::new(false);

/// What `/readyz` says. `/healthz` says only that the process answers.
pub fn set_ready(is_ready: bool) {
    IS_READY.store(is_ready, Relaxed);
}

/// Serves at `/metrics` whatever the returned reader reads, until the returned task is dropped.
pub async fn serve(address: SocketAddr) -> Result<(PrometheusExporter, AbortOnDropHandle<()>), Error> {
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

    let routes = Router::new()
        .route("/metrics", get(page))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(registry);
    Ok((reader, AbortOnDropHandle::new(tokio::spawn(accept(listener, routes)))))
}

/// One request on each connection.
async fn accept(mut listener: TcpListener, routes: Router) {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        // axum's form of `accept` pauses after an error and tries again.
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let service = TowerToHyperService::new(routes.clone());
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(CONNECTION_TIME, connection));
    }
}

async fn readiness() -> impl IntoResponse {
    if IS_READY.load(Relaxed) { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
}

async fn page(State(registry): State<Registry>) -> impl IntoResponse {
    match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => (StatusCode::OK, [(CONTENT_TYPE, TEXT_FORMAT)], text),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, [(CONTENT_TYPE, "text/plain")], error.to_string()),
    }
}
