//! Measures an encoded request before it is decoded: 64 MiB of empty list items would decode to tens of gigabytes.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{Kind, MessageDescriptor};

use super::limits::{MAX_MESSAGE_DEPTH, MAX_MESSAGE_VALUES, MAX_REQUEST_VALUES};
use crate::model::Refusal;

/// How many fields, list items and map entries the message holds, at any depth.
pub fn count_values(message: &MessageDescriptor, bytes: &[u8]) -> Result<usize, Refusal> {
    let mut total = 0;
    count(message, bytes, 1, &mut total)?;
    Ok(total)
}

fn count(message: &MessageDescriptor, mut bytes: &[u8], depth: usize, total: &mut usize) -> Result<(), Refusal> {
    if depth > MAX_MESSAGE_DEPTH {
        return Err(Refusal::too_large(format!("a request may nest messages at most {MAX_MESSAGE_DEPTH} deep")));
    }
    let mut direct = 0;
    while !bytes.is_empty() {
        direct += 1;
        *total += 1;
        if direct > MAX_MESSAGE_VALUES {
            let name = message.name();
            return Err(Refusal::too_large(format!("one {name} may hold at most {MAX_MESSAGE_VALUES} values")));
        }
        if *total > MAX_REQUEST_VALUES {
            return Err(Refusal::too_large(format!("a request may hold at most {MAX_REQUEST_VALUES} values")));
        }
        let (number, content) = next_field(&mut bytes)
            .ok_or_else(|| Refusal::invalid(format!("the request is not protobuf, in {}", message.name())))?;
        if !content.is_empty()
            && let Some(Kind::Message(inner)) = message.get_field(number).map(|field| field.kind())
        {
            count(&inner, content, depth + 1, total)?;
        }
    }
    Ok(())
}

/// A field's number, with its content if that could be a message.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (number, wire_type) = decode_key(bytes).ok()?;
    if wire_type != WireType::LengthDelimited {
        skip_field(wire_type, number, bytes, DecodeContext::default()).ok()?;
        return Some((number, &[]));
    }
    let length = usize::try_from(decode_varint(bytes).ok()?).ok()?;
    Some((number, bytes.split_off(..length)?))
}
