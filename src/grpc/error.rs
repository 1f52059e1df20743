//! The one mapping from errors to gRPC statuses. Callers retry by code, so a cause has the same code in every RPC.

use std::collections::HashMap;

use bytes::Bytes;
use http::HeaderMap;
use http_body::Frame;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::limits::{BUDGET_BYTES, MAX_UPLOAD_TIME, MIB};
use crate::{
    access::Denial,
    model::{Class, Refusal},
    runtime,
};

const DOMAIN: &str = "berth";

// A status travels in headers, where clients take 8 KiB. Its text goes there twice, once with each byte tripled.
const MAX_MESSAGE_BYTES: usize = 640;
const MAX_PATH_BYTES: usize = 224;

#[derive(Debug)]
pub enum Error {
    Runtime(runtime::Error),
    Unauthenticated(&'static str),
    Overloaded,
    SlowUpload,
    UnknownMethod,
    /// A panic, which has been logged.
    Internal,
}

impl Error {
    /// The last frame of a stream that ends with this error.
    pub fn into_trailers(self) -> Result<Frame<Bytes>, Status> {
        let mut trailers = HeaderMap::new();
        Status::from(self).add_header(&mut trailers)?;
        Ok(Frame::trailers(trailers))
    }
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        Self::Runtime(error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        runtime::Error::Refused(refusal).into()
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Unauthenticated(why) => Self::Unauthenticated(why),
            Denial::Forbidden(refusal) => refusal.into(),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        use Code::{DeadlineExceeded, FailedPrecondition, OutOfRange, ResourceExhausted, Unavailable};
        use runtime::Error as Cause;

        let (code, reason, message) = match error {
            Error::Runtime(Cause::Refused(refusal)) => return refused(refusal),
            Error::Runtime(Cause::Unavailable) => {
                (Unavailable, "STORE_UNAVAILABLE", "the store cannot be reached; nothing was changed".into())
            }
            Error::Runtime(Cause::CannotWrite(fault)) => {
                (Unavailable, "STORE_UNAVAILABLE", format!("{fault}; nothing was changed"))
            }
            Error::Runtime(Cause::OutcomeUnknown) => {
                let message = "the store did not confirm the write, which may have landed; repeating it is safe";
                (Unavailable, "OUTCOME_UNKNOWN", message.into())
            }
            Error::Runtime(Cause::ShuttingDown) => (Unavailable, "SHUTTING_DOWN", "this replica is stopping".into()),
            Error::Runtime(Cause::QueueFull) => {
                (ResourceExhausted, "QUEUE_FULL", "the queue of writes is at its limit; nothing was changed".into())
            }
            Error::Runtime(Cause::TooManyWatches) => {
                (ResourceExhausted, "TOO_MANY_WATCHES", "this replica is at its limit of open watches".into())
            }
            Error::Runtime(Cause::Pruned) => {
                (OutOfRange, "PRUNED", "the log no longer reaches back to that cursor, page or time".into())
            }
            Error::Runtime(Cause::ForeignCursor) => {
                let message =
                    "the cursor is from another database, or from after the backup that this one was restored from";
                (FailedPrecondition, "FOREIGN_CURSOR", message.into())
            }
            Error::Runtime(Cause::AheadOfStore) => {
                (FailedPrecondition, "AHEAD_OF_STORE", "min_revision is beyond the store's last revision".into())
            }
            Error::Runtime(Cause::Internal) | Error::Internal => {
                (Code::Internal, "INTERNAL", "a fault in Berth; the server's log has the details".into())
            }
            Error::Unauthenticated(why) => {
                (Code::Unauthenticated, "UNAUTHENTICATED", format!("Unauthenticated: {why}"))
            }
            Error::Overloaded => {
                let limit = BUDGET_BYTES / MIB;
                let message = format!("no room beside the calls in flight (limit {limit} MiB); nothing was changed");
                (ResourceExhausted, "OVERLOADED", message)
            }
            Error::SlowUpload => {
                let message = format!("a request must arrive within {} seconds", MAX_UPLOAD_TIME.as_secs());
                (DeadlineExceeded, "SLOW_UPLOAD", message)
            }
            Error::UnknownMethod => (Code::Unimplemented, "UNKNOWN_METHOD", "Berth has no such method".into()),
        };
        Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, DOMAIN, HashMap::new()))
    }
}

fn refused(mut refusal: Refusal) -> Status {
    let (code, reason) = match refusal.class {
        Class::Invalid => (Code::InvalidArgument, "INVALID"),
        // Not RESOURCE_EXHAUSTED, which invites a retry that cannot succeed.
        Class::TooLarge => (Code::InvalidArgument, "TOO_LARGE"),
        Class::Forbidden => (Code::PermissionDenied, "FORBIDDEN"),
        Class::NotFound => (Code::NotFound, "NOT_FOUND"),
        Class::Conflict => (Code::Aborted, "CONFLICT"),
    };
    refusal.message = printable(&refusal.message, MAX_MESSAGE_BYTES);
    refusal.field = printable(&refusal.field, MAX_PATH_BYTES);
    refusal.origin = printable(&refusal.origin, MAX_PATH_BYTES);

    let origin = (!refusal.origin.is_empty()).then(|| ("origin".to_owned(), refusal.origin.clone()));
    let mut details = ErrorDetails::with_error_info(reason, DOMAIN, HashMap::from_iter(origin));
    if !refusal.field.is_empty() {
        details.add_bad_request_violation(&refusal.field, &refusal.message);
    }
    Status::with_error_details(code, refusal.to_string(), details)
}

/// Escapes control characters, and cuts the middle out of what is too long: a quoted value is what makes it so, and
/// the words around it say what is wrong.
fn printable(text: &str, max_bytes: usize) -> String {
    let mut escaped = String::new();
    for character in shortened(text, max_bytes).chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    shortened(&escaped, max_bytes)
}

fn shortened(text: &str, max_bytes: usize) -> String {
    const GAP: &str = "...";
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let kept = (max_bytes - GAP.len()) / 2;
    let (head, tail) = (text.floor_char_boundary(kept), text.ceil_char_boundary(text.len() - kept));
    format!("{}{GAP}{}", &text[..head], &text[tail..])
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
