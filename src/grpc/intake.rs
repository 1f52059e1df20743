//! The layer that receives a request, and sheds it if it is too large or the server is too busy.

use std::{future::poll_fn, pin::Pin, sync::Arc};

use bytes::{Bytes, BytesMut};
use http_body::Body as _;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::{
    Request, Response, Stack,
    budget::{Budget, Share},
    error::Error,
    lanes::{Lane, Lanes},
    limits::{CALL_BYTES, KIB, MAX_REQUEST_BYTES, MAX_UPLOAD_TIME, MIB, VALUE_BYTES},
    method::Method,
    wire,
};
use crate::model::Refusal;

/// A gRPC message comes after a flag and its length.
const PREFIX_BYTES: usize = 5;
/// Too small to decode into much, and too common to be read twice.
const UNMEASURED_BYTES: usize = KIB;

pub struct Intake {
    budget: Budget,
    /// If other calls could crowd heartbeats out, overload would make live targets look silent.
    heartbeat_budget: Budget,
    lanes: Lanes,
}

impl Intake {
    pub fn new(lanes: Lanes) -> Self {
        Self { budget: Budget::default(), heartbeat_budget: Budget::default(), lanes }
    }

    pub async fn call(self: Arc<Self>, request: Request, next: impl Stack) -> Result<Response, Status> {
        // Health must answer under any load, and reflection is a conversation. Both take only tiny messages.
        let Some(input) = &Method::of(&request)?.input else {
            return next.oneshot(request).await;
        };
        let budget = if input.name() == "HeartbeatRequest" { &self.heartbeat_budget } else { &self.budget };
        let mut share = budget.take(CALL_BYTES)?;
        let (mut parts, body) = request.into_parts();
        let received = tokio::time::timeout(MAX_UPLOAD_TIME, receive(body, &mut share)).await;
        let framed = received.map_err(|_| Error::SlowUpload)??;

        let lane = Lane::for_request_of(framed.len());
        parts.extensions.insert(lane);
        // With the whole message at hand, tonic decodes it without waiting, and so within the lane.
        let call = async move {
            if let Some(message) = framed.get(PREFIX_BYTES..).filter(|message| message.len() > UNMEASURED_BYTES) {
                share.grow(VALUE_BYTES * wire::count_values(input, message).map_err(Error::from)?)?;
            }
            let response = next.oneshot(Request::from_parts(parts, Body::new(axum::body::Body::from(framed)))).await;
            drop(share);
            response
        };
        self.lanes.start(lane, call).await?
    }
}

/// The request's one message, with its prefix. The length that it declares is judged before any more is read.
async fn receive(mut body: Body, share: &mut Share) -> Result<Bytes, Status> {
    let mut head = Bytes::new();
    let length = loop {
        if let Some(&[_, a, b, c, d]) = head.first_chunk::<PREFIX_BYTES>() {
            break u32::from_be_bytes([a, b, c, d]) as usize;
        }
        let more = next_data(&mut body).await?.ok_or_else(misframed)?;
        head = if head.is_empty() { more } else { [head, more].concat().into() };
    };
    if length > MAX_REQUEST_BYTES {
        let message =
            format!("a request may be at most {} MiB, and this one is {length} bytes", MAX_REQUEST_BYTES / MIB);
        return Err(Error::from(Refusal::too_large(message)).into());
    }
    share.grow(length)?;

    let expected = PREFIX_BYTES + length;
    if head.len() < expected {
        let mut whole = BytesMut::with_capacity(expected);
        whole.extend_from_slice(&head);
        while whole.len() < expected {
            whole.extend_from_slice(&next_data(&mut body).await?.ok_or_else(misframed)?);
        }
        head = whole.freeze();
    }
    if head.len() > expected || next_data(&mut body).await?.is_some() {
        return Err(misframed().into());
    }
    Ok(head)
}

async fn next_data(body: &mut Body) -> Result<Option<Bytes>, Status> {
    while let Some(frame) = poll_fn(|cx| Pin::new(&mut *body).poll_frame(cx)).await {
        if let Some(data) = frame?.into_data().ok().filter(|data| !data.is_empty()) {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

fn misframed() -> Error {
    Refusal::invalid("a request must be exactly one gRPC message").into()
}
