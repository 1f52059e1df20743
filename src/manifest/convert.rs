//! A tree to a message, by the message's descriptor.

use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind as Type, MapKey, MessageDescriptor, Value};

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

    let mut object = DynamicMessage::new(envelope);
    object.set_field(&member, Value::Message(message(root, &descriptor, Part::Top, warner)?));
    schema::check(kind, root)?;
    gaps::review(kind, root, warner)?;
    let mut object: pb::Object = object.transcode_to().map_err(|_| unreadable())?;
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
) -> Result<DynamicMessage, Refusal> {
    let mut message = DynamicMessage::new(descriptor.clone());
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
            message.set_field(&member, value(&field, &member, part, warner)?);
        }
    }
    if has_others {
        let is_read = |name: &str| is_envelope(name) || member(descriptor, name).is_some();
        match upstream::check(source, descriptor, &is_read) {
            Err(unknown) if part == Part::Observed => warner.warn_at(unknown.field, NOT_KNOWN),
            checked => checked?,
        }
    }
    Ok(message)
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

fn value(field: &Field, member: &FieldDescriptor, part: Part, warner: &mut Warner) -> Result<Value, Refusal> {
    if member.is_map() {
        let is_of_text = member.kind().as_message().is_none_or(|it| it.map_entry_value_field().kind() == Type::String);
        let read =
            |value: &Field| if is_of_text { text(value, member) } else { scalar::integer(value).map(Value::I32) };
        let entry = |(key, value): (&str, Field)| Ok((MapKey::String(key.to_owned()), read(&value)?));
        field.entries()?.map(entry).collect::<Result<_, _>>().map(Value::Map)
    } else if part == Part::Observed && DISPENSABLE.contains(&member.json_name()) {
        let mut items = Vec::new();
        for item in field.items()? {
            match single(&item, member, part, warner) {
                Ok(item) => items.push(item),
                Err(_) => warner.warn(&item, NOT_KNOWN),
            }
        }
        Ok(Value::List(items))
    } else if member.is_list() {
        field.items()?.map(|item| single(&item, member, part, warner)).collect::<Result<_, _>>().map(Value::List)
    } else {
        single(field, member, part, warner)
    }
}

fn single(field: &Field, member: &FieldDescriptor, part: Part, warner: &mut Warner) -> Result<Value, Refusal> {
    match member.kind() {
        Type::String => text(field, member),
        Type::Bool => scalar::boolean(field).map(Value::Bool),
        Type::Int32 => scalar::integer(field).map(Value::I32),
        Type::Int64 => scalar::integer(field).map(Value::I64),
        Type::Enum(choices) => scalar::choice(field, &choices).map(Value::EnumNumber),
        Type::Message(descriptor) => match descriptor.full_name() {
            "google.protobuf.Timestamp" => well_known(field, descriptor, &scalar::time(field)?),
            "google.protobuf.Value" => well_known(field, descriptor, &scalar::integer_or_text(field)?),
            // A stray dash would otherwise be an empty predicate, which every cluster passes.
            _ if field.is_null() => Err(field.is_not("a mapping")),
            _ => message(field, &descriptor, part, warner).map(Value::Message),
        },
        _ => Err(field.invalid("cannot be given in a manifest")),
    }
}

fn text(field: &Field, member: &FieldDescriptor) -> Result<Value, Refusal> {
    let text = match QUANTITIES.contains(&member.json_name()) {
        // A chart's unset value renders so, and Kubernetes reads it as a quantity of zero.
        true if field.is_null() => "0",
        true => scalar::number(field)?,
        false => field.text()?,
    };
    Ok(Value::String(text.to_owned()))
}

fn well_known(field: &Field, descriptor: MessageDescriptor, value: &impl Message) -> Result<Value, Refusal> {
    let message = DynamicMessage::decode(descriptor, value.encode_to_vec().as_slice());
    message.map(Value::Message).map_err(|error| field.invalid(error.to_string()))
}
