//! What each role may call, and what it may change.

use std::collections::BTreeSet;

use berth::messages as pb;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Request, Status, client::Grpc};
use tonic_prost::ProstCodec;

use super::{AccessFile, admin, applying, caller, client, code, token};
use crate::{
    http::{END, JSON, PROTO, STREAM_JSON, STREAM_PROTO, Web, enveloped},
    support::{Berth, Kind, Store, Watcher, objects::*, parse_taint},
};

/// Each is also the name of a caller who has it.
const ROLES: [&str; 4] = ["viewer", "scheduler", "agent", "admin"];

async fn server() -> (AccessFile, Web) {
    let file = AccessFile::new(&[
        admin(),
        caller("viewer", "viewer", json!({})),
        caller("scheduler", "scheduler", json!({"namespaces": ["default"]})),
        caller("agent", "agent", json!({"clusters": ["ours"], "nodes": ["n1"]})),
    ]);
    let berth = Web::with(&Store::sqlite(), &["--access-file", &file.path()], &[("RUST_LOG", "debug")]).await;
    let fleet =
        [cluster("ours"), cluster("theirs"), node("n1"), node("ours"), placement("web").tolerate_for("drain", 600)];
    client(&berth, "admin").apply(applying(fleet)).await.unwrap();
    (file, berth)
}

#[derive(Clone, Copy)]
enum Protocol {
    Grpc,
    ConnectJson,
    ConnectProtobuf,
}

/// Makes any call, up to its first answer.
async fn call(
    web: &Web,
    protocol: Protocol,
    method: &MethodDescriptor,
    json: &Value,
    token: Option<String>,
) -> Result<(), Status> {
    let message = DynamicMessage::deserialize(method.input(), json).unwrap();
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let bearer = token.map(|token| format!("Bearer {token}"));
    let (content_type, body) = match (protocol, method.is_server_streaming()) {
        (Protocol::Grpc, _) => return call_grpc(web, &path, message, bearer).await,
        (Protocol::ConnectJson, false) => (JSON, json.to_string().into_bytes()),
        (Protocol::ConnectJson, true) => (STREAM_JSON, enveloped(json.to_string())),
        (Protocol::ConnectProtobuf, false) => (PROTO, message.encode_to_vec()),
        (Protocol::ConnectProtobuf, true) => (STREAM_PROTO, enveloped(message.encode_to_vec())),
    };
    let mut headers = vec![("content-type", content_type)];
    headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
    let mut reply = web.send(http::Method::POST, &path, &headers, body).await;
    let (status, streams) = (reply.status, method.is_server_streaming());
    let error = match status {
        200 if streams => match reply.envelope().await {
            (END, end) => serde_json::from_slice::<Value>(&end).unwrap()["error"].take(),
            _ => return Ok(()),
        },
        200 => return Ok(()),
        _ => reply.json().await,
    };
    let code = match (error["code"].as_str().unwrap(), status, streams) {
        ("unauthenticated", 401, false) | ("unauthenticated", 200, true) => Code::Unauthenticated,
        ("permission_denied", 403, false) | ("permission_denied", 200, true) => Code::PermissionDenied,
        _ => Code::Unknown,
    };
    Err(Status::new(code, format!("{status} {error}")))
}

async fn call_grpc(berth: &Berth, path: &str, message: DynamicMessage, bearer: Option<String>) -> Result<(), Status> {
    let mut request = Request::new(message);
    if let Some(bearer) = bearer {
        request.metadata_mut().insert("authorization", bearer.parse().unwrap());
    }
    let mut grpc = Grpc::new(berth.channel());
    grpc.ready().await.unwrap();
    let mut answers =
        grpc.server_streaming(request, path.parse().unwrap(), ProstCodec::<_, ()>::default()).await?.into_inner();
    answers.message().await.map(|answer| answer.expect("a call that succeeds has an answer"))
}

#[tokio::test]
async fn every_rpc_lets_in_exactly_its_roles() {
    check_role_table(Protocol::Grpc).await;
}

#[tokio::test]
async fn every_rpc_lets_in_the_same_roles_over_http_in_json() {
    check_role_table(Protocol::ConnectJson).await;
}

#[tokio::test]
async fn every_rpc_lets_in_the_same_roles_over_http_in_protobuf() {
    check_role_table(Protocol::ConnectProtobuf).await;
}

async fn check_role_table(protocol: Protocol) {
    const WRITERS: &[&str] = &["scheduler", "admin"];
    const READERS: &[&str] = &["viewer", "scheduler", "admin"];
    let job = json!({"pod": {"metadata": {"name": "job"}}});
    let web = json!({"name": "web"});
    let (api, spare) = (placement("api").text(), json!({"kind": "Node", "name": "ours"}));
    let labelling = |object: Value| json!({"objects": [object], "set": {"tier": "gold"}});
    let (taints, other) = (json!([{"key": "k", "effect": "NoSchedule"}]), json!({"key": "l", "effect": "NoSchedule"}));
    let rules: &[(&str, Value, &[&str])] = &[
        ("Admit", job.clone(), READERS),
        ("Filter", job.clone(), READERS),
        ("Score", job.clone(), READERS),
        ("Place", job, WRITERS),
        ("Release", json!({"name": "job"}), WRITERS),
        ("GetDecision", web.clone(), READERS),
        ("ListDecisions", json!({}), READERS),
        ("WatchDecisions", json!({}), READERS),
        ("Explain", web, READERS),
        ("Preview", json!({}), READERS),
        ("ListHistory", json!({}), READERS),
        ("Rebalance", json!({"all": true}), WRITERS),
        ("Rollback", json!({"to": "2020-01-01T00:00:00Z"}), WRITERS),
        ("Approve", json!({"name": "web"}), WRITERS),
        ("ReportReady", json!({"name": "web", "target": "ours"}), WRITERS),
        ("Apply", json!({"manifest": placement("api").text()}), WRITERS),
        (
            "Apply",
            json!({"manifest": cluster("ours").allocatable("cpu", "4").text(), "statusOnly": true}),
            &["agent", "admin"],
        ),
        ("Apply", json!({"manifest": cluster("ours").text()}), &["admin"]),
        ("Apply", json!({"manifest": cluster("ours").text(), "statusOnly": true, "force": true}), &["admin"]),
        ("Apply", json!({"manifest": api, "prune": "owner=git"}), WRITERS),
        ("Apply", json!({"manifest": api, "partial": true}), WRITERS),
        ("Apply", json!({"manifest": api, "mirror": true}), WRITERS),
        ("Apply", json!({"manifest": cluster("ours").text(), "partial": true}), &["admin"]),
        ("Apply", json!({"manifest": cluster("ours").text(), "mirror": true}), &["admin"]),
        ("Apply", json!({"manifest": api, "deletions": [{"object": {"kind": "Pod", "name": "job"}}]}), WRITERS),
        ("Label", labelling(json!({"kind": "Placement", "name": "web"})), WRITERS),
        ("Label", labelling(spare.clone()), &["admin"]),
        ("Apply", json!({"manifest": api, "deletions": [{"object": spare}]}), &["admin"]),
        ("GetStatus", json!({}), READERS),
        ("ListTargets", json!({"kind": "Node"}), READERS),
        ("ListWrites", json!({}), READERS),
        ("Dump", json!({}), READERS),
        ("Get", json!({"object": {"kind": "Node", "name": "n1"}}), READERS),
        ("List", json!({"kind": "Node"}), READERS),
        ("Delete", json!({"deletions": [{"object": {"kind": "Placement", "name": "api"}}]}), WRITERS),
        ("Delete", json!({"deletions": [{"object": {"kind": "ManagedCluster", "name": "theirs"}}]}), &["admin"]),
        (
            "AddTaint",
            json!({"kind": "Node", "names": ["n1"], "taint": {"key": "k", "effect": "NoSchedule"}}),
            &["admin"],
        ),
        ("AddTaint", json!({"kind": "Node", "names": ["n1"], "removedTaints": taints}), &["admin"]),
        ("AddTaint", json!({"kind": "Node", "names": ["n1"], "taint": other, "moreTaints": taints}), &["admin"]),
        ("RemoveTaint", json!({"kind": "Node", "names": ["n1"], "key": "k"}), &["admin"]),
        ("Heartbeat", json!({"clusters": ["ours"]}), &["agent", "admin"]),
        ("Heartbeat", json!({"clusters": ["ours"], "forget": true}), &["agent", "admin"]),
        ("Heartbeat", json!({"nodes": ["ours"], "forget": true}), &["admin"]),
    ];

    let pool = DescriptorPool::decode(&include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"))[..]).unwrap();
    let methods: Vec<_> = pool.services().flat_map(|service| service.methods().collect::<Vec<_>>()).collect();
    let declared: BTreeSet<_> = methods.iter().map(MethodDescriptor::name).collect();
    assert_eq!(declared, rules.iter().map(|rule| rule.0).collect(), "each RPC needs a rule");

    let (_file, berth) = server().await;
    for (name, request, allowed) in rules {
        let method = methods.iter().find(|method| method.name() == *name).unwrap();
        for stranger in [None, Some(token("stranger"))] {
            assert_eq!(code(call(&berth, protocol, method, request, stranger).await), Code::Unauthenticated, "{name}");
        }
        for role in ROLES {
            let result = call(&berth, protocol, method, request, Some(token(role))).await;
            let expected = if allowed.contains(&role) { Code::Ok } else { Code::PermissionDenied };
            assert_eq!(code(result.clone()), expected, "{role} calls {name} with {request}: {result:?}");
        }
    }
    let log = berth.log();
    assert!(log.contains("refused a call"), "the log is at debug level");
    assert!(ROLES.iter().chain(&["stranger"]).all(|name| !log.contains(&token(name))));
}

#[tokio::test]
async fn a_scheduler_cannot_slip_another_kind_in_among_its_workloads() {
    let (_file, berth) = server().await;
    let scheduler = client(&berth, "scheduler");
    let binding = manifest("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding", "global")
        .set("spec.clusterSet", "global");
    for other in [binding, local_queue("team", "all"), cluster("new"), settings(json!({}))] {
        for dry_run in [false, true] {
            let request = pb::ApplyRequest { dry_run, ..applying([placement("api"), other.clone()]) };
            assert_eq!(code(scheduler.apply(request).await), Code::PermissionDenied, "{other}");
        }
    }
    let api = pb::GetDecisionRequest { name: "api".into(), ..Default::default() };
    assert_eq!(code(scheduler.get_decision(api).await), Code::NotFound);
}

#[tokio::test]
async fn a_schedulers_prune_reaches_only_its_own_workloads() {
    let (_file, berth) = server().await;
    let objects = [placement("old"), placement("away").namespace("bank"), local_queue("team", "all"), cluster("c")];
    client(&berth, "admin").apply(applying(objects.map(|it| it.label("owner", "git")))).await.unwrap();
    let scheduler = berth::v1::Client::builder([berth.url()]).token(token("scheduler")).build().unwrap();
    let request = berth::v1::ApplyRequest::default()
        .with_manifest(placement("api").namespace("default").text())
        .with_prune("owner=git");

    assert_eq!(code(scheduler.apply(request.clone().with_namespace("bank")).await), Code::PermissionDenied);
    let deleted = scheduler.apply(request).await.unwrap().deleted;
    assert_eq!(Vec::from_iter(deleted.iter().map(|object| &object.name)), ["old"]);
}

#[tokio::test]
async fn an_agent_speaks_only_for_its_own_targets() {
    let (_file, berth) = server().await;
    let agent = client(&berth, "agent");
    let status = |manifest: &Manifest| pb::ApplyRequest { status_only: true, ..applying(manifest) };
    let score = |cluster| {
        manifest("cluster.open-cluster-management.io/v1alpha1", "AddOnPlacementScore", "load")
            .namespace(cluster)
            .push("status.scores", json!({"name": "cpu", "value": 10}))
    };

    for (report, expected) in [
        (cluster("ours").allocatable("cpu", "4").label("tier", "gold").taint("mine=x:NoSelect"), Code::Ok),
        (node("n1").allocatable("cpu", "4"), Code::Ok),
        (score("ours"), Code::Ok),
        (cluster("theirs").allocatable("cpu", "4"), Code::PermissionDenied),
        (node("ours").allocatable("cpu", "4"), Code::PermissionDenied),
        (score("theirs"), Code::PermissionDenied),
    ] {
        assert_eq!(code(agent.apply(status(&report)).await), expected, "{report}");
    }
    let forecast = pb::ApplyRequest { dry_run: true, ..status(&node("n1").allocatable("cpu", "1")) };
    assert_eq!(code(agent.apply(forecast).await), Code::PermissionDenied);

    let object = Some(pb::ObjectRef { kind: Kind::ManagedCluster.into(), name: "ours".into(), ..Default::default() });
    let stored = client(&berth, "admin").get(pb::GetRequest { object, ..Default::default() }).await.unwrap();
    let Some(pb::object::Kind::ManagedCluster(ours)) = stored.object.unwrap().kind else { panic!("not a cluster") };
    assert_eq!(ours.status.unwrap().allocatable["cpu"], "4");
    assert!(!ours.metadata.unwrap().labels.contains_key("tier") && ours.spec.unwrap().taints.is_empty());

    let mixed = pb::HeartbeatRequest { clusters: vec!["ours".into(), "theirs".into()], nodes: vec![] };
    assert!(agent.heartbeat(mixed).await.unwrap_err().message().contains("theirs"));
    let namesake = pb::HeartbeatRequest { clusters: vec![], nodes: vec!["ours".into()] };
    assert_eq!(code(agent.heartbeat(namesake).await), Code::PermissionDenied);
}

#[tokio::test]
async fn history_records_who_made_each_change() {
    let (_file, berth) = server().await;
    let viewer = client(&berth, "viewer");
    let mut watch =
        Watcher::open(&viewer, pb::WatchDecisionsRequest { name: "api".into(), ..Default::default() }).await;

    client(&berth, "scheduler").apply(applying(placement("api").tolerate_for("drain", 1))).await.unwrap();
    let (kind, names, taint) = (Kind::ManagedCluster.into(), vec!["ours".into()], Some(parse_taint("drain:NoSelect")));
    client(&berth, "admin").add_taint(pb::AddTaintRequest { kind, names, taint, ..Default::default() }).await.unwrap();
    let eviction = watch.change_where(|event| !event.removed.is_empty()).await;
    assert_eq!(eviction.cause.unwrap().actor, "admin", "a deadline is the doing of whoever set the taint");

    let history =
        viewer.list_history(pb::ListHistoryRequest { name: "api".into(), ..Default::default() }).await.unwrap();
    let actors: Vec<_> = history.changes.into_iter().map(|change| change.cause.unwrap().actor).collect();
    assert_eq!(actors, ["scheduler", "admin", "admin"]);
}
