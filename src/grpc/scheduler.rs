//! `berth.v1.SchedulerService`.

use futures_util::{StreamExt, stream::BoxStream};
use tonic::{Request, Response, Status};

use super::{
    error::Error,
    handlers::{Answer, Call, Handlers, answer},
    lanes::Lane,
};
use crate::{
    api,
    proto::{self as pb, admit_request, place_request::Workload},
    services::scheduler_service_server::SchedulerService,
};

#[tonic::async_trait]
impl SchedulerService for Handlers {
    type WatchDecisionsStream = BoxStream<'static, Result<pb::WatchDecisionsResponse, Status>>;

    async fn admit(&self, request: Request<pb::AdmitRequest>) -> Answer<pb::AdmitResponse> {
        let (call, request) = Call::open(request)?;
        let call = match &request.workload {
            Some(admit_request::Workload::Manifest(text)) if may_have_alias(text) => call.at_least(Lane::Short),
            _ => call,
        };
        self.ask(call, request.min_revision, move |view| api::admit(view, &request)).await
    }

    async fn filter(&self, request: Request<pb::FilterRequest>) -> Answer<pb::FilterResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call.at_least(Lane::Short), request.min_revision, move |view| api::filter(view, &request)).await
    }

    async fn score(&self, request: Request<pb::ScoreRequest>) -> Answer<pb::ScoreResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call.at_least(Lane::Short), request.min_revision, move |view| api::score(view, &request)).await
    }

    async fn place(&self, request: Request<pb::PlaceRequest>) -> Answer<pb::PlaceResponse> {
        let (call, request) = Call::open(request)?;
        let call = if may_be_slow(&request) { call.at_least(Lane::Short) } else { call };
        let min_revision = request.min_revision;
        let write = self.prepare(&call, |caller| api::write::place(request, caller, rand::random())).await?;
        if write.dry_run {
            return self.ask(call, min_revision, move |view| write.simulate(view)).await;
        }
        self.commit(write).await
    }

    async fn release(&self, request: Request<pb::ReleaseRequest>) -> Answer<pb::ReleaseResponse> {
        let (call, request) = Call::open(request)?;
        self.write(call, |caller| api::write::release(request, caller)).await
    }

    async fn get_decision(&self, request: Request<pb::GetDecisionRequest>) -> Answer<pb::GetDecisionResponse> {
        let (call, request) = Call::open(request)?;
        if request.at.is_some() {
            return answer(self.runtime.decision_at(&request, &call.principal.scope).await);
        }
        self.ask(call, request.min_revision, move |view| api::get_decision(view, &request)).await
    }

    async fn list_decisions(&self, request: Request<pb::ListDecisionsRequest>) -> Answer<pb::ListDecisionsResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call.at_least(Lane::Short), request.min_revision, move |view| api::list_decisions(view, &request))
            .await
    }

    async fn watch_decisions(&self, request: Request<pb::WatchDecisionsRequest>) -> Answer<Self::WatchDecisionsStream> {
        let (call, request) = Call::open(request)?;
        let events = self.runtime.watch(request, call.principal.scope.clone()).await.map_err(Error::from)?;
        let events = events.map(move |event| {
            let mut event = event.map_err(Error::from)?;
            call.principal.conceal(&mut event.cause);
            Ok(event)
        });
        Ok(Response::new(events.boxed()))
    }

    async fn explain(&self, request: Request<pb::ExplainRequest>) -> Answer<pb::ExplainResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call.at_least(Lane::Short), request.min_revision, move |view| api::explain(view, &request)).await
    }

    async fn preview(&self, request: Request<pb::PreviewRequest>) -> Answer<pb::PreviewResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call.at_least(Lane::Long), request.min_revision, move |view| api::preview(view, &request)).await
    }

    async fn list_history(&self, request: Request<pb::ListHistoryRequest>) -> Answer<pb::ListHistoryResponse> {
        let (call, request) = Call::open(request)?;
        let mut history = self.runtime.history(&request, &call.principal.scope).await.map_err(Error::from)?;
        history.changes.iter_mut().for_each(|change| call.principal.conceal(&mut change.cause));
        Ok(self.outbox.post(history)?)
    }
}

/// The index answers every other selector. CEL has to be compiled, then run on each cluster.
fn may_be_slow(request: &pb::PlaceRequest) -> bool {
    match &request.workload {
        Some(Workload::Placement(placement)) => {
            let predicates = placement.spec.iter().flat_map(|spec| &spec.predicates);
            predicates.flat_map(|predicate| &predicate.required_cluster_selector).any(|by| by.cel_selector.is_some())
        }
        Some(Workload::Manifest(text)) => text.contains("celSelector") || may_have_alias(text),
        Some(Workload::Pod(_)) | None => false,
    }
}

/// With aliases, a text may be far more work than its size says.
fn may_have_alias(text: &str) -> bool {
    text.contains('*')
}
