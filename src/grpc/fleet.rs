//! `berth.v1.FleetService`.

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tonic::{Request, Response, Status};

use super::handlers::{Answer, Handlers, open, unknown_fields};
use crate::{proto as pb, services::fleet_service_server::FleetService};

#[tonic::async_trait]
impl FleetService for Handlers {
    type DumpStream = BoxStream<'static, Result<pb::DumpResponse, Status>>;

    async fn apply(&self, request: Request<pb::ApplyRequest>) -> Answer<pb::ApplyResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        let mut answer = self.service.apply(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_write(answer, dry_run)
    }

    async fn get(&self, request: Request<pb::GetRequest>) -> Answer<pb::GetResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.get(&call, request).await?)
    }

    async fn list(&self, request: Request<pb::ListRequest>) -> Answer<pb::ListResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.list(&call, request).await?)
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Answer<pb::DeleteResponse> {
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        self.answer_write(self.service.delete(&call, request).await?, dry_run)
    }

    async fn add_taint(&self, request: Request<pb::AddTaintRequest>) -> Answer<pb::AddTaintResponse> {
        let warnings = unknown_fields(&request);
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        let mut answer = self.service.add_taint(&call, request).await?;
        answer.warnings.extend(warnings);
        self.answer_write(answer, dry_run)
    }

    async fn remove_taint(&self, request: Request<pb::RemoveTaintRequest>) -> Answer<pb::RemoveTaintResponse> {
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        self.answer_write(self.service.remove_taint(&call, request).await?, dry_run)
    }

    async fn heartbeat(&self, request: Request<pb::HeartbeatRequest>) -> Answer<pb::HeartbeatResponse> {
        let (call, request) = open(request)?;
        Ok(Response::new(self.service.heartbeat(&call, request).await?))
    }

    async fn label(&self, request: Request<pb::LabelRequest>) -> Answer<pb::LabelResponse> {
        let (call, request) = open(request)?;
        let dry_run = request.dry_run;
        self.answer_write(self.service.label(&call, request).await?, dry_run)
    }

    async fn list_targets(&self, request: Request<pb::ListTargetsRequest>) -> Answer<pb::ListTargetsResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.list_targets(&call, request).await?)
    }

    async fn list_writes(&self, request: Request<pb::ListWritesRequest>) -> Answer<pb::ListWritesResponse> {
        let (call, request) = open(request)?;
        self.answer_read(self.service.list_writes(&call, request).await?)
    }

    async fn dump(&self, request: Request<pb::DumpRequest>) -> Answer<Self::DumpStream> {
        let (call, request) = open(request)?;
        Ok(Response::new(stream::iter(self.service.dump(&call, request).await?.map(Ok)).boxed()))
    }
}
