//! `berth.v1.SchedulerService`.

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use tonic::{Request, Response, Status};

use super::handlers::{Answer, Handlers, open, unknown_fields};
use crate::{proto as pb, services::scheduler_service_server::SchedulerService};

#[tonic::async_trait]
impl SchedulerService for Handlers {
    type WatchDecisionsStream = BoxStream<'static, Result<pb::WatchDecisionsResponse, Status>>;

    async fn admit(&self, request: Request<pb::AdmitRequest>) -> Answer<pb::AdmitResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let mut answer = self.service.admit(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_read(answer)
    }

    async fn filter(&self, request: Request<pb::FilterRequest>) -> Answer<pb::FilterResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let mut answer = self.service.filter(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_read(answer)
    }

    async fn score(&self, request: Request<pb::ScoreRequest>) -> Answer<pb::ScoreResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let mut answer = self.service.score(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_read(answer)
    }

    async fn place(&self, request: Request<pb::PlaceRequest>) -> Answer<pb::PlaceResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        let mut answer = self.service.place(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_write(answer, dry_run)
    }

    async fn release(&self, request: Request<pb::ReleaseRequest>) -> Answer<pb::ReleaseResponse> {
        let (call, request) = open(request)?;
        Ok(Response::new(self.service.release(&call, request).await?))
    }

    async fn get_decision(&self, request: Request<pb::GetDecisionRequest>) -> Answer<pb::GetDecisionResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.get_decision(&call, request).await?)
    }

    async fn list_decisions(&self, request: Request<pb::ListDecisionsRequest>) -> Answer<pb::ListDecisionsResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.list_decisions(&call, request).await?)
    }

    async fn watch_decisions(&self, request: Request<pb::WatchDecisionsRequest>) -> Answer<Self::WatchDecisionsStream> {
        let (call, request) = open(request)?;
        let events = self.service.watch_decisions(&call, request).await?;
        Ok(Response::new(events.map_err(Status::from).boxed()))
    }

    async fn explain(&self, request: Request<pb::ExplainRequest>) -> Answer<pb::ExplainResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.explain(&call, request).await?)
    }

    async fn preview(&self, request: Request<pb::PreviewRequest>) -> Answer<pb::PreviewResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let mut answer = self.service.preview(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_read(answer)
    }

    async fn list_history(&self, request: Request<pb::ListHistoryRequest>) -> Answer<pb::ListHistoryResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.list_history(&call, request).await?)
    }

    async fn rebalance(&self, request: Request<pb::RebalanceRequest>) -> Answer<pb::RebalanceResponse> {
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        self.answer_write(self.service.rebalance(&call, request).await?, dry_run)
    }

    async fn rollback(&self, request: Request<pb::RollbackRequest>) -> Answer<pb::RollbackResponse> {
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        self.answer_write(self.service.rollback(&call, request).await?, dry_run)
    }

    async fn get_status(&self, request: Request<pb::GetStatusRequest>) -> Answer<pb::GetStatusResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.get_status(&call, request).await?)
    }

    async fn approve(&self, request: Request<pb::ApproveRequest>) -> Answer<pb::ApproveResponse> {
        let (call, request) = open(request)?;
        Ok(Response::new(self.service.approve(&call, request).await?))
    }

    async fn report_ready(&self, request: Request<pb::ReportReadyRequest>) -> Answer<pb::ReportReadyResponse> {
        let (call, request) = open(request)?;
        Ok(Response::new(self.service.report_ready(&call, request).await?))
    }
}
