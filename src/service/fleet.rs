//! The calls that read and change the fleet's objects.

use super::{
    Service,
    call::Call,
    error::Error,
    pools::{Cost, Purpose},
};
use crate::{
    access::{Principal, Rpc},
    api,
    model::{Name, Refusal, TargetKind, Within, check_subdomain},
    proto as pb,
};

impl Service {
    pub async fn apply(&self, call: &Call, request: pb::ApplyRequest) -> Result<pb::ApplyResponse, Error> {
        call.principal.check_rpc(Rpc::Apply)?;
        call.principal.check_apply(&request)?;
        let purpose = Purpose::of_write(request.dry_run);
        let write = self.prepare(call, purpose, Cost::Moderate, |caller| api::write::apply(request, caller)).await?;
        self.commit_or_forecast(call, write).await
    }

    pub async fn get(&self, call: &Call, request: pb::GetRequest) -> Result<pb::GetResponse, Error> {
        call.principal.check_rpc(Rpc::Get)?;
        self.ask(call, Cost::Trivial, request.min_revision, move |view| api::get(view, &request)).await
    }

    pub async fn list(&self, call: &Call, request: pb::ListRequest) -> Result<pb::ListResponse, Error> {
        call.principal.check_rpc(Rpc::List)?;
        self.ask(call, Cost::Moderate, request.min_revision, move |view| api::list(view, &request)).await
    }

    pub async fn delete(&self, call: &Call, request: pb::DeleteRequest) -> Result<pb::DeleteResponse, Error> {
        call.principal.check_rpc(Rpc::Delete)?;
        let purpose = Purpose::of_write(request.dry_run);
        let write = self.prepare(call, purpose, Cost::Trivial, |caller| api::write::delete(request, caller)).await?;
        self.commit_or_forecast(call, write).await
    }

    pub async fn add_taint(&self, call: &Call, request: pb::AddTaintRequest) -> Result<pb::AddTaintResponse, Error> {
        call.principal.check_rpc(Rpc::AddTaint)?;
        let purpose = Purpose::of_write(request.dry_run);
        let write = self.prepare(call, purpose, Cost::Trivial, |caller| api::write::add_taint(request, caller)).await?;
        self.commit_or_forecast(call, write).await
    }

    pub async fn remove_taint(
        &self,
        call: &Call,
        request: pb::RemoveTaintRequest,
    ) -> Result<pb::RemoveTaintResponse, Error> {
        call.principal.check_rpc(Rpc::RemoveTaint)?;
        let purpose = Purpose::of_write(request.dry_run);
        let write =
            self.prepare(call, purpose, Cost::Trivial, |caller| api::write::remove_taint(request, caller)).await?;
        self.commit_or_forecast(call, write).await
    }

    pub async fn heartbeat(&self, call: &Call, request: pb::HeartbeatRequest) -> Result<pb::HeartbeatResponse, Error> {
        call.principal.check_rpc(Rpc::Heartbeat)?;
        let (principal, forget) = (call.principal.clone(), request.forget);
        let check = move || heartbeat_targets(request, &principal);
        let targets = self.pools.run(call, Purpose::Heartbeat, Cost::Trivial, check).await??;
        if forget {
            tracing::info!(actor = call.principal.name, targets = targets.len(), "asked to stop watching heartbeats");
            let write =
                self.prepare(call, Purpose::Request, Cost::Trivial, |caller| api::write::forget(targets, caller));
            return self.commit(call, write.await?).await;
        }
        Ok(self.runtime.heartbeat(targets).await?)
    }

    pub async fn label(&self, call: &Call, request: pb::LabelRequest) -> Result<pb::LabelResponse, Error> {
        call.principal.check_rpc(Rpc::Label)?;
        let purpose = Purpose::of_write(request.dry_run);
        let write = self.prepare(call, purpose, Cost::Trivial, |caller| api::write::label(request, caller)).await?;
        self.commit_or_forecast(call, write).await
    }
}

fn heartbeat_targets(request: pb::HeartbeatRequest, principal: &Principal) -> Result<Vec<(TargetKind, Name)>, Refusal> {
    let pb::HeartbeatRequest { clusters, nodes, forget: _ } = request;
    let mut targets = Vec::new();
    for (kind, field, names) in [(TargetKind::Cluster, "clusters", clusters), (TargetKind::Node, "nodes", nodes)] {
        for (index, name) in names.into_iter().enumerate() {
            let checked = check_subdomain(&name).and_then(|()| principal.check_heartbeat(kind, &name));
            checked.within(format_args!("{field}[{index}]"))?;
            targets.push((kind, name.into()));
        }
    }
    Ok(targets)
}
