//! gRPC's framing of a message: a flag for compression, a length, and the message, which may be gzip.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use http::{HeaderMap, HeaderValue};

use super::{error::Error, limits::MAX_REQUEST_BYTES};
use crate::{model::Refusal, service::limits::MIB};

/// The flag and the length.
pub const PREFIX_BYTES: usize = 5;
const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;

/// How the messages of a call are compressed, if their flag says that they are.
#[derive(Clone, Copy)]
pub enum Encoding {
    Identity,
    Gzip,
}

impl Encoding {
    /// Removes the header, since what is passed on to tonic has been decompressed.
    pub fn take_from(headers: &mut HeaderMap) -> Result<Self, Error> {
        match headers.remove("grpc-encoding").as_ref().map(HeaderValue::as_bytes) {
            None | Some(b"identity") => Ok(Self::Identity),
            Some(b"gzip") => Ok(Self::Gzip),
            Some(_) => Err(Error::UnknownEncoding),
        }
    }

    /// The length of a framed message once it is decompressed.
    ///
    /// gzip states it in its last four bytes. So a compressed request is weighed, and refused if it is too large, before
    /// any work is spent on it. [`decompress`] holds it to what it stated.
    pub fn plain_length(self, framed: &[u8]) -> Result<usize, Refusal> {
        match (framed.split_first_chunk::<PREFIX_BYTES>(), self) {
            (Some(([PLAIN, ..], message)), _) => Ok(message.len()),
            (Some(([COMPRESSED, ..], message)), Self::Gzip) => {
                let length = u32::from_le_bytes(*message.last_chunk().ok_or_else(not_gzip)?) as usize;
                check_length(length).map(|()| length)
            }
            _ => Err(Refusal::invalid("the message is marked as compressed, but grpc-encoding is not gzip")),
        }
    }
}

/// A message with its prefix. The Connect protocol frames the messages of a stream the same way.
pub fn frame(flags: u8, message: &[u8]) -> Bytes {
    [&[flags][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

pub fn check_length(length: usize) -> Result<(), Refusal> {
    if length > MAX_REQUEST_BYTES {
        let limit = MAX_REQUEST_BYTES / MIB;
        return Err(Refusal::too_large(format!(
            "a request may be at most {limit} MiB, and this one is {length} bytes"
        )));
    }
    Ok(())
}

/// The same message, framed as not compressed. `plain_length` is from [`Encoding::plain_length`].
pub fn decompress(framed: Bytes, plain_length: usize) -> Result<Bytes, Refusal> {
    let Some(([COMPRESSED, ..], message)) = framed.split_first_chunk::<PREFIX_BYTES>() else {
        return Ok(framed);
    };
    let mut plain = Vec::with_capacity(PREFIX_BYTES + plain_length);
    plain.push(PLAIN);
    plain.extend((plain_length as u32).to_be_bytes());
    // Asking for one byte more shows a false length, and otherwise makes the decoder go on to the checksum.
    match MultiGzDecoder::new(message).take(plain_length as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length == plain_length => Ok(plain.into()),
        Ok(_) | Err(_) => Err(not_gzip()),
    }
}

fn not_gzip() -> Refusal {
    Refusal::invalid("the message is not one whole gzip stream")
}
