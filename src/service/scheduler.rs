//! The calls that place workloads and ask about them.

use futures_util::{Stream, StreamExt};

use super::{
    Service,
    call::Call,
    error::Error,
    pools::{Cost, Purpose},
};
use crate::{
    access::Rpc,
    api,
    fleet::{Action, Command},
    proto::{self as pb, admit_request, place_request::Workload},
};

/// A placement within these is decided from the index in about the time of a change of thread.
const FEW_CLUSTERS: usize = 128;
const FEW_PRIORITIZERS: usize = 4;

impl Service {
    pub async fn admit(&self, call: &Call, request: pb::AdmitRequest) -> Result<pb::AdmitResponse, Error> {
        call.principal.check_rpc(Rpc::Admit)?;
        let cost = match &request.workload {
            Some(admit_request::Workload::Manifest(text)) if may_have_alias(text) => Cost::Moderate,
            _ => Cost::Trivial,
        };
        self.ask(call, cost, request.min_revision, move |view| api::admit(view, &request)).await
    }

    pub async fn filter(&self, call: &Call, request: pb::FilterRequest) -> Result<pb::FilterResponse, Error> {
        call.principal.check_rpc(Rpc::Filter)?;
        self.ask(call, Cost::Moderate, request.min_revision, move |view| api::filter(view, &request)).await
    }

    pub async fn score(&self, call: &Call, request: pb::ScoreRequest) -> Result<pb::ScoreResponse, Error> {
        call.principal.check_rpc(Rpc::Score)?;
        self.ask(call, Cost::Moderate, request.min_revision, move |view| api::score(view, &request)).await
    }

    pub async fn place(&self, call: &Call, request: pb::PlaceRequest) -> Result<pb::PlaceResponse, Error> {
        call.principal.check_rpc(Rpc::Place)?;
        let min_revision = request.min_revision;
        let purpose = Purpose::of_write(request.dry_run);
        let cost = cost_to_parse(&request);
        let write =
            self.prepare(call, purpose, cost, |caller| api::write::place(request, caller, rand::random())).await?;
        if write.dry_run {
            let cost = cost_to_decide(&write.command);
            return self.ask(call, cost, min_revision, move |view| write.simulate(view)).await;
        }
        self.commit(call, write).await
    }

    pub async fn release(&self, call: &Call, request: pb::ReleaseRequest) -> Result<pb::ReleaseResponse, Error> {
        call.principal.check_rpc(Rpc::Release)?;
        let write =
            self.prepare(call, Purpose::Request, Cost::Trivial, |caller| api::write::release(request, caller)).await?;
        self.commit(call, write).await
    }

    pub async fn get_decision(
        &self,
        call: &Call,
        request: pb::GetDecisionRequest,
    ) -> Result<pb::GetDecisionResponse, Error> {
        call.principal.check_rpc(Rpc::GetDecision)?;
        if request.at.is_some() {
            let mut answer = self.runtime.decision_at(&request, &call.principal.scope).await?;
            answer.decision.iter_mut().for_each(|decision| call.principal.scope.redact(decision));
            return Ok(answer);
        }
        self.ask(call, Cost::Trivial, request.min_revision, move |view| api::get_decision(view, &request)).await
    }

    pub async fn list_decisions(
        &self,
        call: &Call,
        request: pb::ListDecisionsRequest,
    ) -> Result<pb::ListDecisionsResponse, Error> {
        call.principal.check_rpc(Rpc::ListDecisions)?;
        if request.at.is_some() {
            let scope = call.principal.scope.clone();
            let filter = api::DecisionFilter::of_list(&request, &scope)?;
            let (past, revision) = self.runtime.decisions_at(&request, &filter).await?;
            let list = move || api::page_of_decisions(past.select(&filter), &request, &scope);
            return Ok(self.pools.run(call, Purpose::Question, Cost::Moderate, list).await??.with_revision(revision.0));
        }
        self.ask(call, Cost::Moderate, request.min_revision, move |view| api::list_decisions(view, &request)).await
    }

    pub async fn watch_decisions(
        &self,
        call: &Call,
        request: pb::WatchDecisionsRequest,
    ) -> Result<impl Stream<Item = Result<pb::WatchDecisionsResponse, Error>> + Send + use<>, Error> {
        call.principal.check_rpc(Rpc::WatchDecisions)?;
        let principal = call.principal.clone();
        let events = self.runtime.watch(request, principal.scope.clone()).await?;
        Ok(events.map(move |event| {
            let mut event = event?;
            principal.redact(&mut event.cause);
            event.decision.iter_mut().for_each(|decision| principal.scope.redact(decision));
            Ok(event)
        }))
    }

    pub async fn explain(&self, call: &Call, request: pb::ExplainRequest) -> Result<pb::ExplainResponse, Error> {
        call.principal.check_rpc(Rpc::Explain)?;
        self.ask(call, Cost::Moderate, request.min_revision, move |view| api::explain(view, &request)).await
    }

    pub async fn preview(&self, call: &Call, request: pb::PreviewRequest) -> Result<pb::PreviewResponse, Error> {
        call.principal.check_rpc(Rpc::Preview)?;
        self.ask(call, Cost::High, request.min_revision, move |view| api::preview(view, &request)).await
    }

    pub async fn list_history(
        &self,
        call: &Call,
        request: pb::ListHistoryRequest,
    ) -> Result<pb::ListHistoryResponse, Error> {
        call.principal.check_rpc(Rpc::ListHistory)?;
        let mut history = self.runtime.history(&request, &call.principal.scope).await?;
        for change in &mut history.changes {
            call.principal.redact(&mut change.cause);
            change.decision.iter_mut().for_each(|decision| call.principal.scope.redact(decision));
        }
        Ok(history)
    }
}

/// CEL has to be compiled, and aliases expanded. In a manifest, an escape could hide the name of a field.
fn cost_to_parse(request: &pb::PlaceRequest) -> Cost {
    let may_be_slow = match &request.workload {
        Some(Workload::Placement(placement)) => {
            let predicates = placement.spec.iter().flat_map(|spec| &spec.predicates);
            predicates.flat_map(|predicate| &predicate.required_cluster_selector).any(|by| by.cel_selector.is_some())
        }
        Some(Workload::Manifest(text)) => text.contains("celSelector") || text.contains('\\') || may_have_alias(text),
        Some(Workload::Pod(_) | Workload::Job(_)) | None => false,
    };
    if may_be_slow { Cost::Moderate } else { Cost::Trivial }
}

/// CEL runs on each cluster, and spreading, scoring and a long answer all grow with the fleet.
fn cost_to_decide(command: &Command) -> Cost {
    let Action::Place(submission) = &command.action else { return Cost::Moderate };
    let is_trivial = submission.object.placement().is_none_or(|placement| {
        !placement.uses_cel()
            && placement.spreads.is_empty()
            && placement.prioritizers.len() <= FEW_PRIORITIZERS
            && placement.count.is_some_and(|count| count <= FEW_CLUSTERS)
    });
    // Such a pod may search for victims, or count its neighbours.
    let reads_others = submission.object.pod().is_some_and(|pod| {
        pod.requirements.priority != Default::default() || pod.has_terms() || pod.queue_name().is_some()
    });
    if is_trivial && !reads_others { Cost::Trivial } else { Cost::Moderate }
}

/// With aliases, a text may be far more work than its size says.
fn may_have_alias(text: &str) -> bool {
    text.contains('*')
}
