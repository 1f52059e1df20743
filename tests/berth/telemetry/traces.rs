use berth::{
    messages::{AddTaintRequest, GetDecisionRequest, PlaceRequest, place_request::Workload},
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
};
use opentelemetry_proto::tonic::trace::v1::{Span, span::SpanKind};
use serde_json::Value;
use tonic::Request;

use super::collector::{Collector, attribute};
use crate::support::{
    Berth, Kind, Signal, Store,
    objects::{cluster, node, placement, pod},
    on_both_stores, parse_taint,
};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";
const PLACE: &str = "berth.v1.SchedulerService/Place";

async fn exporting_to(collector: &Collector, store: &Store, variables: &[(&str, &str)]) -> Berth {
    let export = [("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.url.as_str()), ("OTEL_BSP_SCHEDULE_DELAY", "10")];
    Berth::with(store, &[], &[&export, variables].concat()).await
}

fn with_traceparent<T>(message: T, traceparent: &str) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("traceparent", traceparent.parse().unwrap());
    request
}

fn traced<T>(message: T) -> Request<T> {
    with_traceparent(message, &format!("00-{TRACE}-{CALLER}-01"))
}

fn in_trace(span: &Span) -> bool {
    hex::encode(&span.trace_id) == TRACE
}

fn place_pod(name: &str) -> PlaceRequest {
    PlaceRequest { workload: Some(Workload::Manifest(pod(name).to_string())), ..Default::default() }
}

on_both_stores! {
    async fn a_call_continues_its_callers_trace_through_every_step(store: Store) {
        let collector = Collector::start().await;
        let berth = exporting_to(&collector, &store, &[]).await;
        berth.apply([node("a"), node("b")]).await;

        SchedulerServiceClient::new(berth.channel()).place(traced(place_pod("web"))).await.unwrap();

        let call = collector.span(PLACE, in_trace).await;
        assert_eq!(hex::encode(&call.parent_span_id), CALLER);
        assert_eq!(call.kind(), SpanKind::Server);
        assert_eq!(attribute(&call.attributes, "rpc.system.name"), Some("grpc"));
        assert_eq!(attribute(&call.attributes, "rpc.method"), Some(PLACE));
        assert_eq!(attribute(&call.attributes, "rpc.response.status_code"), Some("OK"));
        let mut previous = call.start_time_unix_nano;
        for name in ["admit", "filter", "score", "commit"] {
            let step = collector.span(name, in_trace).await;
            assert_eq!(step.parent_span_id, call.span_id, "{name}");
            assert!(previous <= step.start_time_unix_nano, "{name} is out of order");
            previous = step.start_time_unix_nano;
        }
    }

    async fn an_expiry_links_to_the_call_that_set_the_taint_even_after_a_restart(store: Store) {
        let collector = Collector::start().await;
        let mut berth = exporting_to(&collector, &store, &[]).await;
        berth.apply([cluster("a"), cluster("b")]).await;
        berth.place(placement("web").count(1).tolerate_for("drain", 3)).await;

        let request = AddTaintRequest {
            kind: Kind::ManagedCluster.into(),
            names: vec!["a".into()],
            taint: Some(parse_taint("drain:NoSelect")),
            ..Default::default()
        };
        FleetServiceClient::new(berth.channel()).add_taint(traced(request)).await.unwrap();
        let call = collector.span("berth.v1.FleetService/AddTaint", in_trace).await;
        berth.signal(Signal::TERM);
        berth.wait().await;
        berth.restart().await;

        let expiry = collector.span("expire", |span| !span.links.is_empty()).await;
        let links: Vec<_> = expiry.links.iter().map(|link| (&link.trace_id, &link.span_id)).collect();
        assert_eq!(links, [(&call.trace_id, &call.span_id)]);
        assert!(!in_trace(&expiry), "an expiry starts a trace of its own");
        assert_eq!(berth.targets("web").await, ["b"]);
        assert!(!collector.spans().iter().any(|span| span.name == "filter" && span.parent_span_id.is_empty()));
    }
}

#[tokio::test]
async fn a_call_that_decides_many_workloads_exports_only_its_first_steps() {
    let collector = Collector::start().await;
    let berth = exporting_to(&collector, &Store::sqlite(), &[]).await;

    berth.apply((0..100).map(|number| pod(&format!("web-{number}"))).collect::<Vec<_>>()).await;

    let call = collector.span("berth.v1.FleetService/Apply", |_| true).await;
    let is_step = |span: &&Span| span.parent_span_id == call.span_id && span.name != "commit";
    assert_eq!(collector.spans().iter().filter(is_step).count(), 64);
}

#[tokio::test]
async fn a_malformed_traceparent_starts_a_new_trace_and_an_unsampled_one_is_respected() {
    let collector = Collector::start().await;
    let berth = exporting_to(&collector, &Store::sqlite(), &[]).await;
    let mut scheduler = SchedulerServiceClient::new(berth.channel());

    scheduler.place(with_traceparent(place_pod("quiet"), &format!("00-{TRACE}-{CALLER}-00"))).await.unwrap();
    scheduler.place(with_traceparent(place_pod("odd"), "00-nonsense")).await.unwrap();

    assert!(collector.span(PLACE, |_| true).await.parent_span_id.is_empty());
    assert!(!collector.spans().iter().any(in_trace));
}

#[tokio::test]
async fn json_logs_name_the_trace_of_a_failed_call() {
    let collector = Collector::start().await;
    let variables = [("BERTH_LOG_FORMAT", "json"), ("RUST_LOG", "berth=debug")];
    let berth = exporting_to(&collector, &Store::sqlite(), &variables).await;

    let missing = GetDecisionRequest { name: "missing".into(), ..Default::default() };
    SchedulerServiceClient::new(berth.channel()).get_decision(traced(missing)).await.unwrap_err();

    let call = collector.span("berth.v1.SchedulerService/GetDecision", in_trace).await;
    assert_eq!(attribute(&call.attributes, "rpc.response.status_code"), Some("NOT_FOUND"));
    let log = berth.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let of_the_call = |line: &Value| line["trace_id"] == TRACE && line["span_id"] == hex::encode(&call.span_id);
    assert!(lines.iter().any(of_the_call), "{log}");
}
