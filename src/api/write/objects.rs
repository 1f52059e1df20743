//! `Apply`, `Delete` and `Label`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Options, Simulation, Write};
use crate::{
    api::{
        Caller, diff,
        page::abridge,
        parse::{ParsedObjects, unnamed_file},
    },
    fleet::{Action, Changes, Outcome, Prune, Submission, Written},
    model::{Kind, Labels, Name, ObjectKey, Refusal, Revision, Within, check_key, check_namespace, limits},
    proto::{self as pb, apply_response::result},
    text::abridged,
};

pub fn apply(request: pb::ApplyRequest, caller: &Caller) -> Result<Write<pb::ApplyResponse>, Refusal> {
    let pb::ApplyRequest {
        objects,
        manifest,
        files,
        namespace,
        reason,
        dry_run,
        status_only,
        force,
        deletions,
        prune,
        partial,
        mirror,
    } = request;
    if status_only && (!deletions.is_empty() || prune.is_some() || partial || mirror) {
        return Err(Refusal::invalid("cannot go with deletions, prune, partial or mirror").within("statusOnly"));
    }
    if partial && prune.is_some() {
        return Err(Refusal::invalid("cannot go with prune, which would delete what is refused").within("partial"));
    }
    let files: Vec<_> = unnamed_file(manifest).into_iter().chain(files).collect();
    let ParsedObjects { submissions, warnings, skipped, empty_file, refused } =
        ParsedObjects::read(objects, &files, &namespace, partial)?;
    for submission in &submissions {
        let allowed = caller.scope.check(&submission.object.key().namespace).within("metadata");
        allowed.map_err(|refusal| refusal.from_origin(&submission.origin))?;
    }
    let prune = prune.map(|selector| parse_prune(&selector, &submissions, empty_file, &namespace, caller));
    let (deletions, prune) = (parse_deletions(&deletions, caller)?, prune.transpose().within("prune")?);
    let action = match status_only {
        true => Action::Report(submissions),
        false => Action::Apply(Changes { submissions, deletions, prune, is_partial: partial, is_mirror: mirror }),
    };
    Write::new(action, Options { reason, dry_run, force }, caller, move |outcome: Outcome, simulation: Simulation| {
        let count = |wanted| outcome.written.iter().filter(|(_, written, _)| *written == wanted).count() as u32;
        let late = outcome.refused.iter().map(|(key, refusal)| to_refusal(key.to_message(), refusal));
        let refusals = refused.iter().map(|(object, refusal)| to_refusal(object.clone(), refusal)).chain(late);
        let mut size_limit = simulation.size_limit();
        let (refusals, deleted) = (size_limit.fill(refusals), size_limit.fill(deleted(&outcome)));
        let results = size_limit.fill(results(&outcome));
        pb::ApplyResponse {
            refusals,
            refused: (refused.len() + outcome.refused.len()) as u32,
            deleted,
            deleted_count: count(Written::Deleted),
            results,
            created: count(Written::Created),
            configured: count(Written::Changed),
            unchanged: count(Written::Unchanged),
            skipped: skipped.clone(),
            warnings: abridge([warnings.clone(), outcome.warnings].concat()),
            forecast: simulation.forecast,
            revision: outcome.revision.0,
            disruption: Some(outcome.disruption),
        }
    })
}

/// Whatever a failed export leaves must not be taken for the wish to delete everything.
fn parse_prune(
    selector: &str,
    submissions: &[Submission],
    empty_file: Option<String>,
    namespace: &str,
    caller: &Caller,
) -> Result<Prune, Refusal> {
    if selector.trim().is_empty() {
        return Err(Refusal::invalid("needs a selector"));
    }
    if submissions.is_empty() {
        return Err(Refusal::invalid("the input holds no object, so everything that matches would be deleted"));
    }
    if let Some(file) = empty_file {
        let message = "the file is empty, so whatever it held would be deleted; remove it if that is meant";
        return Err(Refusal::invalid(message).from_origin(file));
    }
    let keys = || submissions.iter().map(|submission| submission.object.key());
    let mut namespaces: BTreeSet<Name> = keys().map(|key| key.namespace.clone()).filter(|it| !it.is_empty()).collect();
    if !namespace.is_empty() {
        check_namespace(namespace).and_then(|()| caller.scope.check(namespace))?;
        namespaces.insert(namespace.into());
    }
    let kinds = Kind::ALL.into_iter().filter(|kind| kind.is_namespaced());
    let mut within: BTreeSet<_> = kinds.flat_map(|kind| namespaces.iter().map(move |it| (kind, it.clone()))).collect();
    within.extend(keys().filter(|key| !key.kind.is_namespaced()).map(|key| (key.kind, Name::default())));
    within.retain(|(kind, _)| kind.is_workload() || !caller.writes_only_workloads);
    Ok(Prune { selector: selector.parse()?, within })
}

fn results(outcome: &Outcome) -> impl Iterator<Item = pb::apply_response::Result> {
    outcome.written.iter().filter_map(|(key, written, revision)| {
        let result = match written {
            Written::Created => result::Outcome::Created,
            Written::Changed => result::Outcome::Configured,
            Written::Unchanged => result::Outcome::Unchanged,
            Written::Deleted => return None,
        };
        let fields = outcome.edited.get(key).map(|[old, new]| diff::fields(&old.to_message(), &new.to_message()));
        Some(pb::apply_response::Result {
            object: Some(key.to_message()),
            outcome: result.into(),
            revision: revision.0,
            fields: fields.unwrap_or_default(),
        })
    })
}

fn deleted(outcome: &Outcome) -> impl Iterator<Item = pb::ObjectRef> + Clone {
    outcome.written.iter().filter(|(_, written, _)| *written == Written::Deleted).map(|(key, ..)| key.to_message())
}

fn to_refusal(object: pb::ObjectRef, refusal: &Refusal) -> pb::apply_response::Refusal {
    const MAX_TEXT_BYTES: usize = 512;
    let [field, message] = [&refusal.field, &refusal.message].map(|text| abridged(text, MAX_TEXT_BYTES));
    pb::apply_response::Refusal { object: Some(object), reason: refusal.class.reason().into(), field, message }
}

fn parse_deletions(deletions: &[pb::Deletion], caller: &Caller) -> Result<Vec<(ObjectKey, Option<Revision>)>, Refusal> {
    Refusal::past_limit(deletions.len(), limits::OBJECTS_PER_WRITE).within("deletions")?;
    let parse = |(index, pb::Deletion { object, expected_revision }): (usize, &pb::Deletion)| {
        let key = object.as_ref().ok_or_else(Refusal::required).and_then(ObjectKey::parse);
        let key = key.and_then(|key| caller.scope.check_key(key)).within(format_args!("deletions[{index}].object"))?;
        Ok((key, expected_revision.map(Revision)))
    };
    deletions.iter().enumerate().map(parse).collect()
}

pub fn delete(request: pb::DeleteRequest, caller: &Caller) -> Result<Write<pb::DeleteResponse>, Refusal> {
    let pb::DeleteRequest { deletions, reason, dry_run, force } = request;
    let action = Action::Delete(parse_deletions(&deletions, caller)?);
    Write::new(action, Options { reason, dry_run, force }, caller, |outcome: Outcome, simulation: Simulation| {
        let listed = simulation.size_limit().fill(deleted(&outcome));
        let omitted = (deleted(&outcome).count() - listed.len()) as u32;
        pb::DeleteResponse {
            omitted,
            deleted: listed,
            disruption: Some(outcome.disruption),
            warnings: abridge(outcome.warnings),
            forecast: simulation.forecast,
            revision: outcome.revision.0,
        }
    })
}

pub fn label(request: pb::LabelRequest, caller: &Caller) -> Result<Write<pb::LabelResponse>, Refusal> {
    let pb::LabelRequest { objects, set, remove, reason, dry_run, force } = request;
    if objects.is_empty() {
        return Err(Refusal::required().within("objects"));
    }
    Refusal::past_limit(objects.len(), limits::OBJECTS_PER_WRITE).within("objects")?;
    Refusal::past_limit(remove.len(), limits::LABELS).within("remove")?;
    // A small request must not grow into more than one `Apply` could bring.
    let added_bytes = objects.len() * set.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
    if added_bytes > limits::LABEL_BYTES_PER_WRITE {
        let limit = limits::LABEL_BYTES_PER_WRITE >> 20;
        return Err(Refusal::too_large(format!("would add more than {limit} MiB to all the objects")).within("set"));
    }
    Labels::check(&set).within("set")?;
    let mut labels: BTreeMap<_, _> = set.into_iter().map(|(key, value)| (key, Some(value))).collect();
    for key in remove {
        check_key(&key).within("remove")?;
        if labels.insert(key.clone(), None).flatten().is_some() {
            return Err(Refusal::invalid(format!("{key} is also set")).within("remove"));
        }
    }
    let parse = |(index, object)| {
        ObjectKey::parse(object).and_then(|key| caller.scope.check_key(key)).within(format_args!("objects[{index}]"))
    };
    let action = Action::Label(objects.iter().enumerate().map(parse).collect::<Result<_, _>>()?, labels);
    Write::new(action, Options { reason, dry_run, force }, caller, |outcome: Outcome, simulation: Simulation| {
        let results = simulation.size_limit().fill(results(&outcome));
        pb::LabelResponse {
            results,
            disruption: Some(outcome.disruption),
            warnings: abridge(outcome.warnings),
            forecast: simulation.forecast,
            revision: outcome.revision.0,
        }
    })
}
