//! Which signals go out over OTLP, and as whom.
//!
//! The SDK reads the other `OTEL_*` variables (headers, timeouts, sampler, batching) itself.

use std::env;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    resource::{EnvResourceDetector, TelemetryResourceDetector},
};
use tonic::transport::ClientTlsConfig;

use super::{Error, NAME};

pub fn resource() -> Resource {
    Resource::builder_empty()
        .with_service_name(NAME)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        // Without it, the series of two replicas would overwrite each other.
        .with_attribute(KeyValue::new("service.instance.id", hex::encode(rand::random::<[u8; 16]>())))
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

pub fn span_exporter() -> Result<Option<SpanExporter>, Error> {
    let Some(transport) = transport("TRACES", variable)? else { return Ok(None) };
    transport.configure(SpanExporter::builder().with_tonic()).build().map(Some).map_err(Error::Otlp)
}

pub fn metric_exporter() -> Result<Option<MetricExporter>, Error> {
    let Some(transport) = transport("METRICS", variable)? else { return Ok(None) };
    transport.configure(MetricExporter::builder().with_tonic()).build().map(Some).map_err(Error::Otlp)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Transport {
    Plain,
    Tls,
}

impl Transport {
    fn configure<B: WithTonicConfig>(self, builder: B) -> B {
        match self {
            Self::Plain => builder,
            // Left to itself, the exporter trusts no certificate.
            Self::Tls => builder.with_tls_config(ClientTlsConfig::new().with_native_roots()),
        }
    }
}

/// How a signal is to be exported, if at all. OpenTelemetry's default is to try localhost; Berth's is to stay quiet.
fn transport(signal: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Transport>, Error> {
    let named = |name: String| variable(&name).map(|value| (name, value));
    let setting = |suffix: &str| {
        named(format!("OTEL_EXPORTER_OTLP_{signal}_{suffix}")).or_else(|| named(format!("OTEL_EXPORTER_OTLP_{suffix}")))
    };

    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    let endpoint = setting("ENDPOINT").map(|(_, endpoint)| endpoint);
    match named(format!("OTEL_{signal}_EXPORTER")) {
        Some((_, value)) if value.eq_ignore_ascii_case("none") => return Ok(None),
        Some((variable, value)) if !value.eq_ignore_ascii_case("otlp") => {
            return Err(Error::Unsupported { variable, value, supported: "otlp and none" });
        }
        None if endpoint.is_none() => return Ok(None),
        Some(_) | None => {}
    }
    if let Some((variable, value)) = setting("PROTOCOL").filter(|(_, value)| !value.eq_ignore_ascii_case("grpc")) {
        return Err(Error::Unsupported { variable, value, supported: "grpc" });
    }
    let plain = endpoint.is_none_or(|endpoint| endpoint.starts_with("http://"));
    Ok(Some(if plain { Transport::Plain } else { Transport::Tls }))
}

/// An empty variable counts as unset, as the specification asks.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{Transport::*, *};

    const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4317");

    fn traces(variables: &[(&str, &str)]) -> Result<Option<Transport>, String> {
        let variable = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        transport("TRACES", variable).map_err(|error| error.to_string())
    }

    #[test]
    fn a_signal_is_exported_only_when_asked_for() {
        for (rule, variables, expected) in [
            ("nothing is set", vec![], None),
            ("an endpoint is enough", vec![ENDPOINT], Some(Plain)),
            ("so is naming the exporter", vec![("OTEL_TRACES_EXPORTER", "OTLP")], Some(Plain)),
            ("another signal's endpoint is not", vec![("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "http://m")], None),
            ("its own endpoint wins", vec![ENDPOINT, ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://t")], Some(Tls)),
            ("none turns it off", vec![ENDPOINT, ("OTEL_TRACES_EXPORTER", "none")], None),
            ("so does disabling the SDK", vec![ENDPOINT, ("OTEL_SDK_DISABLED", "true")], None),
            ("an unused protocol is no error", vec![("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")], None),
        ] {
            assert_eq!(traces(&variables), Ok(expected), "{rule}");
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        assert_eq!(
            traces(&[("OTEL_TRACES_EXPORTER", "zipkin")]).unwrap_err(),
            r#"OTEL_TRACES_EXPORTER is "zipkin", but Berth supports only otlp and none"#
        );
        assert_eq!(
            traces(&[ENDPOINT, ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")]).unwrap_err(),
            r#"OTEL_EXPORTER_OTLP_PROTOCOL is "http/protobuf", but Berth supports only grpc"#
        );
    }
}
