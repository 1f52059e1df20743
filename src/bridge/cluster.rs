//! The API server, spoken to in untyped JSON: one object that fails to parse would stall a typed watcher.

use std::{path::Path, time::Duration};

use futures_util::{StreamExt, stream::BoxStream};
use http::{Method, StatusCode, header::CONTENT_TYPE};
use kube::{
    Api, Config,
    api::DynamicObject,
    config::{KubeConfigOptions, Kubeconfig},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::Value;

use super::{
    Error as BridgeError,
    json::Json,
    resource::{Key, Resource},
};

pub const JSON: &str = "application/json";
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Cluster(kube::Client);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{1}")]
    Refused(StatusCode, String),
    #[error("{0}")]
    Unreachable(String),
}

impl Error {
    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Self::Refused(code, _) if *code == wanted)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self::Refused(status.code.try_into().unwrap_or(StatusCode::BAD_GATEWAY), status.message)
            }
            other => Self::Unreachable(other.to_string()),
        }
    }
}

impl Cluster {
    pub async fn connect(kubeconfig: Option<&Path>) -> Result<Self, BridgeError> {
        // The parser's own error is left out, since it can quote a token.
        let mut config = match kubeconfig {
            Some(path) => {
                let unreadable = |why: &str| BridgeError::Fatal(format!("cannot use {}: {why}", path.display()));
                let file = Kubeconfig::read_from(path).map_err(|error| match error {
                    kube::config::KubeconfigError::ReadConfig(cause, _) => unreadable(&cause.to_string()),
                    _ => unreadable("it is not a kubeconfig"),
                })?;
                let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
                config.map_err(|error| unreadable(&error.to_string()))?
            }
            None => Config::infer().await.map_err(|_| {
                BridgeError::Fatal("this is not a pod, and no kubeconfig could be read; give --kubeconfig".into())
            })?,
        };
        // Every write is planned again after a failure, so a retry in here would only hold one up.
        config.default_retry = false;
        let client = kube::Client::try_from(config);
        client.map(Self).map_err(|error| BridgeError::Fatal(format!("cannot use the kubeconfig: {error}")))
    }

    /// That of the kubeconfig's context, or of the pod.
    pub fn namespace(&self) -> &str {
        self.0.default_namespace()
    }

    pub async fn id(&self) -> Result<String, Error> {
        let path = Resource::Namespace.key("", "kube-system").path();
        Ok(self.send(Method::GET, &path, JSON, &Value::Null).await?.uid().into())
    }

    pub async fn is_reachable(&self) -> bool {
        self.send(Method::GET, "/version", JSON, &Value::Null).await.is_ok()
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        match self.send(Method::GET, &key.path(), JSON, &Value::Null).await {
            Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn send(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value, Error> {
        let body = if body.is_null() { vec![] } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).body(body);
        let request = request.map_err(|error| Error::Unreachable(error.to_string()))?;
        let answer = tokio::time::timeout(TIMEOUT, self.0.request(request)).await;
        Ok(answer.map_err(|_| Error::Unreachable(format!("no answer in {TIMEOUT:?}")))??)
    }

    /// It never ends. After an error it waits, and then resumes or lists again.
    pub fn watch(&self, resource: Resource) -> BoxStream<'static, watcher::Result<watcher::Event<DynamicObject>>> {
        let api = Api::<DynamicObject>::all_with(self.0.clone(), &resource.to_api_resource());
        watcher(api, watcher::Config::default()).default_backoff().boxed()
    }
}
