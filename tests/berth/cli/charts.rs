//! Questions about a file with several workloads.

use serde_json::json;

use crate::support::{Berth, objects::*};

fn owner(kind: &str, name: &str, spec: serde_json::Value) -> Manifest {
    manifest("apps/v1", kind, name).set("spec.template.spec", spec)
}

fn chart() -> Vec<Manifest> {
    vec![
        manifest("v1", "Service", "web"),
        owner("Deployment", "web", json!({"containers": [{"resources": {"limits": {"memory": "512m"}}}]})),
        owner("DaemonSet", "agent", json!({})),
    ]
}

async fn fleet() -> Berth {
    let berth = Berth::start().await;
    berth.apply(vec![manifest("v1", "Node", "a"), manifest("v1", "Node", "b").set("spec.unschedulable", true)]).await;
    berth
}

#[tokio::test]
async fn every_workload_of_a_chart_is_answered_or_one_by_name() {
    let berth = fleet().await;
    let chart = chart().text();

    let all = berth.run(&["filter", "-f", "-", "-o", "json"], &chart).await;
    assert_eq!(all.stderr.matches("1 Service").count(), 1, "{}", all.stderr);
    assert!(all.stderr.contains("warning: Deployment/web: spec.template.spec.containers[0].resources.limits[memory]"));
    let all = all.json();
    let answers =
        all["workloads"].as_array().unwrap().iter().map(|it| json!([it["workload"], it["response"]["feasible"]]));
    assert_eq!(Vec::from_iter(answers), [json!(["Deployment/web", ["a"]]), json!(["DaemonSet/agent", ["a", "b"]])]);

    let one = berth.run(&["score", "-f", "-", "agent", "-o", "json"], &chart).await.json();
    assert_eq!(one["ranking"].as_array().unwrap().len(), 2);

    let admitted = berth.run(&["admit", "-f", "-", "-o", "json"], &chart).await.json();
    let resources = &admitted["items"][0]["spec"]["template"]["spec"]["containers"][0]["resources"];
    assert!(resources["requests"]["memory"].is_string() && admitted["items"][1]["kind"] == "DaemonSet", "{admitted}");
}

#[tokio::test]
async fn a_refused_workload_fails_the_command_and_the_others_are_still_answered() {
    let berth = fleet().await;
    let mut chart = chart();
    chart.insert(0, owner("StatefulSet", "db", json!({"resourceClaims": [{"name": "gpu"}]})));

    let output = berth.run(&["filter", "-f", "-"], &chart.text()).await;
    assert!(output.stdout.starts_with("Deployment/web\nTARGET") && output.stdout.contains("\n\nDaemonSet/agent\n"));
    let refusal = output.refusal();
    assert!(
        refusal.contains("error: StatefulSet/db: ") && refusal.contains("no answer for StatefulSet/db"),
        "{refusal}"
    );
}
