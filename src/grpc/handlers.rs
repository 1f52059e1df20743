//! What the handlers of both services share: taking a request apart, and wrapping an answer.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use prost_reflect::MessageDescriptor;
use tonic::{Request, Response, Status};

use super::{error::Error, response_budget::ResponseBudget};
use crate::{
    proto,
    service::{Call, Service},
};

pub type Answer<A> = Result<Response<A>, Status>;

/// A request's message as it was sent, which the request reader leaves in its extensions.
#[derive(Clone)]
pub struct EncodedRequest {
    pub descriptor: &'static MessageDescriptor,
    pub bytes: Bytes,
}

pub struct Handlers {
    pub service: Arc<Service>,
    response_budget: ResponseBudget,
}

impl Handlers {
    pub fn new(service: Arc<Service>) -> Self {
        Self { service, response_budget: ResponseBudget::default() }
    }

    /// Wraps the answer to a read, unless it is large and too many large answers lie unread.
    pub fn answer_read<A: Message>(&self, answer: A) -> Answer<A> {
        Ok(self.response_budget.charge(answer)?)
    }

    /// Wraps the answer to a write, which it is too late to refuse. A dry run is a read.
    pub fn answer_write<A: Message>(&self, answer: A, dry_run: bool) -> Answer<A> {
        if dry_run { self.answer_read(answer) } else { Ok(Response::new(answer)) }
    }
}

/// The message, and what the layers found out about its caller.
pub fn open<Q>(request: Request<Q>) -> Result<(Call, Q), Error> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or(Error::INTERNAL)?, message))
}

/// Warnings for the fields that decoding dropped, such as a constraint from a newer client.
pub fn unknown_fields<Q: Message>(request: &Request<Q>) -> Vec<String> {
    match request.extensions().get() {
        // A message that lost nothing encodes to the length that it came in, which spares most requests a second read.
        Some(EncodedRequest { descriptor, bytes }) if request.get_ref().encoded_len() != bytes.len() => {
            proto::unknown_fields(descriptor, bytes)
        }
        Some(_) | None => Vec::new(),
    }
}
