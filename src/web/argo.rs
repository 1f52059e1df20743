//! Argo CD's ApplicationSet plugin generator.
//!
//! Argo CD deletes the Application of every cluster that is not listed, and leaves all as it is on an error. So any
//! doubt about the decision is an error.

use std::collections::BTreeMap;

use http::header::AUTHORIZATION;
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Duration, timeout};
use tonic::Status;
use tower::ServiceExt;

use super::{Error, JSON, content_type, respond, whole};
use crate::{
    grpc::{Peer, Request, Response, Stack},
    model::{Decision, Kind, Refusal, Within},
    proto::{self as pb, decision::Phase},
    service::limits::KIB,
    services::current::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
    text::one_line,
};

pub const PATH: &str = "/api/v1/getparams.execute";

/// The body is read before its caller is known, so it must be small and quick.
const MAX_BYTES: usize = 16 * KIB;
const MAX_UPLOAD_TIME: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Query {
    input: Input,
}

#[derive(Deserialize)]
struct Input {
    parameters: Parameters,
}

/// A misspelt `namespace` must not find the placement of that name in `default`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    #[serde(default)]
    namespace: String,
    placement: String,
}

pub async fn call(request: Request, grpc: Stack) -> Result<Response, Error> {
    if content_type(&request) != JSON {
        return Err(Error::content_type(JSON));
    }
    let (parts, body) = request.into_parts();
    let body = timeout(MAX_UPLOAD_TIME, Limited::new(body, MAX_BYTES).collect()).await.ok().and_then(Result::ok);
    let body =
        body.ok_or_else(|| Refusal::too_large("the body may have at most 16 KiB, and take 10 seconds"))?.to_bytes();
    let query = serde_json::from_slice(&body).map_err(|error| Refusal::invalid(one_line(&error.to_string())));
    let Query { input: Input { parameters: Parameters { namespace, placement } } } =
        query.within("input.parameters")?;

    let (peer, credentials) = (parts.extensions.get::<Peer>().cloned(), parts.headers.get(AUTHORIZATION).cloned());
    let grpc = grpc.map_request(move |mut request: Request| {
        peer.clone().map(|peer| request.extensions_mut().insert(peer));
        request.headers_mut().extend(credentials.clone().map(|value| (AUTHORIZATION, value)));
        request
    });
    let (decision, revision) = decision(grpc.clone().boxed_clone(), namespace, placement).await?;
    let labels = labels(grpc.boxed_clone(), &decision, revision).await?;

    let groups = decision.groups.iter().flat_map(|group| group.targets.iter().map(move |cluster| (cluster, group)));
    let groups: BTreeMap<_, _> = groups.collect();
    let parameters = |target: &pb::decision::Target| {
        let group = groups.get(&target.name);
        json!({
            "cluster": target.name,
            "group": group.map_or("", |group| &group.name),
            "groupIndex": group.map_or(0, |group| group.index),
            "replicas": target.replicas,
            "phase": if target.phase() == Phase::Unspecified { "" } else { target.phase().as_str_name() },
            "labels": labels.get(&target.name).cloned().unwrap_or_default(),
        })
    };
    let answer = json!({"output": {"parameters": decision.targets.iter().map(parameters).collect::<Value>()}});
    Ok(respond(JSON, whole(answer.to_string())))
}

async fn decision(grpc: Stack, namespace: String, name: String) -> Result<(pb::Decision, u64), Error> {
    let request = pb::GetDecisionRequest { namespace, name, ..Default::default() };
    let answer = SchedulerServiceClient::new(grpc).get_decision(request).await?.into_inner();
    let decision = answer.decision.unwrap_or_default();
    let is_undecided = [Decision::SCHEDULER_ERROR, Decision::CEL_TOO_COSTLY].contains(&decision.reason.as_str());
    match decision.kind() {
        _ if answer.stale => Err(Status::unavailable("this replica cannot reach its store, and may be behind").into()),
        Kind::Placement if is_undecided && decision.targets.is_empty() => {
            Err(Status::failed_precondition(decision.message).into())
        }
        Kind::Placement => Ok((decision, answer.revision)),
        other => Err(Refusal::not_found(format!("{} is a {other}, not a placement", decision.name)).into()),
    }
}

/// Those of each of the decision's clusters.
async fn labels(
    grpc: Stack,
    decision: &pb::Decision,
    min_revision: u64,
) -> Result<BTreeMap<String, BTreeMap<String, String>>, Error> {
    let mut client = FleetServiceClient::new(grpc);
    let names: Vec<_> = decision.targets.iter().map(|target| target.name.clone()).collect();
    let mut next = (!names.is_empty()).then(String::new);
    let request =
        pb::ListTargetsRequest { kind: Kind::ManagedCluster.into(), names, min_revision, ..Default::default() };
    let mut labels = BTreeMap::new();
    while let Some(token) = next {
        let page = client.list_targets(request.clone().with_page_token(token)).await?.into_inner();
        labels.extend(page.targets.into_iter().map(|cluster| (cluster.name, cluster.labels)));
        next = Some(page.next_page_token).filter(|token| !token.is_empty());
    }
    Ok(labels)
}
