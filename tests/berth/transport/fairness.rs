//! One caller's costly questions delay only its own.

use berth::{
    messages::{self as pb, filter_request, place_request},
    services::scheduler_service_client::SchedulerServiceClient,
};
use serde_json::json;
use tokio::task::JoinSet;
use tonic::{Code, Status, transport::Channel};

use crate::{
    access::applying,
    errors::cause,
    support::{Berth, objects::*, patiently},
};

/// More than one caller may have in flight. Answering them all would take minutes.
const FLOOD: usize = 1100;

#[derive(Clone, Copy, Debug)]
enum Question {
    Filter,
    DryRun,
    Preview,
}

impl Question {
    async fn ask(self, channel: Channel, manifest: String) -> Result<(), Status> {
        let mut scheduler = SchedulerServiceClient::new(channel);
        match self {
            Self::Filter => {
                let workload = Some(filter_request::Workload::Manifest(manifest));
                scheduler.filter(pb::FilterRequest { workload, ..Default::default() }).await.map(drop)
            }
            Self::DryRun => {
                let workload = Some(place_request::Workload::Manifest(manifest));
                scheduler.place(pb::PlaceRequest { workload, dry_run: true, ..Default::default() }).await.map(drop)
            }
            Self::Preview => {
                let apply = Some(applying(manifest));
                scheduler.preview(pb::PreviewRequest { apply, ..Default::default() }).await.map(drop)
            }
        }
    }

    /// Returns the calls in flight once the server has refused one, and so has queued all that it will.
    async fn flood(self, channel: &Channel) -> JoinSet<Result<(), Status>> {
        let numbers = Vec::from_iter(0..30);
        let expression =
            format!("{numbers:?}.all(a, {numbers:?}.all(b, a + b < size(managedCluster.metadata.name) + 99))");
        let selector = json!({"requiredClusterSelector": {"celSelector": {"celExpressions": [expression]}}});
        let costly = placement("costly").push("spec.predicates", selector).text();
        let mut calls = JoinSet::from_iter((0..FLOOD).map(|_| self.ask(channel.clone(), costly.clone())));
        loop {
            if let Err(status) = patiently("a refusal", calls.join_next()).await.expect("one is refused").unwrap() {
                assert_eq!(cause(&status), (Code::ResourceExhausted, "OVERLOADED".into()));
                return calls;
            }
        }
    }
}

/// Long enough, together, for a heartbeat to be decoded in a pool.
fn cluster_names() -> Vec<String> {
    (0..100).map(|index| format!("{0}.{0}.{0}.c{index}", "x".repeat(60))).collect()
}

async fn fleet() -> Berth {
    let berth = Berth::start().await;
    berth.apply(Vec::from_iter(cluster_names().iter().map(|name| cluster(name)))).await;
    berth
}

#[tokio::test]
async fn heartbeats_writes_and_other_callers_questions_pass_a_flood_of_costly_questions() {
    for question in [Question::Filter, Question::DryRun, Question::Preview] {
        let berth = fleet().await;
        let flooded = berth.channel();
        let mut calls = question.flood(&flooded).await;

        // Even the same caller's heartbeats and writes do not wait.
        let mut fleet = berth::services::fleet_service_client::FleetServiceClient::new(flooded);
        let heartbeat = pb::HeartbeatRequest { clusters: cluster_names(), nodes: vec![] };
        patiently("a heartbeat", fleet.heartbeat(heartbeat)).await.unwrap();
        patiently("an Apply", fleet.apply(applying(node("n")))).await.unwrap();
        berth.place(placement("web").count(1)).await;
        patiently("another's question", question.ask(berth.channel(), placement("cheap").text())).await.unwrap();

        while calls.try_join_next().is_some() {}
        assert!(calls.len() > FLOOD / 2, "{question:?}: only {} still wait", calls.len());
    }
}

#[tokio::test]
async fn a_question_whose_caller_has_gone_never_starts() {
    let berth = fleet().await;
    let channel = berth.channel();
    Question::Filter.flood(&channel).await.shutdown().await;

    // A caller's questions run in order, so this one would wait for all of those. It is refused until their resets arrive.
    let cheap = async { while Question::Filter.ask(channel.clone(), placement("cheap").text()).await.is_err() {} };
    patiently("the next question", cheap).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn questions_alone_run_at_a_lower_priority() {
    use rustix::process::{Pid, getpriority_process};

    let berth = fleet().await;
    Question::Filter.ask(berth.channel(), placement("cheap").text()).await.unwrap();
    let normal = getpriority_process(Pid::from_raw(berth.id().cast_signed())).unwrap();
    let mut lowered = std::collections::BTreeSet::new();
    for thread in std::fs::read_dir(format!("/proc/{}/task", berth.id())).unwrap().map(Result::unwrap) {
        let id = Pid::from_raw(thread.file_name().to_str().unwrap().parse().unwrap());
        if getpriority_process(id).is_ok_and(|niceness| niceness > normal) {
            lowered.insert(std::fs::read_to_string(thread.path().join("comm")).unwrap());
        }
    }
    assert_eq!(Vec::from_iter(lowered), ["berth-question\n"]);
}
