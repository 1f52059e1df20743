//! The Connect protocol, in JSON and in protobuf.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use berth::v1::{self as pb, watch_decisions_response::Type};
use prost::Message;
use serde_json::json;

use super::{END, JSON, PROTO, STREAM_JSON, STREAM_PROTO, Web, enveloped};
use crate::support::{Kind, Signal, objects::*};

const GET: &str = "/berth.v1.SchedulerService/GetDecision";
const WATCH: &str = "/berth.v1.SchedulerService/WatchDecisions";

async fn server() -> Web {
    let web = Web::start().await;
    web.apply([cluster("a"), cluster("b"), placement("web").count(1)]).await;
    web
}

#[tokio::test]
async fn a_call_has_the_same_answer_in_json_in_protobuf_and_over_grpc() {
    let web = server().await;
    let in_json = web.post(GET, "Application/JSON; charset=utf-8", r#"{"name": "web"}"#).await.json().await;
    assert_eq!(in_json["decision"], web.run(&["get", "decision", "web", "-o", "json"], "").await.json());

    let request = pb::GetDecisionRequest::default().with_name("web");
    let reply = web.post(GET, PROTO, request.encode_to_vec()).await;
    assert_eq!((reply.status, reply.headers["content-type"].to_str().unwrap()), (200, PROTO));
    let over_grpc = pb::Client::new([web.url()]).unwrap().get_decision(request).await.unwrap();
    assert_eq!(pb::GetDecisionResponse::decode(reply.bytes().await).unwrap(), over_grpc);
}

#[tokio::test]
async fn an_error_has_its_http_status_its_code_and_its_details() {
    let web = server().await;
    let reply = web.post(GET, JSON, r#"{"name": "absent"}"#).await;
    assert_eq!(reply.status, 404);
    let error = reply.json().await;
    assert_eq!([&error["code"], &error["details"][0]["type"]], ["not_found", "google.rpc.ErrorInfo"]);
    let info = STANDARD_NO_PAD.decode(error["details"][0]["value"].as_str().unwrap()).unwrap();
    assert_eq!(tonic_types::pb::ErrorInfo::decode(&info[..]).unwrap().reason, "NOT_FOUND");
}

#[tokio::test]
async fn a_watch_in_json_is_live_and_ends_with_an_error_when_the_server_stops() {
    let web = server().await;
    let mut watch = web.post(WATCH, STREAM_JSON, enveloped("{}")).await;
    assert_eq!((watch.status, watch.headers["content-type"].to_str().unwrap()), (200, STREAM_JSON));
    let mut next = async || loop {
        let (flag, event) = watch.json_envelope().await;
        if event["type"] != "Bookmark" {
            break (flag, event);
        }
    };
    assert_eq!([&next().await.1["type"], &next().await.1["type"]], ["Snapshot", "Synced"]);
    web.taint(Kind::ManagedCluster, "a", "outage:NoSelect").await;
    assert_eq!(next().await.1["added"], json!(["b"]));

    web.signal(Signal::TERM);
    let (flag, end) = next().await;
    assert_eq!((flag, &end["error"]["code"]), (END, &json!("unavailable")));
}

#[tokio::test]
async fn a_watch_in_protobuf_resumes_from_its_cursor() {
    let web = server().await;
    let cursor = web.watch().await.cursor;
    web.release("web").await;
    let request = pb::WatchDecisionsRequest::default().with_cursor(cursor);
    let mut watch = web.post(WATCH, STREAM_PROTO, enveloped(request.encode_to_vec())).await;
    let event = loop {
        let event = pb::WatchDecisionsResponse::decode(&watch.envelope().await.1[..]).unwrap();
        if event.decision.is_some() {
            break event;
        }
    };
    assert_eq!((event.r#type(), event.ended), (Type::Removed, true));
}

#[tokio::test]
async fn a_stream_of_large_messages_comes_whole_and_then_says_that_it_is_over() {
    let web = Web::start().await;
    let padded = |index| cluster(&format!("c{index}")).set("metadata.annotations.padding", "x".repeat(200_000));
    web.apply(Vec::from_iter((0..12).map(padded))).await;
    let mut dump = web.post("/berth.v1.FleetService/Dump", STREAM_JSON, enveloped("{}")).await;
    let mut sizes = Vec::new();
    let end = loop {
        match dump.json_envelope().await {
            (END, end) => break end,
            (_, part) => sizes.push(part["objects"].as_array().unwrap().len()),
        }
    };
    assert_eq!((sizes, end), (vec![6, 6], json!({})));
}
