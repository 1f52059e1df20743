//! A method for each unary RPC.

use tonic::Status;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use super::{Client, Link};
use crate::proto as pb;
use crate::services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient};

/// The server pages its lists, but one decision or one object is never split.
const ANSWER_BYTES: usize = 128 << 20;

pub(super) fn scheduler(link: Link) -> SchedulerServiceClient<Link> {
    SchedulerServiceClient::new(link).max_decoding_message_size(ANSWER_BYTES)
}

fn fleet(link: Link) -> FleetServiceClient<Link> {
    FleetServiceClient::new(link).max_decoding_message_size(ANSWER_BYTES)
}

/// Sends a request with retries, and remembers the revision of its answer.
macro_rules! send {
    ($client:ident, $service:ident.$method:ident($request:ident)) => {{
        let request = &$request;
        let answer = $client.call(|link| async move { $service(link).$method(request.clone()).await }).await?;
        $client.note_revision(answer.revision);
        Ok(answer)
    }};
}

macro_rules! reads {
    ($($(#[$doc:meta])* $service:ident.$method:ident($request:ident) -> $response:ident;)*) => {$(
        $(#[$doc])*
        pub async fn $method(&self, mut request: pb::$request) -> Result<pb::$response, Status> {
            request.min_revision = self.at_least_seen(request.min_revision);
            send!(self, $service.$method(request))
        }
    )*};
}

macro_rules! writes {
    ($($(#[$doc:meta])* $service:ident.$method:ident($request:ident) -> $response:ident;)*) => {$(
        $(#[$doc])*
        pub async fn $method(&self, request: pb::$request) -> Result<pb::$response, Status> {
            send!(self, $service.$method(request))
        }
    )*};
}

impl Client {
    reads! {
        /// Applies defaults, the runtime class and the queue gate to a pod. Stores nothing.
        scheduler.admit(AdmitRequest) -> AdmitResponse;
        /// Which targets could take a workload, and why the others cannot.
        scheduler.filter(FilterRequest) -> FilterResponse;
        /// Ranks the feasible targets.
        scheduler.score(ScoreRequest) -> ScoreResponse;
        /// One decision, now or as it stood at some time.
        scheduler.get_decision(GetDecisionRequest) -> GetDecisionResponse;
        /// One page of decisions.
        scheduler.list_decisions(ListDecisionsRequest) -> ListDecisionsResponse;
        /// Why a stored workload has the targets that it has.
        scheduler.explain(ExplainRequest) -> ExplainResponse;
        /// What some changes, and the passing of time, would do. Stores nothing.
        scheduler.preview(PreviewRequest) -> PreviewResponse;
        /// One page of what happened to decisions, oldest first.
        scheduler.list_history(ListHistoryRequest) -> ListHistoryResponse;
        /// One object.
        fleet.get(GetRequest) -> GetResponse;
        /// One page of the objects of a kind.
        fleet.list(ListRequest) -> ListResponse;
    }

    writes! {
        /// Ends a workload and frees what it held.
        scheduler.release(ReleaseRequest) -> ReleaseResponse;
        /// Creates or replaces objects, all or nothing.
        fleet.apply(ApplyRequest) -> ApplyResponse;
        /// Deletes objects, all or nothing.
        fleet.delete(DeleteRequest) -> DeleteResponse;
        /// Sets a taint, in place of any with the same key and effect.
        fleet.add_taint(AddTaintRequest) -> AddTaintResponse;
        /// Removes the taints that have a key.
        fleet.remove_taint(RemoveTaintRequest) -> RemoveTaintResponse;
        /// Reports targets alive.
        fleet.heartbeat(HeartbeatRequest) -> HeartbeatResponse;
    }

    /// Stores a workload and decides it. An empty `request_id` is filled in, so that a retry with `generate_name`
    /// cannot make a second workload.
    pub async fn place(&self, mut request: pb::PlaceRequest) -> Result<pb::PlaceResponse, Status> {
        if request.request_id.is_empty() {
            request.request_id = format!("{:032x}", rand::random::<u128>());
        }
        if request.dry_run {
            request.min_revision = self.at_least_seen(request.min_revision);
        }
        send!(self, scheduler.place(request))
    }

    /// Asks the standard health service. The name `""` stands for the replica as a whole.
    pub async fn is_serving(&self, service: &str) -> Result<bool, Status> {
        let check =
            |link| async move { HealthClient::new(link).check(HealthCheckRequest { service: service.into() }).await };
        Ok(self.call(check).await?.status() == ServingStatus::Serving)
    }
}
