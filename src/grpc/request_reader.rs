//! The layer that receives a request, and sheds it if it is too large or the server is too busy.

use std::{future::poll_fn, pin::Pin, sync::Arc};

use bytes::{Bytes, BytesMut};
use http_body::Body as _;
use prost_reflect::MessageDescriptor;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::{
    error::Error,
    framing::{self, Encoding, PREFIX_BYTES},
    handlers::EncodedRequest,
    limits::{MAX_UPLOAD_TIME, VALUE_BYTES},
    method::Method,
    stack::{Next, Request, Response},
    wire,
};
use crate::{
    model::Refusal,
    service::{
        Call, Reservation, Service,
        limits::{KIB, MIB},
    },
};

/// A message this small cannot decode into much memory, so its values are not counted.
const UNMEASURED_BYTES: usize = KIB;

/// How to read a request that is not one gRPC frame. Another protocol's front end puts it in the request's extensions,
/// so that its requests too are authorized before they are read, and count against the same budgets.
#[derive(Clone, Copy)]
pub struct Translation {
    pub max_bytes: usize,
    /// How much memory one byte of the body may take while it is translated.
    pub weight: usize,
    /// From the whole body to one plain gRPC frame.
    pub to_frame: fn(&MessageDescriptor, &[u8]) -> Result<Bytes, Refusal>,
}

/// Reads the whole request, reserves memory for it, and has tonic decode it in the CPU pool that its size calls for.
pub async fn call(service: Arc<Service>, request: Request, next: impl Next) -> Result<Response, Status> {
    let method = Method::of(&request)?;
    // Health must answer under any load, and reflection streams its requests. Both take only tiny messages.
    let Some(rpc) = method.rpc else {
        return next.oneshot(request).await;
    };
    let (mut parts, body) = request.into_parts();
    let translation: Option<Translation> = parts.extensions.remove();
    let encoding = Encoding::take_from(&mut parts.headers)?;
    let mut reservation = service.reserve(rpc)?;
    let receiving = async {
        match translation {
            Some(translation) => receive_unframed(body, translation, &mut reservation).await,
            None => receive(body, &mut reservation).await,
        }
    };
    let received = tokio::time::timeout(MAX_UPLOAD_TIME, receiving).await.map_err(|_| Error::SlowUpload)??;
    let mut plain_length = 0;
    if translation.is_none() {
        plain_length = encoding.plain_length(&received).map_err(Error::from)?;
        // The reservation stands for the larger form: a compressed message is freed once it has been decompressed.
        reservation.grow(plain_length.saturating_sub(received.len() - PREFIX_BYTES))?;
    }

    let call: &mut Call = parts.extensions.get_mut().ok_or(Error::INTERNAL)?;
    call.request_bytes = plain_length.max(received.len());
    let call = call.clone();
    // With the whole message at hand, tonic decodes it without waiting, and so within the pool.
    let answering = async move {
        let framed = match translation {
            Some(Translation { to_frame, .. }) => to_frame(&method.input, &received),
            None => framing::decompress(received, plain_length),
        };
        let framed = framed.map_err(Error::from)?;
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

async fn receive_unframed(
    mut body: Body,
    Translation { max_bytes, weight, .. }: Translation,
    reservation: &mut Reservation,
) -> Result<Bytes, Status> {
    let mut whole = BytesMut::new();
    // What the caller says it will send is refused before any of it is read.
    while whole.len() as u64 + body.size_hint().lower() <= max_bytes as u64 {
        let Some(data) = next_data(&mut body).await? else { return Ok(whole.freeze()) };
        reservation.grow(data.len() * weight)?;
        whole.extend_from_slice(&data);
    }
    let message = format!("a request in this encoding may be at most {} MiB", max_bytes / MIB);
    Err(Error::from(Refusal::too_large(message)).into())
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
