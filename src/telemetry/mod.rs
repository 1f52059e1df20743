//! Logs, traces and metrics, configured by OpenTelemetry's `OTEL_*` variables.
//!
//! Until something asks for them, spans are never created and recording a metric is one atomic load.

#[cfg(feature = "bridge")]
mod bridge;
mod error;
mod logs;
mod metrics;
mod otlp;
mod scrape;
mod settings;
mod traces;

use std::{net::SocketAddr, thread, time::Duration};

use opentelemetry::metrics::MeterProvider;
use opentelemetry_sdk::{metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tracing::Subscriber;
use tracing_subscriber::{Layer, layer::SubscriberExt, util::SubscriberInitExt};

#[cfg(feature = "bridge")]
pub use bridge::bridge;
pub use error::Error;
pub use metrics::{Gauges, code_name, error_type, metrics, observe, observe_write_fault};
pub use scrape::set_ready;
use settings::Settings;
pub use traces::{continue_trace, link, traceparent};

/// The instrumentation scope, and the default `service.name`.
const NAME: &str = "berth";

/// How long an exit waits for the collector to take what is left.
const FLUSH_LIMIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub json_logs: bool,
    pub metrics_listen: Option<SocketAddr>,
}

/// Keeps the exporters running.
pub struct Telemetry {
    tracers: Option<SdkTracerProvider>,
    meters: Option<SdkMeterProvider>,
    _scrapes: Option<AbortOnDropHandle<()>>,
}

/// Sets telemetry up for the whole process. Call it once, before the server starts.
pub async fn init(options: Options) -> Result<Telemetry, Error> {
    let settings = Settings::read(settings::environment)?;
    let resource = otlp::resource();
    let tracers = settings.traces.as_ref().map(otlp::span_exporter).transpose()?.map(|exporter| {
        SdkTracerProvider::builder().with_resource(resource.clone()).with_batch_exporter(exporter).build()
    });
    subscriber(options.json_logs, tracers.as_ref())?.try_init().map_err(Error::Subscriber)?;
    for warning in &settings.warnings {
        tracing::warn!("{warning}");
    }

    let pushed = settings.metrics.as_ref().map(otlp::metric_exporter).transpose()?;
    let (scraped, scrapes) = match options.metrics_listen.or(settings.prometheus) {
        Some(address) => Some(scrape::serve(address).await?),
        None => None,
    }
    .unzip();
    let meters = (pushed.is_some() || scraped.is_some()).then(|| {
        let mut builder = SdkMeterProvider::builder().with_resource(resource);
        if let Some(exporter) = pushed {
            builder = builder.with_periodic_exporter(exporter);
        }
        if let Some(reader) = scraped {
            builder = builder.with_reader(reader);
        }
        builder.build()
    });
    if let Some(meters) = &meters {
        metrics().start(meters.meter(NAME));
    }
    Ok(Telemetry { tracers, meters, _scrapes: scrapes })
}

fn subscriber(
    json_logs: bool,
    tracers: Option<&SdkTracerProvider>,
) -> Result<impl Subscriber + Send + Sync + use<>, Error> {
    // An `Option` that is `None` would count as a layer with no filter, which wants every span.
    let mut layers = vec![logs::layer(json_logs)?.boxed()];
    layers.extend(tracers.map(|tracers| traces::layer(tracers).boxed()));
    Ok(tracing_subscriber::registry().with(layers))
}

impl Telemetry {
    /// Sends what is buffered, and gives up after [`FLUSH_LIMIT`].
    pub async fn shutdown(self) {
        let spans = detached(move || self.tracers.map(|tracers| tracers.shutdown()));
        let metrics = detached(move || self.meters.map(|meters| meters.shutdown()));
        if tokio::time::timeout(FLUSH_LIMIT, async { tokio::join!(spans, metrics) }).await.is_err() {
            tracing::warn!("the collector did not take the last spans and metrics in time");
        }
    }
}

/// Unlike `spawn_blocking`, which the runtime waits for, this lets the process exit while `work` is stuck.
fn detached<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> oneshot::Receiver<T> {
    let (done, result) = oneshot::channel();
    thread::spawn(move || done.send(work()));
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_switched_off_at_their_source_unless_they_are_exported() {
        let span = tracing::subscriber::with_default(tracing_subscriber::registry(), || tracing::error_span!("call"));
        let tracers = SdkTracerProvider::builder().build();
        let is_off =
            |tracers| subscriber(false, tracers).unwrap().register_callsite(span.metadata().unwrap()).is_never();

        assert!(is_off(None));
        assert!(!is_off(Some(&tracers)));
    }
}
