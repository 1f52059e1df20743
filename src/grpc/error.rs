//! The one mapping from errors to gRPC statuses. Callers retry by code, so a cause has the same code in every RPC.

use std::collections::HashMap;

use bytes::Bytes;
use http::HeaderMap;
use http_body::Frame;
use tonic::{Code, Status, metadata::MetadataValue};
use tonic_types::{ErrorDetails, StatusExt};

use super::limits::{ACCEPTED_ENCODINGS, MAX_UPLOAD_TIME};
use crate::{
    model::{Class, Refusal},
    runtime,
    service::{
        self,
        limits::{BUDGET_BYTES, MIB, QUEUED_QUESTION_BYTES},
    },
    text,
};

const DOMAIN: &str = "berth";

// A status travels in headers, where clients take 8 KiB. Its text goes there twice, once with each byte tripled.
const MAX_MESSAGE_BYTES: usize = 640;
const MAX_PATH_BYTES: usize = 224;

#[derive(Debug)]
pub enum Error {
    Service(service::Error),
    /// The stream was reset, or its connection lost, before the whole request had arrived.
    UploadAbandoned,
    DeadlineExceeded,
    SlowUpload,
    UnknownMethod,
    UnknownEncoding,
}

impl Error {
    pub const INTERNAL: Self = Self::Service(service::Error::Internal);

    /// The last frame of a stream that ends with this error.
    pub fn into_trailers(self) -> Result<Frame<Bytes>, Status> {
        let mut trailers = HeaderMap::new();
        Status::from(self).add_header(&mut trailers)?;
        Ok(Frame::trailers(trailers))
    }
}

impl<E: Into<service::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Service(error.into())
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Service(error) => error.into(),
            Error::UploadAbandoned => Status::cancelled("the caller went away before its request had arrived"),
            Error::DeadlineExceeded => {
                let message = "the call's deadline passed; a write may still land, and repeating it is safe";
                status(Code::DeadlineExceeded, "DEADLINE_EXCEEDED", message)
            }
            Error::SlowUpload => {
                let message = format!("a request must arrive within {} seconds", MAX_UPLOAD_TIME.as_secs());
                status(Code::DeadlineExceeded, "SLOW_UPLOAD", message)
            }
            Error::UnknownMethod => status(Code::Unimplemented, "UNKNOWN_METHOD", "Berth has no such method"),
            Error::UnknownEncoding => {
                let mut status = status(Code::Unimplemented, "UNKNOWN_ENCODING", "the only compression is gzip");
                status.metadata_mut().insert("grpc-accept-encoding", MetadataValue::from_static(ACCEPTED_ENCODINGS));
                status
            }
        }
    }
}

impl From<service::Error> for Status {
    fn from(error: service::Error) -> Self {
        use service::Error::{Internal, Overloaded, Runtime, TooManyQuestions, Unauthenticated};

        match error {
            Runtime(error) => runtime_status(error),
            Internal => runtime_status(runtime::Error::Internal),
            Unauthenticated(why) => status(Code::Unauthenticated, "UNAUTHENTICATED", format!("Unauthenticated: {why}")),
            Overloaded => {
                let limit = BUDGET_BYTES / MIB;
                let message = format!("no room beside the calls in flight (limit {limit} MiB); nothing was changed");
                status(Code::ResourceExhausted, "OVERLOADED", message)
            }
            TooManyQuestions => {
                let limit = QUEUED_QUESTION_BYTES / MIB;
                let message = format!("this caller has too many questions in flight (limit {limit} MiB)");
                status(Code::ResourceExhausted, "OVERLOADED", message)
            }
        }
    }
}

fn runtime_status(error: runtime::Error) -> Status {
    use Code::{FailedPrecondition, Internal, OutOfRange, ResourceExhausted, Unavailable};
    use runtime::Error as Cause;

    match error {
        Cause::Refused(refusal) => refused(refusal),
        Cause::Unavailable => {
            status(Unavailable, "STORE_UNAVAILABLE", "the store cannot be reached; nothing was changed")
        }
        Cause::CannotWrite(fault) => status(Unavailable, "STORE_UNAVAILABLE", format!("{fault}; nothing was changed")),
        Cause::OutcomeUnknown => {
            let message = "the store did not confirm the write, which may have landed; repeating it is safe";
            status(Unavailable, "OUTCOME_UNKNOWN", message)
        }
        Cause::ShuttingDown => status(Unavailable, "SHUTTING_DOWN", "this replica is stopping"),
        Cause::QueueFull => {
            status(ResourceExhausted, "QUEUE_FULL", "the queue of writes is at its limit; nothing was changed")
        }
        Cause::TooManyWatches => {
            status(ResourceExhausted, "TOO_MANY_WATCHES", "this replica is at its limit of open watches")
        }
        Cause::Pruned => status(OutOfRange, "PRUNED", "the log no longer reaches back to that cursor, page or time"),
        Cause::ForeignCursor => {
            let message =
                "the cursor is from another database, or from after the backup that this one was restored from";
            status(FailedPrecondition, "FOREIGN_CURSOR", message)
        }
        Cause::AheadOfStore => {
            status(FailedPrecondition, "AHEAD_OF_STORE", "min_revision is beyond the store's last revision")
        }
        Cause::Internal => status(Internal, "INTERNAL", "a fault in Berth; the server's log has the details"),
    }
}

fn status(code: Code, reason: &str, message: impl Into<String>) -> Status {
    Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, DOMAIN, HashMap::new()))
}

fn refused(mut refusal: Refusal) -> Status {
    let code = match refusal.class {
        // Not RESOURCE_EXHAUSTED, which invites a retry that cannot succeed.
        Class::Invalid | Class::TooLarge => Code::InvalidArgument,
        Class::Forbidden => Code::PermissionDenied,
        Class::NotFound => Code::NotFound,
        Class::Conflict => Code::Aborted,
        Class::TooDisruptive => Code::FailedPrecondition,
    };
    refusal.message = text::abridged(&refusal.message, MAX_MESSAGE_BYTES);
    refusal.field = text::abridged(&refusal.field, MAX_PATH_BYTES);
    refusal.origin = text::abridged(&refusal.origin, MAX_PATH_BYTES);

    let origin = (!refusal.origin.is_empty()).then(|| ("origin".to_owned(), refusal.origin.clone()));
    let mut details = ErrorDetails::with_error_info(refusal.class.reason(), DOMAIN, HashMap::from_iter(origin));
    if !refusal.field.is_empty() {
        details.add_bad_request_violation(&refusal.field, &refusal.message);
    }
    Status::with_error_details(code, refusal.to_string(), details)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_refusal_fits_the_headers_that_clients_take() {
        for unit in ["x", " ", "é", "🚢", "\0", "\u{1b}[2J\n"] {
            let text = format!("start{}end", unit.repeat(100_000));
            let status = refused(Refusal::invalid(&text).within(&text).from_origin(&text));
            assert!(status.message().contains("start") && status.message().ends_with("end"));
            assert!(!status.message().contains(char::is_control), "{unit:?}");

            let response = status.into_http::<()>();
            // HTTP/2 counts 32 bytes more for each header.
            let size: usize =
                response.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 32).sum();
            assert!(size < 8000, "{unit:?}: {size}");
        }
    }
}
