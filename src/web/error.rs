//! A gRPC status as the Connect protocol writes it.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use http::{HeaderValue, StatusCode, header};
use prost::Message;
use serde_json::{Value, json};
use tonic::{Code, Status};

use super::{JSON, respond, whole};
use crate::{grpc, model::Refusal, telemetry::code_name};

pub struct Error {
    http: StatusCode,
    status: Status,
}

impl Error {
    /// For a fault in the HTTP request itself, which has a status of its own.
    pub fn new(http: StatusCode, code: Code, message: impl Into<String>) -> Self {
        Self { http, status: Status::new(code, message) }
    }

    /// A form cannot send any of the types that Berth takes, so another site's page cannot send one unasked.
    pub fn content_type(wanted: &str) -> Self {
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, Code::InvalidArgument, format!("Content-Type must be {wanted}"))
    }

    pub fn into_response(self) -> grpc::Response {
        let mut response = respond(JSON, whole(to_json(&self.status).to_string()));
        *response.status_mut() = self.http;
        // HTTP requires these two statuses to say what would work.
        let hint = match self.http {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, "POST")),
            _ => None,
        };
        response.headers_mut().extend(hint.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let http = match status.code() {
            Code::Cancelled => 499,
            Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange => 400,
            Code::Unauthenticated => 401,
            Code::PermissionDenied => 403,
            Code::NotFound => 404,
            Code::AlreadyExists | Code::Aborted => 409,
            Code::ResourceExhausted => 429,
            Code::Ok | Code::Unknown | Code::Internal | Code::DataLoss => 500,
            Code::Unimplemented => 501,
            Code::Unavailable => 503,
            Code::DeadlineExceeded => 504,
        };
        Self { http: StatusCode::from_u16(http).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), status }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Status::from(grpc::Error::from(refusal)).into()
    }
}

pub fn to_json(status: &Status) -> Value {
    let details = tonic_types::pb::Status::decode(status.details()).unwrap_or_default().details;
    let detail = |prost_types::Any { type_url, value }: &prost_types::Any| {
        let name = type_url.rsplit('/').next();
        json!({"type": name, "value": STANDARD_NO_PAD.encode(value)})
    };
    // Connect spells this one code as Go does.
    let code = code_name(status.code()).to_lowercase().replace("cancelled", "canceled");
    json!({"code": code, "message": status.message(), "details": details.iter().map(detail).collect::<Value>()})
}
