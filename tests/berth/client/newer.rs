//! A client that is newer than the server, and sends fields that the server does not know.

use berth::v1::{
    AdmitResponse, ApplyResponse, FilterResponse, ObjectMeta, PlaceResponse, PreviewResponse, ScoreResponse,
};
use http::uri::PathAndQuery;
use prost::Message;
use tonic::{Request, client::Grpc};
use tonic_prost::ProstCodec;

use crate::support::Berth;

#[derive(Message)]
struct Spec {
    #[prost(string, tag = "900")]
    constraint: String,
}

#[derive(Message)]
struct Pod {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    spec: Spec,
}

#[derive(Message)]
struct Object {
    #[prost(message, required, tag = "16")]
    pod: Pod,
}

#[derive(Message)]
struct AdmitRequest {
    #[prost(message, required, tag = "1")]
    pod: Pod,
}

/// Filter, Score and Place number their `pod` alike.
#[derive(Message)]
struct PodRequest {
    #[prost(message, required, tag = "2")]
    pod: Pod,
}

#[derive(Message)]
struct ApplyRequest {
    #[prost(message, repeated, tag = "1")]
    objects: Vec<Object>,
}

#[derive(Message)]
struct PreviewRequest {
    #[prost(message, required, tag = "1")]
    apply: ApplyRequest,
}

/// An empty `constraint` is not sent.
fn pod(constraint: &str) -> Pod {
    Pod { metadata: ObjectMeta::default().with_name("web"), spec: Spec { constraint: constraint.into() } }
}

fn apply(constraint: &str) -> ApplyRequest {
    ApplyRequest { objects: vec![Object { pod: pod(constraint) }] }
}

async fn call<A: Message + Default + 'static>(berth: &Berth, rpc: &str, request: impl Message + 'static) -> A {
    let mut grpc = Grpc::new(berth.channel());
    grpc.ready().await.unwrap();
    let path = PathAndQuery::try_from(format!("/berth.v1.{rpc}")).unwrap();
    grpc.unary(Request::new(request), path, ProstCodec::default()).await.unwrap().into_inner()
}

#[tokio::test]
async fn every_rpc_that_takes_objects_warns_of_an_unknown_field() {
    let berth = Berth::start().await;
    let warning = |path: &str| {
        [format!("{path}: unknown protobuf field 900 was ignored; the client may be newer than the server")]
    };
    let request = || PodRequest { pod: pod("new") };

    let admitted: AdmitResponse = call(&berth, "SchedulerService/Admit", AdmitRequest { pod: pod("new") }).await;
    assert_eq!(admitted.warnings, warning("pod.spec"));
    let filtered: FilterResponse = call(&berth, "SchedulerService/Filter", request()).await;
    assert_eq!(filtered.warnings, warning("pod.spec"));
    let scored: ScoreResponse = call(&berth, "SchedulerService/Score", request()).await;
    assert_eq!(scored.warnings, warning("pod.spec"));
    let placed: PlaceResponse = call(&berth, "SchedulerService/Place", request()).await;
    assert_eq!(placed.warnings, warning("pod.spec"));
    let previewed: PreviewResponse =
        call(&berth, "SchedulerService/Preview", PreviewRequest { apply: apply("new") }).await;
    assert_eq!(previewed.warnings, warning("apply.objects[0].pod.spec"));
    let applied: ApplyResponse = call(&berth, "FleetService/Apply", apply("new")).await;
    assert_eq!(applied.warnings, warning("objects[0].pod.spec"));

    let known: ApplyResponse = call(&berth, "FleetService/Apply", apply("")).await;
    assert_eq!(known.warnings, [""; 0]);
}
