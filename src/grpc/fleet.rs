//! `berth.v1.FleetService`.

use tonic::Request;

use super::{
    error::Error,
    handlers::{Answer, Call, Handlers, answer},
    lanes::Lane,
};
use crate::{
    api,
    model::{TargetKind, Within, check_subdomain},
    proto as pb,
    services::fleet_service_server::FleetService,
};

#[tonic::async_trait]
impl FleetService for Handlers {
    async fn apply(&self, request: Request<pb::ApplyRequest>) -> Answer<pb::ApplyResponse> {
        let (call, request) = Call::open(request)?;
        call.principal.check_apply(&request).map_err(Error::from)?;
        self.write(call.at_least(Lane::Short), |caller| api::write::apply(request, caller)).await
    }

    async fn get(&self, request: Request<pb::GetRequest>) -> Answer<pb::GetResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call, request.min_revision, move |view| api::get(view, &request)).await
    }

    async fn list(&self, request: Request<pb::ListRequest>) -> Answer<pb::ListResponse> {
        let (call, request) = Call::open(request)?;
        self.ask(call.at_least(Lane::Short), request.min_revision, move |view| api::list(view, &request)).await
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Answer<pb::DeleteResponse> {
        let (call, request) = Call::open(request)?;
        self.write(call, |caller| api::write::delete(request, caller)).await
    }

    async fn add_taint(&self, request: Request<pb::AddTaintRequest>) -> Answer<pb::AddTaintResponse> {
        let (call, request) = Call::open(request)?;
        self.write(call, |caller| api::write::add_taint(request, caller)).await
    }

    async fn remove_taint(&self, request: Request<pb::RemoveTaintRequest>) -> Answer<pb::RemoveTaintResponse> {
        let (call, request) = Call::open(request)?;
        self.write(call, |caller| api::write::remove_taint(request, caller)).await
    }

    async fn heartbeat(&self, request: Request<pb::HeartbeatRequest>) -> Answer<pb::HeartbeatResponse> {
        let (call, pb::HeartbeatRequest { clusters, nodes }) = Call::open(request)?;
        let mut targets = Vec::new();
        for (kind, field, names) in [(TargetKind::Cluster, "clusters", clusters), (TargetKind::Node, "nodes", nodes)] {
            for (index, name) in names.into_iter().enumerate() {
                let checked = check_subdomain(&name).and_then(|()| call.principal.check_heartbeat(kind, &name));
                checked.within(format_args!("{field}[{index}]")).map_err(Error::from)?;
                targets.push((kind, name.into()));
            }
        }
        answer(self.runtime.heartbeat(targets).await)
    }
}
