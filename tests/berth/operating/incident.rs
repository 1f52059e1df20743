//! `status`, and the way from it back to a healthy fleet.

use serde_json::json;

use super::{binding, lines, run};
use crate::support::{Berth, Kind, objects::*};

/// The command that `status` suggests after these words.
fn advice<'a>(status: &'a str, words: &str) -> &'a str {
    status.lines().find(|line| line.contains(words)).expect(status).split_once(": berth ").unwrap().1
}

#[tokio::test]
async fn a_mistaken_taint_is_found_understood_and_undone() {
    let berth = Berth::start().await;
    let in_region = |name, region| cluster(name).label("region", region);
    let mut fleet = vec![in_region("eu-1", "eu"), in_region("eu-2", "eu"), in_region("us-1", "us"), binding("shop")];
    fleet.extend((0..300).map(|index| {
        let app = placement(&format!("app-{index:03}")).namespace("shop").count(1);
        app.select("region", if index < 170 { "eu" } else { "us" })
    }));
    berth.apply(fleet).await;
    // It is empty now, and would get its share if the workloads were only placed afresh.
    berth.apply(in_region("eu-3", "eu")).await;
    let before = lines(&berth, "get decisions -A").await;
    run(&berth, "taint cluster -l region=eu upgrade:NoSelect --reason ticket-4711").await.success();

    assert!(run(&berth, "get decisions").await.stderr.contains("Give -A"));
    let counts = run(&berth, "status -o json").await.json();
    assert_eq!([&counts["workloads"]["total"], &counts["workloads"]["empty"]], [300, 170]);
    let status = run(&berth, "status").await.success();
    assert!(status.starts_with("300 workloads: 170 with no target\n4 clusters: 3 tainted\n"), "{status}");
    assert!(status.lines().count() <= 24, "{status}");
    for fact in ["170 lost every target", "shop/app-000", "was tainted upgrade:NoSelect (ticket-4711)"] {
        assert!(status.contains(fact), "{status}");
    }
    assert!(
        status.contains("cluster/eu-1, cluster/eu-2, cluster/eu-3 changed: taint upgrade:NoSelect added"),
        "{status}"
    );

    let write = run(&berth, advice(&status, "See the write")).await.success();
    assert_eq!(write.matches("spec.taints[upgrade:NoSelect]: (none) →").count(), 3, "{write}");
    let summary = lines(&berth, "history --summary").await;
    assert!(summary.len() < 10 && summary.last().unwrap().contains("was tainted upgrade:NoSelect"), "{summary:?}");
    assert_eq!(lines(&berth, "get decisions -A --unsatisfied -o name").await.len(), 170);

    run(&berth, "taint cluster -l region=eu upgrade-").await.success();
    assert_eq!(lines(&berth, "status").await[0], "300 workloads: all satisfied");
    assert_ne!(lines(&berth, "get decisions -A").await, before);
    run(&berth, advice(&status, "Once it is undone")).await.success();
    assert_eq!(lines(&berth, "get decisions -A").await, before);
}

#[tokio::test]
async fn a_loss_at_a_deadline_leads_to_the_write_that_set_it() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), placement("web").tolerate_for("upgrade", 1)]).await;
    let mut watch = berth.watch().await;
    run(&berth, "taint cluster a upgrade:NoSelect --reason ticket-4711").await.success();
    watch.change_where(|event| !event.removed.is_empty()).await;
    let status = run(&berth, "status").await.success();
    assert!(run(&berth, advice(&status, "See the write")).await.success().contains("ticket-4711"), "{status}");
}

#[tokio::test]
async fn status_has_holds_shortfalls_approvals_and_deadlines() {
    let berth = Berth::start().await;
    let on_a = |name| placement(name).count(1).select("name", "a");
    let held = on_a("ledger").set("spec.failover.holdWhenNoReplacement", true);
    let manual = placement("db").count(1).set("spec.failover.approval", "Manual");
    berth.apply([cluster("a").label("name", "a"), held, manual, on_a("web").tolerate_for("upgrade", 3600)]).await;
    berth.apply([cluster("b"), placement("wide").count(3), pod("job")]).await;
    berth.taint(Kind::ManagedCluster, "a", "upgrade:NoSelect").await;

    let answer = run(&berth, "status -o json").await.json();
    assert_eq!(answer["targets"], json!({"total": 2, "silent": 0, "tainted": 1, "clusters": 2, "nodes": 0}));
    assert_eq!(
        answer["workloads"],
        json!({"total": 5, "unsatisfied": 3, "empty": 1, "held": 2, "lost": 0, "awaitingApproval": 1})
    );
    let status = run(&berth, "status").await.success();
    for fact in ["take its place: ledger", "1 short", "1 waiting (", "db: a → b", "default/web leaves cluster a"] {
        assert!(status.contains(fact), "{fact}: {status}");
    }
    assert_eq!(lines(&berth, "get decisions --held -o name").await, ["decision/db", "decision/ledger"]);

    run(&berth, status.split_once("  berth ").unwrap().1.lines().next().unwrap()).await.success();
    assert_eq!(berth.targets("db").await, ["b"], "the approval that status offers works as it is printed");
}
