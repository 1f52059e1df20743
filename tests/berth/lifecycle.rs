//! A server's start, health and shutdown.

use std::net::TcpListener;

use berth::{
    client::Client,
    messages as pb,
    server::{Config, Server},
    services::scheduler_service_client::SchedulerServiceClient,
};
use prost::Message;
use serde_json::json;
use tonic::{Code, Status, Streaming};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse,
    health_check_response::ServingStatus::{self, NotServing, Serving},
    health_client::HealthClient,
};

use crate::{
    access::{applying, code},
    errors::cause,
    support::{Berth, Kind, Signal, Store, Upload, cli, objects::*, patiently},
};

async fn check(berth: &Berth, service: &str) -> Result<ServingStatus, Status> {
    let answer = HealthClient::new(berth.channel()).check(HealthCheckRequest { service: service.into() }).await?;
    Ok(answer.get_ref().status())
}

async fn watch_health(berth: &Berth, service: &str) -> Streaming<HealthCheckResponse> {
    let request = HealthCheckRequest { service: service.into() };
    HealthClient::new(berth.channel()).watch(request).await.unwrap().into_inner()
}

async fn next(health: &mut Streaming<HealthCheckResponse>) -> ServingStatus {
    patiently("a health status", health.message()).await.unwrap().unwrap().status()
}

async fn end_of<T>(mut stream: Streaming<T>) -> Status {
    loop {
        match patiently("the stream to end", stream.message()).await {
            Ok(message) => assert!(message.is_some(), "the stream ended as if it were complete"),
            Err(status) => return status,
        }
    }
}

#[tokio::test]
async fn health_follows_the_store() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    let mut health = watch_health(&berth, "").await;
    assert_eq!(next(&mut health).await, Serving);
    assert_eq!(code(check(&berth, "berth.v1.Absent").await), Code::NotFound);

    proxy.black_hole();
    assert_eq!(next(&mut health).await, NotServing);
    for service in ["berth.v1.SchedulerService", "berth.v1.FleetService"] {
        assert_eq!(check(&berth, service).await.unwrap(), NotServing);
    }
    proxy.heal();
    assert_eq!(next(&mut health).await, Serving);
}

#[tokio::test]
async fn the_brake_has_a_health_status_of_its_own() {
    let berth = Berth::start().await;
    let names = ["a", "b", "c"];
    berth.apply([names.map(cluster).text(), settings(json!({"heartbeats": {"graceSeconds": 2}})).text()]).await;
    let mut brake = watch_health(&berth, "berth.Brake").await;
    assert_eq!(next(&mut brake).await, Serving);

    let everyone = pb::HeartbeatRequest { clusters: names.map(String::from).into(), nodes: vec![] };
    berth.client().heartbeat(everyone.clone()).await.unwrap();
    assert_eq!(next(&mut brake).await, NotServing);
    assert_eq!(check(&berth, "").await.unwrap(), Serving);
    berth.client().heartbeat(everyone).await.unwrap();
    assert_eq!(next(&mut brake).await, Serving);
}

#[tokio::test]
async fn sigterm_ends_the_streams_and_lets_a_write_in_flight_finish() {
    let mut berth = Berth::start().await;
    let channel = berth.channel();
    let request = applying(cluster("late")).encode_to_vec();
    let upload = Upload::begin(&channel, request.len()).await;
    // Calls on one connection start in order, so by this answer the server has the upload.
    let watch = SchedulerServiceClient::new(channel).watch_decisions(pb::WatchDecisionsRequest::default()).await;
    let health = watch_health(&berth, "").await;

    berth.signal(Signal::TERM);
    for status in [end_of(watch.unwrap().into_inner()).await, end_of(health).await] {
        assert_eq!(cause(&status), (Code::Unavailable, "SHUTTING_DOWN".into()));
    }
    upload.send(request);
    assert_eq!(upload.finish().await.code(), Code::Ok);
    assert!(berth.wait().await.success());

    berth.restart().await;
    berth.get(Kind::ManagedCluster, "late").await.unwrap();
}

#[tokio::test]
async fn a_stalled_caller_does_not_hold_up_shutdown() {
    let mut berth = Berth::start().await;
    let channel = berth.channel();
    let _stalled = Upload::begin(&channel, 100).await;
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap();
    berth.signal(Signal::TERM);
    assert!(berth.wait().await.success());
    assert!(berth.log().contains("stopped waiting"), "{}", berth.log());
}

#[tokio::test]
async fn a_taken_port_gets_one_sentence() {
    let (taken, store) = (TcpListener::bind("127.0.0.1:0").unwrap(), Store::sqlite());
    let (address, [flag, folder]) = (taken.local_addr().unwrap().to_string(), store.args());
    let refusal = cli(&["serve", "--listen", &address, flag, folder], "").await.refusal();
    assert!(refusal.contains(&format!("cannot listen on {address}")) && refusal.lines().count() == 1, "{refusal}");
}

#[tokio::test]
async fn a_program_can_embed_a_server_and_start_it_again() {
    let store = Store::sqlite();
    for created in [1, 0] {
        let mut config = Config::default();
        config.listen.set_port(0);
        config.data_dir = store.folder().into();
        let server = Server::start(config).await.unwrap();
        let client = Client::new([server.address().to_string()]).unwrap();
        server
            .run_until(async { assert_eq!(client.apply(applying(cluster("a"))).await.unwrap().created, created) })
            .await;
    }
}
