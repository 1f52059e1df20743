//! Lets a refusal reach a caller who is still sending.
//!
//! HTTP/1 can only stop an upload by closing the connection. Many clients read nothing until they have sent everything,
//! and would see a broken pipe in place of the answer. So what is left of a body is read and discarded, within limits.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::Version;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::{BodyExt, Limited};
use tokio::{
    runtime::Handle,
    time::{Duration, timeout},
};
use tonic::{Status, body::Body};

use crate::{grpc::Request, service::limits::MIB};

const MAX_BYTES: usize = 128 * MIB;
const MAX_TIME: Duration = Duration::from_secs(5);

pub fn wrap(request: Request) -> Request {
    if request.version() >= Version::HTTP_2 { request } else { request.map(|body| Body::new(Lingering(body))) }
}

struct Lingering(Body);

impl http_body::Body for Lingering {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(cx));
        if !matches!(frame, Some(Ok(_))) {
            self.0 = Body::empty();
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if !self.0.is_end_stream()
            && let Ok(runtime) = Handle::try_current()
        {
            let mut rest = Limited::new(std::mem::take(&mut self.0), MAX_BYTES);
            runtime.spawn(timeout(MAX_TIME, async move { while let Some(Ok(_)) = rest.frame().await {} }));
        }
    }
}
