//! The types that the tower layers share.

use tonic::{Status, body::Body};
use tower::{Service, service_fn};

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

/// A layer, with all that lies under it.
pub trait Stack<E = Status>:
    Service<Request, Response = Response, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

impl<E, S> Stack<E> for S where
    S: Service<Request, Response = Response, Error = E, Future: Send + 'static> + Clone + Send + 'static
{
}

/// Puts an async function in front of `next`, without boxing its future.
pub fn layer<S, E, F>(next: S, call: impl Fn(Request, S) -> F + Clone + Send + 'static) -> impl Stack<E>
where
    S: Stack,
    F: Future<Output = Result<Response, E>> + Send + 'static,
{
    service_fn(move |request| call(request, next.clone()))
}
