//! The API server as these tests speak to it. They poll, and a kubectl for each look would take most of a core.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use http::{Method, Request, header::CONTENT_TYPE};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use super::{OCM, items, listed, page, text};
use crate::{
    kubernetes::ApiServer,
    support::{
        eventually,
        objects::{Manifest, manifest, pod},
    },
};

const CRDS: &str = include_str!("../../../fixtures/bridge/crds.yaml");

const WITHOUT_NAMESPACE: [&str; 8] = [
    "ManagedCluster",
    "ManagedClusterSet",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
];

/// A manifest stands for the object of its kind and name.
pub struct Plane {
    server: ApiServer,
    client: kube::Client,
    pub kubeconfig: PathBuf,
}

impl Plane {
    /// `None` if the test is skipped.
    pub async fn start() -> Option<Self> {
        let server = ApiServer::start().await?;
        let kubeconfig = server.folder.path().join("kubeconfig");
        let address = format!("https://{}", server.port.address());
        let authority = server.folder.path().join("certificates/apiserver.crt");
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": address, "certificate-authority": authority}}],
            "users": [{"name": "test", "user": {"token": server.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "berth"}}],
            "current-context": "test",
        });
        fs::write(&kubeconfig, file.to_string()).unwrap();
        let file = Kubeconfig::read_from(&kubeconfig).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;

        let plane = Self { server, client: kube::Client::try_from(config).unwrap(), kubeconfig };
        plane.create_all(["berth", "shop"].map(|name| manifest("v1", "Namespace", name))).await;
        Some(plane)
    }

    /// With OCM's kinds, and none of their objects.
    pub async fn empty_hub() -> Option<Self> {
        let plane = Self::start().await?;
        plane.server.create(CRDS).await;
        let established = async || {
            let crds = plane.read("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").await;
            let conditions = items(&crds["items"]).iter().flat_map(|crd| items(&crd["status"]["conditions"]));
            conditions.filter(|it| it["type"] == "Established" && it["status"] == "True").count()
        };
        eventually(established, CRDS.matches("kind: CustomResourceDefinition").count()).await;
        Some(plane)
    }

    /// A hub on which `shop` sees every cluster.
    pub async fn hub() -> Option<Self> {
        let plane = Self::empty_hub().await?;
        let all = |kind| manifest(&format!("{OCM}/v1beta2"), kind, "all");
        let selector = json!({"selectorType": "LabelSelector", "labelSelector": {}});
        plane.create(&all("ManagedClusterSet").set("spec.clusterSelector", selector)).await;
        plane.create(&all("ManagedClusterSetBinding").set("spec.clusterSet", "all")).await;
        Some(plane)
    }

    /// A shell that knows of this cluster and of no other, and has the `berth` under test.
    pub fn shell(&self, script: &str) -> Command {
        let binary = PathBuf::from(env!("CARGO_BIN_EXE_berth"));
        let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(self.server.folder.path()).env_clear();
        command.env("PATH", path).env("HOME", self.server.folder.path()).env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// `Err` has the status code and the message of a refusal.
    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<String, (u16, String)> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type);
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        match self.client.request_text(request.body(body).unwrap()).await {
            Ok(answer) => Ok(answer),
            Err(kube::Error::Api(status)) => Err((status.code, status.message)),
            Err(error) => panic!("{path}: {error}"),
        }
    }

    /// Null if there is no such thing.
    async fn read(&self, path: &str) -> Value {
        match self.send(Method::GET, path, None).await {
            Err((404, _)) => Value::Null,
            answer => serde_json::from_str(&answer.unwrap()).unwrap(),
        }
    }

    /// With its status, if it has one.
    pub async fn create(&self, object: &Manifest) {
        self.send(Method::POST, &collection(object), Some(&object.0)).await.unwrap();
        if let Some(status) = object.0.get("status") {
            self.patch_status(object, status.clone()).await;
        }
    }

    pub async fn create_all(&self, objects: impl IntoIterator<Item = Manifest>) {
        for object in objects {
            self.create(&object).await;
        }
    }

    /// What admission makes of a new object.
    pub async fn dry_run(&self, object: &Manifest) -> Result<Value, (u16, String)> {
        let answer = self.send(Method::POST, &format!("{}?dryRun=All", collection(object)), Some(&object.0)).await?;
        Ok(serde_json::from_str(&answer).unwrap())
    }

    pub async fn get(&self, object: &Manifest) -> Value {
        self.read(&path(object)).await
    }

    /// It changes with every write.
    pub async fn version(&self, object: &Manifest) -> String {
        self.get(object).await["metadata"]["resourceVersion"].as_str().expect("the object exists").to_owned()
    }

    pub async fn patch(&self, object: &Manifest, patch: Value) {
        self.send(Method::PATCH, &path(object), Some(&patch)).await.unwrap();
    }

    pub async fn patch_status(&self, object: &Manifest, status: Value) {
        self.send(Method::PATCH, &format!("{}/status", path(object)), Some(&json!({"status": status}))).await.unwrap();
    }

    /// With no grace, as a kubelet does once a pod has stopped.
    pub async fn delete(&self, object: &Manifest) {
        self.send(Method::DELETE, &format!("{}?gracePeriodSeconds=0", path(object)), None).await.unwrap();
    }

    /// The events that a watch of the object's kind would have seen since `version`. A busy server may leave out the last.
    pub async fn history(&self, object: &Manifest, version: &str) -> Vec<Value> {
        let path = format!("{}?watch=true&timeoutSeconds=1&resourceVersion={version}", collection(object));
        let lines = self.send(Method::GET, &path, None).await.unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The Events about an object.
    pub async fn events(&self, object: &Manifest) -> Vec<Value> {
        let regards = |it: &Value| it["kind"] == object.0["kind"] && it["name"] == object.0["metadata"]["name"];
        let all = self.read("/apis/events.k8s.io/v1/events").await;
        items(&all["items"]).iter().filter(|event| regards(&event["regarding"])).cloned().collect()
    }

    /// Waits for an Event with this reason.
    pub async fn event(&self, object: &Manifest, reason: &str) -> Value {
        let find = async || self.events(object).await.into_iter().find(|event| event["reason"] == reason);
        eventually(async || (reason, find().await.is_some()), (reason, true)).await;
        find().await.unwrap()
    }

    /// Null if the object lacks it.
    pub async fn condition(&self, object: &Manifest, kind: &str) -> Value {
        let object = self.get(object).await;
        items(&object["status"]["conditions"]).iter().find(|it| it["type"] == kind).cloned().unwrap_or_default()
    }

    /// Waits for a condition to have this status and reason, and gives its message.
    pub async fn reaches(&self, object: &Manifest, [kind, status, reason]: [&str; 3]) -> String {
        let read = async || {
            let condition = self.condition(object, kind).await;
            [path(object), text(&condition["status"]), text(&condition["reason"])]
        };
        eventually(read, [path(object).as_str(), status, reason]).await;
        text(&self.condition(object, kind).await["message"])
    }

    /// What a consumer reads: the union of the pages that have the placement's label.
    pub async fn clusters(&self, placement: &str) -> Vec<String> {
        let path = format!("{}?labelSelector={OCM}/placement%3D{placement}", collection(&page(placement, 1)));
        let pages = self.read(&path).await;
        BTreeSet::from_iter(items(&pages["items"]).iter().flat_map(listed)).into_iter().collect()
    }

    /// Waits for the pages, and for the placement's status, which is written last.
    pub async fn decides(&self, placement: &str, clusters: &[&str]) {
        let object = manifest(&format!("{OCM}/v1beta1"), "Placement", placement);
        let read = async || {
            let count = self.get(&object).await["status"]["numberOfSelectedClusters"].clone();
            json!({placement: self.clusters(placement).await, "count": count})
        };
        eventually(read, json!({placement: clusters, "count": clusters.len()})).await;
    }

    /// Empty if the pod is not bound.
    pub async fn node_of(&self, name: &str) -> String {
        text(&self.get(&pod(name)).await["spec"]["nodeName"])
    }

    pub async fn binds(&self, pod: &str, node: &str) {
        eventually(async || json!({pod: self.node_of(pod).await}), json!({pod: node})).await;
    }

    pub async fn is_terminating(&self, name: &str) -> bool {
        self.get(&pod(name)).await["metadata"]["deletionTimestamp"].is_string()
    }
}

fn collection(Manifest(object): &Manifest) -> String {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let plural = kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" };
    if WITHOUT_NAMESPACE.contains(&kind.as_str()) {
        return format!("/{root}/{api_version}/{plural}");
    }
    format!("/{root}/{api_version}/namespaces/{}/{plural}", object["metadata"]["namespace"].as_str().unwrap_or("shop"))
}

fn path(object: &Manifest) -> String {
    format!("{}/{}", collection(object), text(&object.0["metadata"]["name"]))
}
