//! Shorthands for the calls that ask why, what if and what happened, and for reading their answers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use berth::messages as pb;
use tonic::Status;

use super::{Berth, Kind, moment, objects::Manifests};

impl Berth {
    pub async fn try_admit(&self, pod: impl Manifests) -> Result<pb::AdmitResponse, Status> {
        let workload = Some(pb::admit_request::Workload::Manifest(pod.text()));
        self.client().admit(pb::AdmitRequest { workload, ..Default::default() }).await
    }

    /// `request` gives all but the workload's name.
    pub async fn explain(&self, name: &str, request: pb::ExplainRequest) -> pb::ExplainResponse {
        self.client().explain(pb::ExplainRequest { name: name.into(), ..request }).await.unwrap()
    }

    /// What applying `changes` would do, until no deadline is left.
    pub async fn forecast(&self, changes: impl Manifests) -> pb::Forecast {
        let manifest = changes.text();
        let apply = (!manifest.is_empty()).then(|| pb::ApplyRequest { manifest, ..Default::default() });
        self.client().preview(pb::PreviewRequest { apply, ..Default::default() }).await.unwrap().forecast.unwrap()
    }

    /// Of one workload, or of all if `name` is empty.
    pub async fn history(&self, name: &str) -> Vec<pb::Change> {
        let request = pb::ListHistoryRequest { name: name.into(), ..Default::default() };
        self.client().list_history(request).await.unwrap().changes
    }

    pub async fn taints(&self, kind: Kind, name: &str) -> Vec<pb::Taint> {
        match self.get(kind, name).await.unwrap().kind {
            Some(pb::object::Kind::ManagedCluster(cluster)) => cluster.spec.unwrap_or_default().taints,
            Some(pb::object::Kind::Node(node)) => node.spec.unwrap_or_default().taints,
            other => panic!("not a target: {other:?}"),
        }
    }
}

/// A whole second near the present, so that times survive storage and compare exactly.
pub fn this_second() -> SystemTime {
    UNIX_EPOCH + seconds(UNIX_EPOCH.elapsed().unwrap().as_secs())
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// When each of a decision's targets is to be evicted.
pub fn deadlines(decision: &pb::Decision) -> Vec<(&str, Option<SystemTime>)> {
    let deadline = |target: &pb::decision::Target| target.expires_at.map(|time| moment(Some(time)));
    decision.targets.iter().map(|target| (target.name.as_str(), deadline(target))).collect()
}

/// Each change in short, such as `web -a +b`.
pub fn moves(changes: &[pb::Change]) -> Vec<String> {
    let short = |change: &pb::Change| {
        let removed = change.removed.iter().map(|removal| format!(" -{}", removal.target));
        let added = change.added.iter().map(|target| format!(" +{target}"));
        change.decision.iter().map(|decision| decision.name.clone()).chain(removed).chain(added).collect()
    };
    changes.iter().map(short).collect()
}
