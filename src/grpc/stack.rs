//! The types that the tower layers share.

use std::convert::Infallible;

use tonic::{Status, body::Body};
use tower::{Service, service_fn, util::BoxCloneService};

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

/// All the layers and the handlers. It is boxed so that the code which serves a connection is compiled once.
pub type Stack = BoxCloneService<Request, Response, Infallible>;

/// A layer, with all that lies under it.
pub trait Next<E = Status>:
    Service<Request, Response = Response, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

impl<E, S> Next<E> for S where
    S: Service<Request, Response = Response, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

/// Puts an async function in front of `next`, without boxing its future.
pub fn layer<S, E, F>(next: S, call: impl Fn(Request, S) -> F + Clone + Send + 'static) -> impl Next<E>
where
    S: Next,
    F: Future<Output = Result<Response, E>> + Send + 'static,
{
    service_fn(move |request| call(request, next.clone()))
}
