//! The client of the first release, frozen with [`crate::messages`]. New programs use [`crate::v1::Client`].
//!
//! The two share all their logic, and differ only in their message types. Each method is documented there.

use std::time::Duration;

use tonic::{Status, transport::ClientTlsConfig};

pub use crate::v1::client::Error;
use crate::{
    messages as pb,
    v1::{
        self,
        client::{Event, Events, Header, Session, fill_request_id, log_interruption, reads, send, writes},
    },
};

/// As [`v1::Client`].
#[derive(Clone, Debug)]
pub struct Client {
    session: Session,
}

impl Client {
    pub fn new(addresses: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Self::builder(addresses).build()
    }

    pub fn builder(addresses: impl IntoIterator<Item: AsRef<str>>) -> Builder {
        Builder(v1::Client::builder(addresses))
    }

    reads! {
        admit(AdmitRequest) -> AdmitResponse = "SchedulerService/Admit";
        filter(FilterRequest) -> FilterResponse = "SchedulerService/Filter";
        score(ScoreRequest) -> ScoreResponse = "SchedulerService/Score";
        get_decision(GetDecisionRequest) -> GetDecisionResponse = "SchedulerService/GetDecision";
        list_decisions(ListDecisionsRequest) -> ListDecisionsResponse = "SchedulerService/ListDecisions";
        explain(ExplainRequest) -> ExplainResponse = "SchedulerService/Explain";
        preview(PreviewRequest) -> PreviewResponse = "SchedulerService/Preview";
        list_history(ListHistoryRequest) -> ListHistoryResponse = "SchedulerService/ListHistory";
        get(GetRequest) -> GetResponse = "FleetService/Get";
        list(ListRequest) -> ListResponse = "FleetService/List";
    }

    writes! {
        release(ReleaseRequest) -> ReleaseResponse = "SchedulerService/Release";
        apply(ApplyRequest) -> ApplyResponse = "FleetService/Apply";
        delete(DeleteRequest) -> DeleteResponse = "FleetService/Delete";
        add_taint(AddTaintRequest) -> AddTaintResponse = "FleetService/AddTaint";
        remove_taint(RemoveTaintRequest) -> RemoveTaintResponse = "FleetService/RemoveTaint";
        heartbeat(HeartbeatRequest) -> HeartbeatResponse = "FleetService/Heartbeat";
    }

    pub async fn place(&self, mut request: pb::PlaceRequest) -> Result<pb::PlaceResponse, Status> {
        fill_request_id(&mut request.request_id);
        if request.dry_run {
            request.min_revision = self.session.at_least_seen(request.min_revision);
        }
        send!(self.session, "SchedulerService/Place", request => pb::PlaceResponse)
    }

    pub async fn is_serving(&self, service: &str) -> Result<bool, Status> {
        self.session.is_serving(service).await
    }

    pub fn watch(&self, request: pb::WatchDecisionsRequest) -> Watch {
        self.watch_reporting(request, log_interruption)
    }

    pub fn watch_reporting(
        &self,
        request: pb::WatchDecisionsRequest,
        interrupted: impl FnMut(&Status) + Send + 'static,
    ) -> Watch {
        let pb::WatchDecisionsRequest { namespace, name, selector, target, cursor, changes_only, min_revision } =
            request;
        let request = v1::WatchDecisionsRequest::default()
            .with_namespace(namespace)
            .with_name(name)
            .with_selector(selector)
            .with_target(target)
            .with_cursor(cursor)
            .with_changes_only(changes_only)
            .with_min_revision(min_revision);
        Watch(Events::follow(self.session.clone(), request, interrupted))
    }
}

/// As [`v1::client::Builder`].
#[must_use]
pub struct Builder(v1::client::Builder);

impl Builder {
    pub fn token(self, token: impl Into<String>) -> Self {
        Self(self.0.token(token))
    }

    pub fn tls(self, tls: ClientTlsConfig) -> Self {
        Self(self.0.tls(tls))
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self(self.0.timeout(timeout))
    }

    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self(self.0.retry_for(retry_for))
    }

    pub fn build(self) -> Result<Client, Error> {
        Ok(Client { session: self.0.build()?.session })
    }
}

/// As [`v1::client::Watch`].
#[must_use = "a watch connects at its first `next`"]
pub struct Watch(Events<pb::WatchDecisionsResponse>);

impl Watch {
    pub async fn next(&mut self) -> Result<pb::WatchDecisionsResponse, Status> {
        self.0.next().await
    }
}

impl Event for pb::WatchDecisionsResponse {
    fn header(&self) -> Header<'_> {
        let is_snapshot = self.r#type() == pb::watch_decisions_response::Type::Snapshot;
        Header { is_snapshot, revision: self.revision, cursor: &self.cursor, stale: self.stale }
    }
}
