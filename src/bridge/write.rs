//! One write to the API server. Each carries the `resourceVersion` or the `uid` that it was planned on, so a stale cache
//! or a frozen bridge can only cause a conflict.

use http::Method;
use serde_json::{Value, json};

use super::{
    Error,
    cache::Object,
    cluster::{Cluster, JSON},
    events::{Event, micro_time},
    gate::ungating_patch,
    json::Json,
    resource::Key,
};
use crate::{proto as pb, v1::Client};

const MERGE_PATCH: &str = "application/merge-patch+json";
/// It merges a pod's conditions by type, where a plain one would replace them all.
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

#[derive(Debug, PartialEq)]
pub struct Write {
    pub key: Key,
    /// The object that the write was planned on. For `Create`, the new one.
    pub object: Object,
    pub verb: Verb,
    /// To record if it succeeds.
    pub event: Option<Event>,
}

#[derive(Debug, PartialEq)]
pub enum Verb {
    Create,
    ReplaceMetadata(Value),
    ReplaceStatus(Value),
    Patch(Value),
    PatchPodStatus(Value),
    Delete,
    Bind(String),
    Evict,
    /// With the pod's name in Berth, which has what its flavors added.
    Ungate(String),
}

pub enum Written {
    Stored(Value),
    /// The answer is not the object, which must now be so.
    Assumed(Value),
}

impl Write {
    pub fn new(key: &Key, object: &Object, verb: Verb) -> Self {
        Self { key: key.clone(), object: object.clone(), verb, event: None }
    }

    pub fn with_event(self, event: Event) -> Self {
        Self { event: Some(event), ..self }
    }

    pub async fn send(&self, cluster: &Cluster, berth: &Client) -> Result<Written, Error> {
        let Self { key, object, verb, event: _ } = self;
        let (uid, version) = (object.uid(), &object["metadata"]["resourceVersion"]);
        let with = |field: &str, value: &Value| {
            let mut object = Value::clone(object);
            object[field] = value.clone();
            object
        };
        let guarded = |mut patch: Value| {
            patch["metadata"]["resourceVersion"] = version.clone();
            patch
        };
        let at = |subresource: &str| format!("{}/{subresource}", key.path());
        let (method, path, content_type, body) = match verb {
            Verb::Create => (Method::POST, key.collection(), JSON, Value::clone(object)),
            Verb::ReplaceMetadata(metadata) => (Method::PUT, key.path(), JSON, with("metadata", metadata)),
            Verb::ReplaceStatus(status) => (Method::PUT, at("status"), JSON, with("status", status)),
            Verb::Patch(patch) => (Method::PATCH, key.path(), MERGE_PATCH, guarded(patch.clone())),
            Verb::PatchPodStatus(status) => {
                (Method::PATCH, at("status"), STRATEGIC_PATCH, guarded(json!({"status": status})))
            }
            Verb::Delete => {
                let preconditions = json!({"uid": uid, "resourceVersion": version});
                (
                    Method::DELETE,
                    key.path(),
                    JSON,
                    json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": preconditions}),
                )
            }
            Verb::Bind(node) => {
                let metadata = json!({"name": key.name.as_str(), "uid": uid});
                let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"kind": "Node", "name": node}});
                (Method::POST, at("binding"), JSON, guarded(binding))
            }
            Verb::Evict => {
                let (metadata, options) = (json!({"name": key.name.as_str()}), json!({"preconditions": {"uid": uid}}));
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
                (Method::POST, at("eviction"), JSON, eviction)
            }
            Verb::Ungate(name) => {
                let admitted = berth.get(pb::GetRequest::default().with_object(key.to_reference(name))).await?.object;
                let patch = admitted.and_then(|admitted| ungating_patch(object, &admitted));
                let patch = patch.ok_or_else(|| Error::Diverged("it is no longer admitted".into()))?;
                (Method::PATCH, key.path(), MERGE_PATCH, guarded(patch))
            }
        };
        let answer = cluster.send(method, &path, content_type, &body).await?;

        let assume = |parent: &str, field: &str, value: String| {
            let mut object = Value::clone(object);
            object[parent][field] = value.into();
            Written::Assumed(object)
        };
        Ok(match verb {
            Verb::Bind(node) => assume("spec", "nodeName", node.clone()),
            // Whether it is gone or only going is for the watch to say.
            Verb::Delete | Verb::Evict => assume("metadata", "deletionTimestamp", micro_time()),
            _ => Written::Stored(answer),
        })
    }
}

impl Verb {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::ReplaceMetadata(_) | Self::Patch(_) => "update",
            Self::ReplaceStatus(_) | Self::PatchPodStatus(_) => "status",
            Self::Delete => "delete",
            Self::Bind(_) => "bind",
            Self::Evict => "evict",
            Self::Ungate(_) => "ungate",
        }
    }
}
