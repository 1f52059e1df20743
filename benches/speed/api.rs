//! Calls to Berth, through the generated clients: `berth::client` would retry, and so hide failures.

use std::sync::Arc;

use berth::{
    messages::{self as pb, object, place_request::Workload, watch_decisions_response::Type},
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
    v1,
};
use tonic::{Streaming, transport::Channel};

use crate::Result;

const OBJECTS_PER_APPLY: usize = 2_000;

/// Some connections, to one replica or several. Calls use the first.
#[derive(Clone)]
pub struct Api {
    channels: Arc<[Channel]>,
    first: usize,
}

impl Api {
    pub fn new(channels: Vec<Channel>) -> Self {
        Self { channels: channels.into(), first: 0 }
    }

    /// Deals calls out over the connections.
    pub fn nth(&self, call: usize) -> Self {
        Self { channels: self.channels.clone(), first: call % self.channels.len() }
    }

    pub fn scheduler(&self) -> SchedulerServiceClient<Channel> {
        SchedulerServiceClient::new(self.channels[self.first].clone())
    }

    pub fn fleet(&self) -> FleetServiceClient<Channel> {
        FleetServiceClient::new(self.channels[self.first].clone())
    }

    pub async fn apply(&self, objects: Vec<object::Kind>) -> Result<pb::ApplyResponse> {
        let objects = objects.into_iter().map(|kind| pb::Object { kind: Some(kind), ..Default::default() }).collect();
        Ok(self.fleet().apply(pb::ApplyRequest { objects, ..Default::default() }).await?.into_inner())
    }

    /// For the kinds and fields that the first release lacks.
    pub async fn apply_manifests(&self, items: Vec<serde_json::Value>) -> Result<()> {
        let manifest = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
        self.fleet().apply(pb::ApplyRequest { manifest, ..Default::default() }).await?;
        Ok(())
    }

    /// Creates the objects numbered from 0 to `count`.
    pub async fn create(&self, count: usize, object: impl Fn(usize) -> object::Kind) -> Result<()> {
        for start in (0..count).step_by(OBJECTS_PER_APPLY) {
            let numbers = start..count.min(start + OBJECTS_PER_APPLY);
            let created = self.apply(numbers.clone().map(&object).collect()).await?.created;
            ensure!(created as usize == numbers.len(), "Apply created {created} of {} objects", numbers.len());
        }
        Ok(())
    }

    /// Deletes objects of the namespace `default`.
    pub async fn delete(&self, kind: pb::object_ref::Kind, names: Vec<String>) -> Result<()> {
        let count = names.len();
        let deletion = |name| pb::Deletion {
            object: Some(pb::ObjectRef { kind: kind.into(), namespace: String::new(), name }),
            expected_revision: None,
        };
        let request = pb::DeleteRequest { deletions: names.into_iter().map(deletion).collect(), ..Default::default() };
        let deleted = self.fleet().delete(request).await?.into_inner().deleted.len();
        ensure!(deleted == count, "Delete found {deleted} of {count} objects");
        Ok(())
    }

    /// Gives the answer's revision.
    pub async fn heartbeat(&self, clusters: Vec<String>) -> Result<u64> {
        let answer = self.fleet().heartbeat(pb::HeartbeatRequest { clusters, nodes: Vec::new() }).await?.into_inner();
        ensure!(answer.unknown.is_empty(), "{} clusters are unknown", answer.unknown.len());
        Ok(answer.revision)
    }

    pub async fn place(&self, workload: Workload, dry_run: bool) -> Result<pb::Decision> {
        let request = pb::PlaceRequest { workload: Some(workload), dry_run, ..Default::default() };
        Ok(self.scheduler().place(request).await?.into_inner().decision.ok_or("Place gave no decision")?)
    }

    pub async fn place_v1(&self, request: v1::PlaceRequest) -> Result<v1::Decision> {
        let mut scheduler =
            v1::scheduler_service_client::SchedulerServiceClient::new(self.channels[self.first].clone());
        Ok(scheduler.place(request).await?.into_inner().decision.ok_or("Place gave no decision")?)
    }

    pub async fn decision(&self, name: String) -> Result<pb::Decision> {
        let request = pb::GetDecisionRequest { name, ..Default::default() };
        Ok(self.scheduler().get_decision(request).await?.into_inner().decision.ok_or("GetDecision gave none")?)
    }

    /// Every decision, or with a target those that have it.
    pub async fn decisions(&self, target: &str) -> Result<Vec<pb::Decision>> {
        self.list(pb::ListDecisionsRequest { target: target.into(), ..Default::default() }).await
    }

    pub async fn decisions_in(&self, namespace: &str) -> Result<Vec<pb::Decision>> {
        self.list(pb::ListDecisionsRequest { namespace: namespace.into(), ..Default::default() }).await
    }

    async fn list(&self, mut request: pb::ListDecisionsRequest) -> Result<Vec<pb::Decision>> {
        let mut decisions = Vec::new();
        loop {
            let page = self.scheduler().list_decisions(request.clone()).await?.into_inner();
            decisions.extend(page.decisions);
            if page.next_page_token.is_empty() {
                return Ok(decisions);
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn taint(&self, clusters: Vec<String>, taint: pb::Taint) -> Result<()> {
        let kind = pb::object_ref::Kind::ManagedCluster.into();
        let count = clusters.len();
        let request = pb::AddTaintRequest { kind, names: clusters, taint: Some(taint), ..Default::default() };
        let changed = self.fleet().add_taint(request).await?.into_inner().changed.len();
        ensure!(changed == count, "AddTaint changed {changed} of {count} clusters");
        Ok(())
    }

    /// Gives the revision by which all that this sets off has happened.
    pub async fn untaint(&self, clusters: Vec<String>, key: &str) -> Result<u64> {
        let kind = pb::object_ref::Kind::ManagedCluster.into();
        let count = clusters.len();
        let request = pb::RemoveTaintRequest { kind, names: clusters, key: key.into(), ..Default::default() };
        let pb::RemoveTaintResponse { changed, revision, .. } = self.fleet().remove_taint(request).await?.into_inner();
        ensure!(changed.len() == count, "RemoveTaint changed {} of {count} clusters", changed.len());
        Ok(revision)
    }

    /// Opens a watch and reads past its snapshot.
    pub async fn watch(&self, request: pb::WatchDecisionsRequest) -> Result<Watcher> {
        let mut watcher = self.resume(request).await?;
        watcher.synced_cursor = watcher.next(&[Type::Synced]).await?.cursor;
        Ok(watcher)
    }

    /// Opens a watch that has a cursor, and so no snapshot.
    pub async fn resume(&self, request: pb::WatchDecisionsRequest) -> Result<Watcher> {
        let synced_cursor = request.cursor.clone();
        Ok(Watcher { events: self.scheduler().watch_decisions(request).await?.into_inner(), synced_cursor, from: 0 })
    }
}

pub struct Watcher {
    events: Streaming<pb::WatchDecisionsResponse>,
    /// Where its changes begin.
    pub synced_cursor: String,
    from: u64,
}

impl Watcher {
    pub fn skip_through(&mut self, revision: u64) {
        self.from = revision + 1;
    }

    pub async fn change(&mut self) -> Result<pb::WatchDecisionsResponse> {
        self.next(&[Type::Changed]).await
    }

    pub async fn change_or_removal(&mut self) -> Result<pb::WatchDecisionsResponse> {
        self.next(&[Type::Changed, Type::Removed]).await
    }

    async fn next(&mut self, wanted: &[Type]) -> Result<pb::WatchDecisionsResponse> {
        loop {
            let event = self.events.message().await?.ok_or("the watch ended")?;
            if wanted.contains(&event.r#type()) && event.revision >= self.from {
                return Ok(event);
            }
        }
    }
}
