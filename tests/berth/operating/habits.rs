//! What people bring with them from kubectl.

use serde_json::json;

use super::{Running, lines, run};
use crate::support::{Berth, Kind, objects::*};

async fn server() -> Berth {
    let berth = Berth::start().await;
    let job = pod("job").request("cpu", "1").label("team", "ml");
    let job = job.set("spec.containers.0.resources.limits", json!({"example.com/gpu": 2}));
    let node = node("n").allocatable("cpu", "4").allocatable("example.com/gpu", "8");
    berth.apply([cluster("a").label("region", "eu"), cluster("b"), node, placement("web").count(1), job]).await;
    berth
}

#[tokio::test]
async fn get_takes_kubectls_forms() {
    let berth = server().await;
    for (line, expected) in [
        ("get clusters,pods -o name", &["cluster/a", "cluster/b", "pod/job"][..]),
        ("get cluster/b placement/web -o name", &["cluster/b", "placement/web"]),
        ("get clusters -L region", &["NAME WORKLOADS REGION", "a 1 eu", "b 0 <none>"]),
        ("get clusters --no-headers", &["a 1", "b 0"]),
        ("get nodes", &["NAME WORKLOADS CPU OTHER", "n 1 1/4 example.com/gpu 2/8"]),
        ("get decision web -o wide --no-headers", &["web Placement Placed a 1 AllDecisionsScheduled 1"]),
    ] {
        assert_eq!(lines(&berth, line).await, expected, "{line}");
    }
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(lines(&berth, "version").await, [format!("Client: {version}"), format!("Server: {version}")]);
}

#[tokio::test]
async fn get_at_lists_the_decisions_as_they_stood() {
    let berth = server().await;
    let then = run(&berth, "status -o json").await.json()["time"].as_str().unwrap().to_owned();
    let before = lines(&berth, "get decisions").await;
    run(&berth, "taint cluster a outage:NoSelect").await.success();
    run(&berth, "delete pod job").await.success();
    assert_eq!(lines(&berth, "get decisions --no-headers").await, ["web Placement Placed b"]);
    assert_eq!(lines(&berth, &format!("get decisions --at {then}")).await, before);
}

#[tokio::test]
async fn get_watch_prints_a_row_for_each_change() {
    let berth = server().await;
    let mut decisions = Running::start(&berth, "get decision web -w --no-headers");
    let mut clusters = Running::start(&berth, "get clusters -w -o name");
    assert_eq!(decisions.line().await, "web Placement Placed a");
    assert_eq!([clusters.line().await, clusters.line().await], ["cluster/a", "cluster/b"]);
    berth.taint(Kind::ManagedCluster, "a", "outage:NoSelect").await;
    assert_eq!([decisions.line().await, clusters.line().await], ["web Placement Placed b", "cluster/a"]);
}

#[tokio::test]
async fn describe_tells_the_state_and_how_it_came_about() {
    let berth = server().await;
    run(&berth, "taint cluster a outage:NoSelect --reason ticket-4711").await.success();
    for (line, facts) in [
        ("describe cluster a", &["region=eu", "outage:NoSelect, set", "(ticket-4711)", "a → b", "Last writes"][..]),
        ("describe node/n", &["example.com/gpu 2/8 (25%)", "job"]),
        ("describe placement web", &["numberOfClusters: 1", "is Placed on b", "outage:NoSelect is not tolerated"]),
        ("describe decisions -l team=ml", &["pod/job is Placed on n"]),
    ] {
        let shown = run(&berth, line).await.success();
        assert!(facts.iter().all(|fact| shown.contains(fact)), "{line}: {shown}");
    }
}

#[tokio::test]
async fn a_name_that_does_not_exist_is_said_not_to() {
    let berth = server().await;
    for (line, code) in [
        ("get cluster absent", 1),
        ("get pod absent -w", 1),
        ("describe placement/absent", 1),
        ("cordon node absent", 1),
        ("history absent", 0),
        ("history --target absent", 0),
        ("get decisions --target absent", 0),
    ] {
        let output = run(&berth, line).await;
        assert!(output.code == code && output.stderr.contains("there is no"), "{line}: {output:?}");
    }
}

#[tokio::test]
async fn delete_by_selector_keeps_to_its_namespace_and_needs_a_selector() {
    let berth = server().await;
    berth.apply([pod("other"), pod("away").namespace("shop").label("team", "ml")]).await;
    assert!(run(&berth, "delete pods --selector=").await.refusal().contains("--selector is empty"));
    assert_eq!(lines(&berth, "delete pods -l team=ml").await, ["pod/job deleted"]);
    assert_eq!(lines(&berth, "get pods -A -o name").await, ["pod/other", "pod/away"]);
}

#[tokio::test]
async fn several_taints_are_one_write() {
    let berth = server().await;
    let keys = async || Vec::from_iter(berth.taints(Kind::ManagedCluster, "b").await.into_iter().map(|it| it.key));
    run(&berth, "taint cluster b k:NoSelect l:PreferNoSelect").await.success();
    run(&berth, "taint cluster b k- m:NoSelect n:NoExecute").await.refusal();
    assert_eq!(keys().await, ["k", "l"]);
    run(&berth, "taint cluster b k- m:NoSelect").await.success();
    assert_eq!(keys().await, ["l", "m"]);
}

#[tokio::test]
async fn a_target_shows_its_last_heartbeat_until_it_is_forgotten() {
    let berth = server().await;
    for (line, is_watched) in [("heartbeat node n", true), ("heartbeat node n --forget", false)] {
        run(&berth, line).await.success();
        assert_eq!(lines(&berth, "get nodes").await[0].contains("HEARD"), is_watched, "{line}");
    }
}
