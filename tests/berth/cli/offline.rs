//! Questions put to a snapshot with `--fleet`.

use std::fs;

use serde_json::json;

use super::{run, transcript};
use crate::support::objects::*;

const AT: &str = "2030-01-01T00:00:50Z";

fn draining(name: &str) -> Manifest {
    cluster(name)
        .push("spec.taints", json!({"key": "upgrade", "effect": "NoSelect", "timeAdded": "2030-01-01T00:00:00Z"}))
}

#[tokio::test]
async fn a_pod_goes_through_each_step() {
    let lines = ["admit", "admit -o yaml", "filter", "score", "place"];
    let flags = "-f examples/queues/pods/evaluate.yaml --fleet examples/queues";
    insta::assert_snapshot!(transcript(flags, "", &lines).await);
}

#[tokio::test]
async fn explain_gives_the_funnel_or_one_verdict() {
    let lines = [
        "explain checkout",
        "explain checkout --target staging",
        "explain checkout --target virginia",
        "explain absent",
    ];
    insta::assert_snapshot!(transcript("--fleet examples/fleet", "", &lines).await);
}

#[tokio::test]
async fn deadlines_count_from_the_chosen_present() {
    let fleet = [draining("a"), cluster("b"), placement("web").tolerate_for("upgrade", 300)].text();
    let shown = run(&format!("explain web --fleet - --at {AT}"), &fleet).await.success();
    assert!(shown.starts_with("placement/web is Placed on a (expires in 4m10s), b\n"), "{shown}");
}

#[tokio::test]
async fn preview_runs_the_clock_as_far_as_it_is_told() {
    let change =
        cluster("frankfurt").label("env", "prod").label("region", "eu").label("pci", "true").taint("upgrade:NoSelect");
    let lines = ["preview", "preview -f - --at 1m", "preview -f -"];
    insta::assert_snapshot!(transcript("--fleet examples/fleet", &change.text(), &lines).await);
}

#[tokio::test]
async fn explain_stays_short_in_a_large_fleet() {
    let clusters = (0..2000).map(|index| match index % 4 {
        0 => cluster(&format!("c{index}")),
        1 => draining(&format!("c{index}")).label("env", "prod"),
        _ => cluster(&format!("c{index}")).label("env", "prod"),
    });
    let fleet = Vec::from_iter(clusters.chain([placement("web").select("env", "prod").count(300)]));
    insta::assert_snapshot!(run(&format!("explain web --fleet - --at {AT}"), &fleet.text()).await.success());
}

#[tokio::test]
async fn a_refusal_names_the_file_at_fault() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("bad.yaml");
    fs::write(&path, placement("web").set("spec.numberOfCluster", 1).text()).unwrap();
    for flags in ["-f BAD --fleet examples/fleet", "-f - --fleet BAD"] {
        let line = format!("place {}", flags.replace("BAD", path.to_str().unwrap()));
        let refusal = run(&line, &placement("good").text()).await.refusal();
        assert!(["Invalid", "bad.yaml", "spec.numberOfCluster"].iter().all(|word| refusal.contains(word)), "{refusal}");
        assert!(!refusal.contains("standard input"), "{refusal}");
    }
}

#[tokio::test]
async fn a_strict_queue_in_a_snapshot_first_admits_the_pods_that_are_ahead() {
    let job = |name, cpu| pod(name).queue("jobs").request("cpu", cpu);
    let queue = cluster_queue("pool", &[("any", "4")]).set("spec.queueingStrategy", "StrictFIFO");
    for (ahead, state) in [("3", "Placed"), ("4", "Queued")] {
        let fleet =
            [node("a"), flavor("any"), queue.clone(), local_queue("jobs", "pool"), job("a", ahead), job("b", "1")];
        let shown = run("explain pod/b --fleet -", &fleet.text()).await.success();
        assert!(shown.starts_with(&format!("pod/b is {state}")), "{shown}");
    }
}

#[tokio::test]
async fn what_a_snapshot_cannot_use_is_said_aloud() {
    let orphan = manifest("cluster.open-cluster-management.io/v1beta1", "PlacementDecision", "web-1").text();
    for (line, fleet, warning) in [
        ("preview --fleet -", "", "the fleet holds no object"),
        ("preview --fleet -", &*orphan, "no label names its placement"),
        ("preview --fleet examples/fleet --at 2020-01-01T00:00:00Z", "", "is in the past"),
    ] {
        let said = run(line, fleet).await.stderr;
        assert!(said.contains(warning), "{said}");
    }
}
