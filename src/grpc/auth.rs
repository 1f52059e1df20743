//! The layer that authorizes a caller, and ends its streams when it loses that right or the server stops.

use std::{
    future::pending,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::header::AUTHORIZATION;
use http_body::Frame;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::{
    error::Error,
    method::Method,
    stack::{Next, Request, Response},
};
use crate::{
    access::{Access, Credentials, Principal, Rpc},
    runtime,
    service::Call,
};

/// The other end of a connection. The server puts it in the extensions of each request.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    /// The client certificate (DER) that the TLS handshake verified.
    pub certificate: Option<Bytes>,
}

pub struct Authorizer {
    access: Access,
    stopping: CancellationToken,
}

/// What a call was authorized with, kept to check a stream again when the policy changes.
struct Authorization {
    credentials: Credentials,
    rpc: Rpc,
    principal: Arc<Principal>,
}

impl Authorizer {
    pub fn new(access: Access, stopping: CancellationToken) -> Self {
        Self { access, stopping }
    }

    pub async fn call(self: Arc<Self>, mut request: Request, next: impl Next) -> Result<Response, Status> {
        let method = Method::of(&request)?;
        let authorization = method.rpc.map(|rpc| self.authorize(&mut request, rpc)).transpose()?;
        let response = next.oneshot(request).await?;
        // A refusal is all headers, and must get no trailers.
        if !method.streams || response.headers().contains_key(Status::GRPC_STATUS) {
            return Ok(response);
        }
        Ok(response.map(|body| Body::new(Interruptible(Some((body, self.interruption(authorization).boxed()))))))
    }

    /// Leaves a [`Call`] in the request's extensions.
    fn authorize(&self, request: &mut Request, rpc: Rpc) -> Result<Authorization, Error> {
        let peer: &Peer = request.extensions().get().ok_or(Error::INTERNAL)?;
        let header = request.headers().get(AUTHORIZATION);
        let credentials = Credentials::new(header.map(AsRef::as_ref), peer.certificate.as_deref());
        let principal = self.access.authorize(&credentials, rpc)?;
        let call = Call { principal: principal.clone(), peer: peer.address, request_bytes: 0 };
        request.extensions_mut().insert(call);
        Ok(Authorization { credentials, rpc, principal })
    }

    async fn interruption(self: Arc<Self>, authorization: Option<Authorization>) -> Error {
        let revoked = async {
            match &authorization {
                Some(Authorization { credentials, rpc, principal }) => {
                    self.access.revoked(credentials, *rpc, principal).await
                }
                None => pending().await,
            }
        };
        tokio::select! {
            denial = revoked => denial.into(),
            () = self.stopping.cancelled() => runtime::Error::ShuttingDown.into(),
        }
    }
}

/// A stream's body, cut short by an error. tonic puts whole messages in each frame, so the cut falls between two.
struct Interruptible(Option<(Body, BoxFuture<'static, Error>)>);

impl http_body::Body for Interruptible {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some((body, interruption)) = &mut self.0 else {
            return Poll::Ready(None);
        };
        let Poll::Ready(error) = interruption.poll_unpin(cx) else {
            return Pin::new(body).poll_frame(cx);
        };
        self.0 = None;
        Poll::Ready(Some(error.into_trailers()))
    }
}
