//! The one workload that a question is about.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{
    convert,
    field::Field,
    gaps,
    items::{self, RawObject},
    kinds::{Identity, PodOwner},
    kubernetes::{self, NONE_READ},
    syntax::InputUsage,
    warnings::{Warner, Warnings},
};
use crate::{
    model::{Refusal, kueue},
    proto::{self as pb, object_ref::Kind},
};

#[derive(Debug)]
pub struct ParsedWorkload {
    /// A pod or a placement.
    pub object: pb::Object,
    pub warnings: Vec<String>,
    /// Where the object is in the user's manifest: empty, or a path such as `spec.template`.
    pub path: &'static str,
}

/// Reads exactly one pod or placement. With `templates`, a Deployment, a Job or the like stands for its pod template.
pub fn read_workload(text: &str, templates: bool) -> Result<ParsedWorkload, Refusal> {
    let Found { item, owner, kind, skipped } = find(text, templates)?;
    let mut warnings = Warnings::default();
    let object = match owner {
        Some(owner) => pod_of(owner, &item.root(), &mut warnings.about("")),
        None => convert::object(kind, &item.root(), &mut warnings.about("")),
    };
    let object = object.map_err(|refusal| refusal.from_origin(&item.origin))?;
    let mut warnings = warnings.into_lines();
    if !skipped.is_empty() {
        warnings.push(format!("skipped what is not the workload: {}", skipped.join(", ")));
    }
    Ok(ParsedWorkload { object, warnings, path: owner.map_or("", |owner| owner.template) })
}

pub struct Found<'a> {
    pub item: RawObject<'a>,
    /// Set if the workload is the item's pod template.
    pub owner: Option<&'static PodOwner>,
    kind: Kind,
    /// Counts and kinds, as in "2 Service".
    skipped: Vec<String>,
}

pub fn find(text: &str, templates: bool) -> Result<Found<'_>, Refusal> {
    let mut found = None;
    let mut skipped = Default::default();
    items::for_each("", text, &mut InputUsage::for_bytes(text.len())?, &mut |item| {
        let (kind, owner) = match &item.identity {
            Identity::Berth(kind @ (Kind::Pod | Kind::Placement)) => (*kind, None),
            Identity::Template(owner) if templates => (Kind::Pod, Some(*owner)),
            Identity::Template(owner) => {
                let message = format!("a {} cannot be placed, only asked about; place its pods", owner.kind);
                return Err(Refusal::invalid(message).within("kind"));
            }
            // It could change the answer, so it cannot just be passed over.
            Identity::Berth(kind) => {
                return Err(Refusal::invalid(format!("{kind} is not a workload; apply it first")).within("kind"));
            }
            Identity::Foreign(kind) => {
                super::count(&mut skipped, kind);
                return Ok(());
            }
        };
        match found.replace((item, owner, kind)) {
            Some(_) => Err(Refusal::invalid("is a second workload; give one at a time")),
            None => Ok(()),
        }
    })?;
    let skipped: Vec<_> = skipped.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    match found {
        Some((item, owner, kind)) => Ok(Found { item, owner, kind, skipped }),
        None if skipped.is_empty() => Err(Refusal::invalid("the manifest is empty; give a Pod or a Placement")),
        None => Err(Refusal::invalid(format!("the manifest has no Pod or Placement, only {}", skipped.join(", ")))),
    }
}

fn pod_of(owner: &PodOwner, root: &Field, warner: &mut Warner) -> Result<pb::Object, Refusal> {
    root.allow_only(&["apiVersion", "kind", "metadata", "spec", "status"])?;
    let (metadata, spec) = (root.get("metadata"), root.get("spec"));
    kubernetes::check::<ObjectMeta>(&metadata, NONE_READ)?;
    // This is what finds a nodeSelector that is indented as if it were the Deployment's.
    (owner.check_spec)(&spec, NONE_READ)?;

    let mut object = template(root, owner.template, warner)?;
    let claims = spec.get("volumeClaimTemplates");
    if gaps::is_stated(&claims) {
        warner.warn(&claims, gaps::VOLUMES);
    }
    if let Some(pb::object::Kind::Pod(pod)) = &mut object.kind {
        // The pod that would be made is a new one in its owner's namespace, whatever the template says.
        let pod = pod.metadata.get_or_insert_default();
        pod.name.clear();
        let labels = metadata.get("labels");
        let queue = labels.get(kueue::QUEUE_NAME);
        if gaps::is_stated(&queue) && !pod.labels.contains_key(kueue::QUEUE_NAME) {
            warner.warn(&queue, "is ignored: Berth queues pods one by one, by the labels of their template");
        }
        metadata.get("namespace").text()?.clone_into(&mut pod.namespace);
    }
    Ok(object)
}

fn template(field: &Field, path: &str, warner: &mut Warner) -> Result<pb::Object, Refusal> {
    if field.is_null() {
        return Err(field.invalid("is missing"));
    }
    if path.is_empty() {
        return convert::object(Kind::Pod, field, warner);
    }
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    template(&field.get(name), rest, warner)
}
