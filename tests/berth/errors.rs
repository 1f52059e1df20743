//! Each cause has one code and one reason, and a refusal names its field.

use berth::{
    messages as pb,
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::{
    access::{applying, code},
    support::{Berth, Kind, Store, eventually, objects::*},
};

pub fn cause(status: &Status) -> (Code, String) {
    let info = status.get_details_error_info().unwrap_or_else(|| panic!("no ErrorInfo in {status:?}"));
    assert_eq!(info.domain, "berth");
    (status.code(), info.reason)
}

pub fn field(status: &Status) -> String {
    let violations = status.get_details_bad_request().map(|details| details.field_violations).unwrap_or_default();
    violations.into_iter().map(|violation| violation.field).collect()
}

fn admitting(pod: &Manifest) -> pb::AdmitRequest {
    pb::AdmitRequest { workload: Some(pb::admit_request::Workload::Manifest(pod.text())), ..Default::default() }
}

fn placing(workload: &Manifest) -> pb::PlaceRequest {
    pb::PlaceRequest { workload: Some(pb::place_request::Workload::Manifest(workload.text())), ..Default::default() }
}

#[tokio::test]
async fn each_cause_has_its_code_and_reason() {
    let (berth, other) = (Berth::start().await, Berth::start().await);
    let mut scheduler = SchedulerServiceClient::new(berth.channel());
    berth.apply([cluster("a"), placement("web")]).await;
    other.apply(cluster("a")).await;

    let lost = pod("job").set("spec.runtimeClassName", "absent");
    let again = pb::PlaceRequest { expected_revision: Some(0), ..placing(&placement("web").count(1)) };
    let future = pb::ListDecisionsRequest { min_revision: 1_000_000, ..Default::default() };
    let foreign = pb::WatchDecisionsRequest { cursor: other.watch().await.cursor, ..Default::default() };
    let garbled = pb::WatchDecisionsRequest { cursor: "garbled".into(), ..Default::default() };
    let nameless = pb::HeartbeatRequest { clusters: vec!["a".into(), "No Name".into()], nodes: vec![] };

    for (status, code, reason, path) in [
        (
            berth.try_place(placement("web").count(-1)).await.err(),
            Code::InvalidArgument,
            "INVALID",
            "spec.numberOfClusters",
        ),
        (berth.client().watch(garbled).next().await.err(), Code::InvalidArgument, "INVALID", "cursor"),
        (berth.client().heartbeat(nameless).await.err(), Code::InvalidArgument, "INVALID", "clusters[1]"),
        (scheduler.admit(admitting(&lost)).await.err(), Code::PermissionDenied, "FORBIDDEN", "spec.runtimeClassName"),
        (berth.try_place(&lost).await.err(), Code::PermissionDenied, "FORBIDDEN", "spec.runtimeClassName"),
        (berth.get(Kind::Node, "absent").await.err(), Code::NotFound, "NOT_FOUND", ""),
        (scheduler.place(again).await.err(), Code::Aborted, "CONFLICT", ""),
        (scheduler.list_decisions(future).await.err(), Code::FailedPrecondition, "AHEAD_OF_STORE", ""),
        (berth.client().watch(foreign).next().await.err(), Code::FailedPrecondition, "FOREIGN_CURSOR", ""),
    ] {
        let status = status.unwrap_or_else(|| panic!("expected {reason} at {path:?}"));
        assert_eq!(cause(&status), (code, reason.into()), "{status:?}");
        assert!(field(&status).ends_with(path) && status.message().contains(path), "{status:?}");
    }
}

#[tokio::test]
async fn a_refusal_names_the_file_and_the_document() {
    let berth = Berth::start().await;
    let file = pb::File { name: "flöte.yaml".into(), text: [cluster("a"), placement("web").count(-1)].text() };
    let status = berth.client().apply(pb::ApplyRequest { files: vec![file], ..Default::default() }).await.unwrap_err();
    assert!(status.message().starts_with("Invalid: flöte.yaml, document 2"), "{status:?}");
    assert!(status.get_details_error_info().unwrap().metadata["origin"].starts_with("flöte.yaml, document 2"));
    assert_eq!(field(&status), "spec.numberOfClusters");
}

#[tokio::test]
async fn any_text_of_the_callers_comes_back_short_and_printable() {
    let berth = Berth::start().await;
    let mut fleet = FleetServiceClient::new(berth.channel());
    for text in ["🚢".repeat(50_000), "%zz\r\ngrpc-status: 0\u{1b}[2J\0".into()] {
        let file = pb::File { name: text.clone(), text: cluster("a").label("key", &text).text() };
        let status = fleet.apply(pb::ApplyRequest { files: vec![file], ..Default::default() }).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument, "{status:?}");
        assert!(field(&status).contains("labels"), "{status:?}");
        assert!(status.message().len() < 1200 && !status.message().contains(char::is_control), "{status:?}");
    }
}

#[tokio::test]
async fn what_one_replica_has_just_stored_is_never_missing_on_another() {
    let Some(store) = Store::postgres() else { return };
    let (one, two) = (Berth::on(&store).await, Berth::on(&store).await);
    let mut scheduler = SchedulerServiceClient::new(two.channel());
    for round in 0..40 {
        let class = format!("class-{round}");
        let job = pod("job").set("spec.runtimeClassName", class.as_str());
        one.apply(runtime_class(&class)).await;
        if round % 2 == 0 {
            scheduler.admit(admitting(&job)).await.unwrap();
        } else {
            scheduler.place(pb::PlaceRequest { dry_run: true, ..placing(&job) }).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_replica_that_cannot_reach_its_store_does_not_say_that_something_is_missing() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    let (mut scheduler, mut fleet) =
        (SchedulerServiceClient::new(berth.channel()), FleetServiceClient::new(berth.channel()));
    let job = pod("job").set("spec.runtimeClassName", "absent");
    assert_eq!(code(scheduler.admit(admitting(&job)).await), Code::PermissionDenied);

    drop(proxy);
    eventually(async || scheduler.admit(admitting(&pod("plain"))).await.unwrap().into_inner().stale, true).await;
    for status in [
        scheduler.admit(admitting(&job)).await.unwrap_err(),
        scheduler.place(pb::PlaceRequest { dry_run: true, ..placing(&job) }).await.unwrap_err(),
        scheduler.get_decision(pb::GetDecisionRequest { name: "web".into(), ..Default::default() }).await.unwrap_err(),
        fleet.apply(pb::ApplyRequest { dry_run: true, ..applying(&job) }).await.unwrap_err(),
        fleet.apply(applying(cluster("a"))).await.unwrap_err(),
    ] {
        assert_eq!(cause(&status), (Code::Unavailable, "STORE_UNAVAILABLE".into()));
        assert!(!status.message().contains("os error"), "the database's words are for the log: {status:?}");
    }
}
