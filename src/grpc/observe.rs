//! The outermost layer: a span and a measurement for each call, its deadline, and `INTERNAL` for a panic.

use std::{
    convert::Infallible,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::HeaderMap;
use http_body::Frame;
use tonic::{Code, Status, body::Body};
use tower::ServiceExt;
use tracing::{Instrument, Span, field::Empty};

use super::{
    deadline,
    error::Error,
    method::Method,
    stack::{Next, Request, Response},
};
use crate::telemetry;

/// OpenTelemetry's name for a method that is not known, which keeps callers from inventing labels.
const OTHER_METHOD: &str = "_OTHER";

pub async fn call(request: Request, next: impl Next) -> Result<Response, Infallible> {
    let method = Method::of(&request).ok();
    let name = method.map_or(OTHER_METHOD, |method| &method.name);
    // Probes and reflection would bury the traces that matter.
    let standard = method.is_some_and(|method| method.rpc.is_none());
    let span = if standard { Span::none() } else { span(name, request.headers()) };
    let timeout = deadline::timeout(request.headers());
    let mut record = Record { method: name, span, began: Instant::now(), timeout, code: None };

    // A handler shares nothing that it could leave half changed: it reads a snapshot and queues commands.
    let answering = deadline::enforce(timeout, next.oneshot(request));
    let outcome = AssertUnwindSafe(answering).catch_unwind().instrument(record.span.clone()).await;
    let response = outcome.unwrap_or_else(|_| Err(Error::INTERNAL.into())).unwrap_or_else(Status::into_http);

    match status_code(response.headers()) {
        Some(code) => {
            let why = response.extensions().get().map(Status::message);
            record.span.in_scope(|| match code {
                Code::Internal => tracing::error!(method = name, "a call failed"),
                _ => tracing::debug!(method = name, code = telemetry::code_name(code), why, "refused a call"),
            });
            record.code = Some(code);
        }
        None if method.is_some_and(|method| method.streams) => {
            // A deadline is how many callers end a stream, so reaching it is no failure.
            record.timeout = None;
            return Ok(response.map(|body| Body::new(Recorded { body, record })));
        }
        None => record.code = Some(Code::Ok),
    }
    Ok(response)
}

fn span(method: &'static str, headers: &HeaderMap) -> Span {
    let span = tracing::info_span!(
        "rpc",
        otel.name = method,
        otel.kind = "server",
        otel.status_code = Empty,
        rpc.system.name = "grpc",
        rpc.method = method,
        rpc.response.status_code = Empty,
        "error.type" = Empty,
    );
    telemetry::continue_trace(&span, headers);
    span
}

fn status_code(headers: &HeaderMap) -> Option<Code> {
    headers.get(Status::GRPC_STATUS).map(|code| Code::from_bytes(code.as_bytes()))
}

/// Reports on drop, so that a call whose caller hung up is counted too.
struct Record {
    method: &'static str,
    span: Span,
    began: Instant,
    timeout: Option<Duration>,
    /// `None` until the call is answered.
    code: Option<Code>,
}

impl Drop for Record {
    fn drop(&mut self) {
        let took = self.began.elapsed();
        let code = match self.code {
            None | Some(Code::Cancelled) => deadline::code_of_abandoned_call(self.timeout, took),
            Some(code) => code,
        };
        self.span.record("rpc.response.status_code", telemetry::code_name(code));
        if let Some(error_type) = telemetry::error_type(code) {
            self.span.record("otel.status_code", "error");
            self.span.record("error.type", error_type);
        }
        telemetry::metrics().rpc(self.method, code, took);
    }
}

/// A stream's body, whose call lasts until its trailers.
struct Recorded {
    body: Body,
    record: Record,
}

impl http_body::Body for Recorded {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { body, record } = self.get_mut();
        let polled = catch_unwind(AssertUnwindSafe(|| Pin::new(&mut *body).poll_frame(cx)));
        let frame = ready!(polled.unwrap_or_else(|_| {
            *body = Body::empty();
            Poll::Ready(Some(Error::INTERNAL.into_trailers()))
        }));
        if let Some(code) = frame.as_ref().and_then(|frame| status_code(frame.as_ref().ok()?.trailers_ref()?)) {
            record.code = Some(code);
        }
        Poll::Ready(frame)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use http_body::Body as _;
    use tower::service_fn;

    use super::*;

    fn request(path: &str) -> Request {
        http::Request::post(path).body(Body::empty()).unwrap()
    }

    #[tokio::test]
    async fn a_panic_in_a_handler_is_an_internal_error() {
        let handler = service_fn(|_| async { panic!("a fault") });
        let Ok(response) = call(request("/berth.v1.SchedulerService/Admit"), handler).await;
        assert_eq!(status_code(response.headers()), Some(Code::Internal));
    }

    #[tokio::test]
    async fn a_panic_in_a_stream_ends_it_with_an_internal_error() {
        let handler = service_fn(|_| async {
            let events =
                futures_util::stream::poll_fn(|_| -> Poll<Option<Result<Bytes, Status>>> { panic!("a fault") });
            Ok(Response::new(Body::new(axum::body::Body::from_stream(events))))
        });
        let Ok(mut response) = call(request("/berth.v1.SchedulerService/WatchDecisions"), handler).await;
        let last = poll_fn(|cx| Pin::new(response.body_mut()).poll_frame(cx)).await.unwrap().unwrap();
        assert_eq!(last.trailers_ref().and_then(status_code), Some(Code::Internal));
    }
}
