//! Seeded random objects: what is printed reads back the same, and no damage to it causes a panic.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind as Type, MapKey, MessageDescriptor, Value};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{manifest, try_read};
use crate::{
    manifest::{Wanted, patched, read_workload, to_manifest, to_yaml},
    model::Object,
    proto::{self as pb, object_ref::Kind},
};

/// Text that YAML is apt to take for something else.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", "web", "no", "on", "Y", "true", "null", "~", "1.10", "010", "0x1f", "1e3", "1_000", "12:30", ".inf", "-1",
    "2026-01-02", "<<", "=", "---", "...", "- ", "? ", ": ", " #", "&a ", "*a", "!x ", "!!str ", "|", ">", "%", "@", "'",
    "\"", "\\", "[", "]", "{", "}", ",", " ", "\t", "\n", "\n  ", "\r", "\0", "\u{1b}", "\u{7f}", "\u{85}", "\u{2028}",
    "\u{feff}", "\u{202e}", "é", "🚀", "99999999999999999999", "items", "List",
];

/// `CASES=1000000 cargo test manifest::tests::fuzz` searches further.
fn seeds(usual: u64) -> impl Iterator<Item = (u64, StdRng)> {
    let cases = std::env::var("CASES").map_or(usual, |cases| cases.parse().unwrap());
    (0..cases).map(|seed| (seed, StdRng::seed_from_u64(seed)))
}

fn text(random: &mut StdRng) -> String {
    (0..random.random_range(1..3)).map(|_| *AWKWARD.choose(random).unwrap()).collect()
}

fn object(random: &mut StdRng) -> pb::Object {
    let envelope = pb::pool().get_message_by_name("berth.v1.Object").unwrap();
    let member = envelope.get_field(*Kind::ALL.choose(random).unwrap() as u32).unwrap();
    let mut object = DynamicMessage::new(envelope);
    object.set_field(&member, single(&member, random));
    let mut object: pb::Object = object.transcode_to().unwrap();
    // Any other Job is skipped.
    if let Some(pb::object::Kind::Job(job)) = &mut object.kind {
        job.metadata.get_or_insert_default().labels.insert(crate::model::kueue::QUEUE_NAME.into(), "main".into());
    }
    object
}

fn message(descriptor: MessageDescriptor, random: &mut StdRng) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    match descriptor.full_name() {
        "google.protobuf.Timestamp" => {
            message.set_field_by_name("seconds", Value::I64(random.random_range(-1 << 32..1 << 37)));
            message.set_field_by_name("nanos", Value::I32(random.random_range(0..1_000_000_000)));
        }
        "google.protobuf.Value" if random.random() => {
            message.set_field_by_name("number_value", Value::F64(random.random::<i32>().into()));
        }
        "google.protobuf.Value" => message.set_field_by_name("string_value", Value::String(text(random))),
        _ => {
            for member in descriptor.fields() {
                // Only a volume that has a claim is kept.
                if random.random_bool(0.7) || member.name() == "persistent_volume_claim" {
                    message.set_field(&member, value(&member, random));
                }
            }
        }
    }
    message
}

fn value(member: &FieldDescriptor, random: &mut StdRng) -> Value {
    let count = 0..random.random_range(0..3);
    if let Some(entry) = member.kind().as_message().filter(|_| member.is_map()) {
        Value::Map(
            count.map(|_| (MapKey::String(text(random)), single(&entry.map_entry_value_field(), random))).collect(),
        )
    } else if member.is_list() {
        // An unspecified choice is absent, which an item of a list cannot be.
        Value::List(count.map(|_| single(member, random)).filter(|item| *item != Value::EnumNumber(0)).collect())
    } else {
        single(member, random)
    }
}

fn single(member: &FieldDescriptor, random: &mut StdRng) -> Value {
    match member.kind() {
        Type::String => Value::String(text(random)),
        Type::Bool => Value::Bool(random.random()),
        Type::Int32 => Value::I32(*[0, 1, -1, i32::MAX, i32::MIN].choose(random).unwrap()),
        Type::Int64 => Value::I64(*[0, 1, -1, i64::MAX, i64::MIN].choose(random).unwrap()),
        Type::Enum(choices) => Value::EnumNumber(choices.values().collect::<Vec<_>>().choose(random).unwrap().number()),
        Type::Message(descriptor) => Value::Message(message(descriptor, random)),
        other => panic!("the reader does not know {other:?}, the type of {}", member.full_name()),
    }
}

#[test]
fn any_object_reads_back_from_its_yaml_and_its_json() {
    for (seed, mut random) in seeds(1000) {
        let object = object(&mut random);
        let printed = to_manifest(&object);
        // The parser refuses a bare DEL, even in JSON.
        for text in [to_yaml(&printed), printed.to_string().replace('\u{7f}', r"\u007f")] {
            assert_eq!(manifest(&text).documents[0].object, object, "seed {seed}\n{text}");
        }
    }
}

#[test]
fn damaged_text_is_read_or_refused_in_one_clean_line() {
    let mut outcomes = [0, 0];
    for (seed, mut random) in seeds(2000) {
        let printed = to_manifest(&object(&mut random));
        let mut chars: Vec<char> =
            if random.random() { to_yaml(&printed) } else { format!("{printed:#}") }.chars().collect();
        for _ in 0..random.random_range(1..3) {
            let start = random.random_range(0..=chars.len());
            let end = chars.len().min(start + random.random_range(0..8));
            chars.splice(start..end, text(&mut random).chars());
        }
        let damaged: String = chars.into_iter().collect();

        let read = try_read(&damaged);
        outcomes[usize::from(read.is_ok())] += 1;
        let refusals = match read {
            Ok(read) => {
                read.documents.into_iter().filter_map(|document| Object::parse(document.object).err()).collect()
            }
            Err(refusal) => vec![refusal],
        };
        for refusal in refusals
            .into_iter()
            .chain(read_workload(&damaged, Wanted::ToAsk("")).err())
            .chain(patched(&damaged, "", "[]").err())
        {
            assert!(!refusal.to_string().contains(char::is_control), "seed {seed}: {refusal:?}");
        }
    }
    assert!(outcomes.iter().all(|count| *count > 100), "refused and read: {outcomes:?}");
}
