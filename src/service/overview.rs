//! The calls that show an operator the whole fleet.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    Service,
    call::Call,
    error::Error,
    pools::{Cost, Purpose},
};
use crate::{
    access::Rpc,
    api::{self, Scope, audit},
    proto as pb, runtime,
};

/// These calls are needed most when the store is in trouble, so they wait only this long for what it adds to them.
const STORE_PATIENCE: Duration = Duration::from_secs(1);

impl Service {
    pub async fn get_status(&self, call: &Call, request: pb::GetStatusRequest) -> Result<pb::GetStatusResponse, Error> {
        call.principal.check_rpc(Rpc::GetStatus)?;
        let edits = if_available(self.runtime.latest_edits(&call.principal.scope)).await;
        let min_revision = request.min_revision;
        let ask = move |view: &api::View<'_>| {
            // A count of a write's other edits would tell of other namespaces.
            let writes = audit::writes(&edits, *view.scope == Scope::All);
            Ok(api::get_status(view, &request)?.with_writes(writes))
        };
        self.ask(call, Cost::Moderate, min_revision, ask).await
    }

    pub async fn list_targets(
        &self,
        call: &Call,
        request: pb::ListTargetsRequest,
    ) -> Result<pb::ListTargetsResponse, Error> {
        call.principal.check_rpc(Rpc::ListTargets)?;
        let heard = if_available(self.runtime.last_heartbeats()).await;
        self.ask(call, Cost::Moderate, request.min_revision, move |view| api::list_targets(view, &request, &heard))
            .await
    }

    pub async fn list_writes(
        &self,
        call: &Call,
        request: pb::ListWritesRequest,
    ) -> Result<pb::ListWritesResponse, Error> {
        call.principal.check_rpc(Rpc::ListWrites)?;
        let (edits, answer) = self.runtime.edits(&request, &call.principal.scope).await?;
        let answer = move || answer.with_writes(audit::writes(&edits, false));
        self.pools.run(call, Purpose::Question, Cost::Moderate, answer).await
    }

    pub async fn dump(
        &self,
        call: &Call,
        request: pb::DumpRequest,
    ) -> Result<impl Iterator<Item = pb::DumpResponse> + Send + use<>, Error> {
        call.principal.check_rpc(Rpc::Dump)?;
        // A dump has no field to say that it is stale, and may be restored from.
        self.runtime.catch_up().await?;
        self.ask(call, Cost::High, request.min_revision, |view| Ok(api::dump(view))).await
    }
}

async fn if_available<T>(read: impl Future<Output = Result<Vec<T>, runtime::Error>>) -> Vec<T> {
    timeout(STORE_PATIENCE, read).await.ok().and_then(Result::ok).unwrap_or_default()
}
