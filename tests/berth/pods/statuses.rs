//! A target's status, and the writes to targets that would otherwise do nothing in silence.

use super::*;

#[tokio::test]
async fn an_empty_status_leaves_the_stored_one() {
    let berth =
        serving([machine("a", "1"), cluster("c").allocatable("cpu", "1"), app("first", "1"), app("second", "1")]).await;
    let empty = [node("a").set("status", json!({})), cluster("c").set("status", json!({"version": {}}))].text();
    for flags in [&["apply", "-f", "-"][..], &["apply", "-f", "-", "--status-only"]] {
        let output = berth.run(flags, &empty).await;
        assert_eq!(output.stderr.matches("the status is empty, so the stored one stays").count(), 2, "{output:?}");
        assert_eq!(output.success().matches("unchanged").count(), 2);
    }
    assert_eq!(berth.targets("second").await, NONE);
}

#[tokio::test]
async fn a_cluster_that_reports_only_claims_can_withdraw_its_last() {
    let claiming = |claims| cluster("c").set("status.clusterClaims", claims);
    let berth = serving(claiming(json!([{"name": "pci", "value": "yes"}]))).await;
    let output = berth.run(&["apply", "-f", "-", "--status-only"], &claiming(json!([])).text()).await;
    assert_eq!(output.success(), "cluster/c configured\n");
}

#[tokio::test]
async fn a_node_with_only_a_capacity_can_allocate_that_much() {
    let berth = serving(node("a").set("status.capacity", json!({"cpu": "1", "pods": "9"}))).await;
    berth.apply([app("first", "1"), app("second", "1")]).await;
    assert_eq!(berth.targets("first").await, ["a"]);
    assert_eq!(berth.targets("second").await, NONE);
}

#[tokio::test]
async fn a_node_with_no_room_for_pods_earns_a_warning() {
    let berth = Berth::start().await;
    assert_warns(&berth.apply(node("a").set("status.allocatable.cpu", "1")).await.warnings, "has no \"pods\"");
    assert_eq!(berth.apply([machine("a", "1"), node("b")]).await.warnings, NONE);
}

#[tokio::test]
async fn a_selector_that_matches_nothing_earns_a_warning() {
    let berth = serving(node("a")).await;
    for taint in ["repair:NoSchedule", "repair-"] {
        let output = berth.run(&["taint", "node", "-l", "rack=9", taint], "").await;
        assert!(output.code == 0 && output.stderr.contains("no node matches the selector"), "{output:?}");
    }
}

#[tokio::test]
async fn a_planned_window_that_replaces_another_earns_a_warning() {
    let berth = serving(node("a")).await;
    for (start, replaced) in
        [("2100-01-01T00:00:00Z", false), ("2100-01-01T00:00:00Z", false), ("2100-02-01T00:00:00Z", true)]
    {
        let output = berth.run(&["taint", "node", "a", "upgrade:NoExecute", "--at", start], "").await;
        assert_eq!(output.stderr.contains("replaces upgrade:NoExecute from 2100-01-01"), replaced, "{output:?}");
        output.success();
    }
}
