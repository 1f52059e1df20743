//! Log lines on standard error, for people or as JSON. An event is always one line, whatever text it holds.

use std::{env, fmt, io};

use opentelemetry::{Context, trace::TraceContextExt};
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
};
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, filter_fn},
    fmt::{
        FmtContext, FormatEvent, FormatFields,
        format::Writer,
        time::{FormatTime, SystemTime},
    },
    registry::LookupSpan,
};

use super::error::Error;
use crate::text;

const DEFAULT_FILTER: &str = "warn,berth=info";

pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(json: bool) -> Result<impl Layer<S>, Error> {
    let directives = env::var(EnvFilter::DEFAULT_ENV).ok().filter(|text| !text.is_empty());
    let filter = EnvFilter::try_new(directives.as_deref().unwrap_or(DEFAULT_FILTER)).map_err(Error::LogFilter)?;
    // Logs take no interest in spans, so with no exporter none is created. With no hint here, `filter`'s would be lost.
    let events = filter_fn(|metadata: &Metadata<'_>| metadata.is_event()).with_max_level_hint(Level::TRACE);
    Ok(tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        // The report of a failed write would go to the same closed pipe, and panic.
        .log_internal_errors(false)
        .event_format(if json { Format::Json } else { Format::Text })
        .with_filter(events.and(filter)))
}

enum Format {
    Text,
    Json,
}

impl<S, N> FormatEvent<S, N> for Format
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut time = String::new();
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        let (level, target) = (event.metadata().level(), event.metadata().target());
        let mut fields = Fields::of(event);

        match self {
            Self::Text => {
                write!(line, "{time} {level:>5} {target}:")?;
                if let Some(Value::String(message)) = fields.shift_remove("message") {
                    write!(line, " {}", text::escaped(&message))?;
                }
                for (name, value) in &fields {
                    write!(line, " {name}={}", text::escaped(&value.to_string()))?;
                }
            }
            Self::Json => {
                let head = [("time", time.as_str()), ("level", level.as_str()), ("target", target)];
                let head = head.into_iter().map(|(name, value)| (name.to_owned(), Value::from(value)));
                // The head's names are kept for it: an event's own `target` is a cluster or a node.
                let rest = fields.into_iter().map(|(name, value)| match name.as_str() {
                    "time" | "level" | "target" => (format!("field.{name}"), value),
                    _ => (name, value),
                });
                line.write_str(&text::escaped_json(&Value::Object(head.chain(rest).collect()).to_string()))?;
            }
        }
        writeln!(line)
    }
}

struct Fields(Map<String, Value>);

impl Fields {
    /// The event's fields, and the ids of the span that it happened in.
    fn of(event: &Event<'_>) -> Map<String, Value> {
        let mut fields = Self(Map::new());
        event.record(&mut fields);
        let span = Context::current().span().span_context().clone();
        if span.is_valid() {
            fields.set("trace_id", span.trace_id().to_string());
            fields.set("span_id", span.span_id().to_string());
        }
        fields.0
    }

    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, sync::Arc};

    use opentelemetry_sdk::trace::SdkTracerProvider;
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;
    use crate::telemetry::{continue_trace, traces};

    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

    /// What is written for one awkward event, within a call that continues `TRACE`.
    fn logged(format: Format) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        let logs = tracing_subscriber::fmt::layer().with_writer(Arc::new(file.reopen().unwrap())).event_format(format);
        let spans = traces::layer(&SdkTracerProvider::builder().build());
        tracing::subscriber::with_default(tracing_subscriber::registry().with(logs).with(spans), || {
            let mut headers = http::HeaderMap::new();
            headers.insert("traceparent", format!("00-{TRACE}-00f067aa0ba902b7-01").parse().unwrap());
            let call = tracing::debug_span!("call");
            continue_trace(&call, &headers);
            call.in_scope(|| tracing::warn!(target = "a\n\u{9b}b", count = 3, "one\ntwo\u{1b}[2J"));
        });
        fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn a_text_line_escapes_control_characters_and_names_its_trace() {
        let line = logged(Format::Text);
        let expected = format!(r#": one\ntwo\u{{1b}}[2J target="a\n\u{{9b}}b" count=3 trace_id="{TRACE}" span_id="#);
        assert!(line.contains(&expected), "{line}");
        assert_eq!(line.matches(char::is_control).collect::<String>(), "\n");
    }

    #[test]
    fn a_json_line_keeps_types_and_names_its_trace() {
        let line = logged(Format::Json);
        assert_eq!(line.matches(text::steers_terminal).collect::<String>(), "\n");
        let line: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(line["level"], "WARN");
        assert_eq!(line["target"], module_path!());
        assert_eq!(line["field.target"], "a\n\u{9b}b");
        assert_eq!(line["message"], "one\ntwo\u{1b}[2J");
        assert_eq!(line["count"], 3);
        assert_eq!(line["trace_id"], TRACE);
    }
}
