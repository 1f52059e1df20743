//! `Admit`, as a mutating admission webhook. It stores nothing, and every bridge serves it, leading or not.

use std::{convert::Infallible, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    response::IntoResponse,
    routing::post,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::{StatusCode, header::CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_rustls::TlsAcceptor;
use tonic::{Code, Status};
use tonic_types::StatusExt;
use tracing::Instrument;

use super::{
    Context, Error,
    cluster::{Cluster, JSON},
    json::Json,
    pods,
    resource::Resource,
    statement::{describe, to_object},
};
use crate::{model::check_subdomain, proto as pb, server::read_tls, telemetry, v1::Client};

/// The API server gives up after ten seconds by default. It must hear from the bridge first.
const ANSWER_TIME: Duration = Duration::from_secs(4);
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const IDLE_TIME: Duration = Duration::from_secs(120);
/// A review holds two versions of an object, each of up to 3 MiB.
const MAX_REVIEW_BYTES: usize = 7 << 20;
const MAX_CONNECTIONS: usize = 1024;

pub struct Config {
    pub listen: SocketAddr,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub struct Listener {
    config: Config,
    listener: TcpListener,
    /// The last that could be read.
    tls: TlsAcceptor,
}

struct Webhook {
    berth: Client,
    cluster: Cluster,
    cluster_id: String,
    scheduler_name: String,
}

impl Listener {
    pub async fn bind(config: Config) -> Result<Self, Error> {
        let tls = config.tls().await?;
        let cannot_listen = |error| Error::Fatal(format!("cannot listen on {}: {error}", config.listen));
        let listener = TcpListener::bind(config.listen).await.map_err(cannot_listen)?;
        tracing::info!("serving the webhook at https://{}/admit", listener.local_addr().map_err(cannot_listen)?);
        Ok(Self { config, listener, tls })
    }

    pub(super) async fn serve(mut self, context: &Context) -> Infallible {
        let Context { berth, cluster, cluster_id, scheduler_name, .. } = context;
        let webhook = Webhook {
            berth: berth.clone(),
            cluster: cluster.clone(),
            cluster_id: cluster_id.clone(),
            scheduler_name: scheduler_name.clone(),
        };
        let routes = Router::new().route("/admit", post(review)).layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES));
        let routes = routes.with_state(Arc::new(webhook));
        let mut connections = JoinSet::new();
        loop {
            let (stream, _) = axum::serve::Listener::accept(&mut self.listener).await;
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                continue;
            }
            // Connections are few and last long, so each can afford to read the files, which may have been renewed.
            match self.config.tls().await {
                Ok(tls) => self.tls = tls,
                Err(error) => tracing::warn!(%error, "the last good certificate stays in use"),
            }
            let (handshake, service) = (self.tls.accept(stream), TowerToHyperService::new(routes.clone()));
            connections.spawn(async move {
                let stream = TokioIo::new(timeout(HANDSHAKE_TIME, handshake).await.ok()?.ok()?);
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new())
                    .header_read_timeout(IDLE_TIME)
                    .serve_connection(stream, service)
                    .await
                    .ok()
            });
        }
    }
}

impl Config {
    async fn tls(&self) -> Result<TlsAcceptor, Error> {
        let tls = read_tls(&self.certificate, &self.key, None).await;
        tls.map(|tls| Arc::new(tls).into()).map_err(|error| Error::Fatal(error.to_string()))
    }
}

async fn review(State(webhook): State<Arc<Webhook>>, body: Bytes) -> impl IntoResponse {
    let plain = |code: StatusCode, text: String| (code, [(CONTENT_TYPE, "text/plain; charset=utf-8")], text);
    let review: Value = serde_json::from_slice(&body).unwrap_or_default();
    let request = &review["request"];
    if review["kind"] != "AdmissionReview" || !request["uid"].is_string() {
        return plain(StatusCode::BAD_REQUEST, "the body must be an AdmissionReview with request.uid".into());
    }
    let answering = timeout(ANSWER_TIME, webhook.answer(request)).instrument(tracing::info_span!("review"));
    match answering.await.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer in time").into())) {
        Ok(mut response) => {
            telemetry::bridge().review(if response["allowed"] == true { "allowed" } else { "denied" });
            response["uid"] = request["uid"].clone();
            let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
            (StatusCode::OK, [(CONTENT_TYPE, JSON)], answer.to_string())
        }
        // Never a denial: what becomes of the pod is for the operator's `failurePolicy` to say.
        Err(error) => {
            telemetry::bridge().review("unavailable");
            tracing::warn!(%error, "cannot review a pod");
            plain(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
        }
    }
}

impl Webhook {
    async fn answer(&self, request: &Value) -> Result<Value, Error> {
        let pod = &request["object"];
        // A gate cannot be added later, and nobody would lift it from another scheduler's pod. One that names its node may
        // have none.
        let is_new_pod = request["operation"] == "CREATE"
            && request["kind"]["kind"] == "Pod"
            && request["subResource"].text().is_empty();
        if !is_new_pod
            || pod["spec"]["schedulerName"] != self.scheduler_name
            || !pod["spec"]["nodeName"].text().is_empty()
        {
            return Ok(json!({"allowed": true}));
        }
        let question =
            pb::AdmitRequest::default().with_manifest(pod.to_string()).with_namespace(request["namespace"].text());
        let mut answer = self.berth.admit(question.clone()).await;
        if answer.as_ref().is_err_and(|status| {
            fault(status).is_some_and(|(field, _)| field.ends_with("runtimeClassName") || field.ends_with("overhead"))
        }) {
            self.mirror_runtime_class(pod["spec"]["runtimeClassName"].text()).await?;
            answer = self.berth.admit(question).await;
        }
        match answer {
            Ok(pb::AdmitResponse { patch, warnings, .. }) if patch == "[]" => {
                Ok(json!({"allowed": true, "warnings": warnings}))
            }
            Ok(pb::AdmitResponse { patch, warnings, .. }) => Ok(
                json!({"allowed": true, "warnings": warnings, "patchType": "JSONPatch", "patch": STANDARD.encode(patch)}),
            ),
            Err(status) => {
                let Some((field, message)) = fault(&status) else { return Err(status.into()) };
                let (code, reason) =
                    if status.code() == Code::PermissionDenied { (403, "Forbidden") } else { (422, "Invalid") };
                Ok(
                    json!({"allowed": false, "status": {"code": code, "reason": reason, "message": describe(&field, &message)}}),
                )
            }
        }
    }

    /// The API server's own admission has found the class, so Berth lacks it only because the mirror is behind.
    async fn mirror_runtime_class(&self, name: &str) -> Result<(), Error> {
        let key = Resource::RuntimeClass.key("", name);
        let class = if check_subdomain(name).is_ok() { self.cluster.get(&key).await? } else { None };
        let object =
            class.and_then(|class| to_object(&pods::of_inventory(&key, &class).manifest, &self.cluster_id).ok());
        if let Some(object) = object {
            self.berth.apply(pb::ApplyRequest::default().with_objects([object]).with_force(true)).await?;
        }
        Ok(())
    }
}

/// The field and the message, if the pod is to blame. A refusal of the bridge's own credentials names no field of a pod.
fn fault(status: &Status) -> Option<(String, String)> {
    let violation = status.get_details_bad_request().and_then(|details| details.field_violations.into_iter().next());
    match (status.code(), violation) {
        (Code::InvalidArgument | Code::PermissionDenied, Some(it)) if it.field != "namespace" => {
            Some((it.field, it.description))
        }
        (Code::InvalidArgument, _) => Some((String::new(), status.message().into())),
        _ => None,
    }
}
