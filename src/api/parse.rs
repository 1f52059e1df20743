//! The objects in a request, from messages and from manifests alike.

use std::collections::BTreeMap;

use prost::Message;

use super::schema;
use crate::{
    fleet::Submission,
    manifest,
    model::{Object, ObjectKey, Refusal, Revision, Within, limits},
    proto as pb,
    text::abridged,
};

#[derive(Default)]
pub struct ParsedObjects {
    pub submissions: Vec<Submission>,
    pub warnings: Vec<String>,
    /// Documents that are not Berth's, counted by kind.
    pub skipped: BTreeMap<String, u32>,
    /// The first file that held no object.
    pub empty_file: Option<String>,
    /// Empty unless the write is partial.
    pub refused: Vec<(pb::ObjectRef, Refusal)>,
}

impl ParsedObjects {
    /// `namespace` is for the objects that state none.
    pub fn read(
        objects: Vec<pb::Object>,
        files: &[pb::File],
        namespace: &str,
        is_partial: bool,
    ) -> Result<Self, Refusal> {
        let manifest::Manifest { documents, skipped, omissions, empty_file, warnings } = manifest::read(files)?;
        let mut warnings = [omissions, warnings].concat();
        Refusal::past_limit(objects.len() + documents.len(), limits::OBJECTS_PER_WRITE).within("objects")?;
        let listed = objects.into_iter().enumerate().map(|(index, object)| (object, format!("objects[{index}]")));
        let read = documents.into_iter().map(|document| (document.object, document.origin));

        // As with kubectl, the last statement of an object stands.
        let mut submissions = Vec::<Submission>::new();
        let mut positions = BTreeMap::new();
        let mut refused = Vec::new();
        let mut tally = schema::Tally::default();
        for (object, origin) in listed.chain(read) {
            tally.add_message(&object, &origin);
            let named = is_partial.then(|| reference(&object, namespace));
            let later = match (submit(object, namespace, origin), named) {
                (Err(refusal), Some(named)) => {
                    refused.push((named, refusal));
                    continue;
                }
                (submitted, _) => submitted?,
            };
            tally.add_object(&later.object)?;
            let position = *positions.entry(later.object.key().clone()).or_insert(submissions.len());
            match submissions.get_mut(position) {
                None => submissions.push(later),
                Some(earlier) => {
                    if earlier.object != later.object {
                        warnings.push(format!(
                            "{}: {} is stated again, which replaces {}",
                            later.origin,
                            later.object.key(),
                            earlier.origin
                        ));
                    }
                    *earlier = Submission { expected: later.expected.or(earlier.expected), ..later };
                }
            }
        }
        warnings.extend(tally.warning());
        Ok(Self { submissions, warnings, skipped, empty_file, refused })
    }
}

/// Names an object that may be invalid, even in its name.
fn reference(object: &pb::Object, namespace: &str) -> pb::ObjectRef {
    const MAX_NAME_BYTES: usize = 256;
    let (stated, name) = object.metadata().map_or(("", ""), |metadata| (&metadata.namespace, &metadata.name));
    let namespace = if stated.is_empty() { namespace } else { stated };
    let namespace = ObjectKey::namespace_of(object.kind(), namespace).unwrap_or(namespace);
    let [namespace, name] = [namespace, name].map(|text| abridged(text, MAX_NAME_BYTES));
    pb::ObjectRef { kind: object.kind().into(), namespace, name }
}

pub fn submit(mut message: pb::Object, namespace: &str, origin: String) -> Result<Submission, Refusal> {
    let expected = message.expected_revision.map(Revision);
    let parse = || {
        if let Some(metadata) = message.metadata_mut() {
            default_namespace(metadata, namespace);
            if metadata.name.is_empty() && !metadata.generate_name.is_empty() {
                return Err(
                    Refusal::invalid("is required: only Place makes a name from generateName").within("metadata.name")
                );
            }
        }
        check_size(&message)?;
        schema::check(&message)?;
        let object = Object::parse(message)?;
        schema::check_pattern_bytes(&object).map(|()| object)
    };
    match parse() {
        Ok(object) => Ok(Submission { object, expected, origin }),
        Err(refusal) => Err(refusal.from_origin(origin)),
    }
}

pub fn default_namespace(metadata: &mut pb::ObjectMeta, namespace: &str) {
    if metadata.namespace.is_empty() {
        metadata.namespace = namespace.into();
    }
}

pub fn check_size(object: &impl Message) -> Result<(), Refusal> {
    match object.encoded_len() {
        ..=limits::OBJECT_BYTES => Ok(()),
        size => {
            Err(Refusal::too_large(format!("the object is {size} bytes, and the limit is {}", limits::OBJECT_BYTES)))
        }
    }
}

/// A request's text as a file, which has no name.
pub fn unnamed_file(text: String) -> Option<pb::File> {
    (!text.is_empty()).then(|| pb::File { name: String::new(), text })
}

/// The one workload of a request, as a message.
pub fn stated(object: impl Into<pb::Object>, workload_name: &str) -> Result<manifest::ParsedWorkload, Refusal> {
    if !workload_name.is_empty() {
        return Err(Refusal::invalid("picks from a manifest, and the workload is a message").within("workloadName"));
    }
    Ok(manifest::ParsedWorkload { object: object.into(), warnings: vec![], path: "" })
}

pub fn no_workload() -> Refusal {
    Refusal::invalid("is required: give the workload as a message or as a manifest").within("workload")
}
