//! The layer that admits a caller by role, and ends its streams when it loses that right or the server stops.

use std::{
    future::pending,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::header::AUTHORIZATION;
use http_body::Frame;
use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    body::Body,
    transport::server::{TcpConnectInfo, TlsConnectInfo},
};
use tower::ServiceExt;

use super::{Request, Response, Stack, error::Error, method::Method};
use crate::{
    access::{Access, Audience, Credentials, Principal, Role},
    runtime,
};

pub struct Guard {
    access: Access,
    stopping: CancellationToken,
}

/// On what grounds a call was let in.
struct Pass {
    credentials: Credentials,
    roles: &'static [Role],
    principal: Arc<Principal>,
}

impl Guard {
    pub fn new(access: Access, stopping: CancellationToken) -> Self {
        Self { access, stopping }
    }

    pub async fn call(self: Arc<Self>, mut request: Request, next: impl Stack) -> Result<Response, Status> {
        let method = Method::of(&request)?;
        let pass = match method.audience {
            Audience::Public => None,
            Audience::Roles(roles) => {
                let credentials = credentials(&request);
                let principal = self.access.admit(&credentials, roles).map_err(Error::from)?;
                request.extensions_mut().insert(principal.clone());
                Some(Pass { credentials, roles, principal })
            }
        };
        let response = next.oneshot(request).await?;
        // A refusal is all headers, and must get no trailers.
        if !method.streams || response.headers().contains_key(Status::GRPC_STATUS) {
            return Ok(response);
        }
        Ok(response.map(|body| Body::new(Interruptible(Some((body, self.interruption(pass).boxed()))))))
    }

    async fn interruption(self: Arc<Self>, pass: Option<Pass>) -> Error {
        let withdrawn = async {
            match &pass {
                Some(Pass { credentials, roles, principal }) => {
                    self.access.withdrawn(credentials, roles, principal).await
                }
                None => pending().await,
            }
        };
        tokio::select! {
            denial = withdrawn => denial.into(),
            () = self.stopping.cancelled() => runtime::Error::ShuttingDown.into(),
        }
    }
}

fn credentials(request: &Request) -> Credentials {
    let chain = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>().and_then(TlsConnectInfo::peer_certs);
    let certificate = chain.as_ref().and_then(|chain| chain.first());
    let authorization = request.headers().get(AUTHORIZATION);
    Credentials::new(authorization.map(AsRef::as_ref), certificate.map(AsRef::as_ref))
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
