//! HTTP in front of the gRPC stack: the Connect protocol, Argo CD's plugin generator, and the console's files.
//!
//! Nothing here checks a role or a limit. Each request for data becomes a gRPC request, and passes the same layers.

mod argo;
mod connect;
mod console;
mod error;
mod linger;
mod site;

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::Full;
use tonic::{Code, body::Body};
use tower::{ServiceExt, service_fn};

use self::error::Error;
pub use self::site::Site;
use crate::grpc::{Request, Response, Stack};

const JSON: &str = "application/json";

/// The console needs only its own files and calls. No text of a user's can become a script, even by a fault in it.
const SECURITY_HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub fn stack(grpc: Stack, site: Site) -> Stack {
    let site = Arc::new(site);
    let answer = move |request| {
        let (grpc, site) = (grpc.clone(), site.clone());
        async move {
            let mut response = route(linger::wrap(request), grpc, &site).await.unwrap_or_else(Error::into_response);
            response
                .headers_mut()
                .extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
            Ok::<_, Infallible>(response)
        }
    };
    service_fn(answer).boxed_clone()
}

async fn route(request: Request, grpc: Stack, site: &Site) -> Result<Response, Error> {
    site.check(&request)?;
    match *request.method() {
        Method::POST if request.uri().path() == argo::PATH => argo::call(request, grpc).await,
        Method::POST => connect::call(request, grpc).await,
        Method::GET | Method::HEAD if crate::grpc::Method::of(&request).is_err() => console::file(request.uri().path()),
        _ => Err(Error::new(StatusCode::METHOD_NOT_ALLOWED, Code::Unimplemented, "calls are made with POST")),
    }
}

/// In lower case, without its parameters.
fn content_type(request: &Request) -> String {
    let stated = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    stated.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn respond(content_type: &'static str, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Body::new(Full::new(bytes.into()))
}
