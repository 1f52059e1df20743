use std::{io, net::SocketAddr};

/// Why telemetry cannot be set up. Each is one whole sentence.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{variable} is {value:?}, but Berth supports only {supported}")]
    Unsupported { variable: String, value: String, supported: &'static str },
    #[error("RUST_LOG is not a valid filter: {0}")]
    LogFilter(tracing_subscriber::filter::ParseError),
    #[error("cannot export over OTLP: {0}")]
    Otlp(opentelemetry_otlp::ExporterBuildError),
    #[error("cannot set up TLS for OTLP: {0}")]
    OtlpTls(String),
    #[error("cannot export to Prometheus: {0}")]
    Prometheus(opentelemetry_sdk::error::OTelSdkError),
    #[error("cannot serve metrics on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot set up logging: {0}")]
    Subscriber(tracing_subscriber::util::TryInitError),
}
