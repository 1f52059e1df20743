//! The real binary, driven by grpcurl with no proto file.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tonic_reflection::pb::v1alpha::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::{
    access::{AccessFile, admin, token},
    support::{Berth, Output, Process, Store, finish, objects::*, patiently, program},
};

struct Grpcurl {
    program: PathBuf,
    berth: Berth,
}

impl Grpcurl {
    async fn start() -> Option<Self> {
        Some(Self { program: program("grpcurl")?, berth: Berth::start().await })
    }

    fn command(&self, flags: &[&str], words: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("-plaintext").args(flags).arg(self.berth.address().to_string()).args(words);
        command
    }

    async fn run(&self, words: &[&str]) -> String {
        finish(self.command(&[], words), "").await.success()
    }

    async fn call(&self, method: &str, request: Value) -> Output {
        finish(self.command(&["-d", "@"], &[method]), &request.to_string()).await
    }
}

#[tokio::test]
async fn reflection_lists_the_services_and_describes_them_with_comments() {
    let Some(grpcurl) = Grpcurl::start().await else { return };
    let services = grpcurl.run(&["list"]).await;
    for service in ["berth.v1.SchedulerService", "berth.v1.FleetService", "grpc.health.v1.Health"] {
        assert!(services.lines().any(|line| line == service), "{services}");
    }
    let place = grpcurl.run(&["describe", "berth.v1.SchedulerService.Place"]).await;
    assert!(place.contains("// Stores the workload"), "{place}");
}

#[tokio::test]
async fn health_lists_every_service_with_its_status() {
    let Some(grpcurl) = Grpcurl::start().await else { return };
    let listed = grpcurl.call("grpc.health.v1.Health/List", json!({})).await.success();
    let services = ["", "berth.v1.SchedulerService", "berth.v1.FleetService", "berth.Brake"];
    let statuses = Value::from_iter(services.map(|service| (service, json!({"status": "SERVING"}))));
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap(), json!({"statuses": statuses}));
}

#[tokio::test]
async fn health_and_reflection_need_no_token_and_the_rest_takes_one_in_a_header() {
    let Some(program) = program("grpcurl") else { return };
    let file = AccessFile::new(&[admin()]);
    let grpcurl = Grpcurl { program, berth: file.serve(&Store::sqlite()).await };
    assert_eq!(grpcurl.call("grpc.health.v1.Health/Check", json!({})).await.json()["status"], "SERVING");

    let method = "berth.v1.SchedulerService/ListDecisions";
    assert!(grpcurl.call(method, json!({})).await.stderr.contains("Code: Unauthenticated"));
    let header = format!("authorization: bearer {}", token("admin"));
    finish(grpcurl.command(&["-H", &header], &[method]), "").await.success();
}

#[tokio::test]
async fn older_tools_get_reflection_by_its_older_name() {
    let berth = Berth::start().await;
    let message_request = Some(MessageRequest::FileContainingSymbol("berth.v1.FleetService".into()));
    let requests = tokio_stream::once(ServerReflectionRequest { host: String::new(), message_request });
    let mut answers = ServerReflectionClient::new(berth.channel()).server_reflection_info(requests).await.unwrap();
    let answer = answers.get_mut().message().await.unwrap().unwrap().message_response;
    assert!(matches!(answer, Some(MessageResponse::FileDescriptorResponse(_))), "{answer:?}");
}

#[tokio::test]
async fn a_failover_runs_on_the_json_that_people_know() {
    let Some(grpcurl) = Grpcurl::start().await else { return };
    let fleet = [cluster("a"), cluster("b")].text();
    grpcurl.call("berth.v1.FleetService/Apply", json!({"manifest": fleet})).await.success();
    let toleration = json!({"key": "drain", "operator": "Exists", "effect": "NoSelect", "tolerationSeconds": 1});
    let web = json!({"metadata": {"name": "web"}, "spec": {"numberOfClusters": 1, "tolerations": [toleration]}});
    let placed = grpcurl.call("berth.v1.SchedulerService/Place", json!({"placement": web})).await.json();
    assert_eq!(placed["decision"]["targets"], json!([{"name": "a"}]));

    let mut watch = grpcurl.command(&[], &["berth.v1.SchedulerService/WatchDecisions"]);
    let mut watch = Process::spawn(watch.stdout(Stdio::piped()));
    let mut lines = BufReader::new(watch.stdout()).lines();
    let mut next = async || loop {
        let mut text = String::new();
        while !text.ends_with("\n}") {
            text = text + "\n" + &patiently("an event", lines.next_line()).await.unwrap().expect("the watch is open");
        }
        let event: Value = serde_json::from_str(&text).unwrap();
        if event["type"] != "Bookmark" {
            break event;
        }
    };
    assert_eq!([&next().await["type"], &next().await["type"]], ["Snapshot", "Synced"]);

    let drain = json!({"kind": "ManagedCluster", "names": ["a"], "taint": {"key": "drain", "effect": "NoSelect"}});
    grpcurl.call("berth.v1.FleetService/AddTaint", drain).await.success();
    assert!(next().await["decision"]["targets"][0]["expiresAt"].is_string());
    let moved = next().await;
    assert_eq!((&moved["removed"], &moved["added"]), (&json!(["a"]), &json!(["b"])));
}

#[tokio::test]
async fn an_error_shows_its_details() {
    let Some(grpcurl) = Grpcurl::start().await else { return };
    let lost = json!({"pod": {"spec": {"runtimeClassName": "absent"}}});
    let refusal = grpcurl.call("berth.v1.SchedulerService/Admit", lost).await.stderr;
    for expected in ["Code: PermissionDenied", r#""reason": "FORBIDDEN""#, r#"spec.runtimeClassName""#] {
        assert!(refusal.contains(expected), "{refusal}");
    }
}
