//! Shorthands for the calls that most tests make. A workload's name is `NAME` or `NAMESPACE/NAME`.

use berth::messages::{self as pb, taint::Effect};
use tonic::Status;

use super::{Berth, Kind, Watcher, objects::Manifests};

impl Berth {
    pub async fn apply(&self, manifests: impl Manifests) -> pb::ApplyResponse {
        self.try_apply(manifests).await.unwrap()
    }

    pub async fn try_apply(&self, manifests: impl Manifests) -> Result<pb::ApplyResponse, Status> {
        self.client().apply(pb::ApplyRequest { manifest: manifests.text(), ..Default::default() }).await
    }

    pub async fn place(&self, workload: impl Manifests) -> pb::Decision {
        self.try_place(workload).await.unwrap().decision.unwrap()
    }

    pub async fn try_place(&self, workload: impl Manifests) -> Result<pb::PlaceResponse, Status> {
        let workload = Some(pb::place_request::Workload::Manifest(workload.text()));
        self.client().place(pb::PlaceRequest { workload, ..Default::default() }).await
    }

    pub async fn release(&self, name: &str) -> pb::ReleaseResponse {
        let (namespace, name) = split(name);
        self.client().release(pb::ReleaseRequest { namespace, name, ..Default::default() }).await.unwrap()
    }

    pub async fn decision(&self, name: &str) -> pb::Decision {
        let (namespace, name) = split(name);
        let request = pb::GetDecisionRequest { namespace, name, ..Default::default() };
        self.client().get_decision(request).await.unwrap().decision.unwrap()
    }

    pub async fn targets(&self, name: &str) -> Vec<String> {
        names(&self.decision(name).await)
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<pb::Object, Status> {
        let request = pb::GetRequest { object: reference(kind, name), ..Default::default() };
        Ok(self.client().get(request).await?.object.unwrap())
    }

    pub async fn delete(&self, kind: Kind, name: &str) -> pb::DeleteResponse {
        let deletions = vec![pb::Deletion { object: reference(kind, name), expected_revision: None }];
        self.client().delete(pb::DeleteRequest { deletions, ..Default::default() }).await.unwrap()
    }

    /// `taint` is `key=value:Effect`.
    pub async fn taint(&self, kind: Kind, name: &str, taint: &str) -> pb::AddTaintResponse {
        let (kind, names, taint) = (kind.into(), vec![name.into()], Some(parse_taint(taint)));
        self.client().add_taint(pb::AddTaintRequest { kind, names, taint, ..Default::default() }).await.unwrap()
    }

    pub async fn untaint(&self, kind: Kind, name: &str, key: &str) -> pb::RemoveTaintResponse {
        let (kind, names, key) = (kind.into(), vec![name.into()], key.into());
        self.client().remove_taint(pb::RemoveTaintRequest { kind, names, key, ..Default::default() }).await.unwrap()
    }

    /// Watches every decision. Returns once the snapshot is over.
    pub async fn watch(&self) -> Watcher {
        Watcher::open(self.client(), pb::WatchDecisionsRequest::default()).await
    }
}

/// The names of a decision's targets.
pub fn names(decision: &pb::Decision) -> Vec<String> {
    decision.targets.iter().map(|target| target.name.clone()).collect()
}

/// Reads `key=value:Effect` or `key:Effect`.
pub fn parse_taint(text: &str) -> pb::Taint {
    let (pair, effect) = text.rsplit_once(':').expect("a taint has an effect");
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let effect = Effect::from_str_name(effect).expect("the effect is known").into();
    pb::Taint { key: key.into(), value: value.into(), effect, ..Default::default() }
}

fn split(name: &str) -> (String, String) {
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    (namespace.into(), name.into())
}

fn reference(kind: Kind, name: &str) -> Option<pb::ObjectRef> {
    let (namespace, name) = split(name);
    Some(pb::ObjectRef { kind: kind.into(), namespace, name })
}
