//! Spans, and the W3C trace context that ties them to callers' traces.

use std::collections::HashMap;

use http::HeaderMap;
use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tracing::{Level, Metadata, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    Layer,
    filter::{FilterExt, Targets, dynamic_filter_fn},
    layer,
    registry::LookupSpan,
};

use super::NAME;

const TRACEPARENT: &str = "traceparent";
const TRACESTATE: &str = "tracestate";

/// The spans that the core opens for each workload that it decides.
const STEPS: [&str; 3] = ["admit", "filter", "score"];
const MAX_STEPS_IN_A_CALL: usize = 64;

/// Exports Berth's own spans. Those of its libraries would include the exporter's, and so feed on themselves.
pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(tracers: &SdkTracerProvider) -> impl Layer<S> + use<S> {
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    tracing_opentelemetry::layer()
        .with_tracer(tracers.tracer(NAME))
        .with_location(false)
        .with_target(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(own.and(dynamic_filter_fn(has_room).with_max_level_hint(Level::DEBUG)))
}

/// Keeps a call's first steps, and none outside a call. One taint or deadline can decide thousands of workloads, whose
/// steps would fill the export queue and crowd out the span that explains them.
fn has_room<S: Subscriber + for<'a> LookupSpan<'a>>(span: &Metadata<'_>, context: &layer::Context<'_, S>) -> bool {
    struct Taken(usize);

    if !STEPS.contains(&span.name()) {
        return true;
    }
    let Some(call) = context.lookup_current() else { return false };
    let mut extensions = call.extensions_mut();
    let taken = extensions.remove().map_or(0, |Taken(taken)| taken);
    extensions.insert(Taken(taken.saturating_add(1)));
    taken < MAX_STEPS_IN_A_CALL
}

/// Makes `span` a child of the caller's span, if the headers name one. Call it before `span` is first entered.
pub fn continue_trace(span: &Span, headers: &HeaderMap) {
    if span.is_disabled() {
        return;
    }
    let fields = [TRACEPARENT, TRACESTATE].map(|name| Some((name, headers.get(name)?.to_str().ok()?)));
    // It fails only when spans are not exported.
    let _ = span.set_parent(extract(fields.into_iter().flatten()));
}

/// The span's own `traceparent`, or "" when spans are not exported.
pub fn traceparent(span: &Span) -> String {
    if span.is_disabled() {
        return String::new();
    }
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut fields);
    fields.remove(TRACEPARENT).unwrap_or_default()
}

/// Links `span` to the earlier one that `traceparent` names, if it names one.
pub fn link(span: &Span, traceparent: &str) {
    if !span.is_disabled() {
        span.add_link(extract([(TRACEPARENT, traceparent)]).span().span_context().clone());
    }
}

/// A malformed context counts as none, as the W3C standard asks.
fn extract<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Context {
    let fields: HashMap<_, _> = fields.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
}
