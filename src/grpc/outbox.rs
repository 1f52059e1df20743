//! Bounds the large answers that wait for their callers to read them.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::Frame;
use prost::Message;
use tonic::{Status, body::Body};

use super::{
    Response,
    budget::{Budget, Share},
    error::Error,
    limits::SMALL_ANSWER_BYTES,
};

/// It has a budget of its own, so that callers who do not read can hold up large answers and nothing else.
#[derive(Default)]
pub struct Outbox(Budget);

impl Outbox {
    /// For reads only: it is too late to refuse a write.
    pub fn post<A: Message>(&self, answer: A) -> Result<tonic::Response<A>, Error> {
        let bytes = answer.encoded_len();
        let mut response = tonic::Response::new(answer);
        if bytes > SMALL_ANSWER_BYTES {
            response.extensions_mut().insert(Arc::new(self.0.take(bytes)?));
        }
        Ok(response)
    }
}

/// Keeps a posted answer's share until its last byte has left HTTP/2's buffers, which may be long after its call.
pub fn hold_until_sent(mut response: Response) -> Response {
    match response.extensions_mut().remove() {
        Some(share) => response.map(|content| Body::new(Charged { content, share })),
        None => response,
    }
}

struct Charged<T> {
    content: T,
    share: Arc<Share>,
}

impl AsRef<[u8]> for Charged<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl http_body::Body for Charged<Body> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { content, share } = self.get_mut();
        let charge = |content| Bytes::from_owner(Charged::<Bytes> { content, share: share.clone() });
        Pin::new(content).poll_frame(cx).map_ok(|frame| frame.map_data(charge))
    }
}
