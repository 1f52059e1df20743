//! A tree to a message, by the message's descriptor.
//!
//! The tree is written straight to protobuf's wire format, which is the one way into every generated type.

use std::collections::BTreeMap;

use prost::{Message, encoding as wire};
use prost_reflect::{FieldDescriptor, Kind as Type, MessageDescriptor};

use super::{
    field::Field,
    gaps::{self, Recorded},
    scalar, schema, upstream,
    warnings::Warner,
};
use crate::{
    model::Refusal,
    proto::{self as pb, object::Kind as Stated, object_ref::Kind},
    text::resembles,
};

/// The text fields that hold quantities.
const QUANTITIES: [&str; 15] = [
    "borrowingLimit",
    "lendingLimit",
    "weight",
    "requests",
    "limits",
    "overhead",
    "podFixed",
    "capacity",
    "allocatable",
    "nominalQuota",
    "min",
    "max",
    "default",
    "defaultRequest",
    "maxLimitRequestRatio",
];

/// The lists whose items a pod can be recorded without.
const DISPENSABLE: [&str; 3] = ["tolerations", "topologySpreadConstraints", "ports"];

const NOT_KNOWN: &str = "is not known to Berth, so the pod is recorded without it";

/// Where in an object a message is, which decides what becomes of the fields that it lacks.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Top,
    Declared,
    /// The spec of a pod that an API server has already accepted and that Berth only records. That server may be newer
    /// than Berth, and one such pod must not refuse a whole dump.
    Observed,
    /// Written by controllers, which may be newer than Berth.
    Status,
}

pub fn object(kind: Kind, root: &Field, warner: &mut Warner) -> Result<pb::Object, Refusal> {
    let unreadable = || root.invalid(format!("cannot be read as a {kind}"));
    let envelope = pb::pool().get_message_by_name("berth.v1.Object").ok_or_else(unreadable)?;
    // The members of Object are numbered as the kinds are.
    let member = envelope.get_field(i32::from(kind).unsigned_abs()).ok_or_else(unreadable)?;
    let Type::Message(descriptor) = member.kind() else { return Err(unreadable()) };

    let mut encoded = Vec::new();
    delimited(member.number(), &message(root, &descriptor, Part::Top, warner)?, &mut encoded);
    schema::check(kind, root)?;
    gaps::review(kind, root, warner)?;
    let mut object = pb::Object::decode(encoded.as_slice()).map_err(|_| unreadable())?;
    let pod_spec = match &mut object.kind {
        Some(Stated::Pod(pod)) => pod.spec.as_mut(),
        Some(Stated::Job(job)) => job.spec.as_mut().and_then(|spec| spec.template.as_mut()?.spec.as_mut()),
        _ => None,
    };
    // An API server adds a volume to every pod, which must not look like a change.
    pod_spec.into_iter().for_each(|spec| spec.volumes.retain(|volume| volume.persistent_volume_claim.is_some()));
    Ok(object)
}

/// The field that a manifest means by a name, which may be that of an older API version.
fn member(descriptor: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    descriptor.get_field_by_json_name(name).or_else(|| match (descriptor.full_name(), name) {
        ("berth.v1.ClusterQueue.Spec", "cohort") => descriptor.get_field_by_json_name("cohortName"),
        ("berth.v1.Cohort.Spec", "parent") => descriptor.get_field_by_json_name("parentName"),
        _ => None,
    })
}

fn message(
    source: &Field,
    descriptor: &MessageDescriptor,
    part: Part,
    warner: &mut Warner,
) -> Result<Vec<u8>, Refusal> {
    // By number. A key may be given twice with one value, and on the wire a second list would add to the first.
    let mut encoded = BTreeMap::new();
    let is_envelope = |name: &str| part == Part::Top && matches!(name, "apiVersion" | "kind" | "status");
    let mut has_others = false;
    for (name, field) in source.fields()? {
        let Some(member) = member(descriptor, name) else {
            if part == Part::Status {
                warn_if_misspelt(name, &field, descriptor, warner);
            } else {
                has_others |= !is_envelope(name);
            }
            continue;
        };
        if !field.is_null() {
            if member.json_name() != name && source.get(member.json_name()).is_stated() {
                return Err(field.invalid("is given under both its names"));
            }
            let part = match part {
                Part::Top if name == "status" => Part::Status,
                Part::Top if name == "spec" && descriptor.name() == "Pod" && is_observed(source) => Part::Observed,
                Part::Top => Part::Declared,
                Part::Declared | Part::Observed | Part::Status => part,
            };
            encoded.insert(member.number(), value(&field, &member, part, warner)?);
        }
    }
    if has_others {
        let is_read = |name: &str| is_envelope(name) || member(descriptor, name).is_some();
        match upstream::check(source, descriptor, &is_read) {
            Err(unknown) if part == Part::Observed => warner.warn_at(unknown.field, NOT_KNOWN),
            checked => checked?,
        }
    }
    Ok(Vec::from_iter(encoded.into_values()).concat())
}

/// Only an API server gives out a `uid`, so a field of such a pod that Berth does not know is no typo.
fn is_observed(pod: &Field) -> bool {
    pod.get("metadata").get("uid").is_stated() && Recorded::of(pod).is_some()
}

/// People write statuses too, and a node whose `allocatable` is misspelt has no limit.
fn warn_if_misspelt(name: &str, field: &Field, descriptor: &MessageDescriptor, warner: &mut Warner) {
    if let Some(meant) = descriptor.fields().find(|member| resembles(name, member.json_name())) {
        warner.warn(field, &format!("is not read; did you mean \"{}\"?", meant.json_name()));
    }
}

fn value(field: &Field, member: &FieldDescriptor, part: Part, warner: &mut Warner) -> Result<Vec<u8>, Refusal> {
    let mut encoded = Vec::new();
    if member.is_map() {
        let is_of_text = member.kind().as_message().is_none_or(|it| it.map_entry_value_field().kind() == Type::String);
        // An entry is a message, whose first field is the key and whose second is the value.
        let mut entry = Vec::new();
        for (key, value) in field.entries()? {
            entry.clear();
            delimited(1, key.as_bytes(), &mut entry);
            match is_of_text {
                true => delimited(2, text(&value, member)?.as_bytes(), &mut entry),
                false => wire::int32::encode(2, &scalar::integer(&value)?, &mut entry),
            }
            delimited(member.number(), &entry, &mut encoded);
        }
    } else if member.is_list() {
        for item in field.items()? {
            match single(&item, member, part, warner, &mut encoded) {
                Err(_) if part == Part::Observed && DISPENSABLE.contains(&member.json_name()) => {
                    warner.warn(&item, NOT_KNOWN)
                }
                written => written?,
            }
        }
    } else {
        single(field, member, part, warner, &mut encoded)?;
    }
    Ok(encoded)
}

/// If it fails, it has written nothing.
fn single(
    field: &Field,
    member: &FieldDescriptor,
    part: Part,
    warner: &mut Warner,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let number = member.number();
    match member.kind() {
        Type::String => delimited(number, text(field, member)?.as_bytes(), out),
        Type::Bool => wire::bool::encode(number, &scalar::boolean(field)?, out),
        Type::Int32 => wire::int32::encode(number, &scalar::integer(field)?, out),
        Type::Int64 => wire::int64::encode(number, &scalar::integer(field)?, out),
        Type::Enum(choices) => wire::int32::encode(number, &scalar::choice(field, &choices)?, out),
        Type::Message(descriptor) => match descriptor.full_name() {
            "google.protobuf.Timestamp" => wire::message::encode(number, &scalar::time(field)?, out),
            "google.protobuf.Value" => wire::message::encode(number, &scalar::integer_or_text(field)?, out),
            // A stray dash would otherwise be an empty predicate, which every cluster passes.
            _ if field.is_null() => return Err(field.is_not("a mapping")),
            _ => delimited(number, &message(field, &descriptor, part, warner)?, out),
        },
        _ => return Err(field.invalid("cannot be given in a manifest")),
    }
    Ok(())
}

fn text<'a>(field: &Field<'a>, member: &FieldDescriptor) -> Result<&'a str, Refusal> {
    match QUANTITIES.contains(&member.json_name()) {
        // A chart's unset value renders so, and Kubernetes reads it as a quantity of zero.
        true if field.is_null() => Ok("0"),
        true => scalar::number(field),
        false => field.text(),
    }
}

/// Writes a text or a message as a field.
fn delimited(number: u32, content: &[u8], out: &mut Vec<u8>) {
    out.reserve(wire::key_len(number) + wire::encoded_len_varint(content.len() as u64) + content.len());
    wire::encode_key(number, wire::WireType::LengthDelimited, out);
    wire::encode_varint(content.len() as u64, out);
    out.extend_from_slice(content);
}
