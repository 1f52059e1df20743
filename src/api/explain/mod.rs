//! `Explain`: why a workload has the targets that it has. It runs the query that decides, so it cannot disagree.

mod funnel;
mod upcoming;
mod verdicts;

use std::borrow::Cow;

use self::verdicts::Verdicts;
use super::{View, queue_status::queue_position};
use crate::{
    fleet::{Action, Batch, Command, Evaluation, Fleet, Note, Submission, Workload, fresh_difference},
    model::{Body, Object, Refusal, TargetKind, Within, WorkloadKey, check_subdomain},
    proto::{self as pb, explain_response::Difference, stored::Delta},
};

pub fn explain(view: &View<'_>, request: &pb::ExplainRequest) -> Result<pb::ExplainResponse, Refusal> {
    let pb::ExplainRequest { namespace, name, target, limit, min_revision: _ } = request;
    let key = WorkloadKey::parse(namespace, name)?;
    view.scope.check(&key.namespace)?;
    let not_found = || Refusal::not_found(format!("there is no placement, pod or Job named {key}"));
    let object = &view.fleet.workload(&key).ok_or_else(not_found)?.object;
    let fleet = with_decision(view, object)?;
    let decision = fleet.decision(&key).ok_or_else(not_found)?;
    let workload = match object.body() {
        Body::Placement(placement) => Workload::Placement(placement),
        Body::Pod(pod) => Workload::Pod(pod),
        _ => return Err(not_found()),
    };

    let may_name = |namespace: &str| view.scope.allows(namespace);
    let mut evaluation = Evaluation::new(&fleet, &key, workload, target, view.now);
    evaluation.may_name = &may_name;
    let query = evaluation.query();
    let filtered = query.filter(&evaluation.among);
    let rejected = &evaluation.among - filtered.feasible();
    let all_verdicts = Verdicts::new(&query, decision, filtered.feasible());
    let verdicts = if target.is_empty() {
        all_verdicts.list(&rejected, *limit)
    } else {
        check_subdomain(target).within("target")?;
        let kind = TargetKind::hosting(object.key().kind);
        vec![
            all_verdicts
                .of(target)
                .ok_or_else(|| Refusal::not_found(format!("there is no {kind} named {target}")).within("target"))?,
        ]
    };
    let fresh =
        object.placement().map(|_| Delta { targets: fresh_difference(&fleet, &key, view.now), ..Delta::default() });
    Ok(pb::ExplainResponse {
        decision: Some(view.scope.redacted(decision.to_message(&key))),
        targets: evaluation.among.len() as u32,
        funnel: funnel::stages(&query, &evaluation.among, &rejected),
        omitted: if target.is_empty() {
            (evaluation.among.len() as u32).saturating_sub(verdicts.len() as u32)
        } else {
            0
        },
        verdicts,
        runner_up: all_verdicts.runner_up(),
        upcoming: upcoming::list(&fleet, &evaluation, &query, decision, &rejected),
        fresh: fresh
            .map(|delta| Difference { added: delta.added(), removed: delta.removed() })
            .filter(|it| *it != Difference::default()),
        queue: queue_position(&fleet, &key, view.now),
        time: Some(view.now.to_message()),
        revision: view.revision(),
        stale: view.stale,
    })
}

/// A workload in a snapshot or in the backlog has not been decided yet, so it is decided on a copy.
fn with_decision<'a>(view: &View<'a>, workload: &Object) -> Result<Cow<'a, Fleet>, Refusal> {
    let decision = view.fleet.decision(&workload.key().workload());
    if decision.is_some_and(|decision| !decision.is_imported() || workload.pod().is_some()) {
        return Ok(Cow::Borrowed(view.fleet));
    }
    let mut batch = Batch::unhurried(view.fleet.clone(), view.now);
    let submission = Submission { object: workload.clone(), expected: None, origin: String::new() };
    batch.simulate(&Command { action: Action::Place(submission), note: Note::default() })?;
    Ok(Cow::Owned(batch.finish().0))
}
