//! The ways out that the `OTEL_*` variables can ask for.

use std::fs;

use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use super::{
    collector::{Collector, attribute},
    metrics::Scraped,
};
use crate::{
    support::{Berth, Port, Store, eventually, objects::cluster},
    tls::Authority,
};

const QUICKLY: [(&str, &str); 2] = [("OTEL_BSP_SCHEDULE_DELAY", "20"), ("OTEL_METRIC_EXPORT_INTERVAL", "100")];

async fn exporting_to(collector: &Collector, protocol: &str, more: &[(&str, &str)]) -> Berth {
    let destination = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
    ];
    let berth = Berth::with(&Store::sqlite(), &[], &[&destination, &QUICKLY[..], more].concat()).await;
    berth.apply(cluster("a")).await;
    berth
}

async fn both_signals_reach(collector: &Collector) {
    collector.span("berth.v1.FleetService/Apply", |_| true).await;
    eventually(async || collector.metrics().scope_metrics.is_empty(), false).await;
}

#[tokio::test]
async fn both_signals_go_over_http_compressed_and_with_decoded_attributes() {
    let collector = Collector::start_with("http/protobuf", None).await;
    let _berth = exporting_to(&collector, "http/protobuf", &[("OTEL_RESOURCE_ATTRIBUTES", "team=a%20b%2Cc")]).await;
    both_signals_reach(&collector).await;
    assert_eq!(attribute(&collector.metrics().resource.unwrap().attributes, "team"), Some("a b,c"));
}

#[tokio::test]
async fn a_collector_may_have_a_private_authority_and_ask_for_a_client_certificate() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let [ca, certificate, key] = ["ca.pem", "cert.pem", "key.pem"].map(|name| authority.path(name));
    let tls = ServerTlsConfig::new()
        .identity(Identity::from_pem(fs::read(&certificate).unwrap(), fs::read(&key).unwrap()))
        .client_ca_root(Certificate::from_pem(fs::read(&ca).unwrap()));
    let trusting = |ca| {
        [
            ("OTEL_EXPORTER_OTLP_CERTIFICATE", ca),
            ("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", certificate.as_str()),
            ("OTEL_EXPORTER_OTLP_CLIENT_KEY", key.as_str()),
        ]
    };
    let wrong_ca = stranger.path("ca.pem");

    for protocol in ["grpc", "http/protobuf"] {
        let collector = Collector::start_with(protocol, Some(tls.clone())).await;
        // The system's roots would vouch for the collector, but the variable takes their place.
        let variables =
            [&trusting(wrong_ca.as_str())[..], &[("SSL_CERT_FILE", &ca), ("OTEL_EXPORTER_OTLP_TIMEOUT", "1000")]];
        let distrustful = exporting_to(&collector, protocol, &variables.concat()).await;
        eventually(async || distrustful.log().contains("BadSignature"), true).await;
        assert!(collector.spans().is_empty());
        drop(distrustful);

        let _berth = exporting_to(&collector, protocol, &trusting(ca.as_str())).await;
        both_signals_reach(&collector).await;
    }
}

#[tokio::test]
async fn a_list_of_exporters_starts_those_that_berth_has_and_names_the_others() {
    let (collector, port) = (Collector::start().await, Port::reserve());
    let number = port.address().port().to_string();
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_METRICS_EXPORTER", "otlp, prometheus,console"),
        ("OTEL_EXPORTER_PROMETHEUS_PORT", &number),
    ];
    let berth = Berth::with(&Store::sqlite(), &[], &[variables.as_slice(), &QUICKLY].concat()).await;
    berth.apply(cluster("a")).await;
    assert!(berth.log().contains(r#"OTEL_METRICS_EXPORTER asks for "console""#), "{}", berth.log());
    both_signals_reach(&collector).await;
    Scraped { berth, port }.reaches("berth_watchers", 0.0).await;
}
