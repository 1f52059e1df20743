//! An OTLP receiver that keeps what it is sent.

use std::io::Read;

use axum::{Router, extract::State, routing::post};
use bytes::Bytes;
use flate2::read::GzDecoder;
use opentelemetry_proto::tonic::{
    collector::{
        metrics::v1::{
            ExportMetricsServiceRequest, ExportMetricsServiceResponse,
            metrics_service_server::{MetricsService, MetricsServiceServer},
        },
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse,
            trace_service_server::{TraceService, TraceServiceServer},
        },
    },
    common::v1::{KeyValue, any_value::Value},
    metrics::v1::ResourceMetrics,
    trace::v1::Span,
};
use prost::Message;
use tokio::{net::TcpListener, sync::watch};
use tonic::{
    Request, Response, Status,
    codec::CompressionEncoding::Gzip,
    service::Routes,
    transport::{Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::support::patiently;

#[derive(Clone)]
pub struct Collector {
    pub url: String,
    spans: watch::Sender<Vec<Span>>,
    /// Metrics are cumulative, so the last export says everything.
    metrics: watch::Sender<ResourceMetrics>,
}

impl Collector {
    /// Takes OTLP over gRPC. It runs until the test's runtime ends.
    pub async fn start() -> Self {
        Self::start_with("grpc", None).await
    }

    /// Takes only `protocol`, as `OTEL_EXPORTER_OTLP_PROTOCOL` names it. Over HTTP it takes only gzip.
    pub async fn start_with(protocol: &str, tls: Option<ServerTlsConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let collector = Self { url, spans: watch::Sender::default(), metrics: watch::Sender::default() };
        let routes = if protocol == "grpc" {
            Routes::new(TraceServiceServer::new(collector.clone()).accept_compressed(Gzip))
                .add_service(MetricsServiceServer::new(collector.clone()).accept_compressed(Gzip))
        } else {
            let traces = async |State(collector): State<Self>, body: Bytes| {
                TraceService::export(&collector, unzipped(&body)).await.unwrap();
            };
            let metrics = async |State(collector): State<Self>, body: Bytes| {
                MetricsService::export(&collector, unzipped(&body)).await.unwrap();
            };
            let router = Router::new().route("/v1/traces", post(traces)).route("/v1/metrics", post(metrics));
            Routes::from(router.with_state::<()>(collector.clone()))
        };
        let mut server = Server::builder().accept_http1(true);
        if let Some(tls) = tls {
            server = server.tls_config(tls).unwrap();
        }
        tokio::spawn(server.add_routes(routes).serve_with_incoming(TcpIncoming::from(listener)));
        collector
    }

    /// Waits for a span of this name for which `wanted` holds.
    pub async fn span(&self, name: &str, wanted: impl Fn(&Span) -> bool) -> Span {
        let find = |spans: &[Span]| spans.iter().find(|span| span.name == name && wanted(span)).cloned();
        let mut spans = self.spans.subscribe();
        let spans = patiently(&format!("a span named {name}"), spans.wait_for(|spans| find(spans).is_some())).await;
        find(&spans.unwrap()).unwrap()
    }

    /// The spans received so far.
    pub fn spans(&self) -> Vec<Span> {
        self.spans.borrow().clone()
    }

    pub fn metrics(&self) -> ResourceMetrics {
        self.metrics.borrow().clone()
    }
}

fn unzipped<M: Message + Default>(body: &[u8]) -> Request<M> {
    let mut plain = Vec::new();
    GzDecoder::new(body).read_to_end(&mut plain).unwrap();
    Request::new(M::decode(plain.as_slice()).unwrap())
}

/// The attribute's value, if it is text.
pub fn attribute<'a>(attributes: &'a [KeyValue], key: &str) -> Option<&'a str> {
    match attributes.iter().find(|pair| pair.key == key)?.value.as_ref()?.value.as_ref()? {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request.into_inner().resource_spans.into_iter().flat_map(|source| source.scope_spans);
        self.spans.send_modify(|spans| spans.extend(scopes.flat_map(|scope| scope.spans)));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(
        &self,
        request: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        for metrics in request.into_inner().resource_metrics {
            self.metrics.send_replace(metrics);
        }
        Ok(Response::new(ExportMetricsServiceResponse::default()))
    }
}
