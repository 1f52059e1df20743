//! Finds the fields of a request that this release does not know, which prost drops in silence.

use std::{collections::BTreeMap, fmt::Write};

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

/// How many different unknown fields are named.
const MAX_NAMED: usize = 10;
/// As deep as prost decodes.
const MAX_DEPTH: usize = 100;

/// Warnings that name the fields of `encoded` that `message` does not declare, at any depth.
///
/// A field that many objects share gets one warning, with the path of the first. This reads the whole request. A caller
/// that has decoded it can skip that when `encoded_len()` equals the length received, as nothing was dropped then.
pub fn unknown_fields(message: &MessageDescriptor, encoded: &[u8]) -> Vec<String> {
    let mut walk = Walk::default();
    walk.visit(message, encoded);
    let unnamed = (walk.unnamed > 0).then(|| format!("{} more unknown fields were ignored", walk.unnamed));
    walk.found.iter().map(Unknown::warning).chain(unnamed).collect()
}

struct Unknown {
    message: MessageDescriptor,
    number: u32,
    first_path: String,
    count: usize,
}

impl Unknown {
    fn warning(&self) -> String {
        let Self { message, number, first_path, count } = self;
        let path = if first_path.is_empty() { message.name() } else { first_path };
        let times = if *count > 1 { format!(" ({count} times in this request)") } else { String::new() };
        format!("{path}: unknown protobuf field {number} was ignored{times}; the client may be newer than the server")
    }
}

#[derive(Default)]
struct Walk {
    /// The fields that lead to the message being visited, each with its index if it is a list.
    path: Vec<(FieldDescriptor, usize)>,
    found: Vec<Unknown>,
    unnamed: usize,
}

impl Walk {
    /// Stops at bytes that are malformed or nested too deep, which the decoder refuses anyway.
    fn visit(&mut self, message: &MessageDescriptor, mut bytes: &[u8]) {
        if self.path.len() > MAX_DEPTH {
            return;
        }
        let mut list_lengths = BTreeMap::<u32, usize>::new();
        while let Some((number, content)) = next_field(&mut bytes) {
            let Some(field) = message.get_field(number) else {
                self.record(message, number);
                continue;
            };
            let Kind::Message(inner) = field.kind() else { continue };
            let mut index = 0;
            if field.is_list() {
                let length = list_lengths.entry(number).or_default();
                index = *length;
                *length += 1;
            }
            self.path.push((field, index));
            self.visit(&inner, content);
            self.path.pop();
        }
    }

    fn record(&mut self, message: &MessageDescriptor, number: u32) {
        if let Some(known) = self.found.iter_mut().find(|found| found.number == number && found.message == *message) {
            known.count += 1;
        } else if self.found.len() < MAX_NAMED {
            self.found.push(Unknown { message: message.clone(), number, first_path: self.path_text(), count: 1 });
        } else {
            self.unnamed += 1;
        }
    }

    fn path_text(&self) -> String {
        let mut text = String::new();
        for (field, index) in &self.path {
            if !text.is_empty() {
                text.push('.');
            }
            text.push_str(field.json_name());
            if field.is_list() {
                let _ = write!(text, "[{index}]");
            }
        }
        text
    }
}

/// Takes one field off the front of `bytes`. Gives its number, and its content if that could be a message.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    // The end of each message would otherwise cost the allocation of an error.
    if bytes.is_empty() {
        return None;
    }
    let (number, wire_type) = decode_key(bytes).ok()?;
    if wire_type != WireType::LengthDelimited {
        skip_field(wire_type, number, bytes, DecodeContext::default()).ok()?;
        return Some((number, &[]));
    }
    let length = usize::try_from(decode_varint(bytes).ok()?).ok()?;
    Some((number, bytes.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use prost::encoding;

    use super::*;
    use crate::proto::pool;

    fn nested(number: u32, content: Vec<u8>) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoding::bytes::encode(number, &content, &mut bytes);
        bytes
    }

    fn integer(number: u32, value: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoding::uint64::encode(number, &value, &mut bytes);
        bytes
    }

    /// One of `ApplyRequest.objects`.
    fn pod_with_spec(spec: Vec<u8>) -> Vec<u8> {
        nested(1, nested(16, nested(2, spec)))
    }

    fn warnings(encoded: &[u8]) -> Vec<String> {
        let all = unknown_fields(&pool().get_message_by_name("berth.v1.ApplyRequest").unwrap(), encoded);
        all.iter().map(|warning| warning.replace("; the client may be newer than the server", "")).collect()
    }

    #[test]
    fn unknown_fields_are_named_by_path_and_number() {
        let second_container = [nested(1, vec![]), nested(1, nested(900, b"text".into()))].concat();
        for (rule, encoded, expected) in [
            ("known fields earn nothing", pod_with_spec(integer(11, 5)), &[][..]),
            ("nor does a default that is spelled out", integer(6, 0), &[]),
            ("the request itself", integer(900, 1), &["ApplyRequest: unknown protobuf field 900 was ignored"]),
            (
                "lists give their index",
                [pod_with_spec(vec![]), pod_with_spec(second_container)].concat(),
                &["objects[1].pod.spec.containers[1]: unknown protobuf field 900 was ignored"],
            ),
            (
                "a field that objects share is named once",
                pod_with_spec(integer(901, 0)).repeat(3),
                &["objects[0].pod.spec: unknown protobuf field 901 was ignored (3 times in this request)"],
            ),
        ] {
            assert_eq!(warnings(&encoded), expected, "{rule}");
        }
    }

    #[test]
    fn the_warnings_are_bounded() {
        let all = warnings(&(1000..2000).flat_map(|number| integer(number, 1)).collect::<Vec<_>>());
        assert_eq!(all.len(), MAX_NAMED + 1);
        assert_eq!(all[MAX_NAMED], "990 more unknown fields were ignored");
    }
}
