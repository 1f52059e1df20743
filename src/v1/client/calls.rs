//! The client, with a method for each RPC but the watch.

use tonic::{Status, Streaming};

use super::session::{Session, fill_request_id, reads, send, writes};
use crate::proto as pb;

/// A connection to the replicas of one Berth. Clones are cheap and share it.
///
/// - **Failover.** Calls stay with one replica until it fails, then move to the next address. When a replica reports
///   that it is unavailable the client also reconnects, so one address of a load balancer is enough.
/// - **Frozen replicas.** One is noticed within 3 seconds; one that is merely working on a large write is waited for.
///   A request over 128 KiB allows for a slow link instead: a second for each 64 KiB, up to 16.
/// - **Retries.** Every write states what should be, so every call is retried when a replica is unreachable, cut off
///   from its store or overloaded. By default a small call gives up within 10 seconds when no replica works.
/// - **Doubt.** A write that ends in `UNAVAILABLE` or `DEADLINE_EXCEEDED` may have landed. So may the first attempt
///   of one that succeeds, and the answer then says that nothing changed.
/// - **Read your writes.** A read never shows less than this client has already seen, whichever replica answers.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) session: Session,
}

impl Client {
    reads! {
        /// Applies defaults, the runtime class and the queue gate to a pod. Stores nothing.
        admit(AdmitRequest) -> AdmitResponse = "SchedulerService/Admit";
        /// Which targets could take a workload, and why the others cannot.
        filter(FilterRequest) -> FilterResponse = "SchedulerService/Filter";
        /// Ranks the feasible targets.
        score(ScoreRequest) -> ScoreResponse = "SchedulerService/Score";
        /// One decision, now or as it stood at some time.
        get_decision(GetDecisionRequest) -> GetDecisionResponse = "SchedulerService/GetDecision";
        /// One page of decisions.
        list_decisions(ListDecisionsRequest) -> ListDecisionsResponse = "SchedulerService/ListDecisions";
        /// Why a stored workload has the targets that it has.
        explain(ExplainRequest) -> ExplainResponse = "SchedulerService/Explain";
        /// What some changes, and the passing of time, would do. Stores nothing.
        preview(PreviewRequest) -> PreviewResponse = "SchedulerService/Preview";
        /// One page of what happened to decisions, oldest first.
        list_history(ListHistoryRequest) -> ListHistoryResponse = "SchedulerService/ListHistory";
        /// One object.
        get(GetRequest) -> GetResponse = "FleetService/Get";
        /// One page of the objects of a kind.
        list(ListRequest) -> ListResponse = "FleetService/List";
        /// What is wrong with the fleet, why, and what happens next.
        get_status(GetStatusRequest) -> GetStatusResponse = "SchedulerService/GetStatus";
        /// One page of clusters or nodes, with their use.
        list_targets(ListTargetsRequest) -> ListTargetsResponse = "FleetService/ListTargets";
        /// One page of the audit trail.
        list_writes(ListWritesRequest) -> ListWritesResponse = "FleetService/ListWrites";
    }

    writes! {
        /// Ends a workload and frees what it held.
        release(ReleaseRequest) -> ReleaseResponse = "SchedulerService/Release";
        /// Decides placements afresh, with no bonus for the clusters that they have.
        rebalance(RebalanceRequest) -> RebalanceResponse = "SchedulerService/Rebalance";
        /// Gives placements the clusters that they had at some time.
        rollback(RollbackRequest) -> RollbackResponse = "SchedulerService/Rollback";
        /// Carries out a placement's proposal. Give the `version`, so that a retry cannot approve a later one.
        approve(ApproveRequest) -> ApproveResponse = "SchedulerService/Approve";
        /// Ends a handover.
        report_ready(ReportReadyRequest) -> ReportReadyResponse = "SchedulerService/ReportReady";
        /// Creates or replaces objects, all or nothing.
        apply(ApplyRequest) -> ApplyResponse = "FleetService/Apply";
        /// Deletes objects, all or nothing.
        delete(DeleteRequest) -> DeleteResponse = "FleetService/Delete";
        /// Sets a taint, in place of any with the same key and effect.
        add_taint(AddTaintRequest) -> AddTaintResponse = "FleetService/AddTaint";
        /// Removes the taints that have a key.
        remove_taint(RemoveTaintRequest) -> RemoveTaintResponse = "FleetService/RemoveTaint";
        /// Reports targets alive.
        heartbeat(HeartbeatRequest) -> HeartbeatResponse = "FleetService/Heartbeat";
        /// Sets and removes labels, all or nothing.
        label(LabelRequest) -> LabelResponse = "FleetService/Label";
    }

    /// Stores a workload and decides it. An empty `request_id` is filled in, so that a retry with `generate_name`
    /// cannot make a second workload.
    pub async fn place(&self, mut request: pb::PlaceRequest) -> Result<pb::PlaceResponse, Status> {
        fill_request_id(&mut request.request_id);
        if request.dry_run {
            request.min_revision = self.session.at_least_seen(request.min_revision);
        }
        send!(self.session, "SchedulerService/Place", request => pb::PlaceResponse)
    }

    /// The parts of one dump. If the stream ends in an error, the dump is not whole and must be started again.
    pub async fn dump(&self, mut request: pb::DumpRequest) -> Result<Streaming<pb::DumpResponse>, Status> {
        request.min_revision = self.session.at_least_seen(request.min_revision);
        self.session.open_stream("/berth.v1.FleetService/Dump", request).await
    }

    /// Asks the standard health service. The name `""` stands for the replica as a whole.
    pub async fn is_serving(&self, service: &str) -> Result<bool, Status> {
        self.session.is_serving(service).await
    }
}
