//! Where each signal goes, by OpenTelemetry's `OTEL_*` variables.
//!
//! The SDK reads the rest of them itself: the endpoint's form, headers, compression, the sampler and batching.

use std::{
    env,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use http::Uri;

use super::error::Error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const OTLP_HTTP_PORT: u16 = 4318;
const PROMETHEUS_PORT: u16 = 9464;

#[derive(Default)]
pub struct Settings {
    pub traces: Option<Destination>,
    pub metrics: Option<Destination>,
    /// Where to serve `/metrics`, if the exporter `prometheus` is asked for.
    pub prometheus: Option<SocketAddr>,
    /// To be logged once logging is set up, which needs these settings first.
    pub warnings: Vec<String>,
}

/// How to reach the OTLP collector of one signal.
pub struct Destination {
    pub protocol: Protocol,
    pub tls: Option<TlsFiles>,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Grpc,
    Http,
}

/// Variables that name PEM files.
pub struct TlsFiles {
    /// Trusted in place of the system's authorities.
    pub authority: Option<Variable>,
    pub client_certificate: Option<Variable>,
    pub client_key: Option<Variable>,
}

/// A value with the name that it was set under, for messages.
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl Variable {
    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn unsupported(self, supported: &'static str) -> Error {
        Error::Unsupported { variable: self.name, value: self.value, supported }
    }
}

/// An empty variable counts as unset, as the specification asks.
pub fn environment(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Settings {
    pub fn read(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let mut reader = Reader { lookup, settings: Self::default() };
        if !reader.variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.is("true")) {
            reader.settings.traces = reader.signal("TRACES")?;
            reader.settings.metrics = reader.signal("METRICS")?;
        }
        Ok(reader.settings)
    }
}

struct Reader<F> {
    lookup: F,
    settings: Settings,
}

impl<F: Fn(&str) -> Option<String>> Reader<F> {
    fn variable(&self, name: &str) -> Option<Variable> {
        (self.lookup)(name).map(|value| Variable { name: name.to_owned(), value })
    }

    /// A signal's own variable wins over the general one.
    fn otlp_variable(&self, signal: &str, suffix: &str) -> Option<Variable> {
        let own = self.variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{suffix}"));
        own.or_else(|| self.variable(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
    }

    fn warn(&mut self, warning: String) {
        if !self.settings.warnings.contains(&warning) {
            self.settings.warnings.push(warning);
        }
    }

    /// With nothing set, OpenTelemetry's default is to try localhost, and Berth's is to export nothing.
    fn signal(&mut self, signal: &str) -> Result<Option<Destination>, Error> {
        let Some(Variable { name, value }) = self.variable(&format!("OTEL_{signal}_EXPORTER")) else {
            return self.otlp_variable(signal, "ENDPOINT").map(|_| self.destination(signal)).transpose();
        };
        let mut destination = None;
        for exporter in value.to_ascii_lowercase().split(',').map(str::trim) {
            match exporter {
                "otlp" => destination = Some(self.destination(signal)?),
                "prometheus" if signal == "METRICS" => self.settings.prometheus = Some(self.prometheus_address()?),
                "none" | "" => {}
                // A platform may set the variable for every pod, so this must not stop the server.
                _ => self.warn(format!("{name} asks for {exporter:?}, which Berth does not have and skips")),
            }
        }
        Ok(destination)
    }

    fn destination(&mut self, signal: &str) -> Result<Destination, Error> {
        let endpoint = self.otlp_variable(signal, "ENDPOINT");
        let protocol = self.protocol(signal, endpoint.as_ref())?;
        let is_plain = endpoint.is_none_or(|endpoint| match endpoint.value.split_once("://") {
            Some((scheme, _)) => scheme.eq_ignore_ascii_case("http"),
            None => self.otlp_variable(signal, "INSECURE").is_some_and(|insecure| insecure.is("true")),
        });
        let tls = (!is_plain).then(|| TlsFiles {
            authority: self.otlp_variable(signal, "CERTIFICATE"),
            client_certificate: self.otlp_variable(signal, "CLIENT_CERTIFICATE"),
            client_key: self.otlp_variable(signal, "CLIENT_KEY"),
        });
        let millis = self.otlp_variable(signal, "TIMEOUT").and_then(|timeout| timeout.value.parse().ok());
        Ok(Destination { protocol, tls, timeout: millis.map_or(DEFAULT_TIMEOUT, Duration::from_millis) })
    }

    /// OpenTelemetry's default is HTTP. Berth's is gRPC, because deployments of its first release rely on that.
    fn protocol(&mut self, signal: &str, endpoint: Option<&Variable>) -> Result<Protocol, Error> {
        match self.otlp_variable(signal, "PROTOCOL") {
            Some(protocol) if protocol.is("grpc") => Ok(Protocol::Grpc),
            Some(protocol) if protocol.is("http/protobuf") => Ok(Protocol::Http),
            Some(protocol) => Err(protocol.unsupported("grpc and http/protobuf")),
            None => {
                if let Some(Variable { name, value }) = endpoint
                    && value.parse::<Uri>().is_ok_and(|uri| uri.port_u16() == Some(OTLP_HTTP_PORT))
                {
                    self.warn(format!(
                        "{name} has the usual port of OTLP over HTTP, but Berth uses gRPC unless \
                         OTEL_EXPORTER_OTLP_PROTOCOL is http/protobuf"
                    ));
                }
                Ok(Protocol::Grpc)
            }
        }
    }

    fn prometheus_address(&self) -> Result<SocketAddr, Error> {
        let host = match self.variable("OTEL_EXPORTER_PROMETHEUS_HOST").filter(|host| !host.is("localhost")) {
            Some(host) => host.value.parse().map_err(|_| host.unsupported("an IP address or localhost"))?,
            None => IpAddr::V4(Ipv4Addr::LOCALHOST),
        };
        let port = match self.variable("OTEL_EXPORTER_PROMETHEUS_PORT") {
            Some(port) => port.value.parse().map_err(|_| port.unsupported("a port number"))?,
            None => PROMETHEUS_PORT,
        };
        Ok(SocketAddr::new(host, port))
    }
}

#[cfg(test)]
mod tests {
    use super::{Protocol::*, *};

    const ENDPOINT: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4317");
    const OVER_HTTP: (&str, &str) = ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf");

    fn read(variables: &[(&str, &str)]) -> Settings {
        let lookup = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        Settings::read(lookup).unwrap()
    }

    #[test]
    fn a_signal_is_exported_only_when_asked_for() {
        for (rule, variables, expected) in [
            ("nothing is set", vec![], None),
            ("an endpoint is enough", vec![ENDPOINT], Some(Grpc)),
            ("so is naming the exporter", vec![("OTEL_TRACES_EXPORTER", "OTLP")], Some(Grpc)),
            ("or listing it", vec![("OTEL_TRACES_EXPORTER", "zipkin, otlp")], Some(Grpc)),
            ("another signal's endpoint is not", vec![("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "http://m")], None),
            ("HTTP is by request", vec![ENDPOINT, OVER_HTTP], Some(Http)),
            (
                "its own setting wins",
                vec![ENDPOINT, OVER_HTTP, ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc")],
                Some(Grpc),
            ),
            ("none turns it off", vec![ENDPOINT, ("OTEL_TRACES_EXPORTER", "none")], None),
            ("so does disabling the SDK", vec![ENDPOINT, ("OTEL_SDK_DISABLED", "true")], None),
            ("an unused protocol is no error", vec![("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")], None),
        ] {
            assert_eq!(read(&variables).traces.map(|destination| destination.protocol), expected, "{rule}");
        }
    }

    #[test]
    fn an_endpoint_has_tls_unless_it_says_otherwise() {
        let has_tls = |endpoint, insecure| {
            read(&[(ENDPOINT.0, endpoint), ("OTEL_EXPORTER_OTLP_INSECURE", insecure)]).traces.unwrap().tls.is_some()
        };
        assert!(has_tls("https://collector", "true") && has_tls("collector:4317", "false"));
        assert!(!has_tls("http://collector", "false") && !has_tls("collector:4317", "true"));
    }

    #[test]
    fn the_port_of_http_with_no_protocol_stays_grpc_and_gets_one_warning() {
        let endpoint = (ENDPOINT.0, "http://collector:4318");
        let settings = read(&[endpoint]);
        assert_eq!(settings.traces.unwrap().protocol, Grpc);
        assert!(matches!(&settings.warnings[..], [warning] if warning.contains("http/protobuf")));
        assert!(read(&[endpoint, OVER_HTTP]).warnings.is_empty());
    }
}
