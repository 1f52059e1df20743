//! The OTLP exporters, over gRPC or HTTP, and the resource that they export as.

use std::{fmt::Display, fs, sync::Arc};

use bytes::Bytes;
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError, hyper::HyperClient};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::{Resource, resource::TelemetryResourceDetector};
use percent_encoding::percent_decode_str;
use tokio::runtime::Handle;
use tokio_rustls::rustls::{
    ClientConfig, RootCertStore,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::{
    NAME,
    error::Error,
    settings::{Destination, Protocol, TlsFiles, Variable, environment},
};

pub fn resource() -> Resource {
    let attributes = environment("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    // The SDK's own detector skips the percent-decoding that the specification asks for.
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let attributes = attributes.split(',').filter_map(|pair| pair.split_once('='));
    Resource::builder_empty()
        .with_service_name(NAME)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        // Without it, the series of two replicas would overwrite each other.
        .with_attribute(KeyValue::new("service.instance.id", hex::encode(rand::random::<[u8; 16]>())))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_attributes(attributes.map(|(key, value)| KeyValue::new(decoded(key), decoded(value))))
        .with_attributes(environment("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

pub fn span_exporter(destination: &Destination) -> Result<SpanExporter, Error> {
    let built = match destination.protocol {
        Protocol::Grpc => over_grpc(SpanExporter::builder().with_tonic(), destination)?.build(),
        Protocol::Http => over_http(SpanExporter::builder().with_http(), destination)?.build(),
    };
    built.map_err(Error::Otlp)
}

pub fn metric_exporter(destination: &Destination) -> Result<MetricExporter, Error> {
    let built = match destination.protocol {
        Protocol::Grpc => over_grpc(MetricExporter::builder().with_tonic(), destination)?.build(),
        Protocol::Http => over_http(MetricExporter::builder().with_http(), destination)?.build(),
    };
    built.map_err(Error::Otlp)
}

fn over_grpc<B: WithTonicConfig>(builder: B, destination: &Destination) -> Result<B, Error> {
    let Some(files) = &destination.tls else { return Ok(builder) };
    let mut tls = match &files.authority {
        Some(authority) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(authority)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    if let Some((certificate, key)) = client_identity(files)? {
        tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
    }
    Ok(builder.with_tls_config(tls))
}

fn over_http<B: WithHttpConfig + WithExportConfig>(builder: B, destination: &Destination) -> Result<B, Error> {
    let tls = rustls_config(destination.tls.as_ref())?;
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
    let client =
        TokioClient { client: HyperClient::new(connector, destination.timeout, None), tokio: Handle::current() };
    Ok(builder.with_protocol(opentelemetry_otlp::Protocol::HttpBinary).with_http_client(client))
}

/// With no files, the endpoint is plain HTTP, and the result trusts nothing.
fn rustls_config(files: Option<&TlsFiles>) -> Result<ClientConfig, Error> {
    #[allow(deprecated, reason = "tonic and sqlx use ring, and a second provider would bring a second C library")]
    let builder = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(tls_error)?;
    let mut roots = RootCertStore::empty();
    let Some(files) = files else { return Ok(builder.with_root_certificates(roots).with_no_client_auth()) };
    let builder = if let Some(authority) = &files.authority {
        roots.add_parsable_certificates(certificates(authority)?);
        builder.with_root_certificates(roots)
    } else {
        builder.with_native_roots().map_err(tls_error)?
    };
    let Some((certificate, key)) = client_identity(files)? else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(|_| not_pem(key))?;
    builder.with_client_auth_cert(certificates(certificate)?, key).map_err(tls_error)
}

fn client_identity(files: &TlsFiles) -> Result<Option<(&Variable, &Variable)>, Error> {
    match (&files.client_certificate, &files.client_key) {
        (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
        (None, None) => Ok(None),
        (Some(alone), None) | (None, Some(alone)) => {
            Err(tls_error(format_args!("{} is set, but a client needs both a certificate and a key", alone.name)))
        }
    }
}

fn certificates(file: &Variable) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(file)?).collect();
    certificates.ok().filter(|certificates| !certificates.is_empty()).ok_or_else(|| not_pem(file))
}

/// The error leaves the value out, since a key may have been put there in place of its path.
fn read(file: &Variable) -> Result<Vec<u8>, Error> {
    fs::read(&file.value).map_err(|error| tls_error(format_args!("cannot read the file in {}: {error}", file.name)))
}

fn not_pem(file: &Variable) -> Error {
    tls_error(format_args!("the file in {} is not the PEM that it should be", file.name))
}

fn tls_error(cause: impl Display) -> Error {
    Error::OtlpTls(cause.to_string())
}

/// The SDK exports from threads of its own, outside the tokio runtime that hyper needs.
#[derive(Debug)]
struct TokioClient {
    client: HyperClient<HttpsConnector<HttpConnector>>,
    tokio: Handle,
}

#[tonic::async_trait]
impl HttpClient for TokioClient {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let client = self.client.clone();
        let sent = self.tokio.spawn(async move { client.send_bytes(request).await }).await?;
        if let Err(error) = &sent {
            // The exporter's own report says only "network error".
            tracing::warn!(?error, "cannot reach the OTLP collector");
        }
        sent
    }
}
