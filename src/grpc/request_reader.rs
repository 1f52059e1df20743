//! The layer that receives a request, and sheds it if it is too large or the server is too busy.

use std::{future::poll_fn, pin::Pin, sync::Arc};

use bytes::{Bytes, BytesMut};
use http_body::Body as _;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::{
    error::Error,
    framing::{self, Encoding, PREFIX_BYTES},
    handlers::EncodedRequest,
    limits::{MAX_UPLOAD_TIME, VALUE_BYTES},
    method::Method,
    stack::{Request, Response, Stack},
    wire,
};
use crate::{
    model::Refusal,
    service::{Call, Reservation, Service, limits::KIB},
};

/// A message this small cannot decode into much memory, so its values are not counted.
const UNMEASURED_BYTES: usize = KIB;

/// Reads the whole request, reserves memory for it, and has tonic decode it in the CPU pool that its size calls for.
pub async fn call(service: Arc<Service>, request: Request, next: impl Stack) -> Result<Response, Status> {
    let method = Method::of(&request)?;
    // Health must answer under any load, and reflection streams its requests. Both take only tiny messages.
    let Some(rpc) = method.rpc else {
        return next.oneshot(request).await;
    };
    let (mut parts, body) = request.into_parts();
    let encoding = Encoding::take_from(&mut parts.headers)?;
    let mut reservation = service.reserve(rpc)?;
    let received = tokio::time::timeout(MAX_UPLOAD_TIME, receive(body, &mut reservation)).await;
    let framed = received.map_err(|_| Error::SlowUpload)??;
    let plain_length = encoding.plain_length(&framed).map_err(Error::from)?;
    // The reservation stands for the larger form: a compressed message is freed once it has been decompressed.
    reservation.grow(plain_length.saturating_sub(framed.len() - PREFIX_BYTES))?;

    let call: &mut Call = parts.extensions.get_mut().ok_or(Error::INTERNAL)?;
    call.request_bytes = plain_length.max(framed.len());
    let call = call.clone();
    // With the whole message at hand, tonic decodes it without waiting, and so within the pool.
    let answering = async move {
        let framed = framing::decompress(framed, plain_length).map_err(Error::from)?;
        let message = framed.slice(PREFIX_BYTES..);
        if message.len() > UNMEASURED_BYTES {
            reservation.grow(VALUE_BYTES * wire::count_values(&method.input, &message).map_err(Error::from)?)?;
        }
        parts.extensions.insert(EncodedRequest { descriptor: &method.input, bytes: message });
        let response = next.oneshot(Request::from_parts(parts, Body::new(axum::body::Body::from(framed)))).await;
        drop(reservation);
        response
    };
    service.decode(rpc, &call, answering).await?
}

/// The request's one message, with its prefix. The length that it declares is checked before any more is read.
async fn receive(mut body: Body, reservation: &mut Reservation) -> Result<Bytes, Status> {
    let mut head = Bytes::new();
    let length = loop {
        if let Some(&[_, a, b, c, d]) = head.first_chunk::<PREFIX_BYTES>() {
            break u32::from_be_bytes([a, b, c, d]) as usize;
        }
        let more = next_data(&mut body).await?.ok_or_else(misframed)?;
        head = if head.is_empty() { more } else { [head, more].concat().into() };
    };
    framing::check_length(length).map_err(Error::from)?;
    reservation.grow(length)?;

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
        let frame = frame.map_err(|_| Error::UploadAbandoned)?;
        if let Some(data) = frame.into_data().ok().filter(|data| !data.is_empty()) {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

fn misframed() -> Error {
    Refusal::invalid("a request must be exactly one gRPC message").into()
}
