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

use super::{limits::SMALL_ANSWER_BYTES, stack::Response};
use crate::service::{ByteBudget, Error, Reservation};

/// Separate from the budget for requests, so that callers who do not read hold up large answers and nothing else.
#[derive(Default)]
pub struct ResponseBudget(ByteBudget);

impl ResponseBudget {
    /// For reads only: it is too late to refuse a write.
    pub fn charge<A: Message>(&self, answer: A) -> Result<tonic::Response<A>, Error> {
        let bytes = answer.encoded_len();
        let mut response = tonic::Response::new(answer);
        if bytes > SMALL_ANSWER_BYTES {
            response.extensions_mut().insert(Arc::new(self.0.reserve(bytes)?));
        }
        Ok(response)
    }
}

/// Keeps an answer's reservation until its last byte has left HTTP/2's buffers, which may be long after its call.
pub fn hold_until_sent(mut response: Response) -> Response {
    match response.extensions_mut().remove() {
        Some(reservation) => response.map(|content| Body::new(Charged { content, reservation })),
        None => response,
    }
}

struct Charged<T> {
    content: T,
    reservation: Arc<Reservation>,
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
        let Self { content, reservation } = self.get_mut();
        let charge = |content| Bytes::from_owner(Charged::<Bytes> { content, reservation: reservation.clone() });
        Pin::new(content).poll_frame(cx).map_ok(|frame| frame.map_data(charge))
    }
}
