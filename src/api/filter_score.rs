//! `Filter` and `Score`: one workload, stored or not, against the fleet's targets or the caller's own.

use std::sync::Arc;

use super::{
    View,
    admit::run_admission,
    page::{ANSWER_BYTES, SizeLimit, abridge},
    parse::{ParsedObjects, check_size, default_namespace, no_workload, stated, unnamed_file},
    schema,
};
use crate::{
    fleet::{Evaluation, Workload},
    manifest::{self, Wanted},
    model::{Kind, ObjectKey, Placement, Pod, Refusal, Target, TargetKind, Within, WorkloadKey},
    proto::{self as pb, filter_request, object::Kind as Stated, score_request},
    schedule::{Rejection, Slots},
};

pub fn filter(view: &View<'_>, request: &pb::FilterRequest) -> Result<pb::FilterResponse, Refusal> {
    let pb::FilterRequest { workload, namespace, candidates, workload_name, min_revision: _ } = request;
    let workload = match workload.as_ref().ok_or_else(no_workload)? {
        filter_request::Workload::Placement(placement) => stated(placement.clone(), workload_name)?,
        filter_request::Workload::Pod(pod) => stated(pod.clone(), workload_name)?,
        filter_request::Workload::Manifest(text) => manifest::read_workload(text, Wanted::ToAsk(workload_name))?,
    };
    let parsed = ParsedRequest::read(view, workload, namespace, candidates.as_ref())?;
    let may_name = |namespace: &str| view.scope.allows(namespace);
    let mut evaluation = parsed.evaluation(view);
    evaluation.may_name = &may_name;
    let query = evaluation.query();
    let targets = query.context.targets;
    let filtered = query.filter(&evaluation.among);

    let mut size_limit = SizeLimit(ANSWER_BYTES);
    let feasible = targets.in_name_order(filtered.feasible()).into_iter().map(|(_, target)| target.name.to_string());
    let feasible = size_limit.fill(feasible);
    let losers = &evaluation.among - filtered.feasible();
    let rejected = size_limit.fill(targets.in_name_order(&losers).into_iter().map(|(slot, target)| {
        pb::filter_response::Rejected {
            target: target.name.to_string(),
            reasons: query.reasons(slot, target).iter().map(Rejection::to_message).collect(),
        }
    }));
    Ok(pb::FilterResponse {
        omitted_feasible: filtered.feasible().len() as u32 - feasible.len() as u32,
        omitted: losers.len() as u32 - rejected.len() as u32,
        feasible,
        rejected,
        warnings: abridge(parsed.warnings.clone()),
        revision: view.revision(),
        stale: view.stale,
    })
}

pub fn score(view: &View<'_>, request: &pb::ScoreRequest) -> Result<pb::ScoreResponse, Refusal> {
    let pb::ScoreRequest { workload, namespace, candidates, limit, workload_name, min_revision: _ } = request;
    let workload = match workload.as_ref().ok_or_else(no_workload)? {
        score_request::Workload::Placement(placement) => stated(placement.clone(), workload_name)?,
        score_request::Workload::Pod(pod) => stated(pod.clone(), workload_name)?,
        score_request::Workload::Manifest(text) => manifest::read_workload(text, Wanted::ToAsk(workload_name))?,
    };
    let parsed = ParsedRequest::read(view, workload, namespace, candidates.as_ref())?;
    let evaluation = parsed.evaluation(view);
    let query = evaluation.query();
    let filtered = query.filter(&evaluation.among);
    let ranked = query.rank(filtered.feasible());

    let best = if *limit == 0 { ranked.all() } else { ranked.best(*limit as usize, &Slots::new()) };
    let ranking = SizeLimit(ANSWER_BYTES).fill(best.into_iter().filter_map(|slot| {
        let (total, scores) = ranked.scores(slot)?;
        Some(pb::score_response::Ranked { target: query.context.targets.name(slot).to_string(), total, scores })
    }));
    let omitted = filtered.feasible().len() as u32 - ranking.len() as u32;
    let warnings = abridge(parsed.warnings.clone());
    Ok(pb::ScoreResponse { ranking, omitted, warnings, revision: view.revision(), stale: view.stale })
}

struct ParsedRequest {
    key: WorkloadKey,
    workload: QueriedWorkload,
    candidates: Option<Vec<Arc<Target>>>,
    warnings: Vec<String>,
}

enum QueriedWorkload {
    Placement(Placement),
    Pod(Pod),
}

impl ParsedRequest {
    fn read(
        view: &View<'_>,
        workload: manifest::ParsedWorkload,
        namespace: &str,
        candidates: Option<&pb::Candidates>,
    ) -> Result<Self, Refusal> {
        let manifest::ParsedWorkload { mut object, mut warnings, path } = workload;
        let kind = object.kind();
        let metadata = object.metadata_mut().ok_or_else(no_workload)?;
        default_namespace(metadata, namespace);
        let key = WorkloadKey::new(
            ObjectKey::namespace_of(kind, &metadata.namespace).within("metadata.namespace")?,
            &metadata.name,
        );
        view.scope.check(&key.namespace)?;
        check_size(&object)?;
        schema::check(&object)?;
        warnings.extend(schema::fractional_bytes(&object, path));
        let workload = match object.kind {
            Some(Stated::Placement(placement)) => QueriedWorkload::Placement(Placement::parse(&placement)?),
            Some(Stated::Pod(mut pod)) => {
                let (mut pod, more) = run_admission(view, &mut pod, path)?;
                warnings.extend(more);
                pod.pin_to_its_node();
                QueriedWorkload::Pod(pod)
            }
            _ => return Err(no_workload()),
        };
        let candidates =
            candidates.map(|candidates| read_candidates(view, kind, candidates, &mut warnings)).transpose()?;
        Ok(Self { key, workload, candidates, warnings })
    }

    fn evaluation<'a>(&'a self, view: &View<'a>) -> Evaluation<'a> {
        let workload = match &self.workload {
            QueriedWorkload::Placement(placement) => Workload::Placement(placement),
            QueriedWorkload::Pod(pod) => Workload::Pod(pod),
        };
        let mut evaluation = Evaluation::new(view.fleet, &self.key, workload, "", view.now);
        if let Some(candidates) = &self.candidates {
            evaluation.use_candidates(&self.key.namespace, candidates);
        }
        evaluation
    }
}

fn read_candidates(
    view: &View<'_>,
    workload: Kind,
    candidates: &pb::Candidates,
    warnings: &mut Vec<String>,
) -> Result<Vec<Arc<Target>>, Refusal> {
    let pb::Candidates { clusters, nodes, manifest } = candidates.clone();
    let objects = clusters.into_iter().map(pb::Object::from).chain(nodes.into_iter().map(pb::Object::from)).collect();
    let among_candidates = |refusal: Refusal| {
        let origin = format!("candidates: {}", refusal.origin);
        refusal.from_origin(origin.trim_end_matches([':', ' ']))
    };
    let parsed =
        ParsedObjects::read(objects, unnamed_file(manifest).as_slice(), "", false).map_err(among_candidates)?;
    warnings.extend(parsed.warnings);
    warnings.extend(parsed.skipped.iter().map(|(kind, count)| format!("candidates: skipped {count} of kind {kind}")));
    let wanted = TargetKind::hosting(workload);
    let target = |submission: crate::fleet::Submission| {
        let wrong_kind = || {
            Refusal::invalid(format!("a {workload} runs on a {}, not on {}", wanted.kind(), submission.object.key()))
        };
        let stamped = view.fleet.stamped(&submission.object, view.now);
        let target = stamped
            .and_then(|object| object.target().filter(|target| target.kind == wanted).cloned().ok_or_else(wrong_kind));
        target.map_err(|refusal| among_candidates(refusal.from_origin(&submission.origin)))
    };
    parsed.submissions.into_iter().map(target).collect()
}
