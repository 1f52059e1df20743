//! The calls that move placements and change no object.

use super::{
    Service,
    call::Call,
    error::Error,
    pools::{Cost, Purpose},
};
use crate::{
    access::Rpc,
    api::{self, View},
    proto as pb,
};

impl Service {
    pub async fn rebalance(&self, call: &Call, request: pb::RebalanceRequest) -> Result<pb::RebalanceResponse, Error> {
        call.principal.check_rpc(Rpc::Rebalance)?;
        let latest = self.runtime.catch_up().await?;
        let now = self.runtime.now();
        let write = self.prepare(call, Purpose::Question, Cost::High, move |caller| {
            let view = View { fleet: &latest.fleet, now, stale: latest.stale, scope: &caller.scope };
            api::write::rebalance(&view, &request, caller)
        });
        self.commit_or_forecast(call, write.await?).await
    }

    pub async fn rollback(&self, call: &Call, request: pb::RollbackRequest) -> Result<pb::RollbackResponse, Error> {
        call.principal.check_rpc(Rpc::Rollback)?;
        let filter = api::write::rollback_filter(&request, &call.principal.scope)?;
        let past = self.runtime.decisions_to_restore(&request, &filter).await?;
        let now = self.runtime.now();
        let write = self.prepare(call, Purpose::Question, Cost::High, move |caller| {
            let present = past.present();
            let view = View { fleet: &present.fleet, now, stale: present.stale, scope: &caller.scope };
            api::write::rollback(&view, &request, caller, |key| past.decision(key).map(AsRef::as_ref))
        });
        self.commit_or_forecast(call, write.await?).await
    }

    pub async fn approve(&self, call: &Call, request: pb::ApproveRequest) -> Result<pb::ApproveResponse, Error> {
        call.principal.check_rpc(Rpc::Approve)?;
        let write = self.prepare(call, Purpose::Request, Cost::Trivial, |caller| api::write::approve(request, caller));
        self.commit(call, write.await?).await
    }

    pub async fn report_ready(
        &self,
        call: &Call,
        request: pb::ReportReadyRequest,
    ) -> Result<pb::ReportReadyResponse, Error> {
        call.principal.check_rpc(Rpc::ReportReady)?;
        let write =
            self.prepare(call, Purpose::Request, Cost::Trivial, |caller| api::write::report_ready(request, caller));
        self.commit(call, write.await?).await
    }
}
