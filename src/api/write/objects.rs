//! `Apply` and `Delete`.

use super::{Options, Simulation, Write};
use crate::{
    api::{
        Caller,
        page::abridge,
        parse::{ParsedObjects, unnamed_file},
    },
    fleet::{Action, Outcome, Written},
    model::{ObjectKey, Refusal, Revision, Within, limits},
    proto::{self as pb, apply_response::result},
};

pub fn apply(request: pb::ApplyRequest, caller: &Caller) -> Result<Write<pb::ApplyResponse>, Refusal> {
    let pb::ApplyRequest { objects, manifest, files, namespace, reason, dry_run, status_only, force } = request;
    let files: Vec<_> = unnamed_file(manifest).into_iter().chain(files).collect();
    let ParsedObjects { submissions, warnings, skipped } = ParsedObjects::read(objects, &files, &namespace)?;
    for submission in &submissions {
        let allowed = caller.scope.check(&submission.object.key().namespace).within("metadata");
        allowed.map_err(|refusal| refusal.from_origin(&submission.origin))?;
    }
    let action = if status_only { Action::Report(submissions) } else { Action::Apply(submissions) };
    Write::new(action, Options { reason, dry_run, force }, caller, move |outcome: Outcome, simulation: Simulation| {
        let count = |wanted| outcome.written.iter().filter(|(_, written, _)| *written == wanted).count() as u32;
        pb::ApplyResponse {
            results: simulation.size_limit().fill(outcome.written.iter().map(to_result)),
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

fn to_result((key, written, revision): &(ObjectKey, Written, Revision)) -> pb::apply_response::Result {
    let outcome = match written {
        Written::Created => result::Outcome::Created,
        Written::Changed | Written::Deleted => result::Outcome::Configured,
        Written::Unchanged => result::Outcome::Unchanged,
    };
    pb::apply_response::Result { object: Some(key.to_message()), outcome: outcome.into(), revision: revision.0 }
}

pub fn delete(request: pb::DeleteRequest, caller: &Caller) -> Result<Write<pb::DeleteResponse>, Refusal> {
    let pb::DeleteRequest { deletions, reason, dry_run, force } = request;
    Refusal::past_limit(deletions.len(), limits::OBJECTS_PER_WRITE).within("deletions")?;
    let parse = |(index, pb::Deletion { object, expected_revision }): (usize, &pb::Deletion)| {
        let key = object.as_ref().ok_or_else(Refusal::required).and_then(ObjectKey::parse);
        let key = key.and_then(|key| caller.scope.check_key(key)).within(format_args!("deletions[{index}].object"))?;
        Ok((key, expected_revision.map(Revision)))
    };
    let action = Action::Delete(deletions.iter().enumerate().map(parse).collect::<Result<_, Refusal>>()?);
    Write::new(action, Options { reason, dry_run, force }, caller, |outcome: Outcome, simulation: Simulation| {
        let all = outcome.written.iter().filter(|(_, written, _)| *written == Written::Deleted);
        let deleted = simulation.size_limit().fill(all.clone().map(|(key, ..)| key.to_message()));
        pb::DeleteResponse {
            omitted: (all.count() - deleted.len()) as u32,
            deleted,
            disruption: Some(outcome.disruption),
            warnings: abridge(outcome.warnings),
            forecast: simulation.forecast,
            revision: outcome.revision.0,
        }
    })
}
