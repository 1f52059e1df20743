//! Manifests in YAML or JSON, as Kubernetes, Open Cluster Management and Kueue write them, to messages and back.
//!
//! The messages have the shape of the manifests, so one reader driven by their descriptors serves every kind. A field
//! that a message lacks is either upstream's (`upstream`), and then perhaps a constraint that Berth cannot honour
//! (`gaps`), or a mistake. Whether a value that Berth keeps is valid is for the model to say, and `schema` checks the
//! others.

mod convert;
mod field;
mod gaps;
mod helm;
mod items;
mod kinds;
mod kubernetes;
mod patch;
mod print;
mod scalar;
mod schema;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod upstream;
mod warnings;
mod workload;

use std::collections::BTreeMap;

#[cfg(feature = "bridge")]
pub use patch::parse_json;
pub use patch::patched;
pub use print::{to_manifest, to_yaml};
pub use workload::{ParsedWorkload, Wanted, read_workload, workload_names};

use self::{kinds::Identity, syntax::InputUsage, warnings::Warnings};
use crate::{
    model::Refusal,
    proto::{self as pb, object_ref::Kind},
    text::excerpt,
};

/// Further foreign kinds are counted together, so that the count fits any answer.
const MAX_SKIPPED_KINDS: usize = 100;

#[derive(Debug, Default)]
pub struct Manifest {
    pub documents: Vec<Document>,
    /// The documents that are not Berth's, counted by kind.
    pub skipped: BTreeMap<String, u32>,
    /// Warnings of what gave no object though it may have been meant to: empty files, and Helm's tests.
    pub omissions: Vec<String>,
    /// The first file that held no object of any kind, not even in a list.
    pub empty_file: Option<String>,
    /// Warnings about the objects' fields.
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub struct Document {
    /// Its namespace is as stated, so perhaps empty.
    pub object: pb::Object,
    /// Where it was, such as "fleet.yaml, document 2".
    pub origin: String,
}

/// Reads every object of Berth's kinds, in order. The limits apply to all the files together.
pub fn read(files: &[pb::File]) -> Result<Manifest, Refusal> {
    let mut usage = InputUsage::for_bytes(files.iter().map(|file| file.text.len()).sum())?;
    let mut documents = Vec::new();
    let mut skipped = BTreeMap::new();
    let mut warnings = Warnings::default();
    let mut empty_files = Vec::new();
    let mut helm_tests = Vec::new();
    let mut empty_file = None;
    for file in files {
        let mut is_empty = true;
        let stated = items::for_each(&file.name, &file.text, &mut usage, &mut |item| {
            is_empty = false;
            match if item.is_queued_job() { Identity::Berth(Kind::Job) } else { item.identity.clone() } {
                Identity::Berth(Kind::Pod) if helm::is_test(&item.root()) => {
                    count(&mut skipped, "Helm test hook");
                    helm_tests.push(format!("Pod/{}", excerpt(&item.name())));
                }
                Identity::Berth(kind) => {
                    let object = convert::object(kind, &item.root(), &mut warnings.about(&item.origin))?;
                    if kind == Kind::Pod {
                        helm::warn_if_hook(&item.root(), &mut warnings.about(&item.origin));
                    }
                    documents.push(Document { object, origin: item.origin });
                }
                Identity::Template(owner) => count(&mut skipped, owner.kind),
                Identity::Foreign(kind) => count(&mut skipped, &kind),
            }
            Ok(())
        })?;
        empty_file = empty_file.or_else(|| is_empty.then(|| items::file_name(&file.name)));
        // A failed export leaves such a file. If it is the only one, the answer already says that there was nothing.
        if stated == 0 && files.len() > 1 {
            empty_files.push(format!("{}: is empty", items::file_name(&file.name)));
        }
    }
    let omissions = empty_files.into_iter().chain(helm::skipped_tests(&helm_tests)).collect();
    Ok(Manifest { documents, skipped, omissions, empty_file, warnings: warnings.into_lines() })
}

fn count(skipped: &mut BTreeMap<String, u32>, kind: &str) {
    let has_room = skipped.len() < MAX_SKIPPED_KINDS || skipped.contains_key(kind);
    *skipped.entry(if has_room { kind } else { "other" }.to_owned()).or_default() += 1;
}

/// A file's bytes as text: UTF-8, or UTF-16 with a byte-order mark.
pub fn text(bytes: &[u8]) -> Result<String, Refusal> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(Refusal::invalid(format!("is not valid {}; save it as UTF-8", encoding.name()))),
    }
}
