//! Kubernetes Events. They wait in a queue of their own, so that none holds up a binding or a page.

use futures_util::StreamExt;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

use super::{
    cluster::{Cluster, JSON},
    json::Json,
    resource::{Key, Resource},
};
use crate::{model::DEFAULT_NAMESPACE, telemetry, text::abridged};

/// Further ones are dropped, and counted.
const MAX_QUEUED: usize = 16_384;
const AT_ONCE: usize = 2;
/// The API server takes 1,024 bytes.
const MAX_NOTE_BYTES: usize = 1000;

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: &'static str,
    pub action: &'static str,
    pub note: String,
    pub regarding: Value,
    pub related: Value,
}

impl Event {
    pub fn normal(key: &Key, uid: &str, [reason, action]: [&'static str; 2], note: String) -> Self {
        Self { is_warning: false, reason, action, note, regarding: reference(key, uid), related: Value::Null }
    }

    pub fn warning(key: &Key, uid: &str, words: [&'static str; 2], note: String) -> Self {
        Self { is_warning: true, ..Self::normal(key, uid, words, note) }
    }
}

pub fn reference(key: &Key, uid: &str) -> Value {
    let Key { resource, namespace, name } = key;
    json!({"apiVersion": resource.api_version(), "kind": resource.kind(), "namespace": namespace.as_str(), "name": name.as_str(), "uid": uid})
}

pub fn micro_time() -> String {
    format!("{:.6}", Timestamp::now())
}

pub struct Recorder {
    queue: mpsc::Sender<(Event, String)>,
    _writer: AbortOnDropHandle<()>,
}

impl Recorder {
    pub fn start(cluster: Cluster, controller: &str, instance: &str) -> Self {
        let (queue, queued) = mpsc::channel(MAX_QUEUED);
        let blank = json!({"reportingController": controller, "reportingInstance": instance});
        let write = move |(event, time)| write(cluster.clone(), blank.clone(), event, time);
        Self {
            queue,
            _writer: AbortOnDropHandle::new(tokio::spawn(
                ReceiverStream::new(queued).for_each_concurrent(AT_ONCE, write),
            )),
        }
    }

    pub fn record(&self, event: Event) {
        if self.queue.try_send((event, micro_time())).is_err() {
            telemetry::bridge().write("event", "dropped");
        }
    }
}

async fn write(cluster: Cluster, mut body: Value, event: Event, time: String) {
    let Event { is_warning, reason, action, note, regarding, related } = event;
    let namespace = Some(regarding["namespace"].text()).filter(|it| !it.is_empty()).unwrap_or(DEFAULT_NAMESPACE);
    let stem = format!("{:.200}", regarding["name"].text());
    let key = Resource::Event
        .key(namespace, &format!("{}.{:016x}", stem.trim_end_matches(['.', '-']), rand::random::<u64>()));
    let fields = [
        ("metadata", json!({"name": key.name.as_str()})),
        ("eventTime", time.into()),
        ("type", if is_warning { "Warning" } else { "Normal" }.into()),
        ("reason", reason.into()),
        ("action", action.into()),
        ("note", abridged(&note, MAX_NOTE_BYTES).into()),
        ("regarding", regarding),
        ("related", related),
    ];
    fields.into_iter().for_each(|(name, value)| body[name] = value);
    let written = cluster.send(Method::POST, &key.collection(), JSON, &body).await;
    telemetry::bridge().write("event", if written.is_ok() { "ok" } else { "failed" });
    if let Err(error) = written {
        tracing::debug!(event = %key, %error, "cannot record an event");
    }
}
