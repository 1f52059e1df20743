//! The bridge as a hub's placement controller.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Bridge, OCM, Plane, lease, listed, listing, page, text};
use crate::support::{Berth, eventually, finish, objects::*};

const WELL_CONFIGURED: [&str; 3] = ["PlacementMisconfigured", "False", "Succeedconfigured"];
const MISCONFIGURED: [&str; 3] = ["PlacementMisconfigured", "True", "Misconfigured"];

/// The union of the pages after each write, and the pages after the last.
fn replay(before: &[Value], history: &[Value]) -> (Vec<BTreeSet<String>>, Vec<Vec<String>>) {
    let mut pages = BTreeMap::from_iter(before.iter().map(|page| (text(&page["metadata"]["name"]), listed(page))));
    let mut unions = Vec::new();
    for event in history {
        let clusters = if event["type"] == "DELETED" { vec![] } else { listed(&event["object"]) };
        pages.insert(text(&event["object"]["metadata"]["name"]), clusters);
        unions.push(pages.values().flatten().cloned().collect());
    }
    (unions, pages.into_values().collect())
}

#[tokio::test]
async fn pages_are_written_as_ocm_does_and_a_cluster_that_stays_chosen_is_never_missing() {
    let Some(hub) = Plane::hub().await else { return };
    let berth = Berth::start().await;
    let names: Vec<_> = (0..=101).map(|number| format!("c{number:03}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let (web, nowhere) = (placement("web"), placement("nowhere").select("env", "none"));
    hub.create_all(names[1..].iter().copied().map(cluster)).await;
    hub.create_all([web.clone(), nowhere.clone()]).await;
    let _bridge = Bridge::start(&hub, &berth, &["--placements"]).await;

    hub.decides("web", &names[1..]).await;
    let before = [hub.get(&page("web", 1)).await, hub.get(&page("web", 2)).await];
    let stored = hub.get(&web).await;
    assert_eq!(before[0]["status"], listing(&names[1..101]));
    assert_eq!(before[1]["status"], listing(&["c101"]));
    let key = |name: &str| format!("{OCM}/{name}");
    assert_eq!(
        before[1]["metadata"]["labels"],
        json!({key("placement"): "web", key("decision-group-index"): "0", key("decision-group-name"): ""})
    );
    let owner = json!({
        "apiVersion": key("v1beta1"),
        "kind": "Placement",
        "name": "web",
        "uid": stored["metadata"]["uid"],
        "controller": true,
        "blockOwnerDeletion": true,
    });
    assert_eq!(before[1]["metadata"]["ownerReferences"], json!([owner]));
    assert_eq!(before[1]["metadata"]["annotations"], Value::Null);
    let pages = ["web-decision-1", "web-decision-2"];
    let group = json!({"decisionGroupIndex": 0, "decisionGroupName": "", "clusterCount": 101, "decisions": pages});
    assert_eq!(stored["status"]["decisionGroups"], json!([group]));
    hub.reaches(&web, ["PlacementSatisfied", "True", "AllDecisionsScheduled"]).await;
    hub.reaches(&web, WELL_CONFIGURED).await;
    let event = hub.event(&web, "DecisionCreate").await;
    assert_eq!([&event["type"], &event["action"]], ["Normal", "DecisionCreated"]);
    assert_eq!(event["related"]["kind"], "PlacementDecision");

    hub.reaches(&nowhere, ["PlacementSatisfied", "False", "NoManagedClusterMatched"]).await;
    assert_eq!(hub.get(&page("nowhere", 1)).await["status"], listing(&[]));

    // A new first cluster pushes c100 to the second page, and without c001 it comes back.
    let since = hub.version(&page("web", 2)).await;
    hub.create(&cluster("c000")).await;
    hub.decides("web", &names).await;
    hub.delete(&cluster("c001")).await;
    let rest = [&names[..1], &names[2..]].concat();
    hub.decides("web", &rest).await;
    let replayed = async || {
        let mut history = hub.history(&page("web", 1), &since).await;
        history.retain(|event| event["object"]["metadata"]["labels"][key("placement")] == "web");
        let (unions, pages) = replay(&before, &history);
        for (write, union) in unions.iter().enumerate() {
            let missing: Vec<_> = names[2..].iter().filter(|name| !union.contains(**name)).collect();
            assert!(missing.is_empty(), "after write {write}, no page has {missing:?}");
        }
        pages
    };
    eventually(replayed, [&rest[..100], &rest[100..]]).await;
    hub.event(&web, "DecisionUpdate").await;

    hub.patch(&web, json!({"spec": {"numberOfClusters": 1}})).await;
    hub.decides("web", &["c000"]).await;
    assert_eq!(hub.get(&page("web", 2)).await, Value::Null);
    assert_eq!(hub.event(&web, "DecisionDelete").await["related"]["name"], "web-decision-2");

    // A page that someone edits or deletes is put right.
    hub.patch_status(&page("web", 1), listing(&["c050"])).await;
    hub.decides("web", &["c000"]).await;
    hub.delete(&page("web", 1)).await;
    hub.decides("web", &["c000"]).await;
}

#[tokio::test]
async fn the_guard_holds_a_mistyped_label_back_until_it_is_forced_or_undone() {
    let Some(hub) = Plane::hub().await else { return };
    let berth = Berth::start().await;
    berth.apply(settings(json!({"guard": {"maxEmptied": 0}}))).await;
    for (name, target, env) in [("web", "a", "prod"), ("batch", "b", "test"), ("docs", "c", "dev")] {
        hub.create_all([cluster(target).label("env", env), placement(name).select("env", env)]).await;
    }
    let bridge = Bridge::start(&hub, &berth, &["--placements"]).await;
    hub.decides("web", &["a"]).await;
    hub.decides("batch", &["b"]).await;
    let versions = async || [hub.version(&page("web", 1)).await, hub.version(&page("batch", 1)).await];
    let before = versions().await;

    let relabel =
        async |name, env: &str| hub.patch(&cluster(name), json!({"metadata": {"labels": {"env": env}}})).await;
    relabel("a", "prd").await;
    relabel("b", "tst").await;
    let event = hub.event(&cluster("a"), "TooDisruptive").await;
    assert_eq!(event["type"], "Warning");
    bridge.reports("changes_held", &["placements"], 2).await;
    bridge.reports("guard_refusals_total", &[], 2).await;
    hub.create(&cluster("d").label("env", "dev")).await;
    hub.decides("docs", &["c", "d"]).await;

    // A full sync has the held changes and a harmless one in one write.
    bridge.stop().await;
    hub.create(&cluster("e").label("env", "dev")).await;
    let bridge = Bridge::start(&hub, &berth, &["--placements"]).await;
    hub.decides("docs", &["c", "d", "e"]).await;
    bridge.reports("changes_held", &["placements"], 2).await;
    assert_eq!(versions().await, before);

    let remedy = "kubectl annotate lease -n berth berth-placements berth/force=ManagedCluster/a";
    assert!(text(&event["note"]).contains(remedy), "{event}");
    assert!(include_str!("../../../../docs/bridge.md").contains(remedy));
    finish(hub.shell(remedy), "").await.success();
    hub.decides("web", &[]).await;
    bridge.reports("changes_held", &["placements"], 1).await;
    assert_eq!(hub.get(&lease("placements")).await["metadata"]["annotations"]["berth/force"], Value::Null);

    relabel("b", "test").await;
    bridge.reports("changes_held", &["placements"], 0).await;
    assert_eq!(versions().await[1], before[1]);
}

fn asking_for(spec: &str) -> Value {
    json!({"annotations": {"berth/spec": spec}})
}

/// The annotation `berth/targets` of a placement's first page.
async fn terms(hub: &Plane, placement: &str) -> Value {
    let page = hub.get(&page(placement, 1)).await;
    serde_json::from_str(&text(&page["metadata"]["annotations"]["berth/targets"])).unwrap_or_default()
}

#[tokio::test]
async fn an_annotation_asks_for_safe_moves_and_a_bad_one_leaves_the_decision_standing() {
    let Some(hub) = Plane::hub().await else { return };
    let berth = Berth::start().await;
    let with = |name, spec| placement(name).set("metadata.annotations", asking_for(spec)["annotations"].clone());
    let target = |name| cluster(name).allocatable("cpu", "64");
    hub.create(&target("a")).await;
    hub.create(&with("api", "stability: Sticky\nfailover: {handoverSeconds: 600}").count(1)).await;
    hub.create(&with("ledger", r#"{"stability": "Sticky", "failover": {"approval": "Manual"}}"#).count(1)).await;
    let bridge = Bridge::start(&hub, &berth, &["--placements"]).await;
    hub.decides("api", &["a"]).await;
    hub.decides("ledger", &["a"]).await;

    hub.create(&target("b")).await;
    hub.patch(&cluster("a"), json!({"spec": {"taints": [{"key": "drain", "effect": "NoSelect"}]}})).await;
    hub.decides("api", &["a", "b"]).await;
    assert_eq!(terms(&hub, "api").await, json!({"a": {"phase": "Leaving"}, "b": {"phase": "Joining"}}));
    berth.run(&["ready", "api", "-n", "shop", "--target", "b"], "").await.success();
    hub.decides("api", &["b"]).await;
    assert_eq!(terms(&hub, "api").await, json!({"b": {}}));

    let waiting = berth.decision("shop/ledger").await;
    assert_eq!(waiting.reason, "AwaitingApproval");
    assert_eq!(hub.clusters("ledger").await, ["a"]);
    berth.run(&["approve", "ledger", "-n", "shop", "--version", &waiting.version.to_string()], "").await.success();
    hub.decides("ledger", &["b"]).await;

    let web = with("web", "replicas: {count: 6}").tolerate("drain");
    hub.create(&web).await;
    hub.decides("web", &["a", "b"]).await;
    assert_eq!(terms(&hub, "web").await, json!({"a": {"replicas": 3}, "b": {"replicas": 3}}));

    // The bridge finds the first fault, and Berth the second.
    let version = hub.version(&page("web", 1)).await;
    for (spec, field) in [("replica: {count: 8}", "berth/spec"), ("replicas: {count: -8}", "spec.replicas.count")] {
        hub.patch(&web, json!({"metadata": asking_for(spec)})).await;
        let names_it = async || hub.reaches(&web, MISCONFIGURED).await.contains(field);
        eventually(async || (field, names_it().await), (field, true)).await;
        bridge.reports("objects_refused", &["placements"], 1).await;
    }
    // With no good decision to keep, a placement gets the empty page.
    let broken = with("broken", "- not a mapping");
    hub.create(&broken).await;
    hub.reaches(&broken, MISCONFIGURED).await;
    hub.decides("broken", &[]).await;
    assert_eq!(hub.get(&page("broken", 1)).await["status"], listing(&[]));
    assert_eq!(hub.version(&page("web", 1)).await, version);

    hub.patch(&web, json!({"metadata": asking_for("replicas: {count: 8}")})).await;
    hub.reaches(&web, WELL_CONFIGURED).await;
    eventually(async || terms(&hub, "web").await, json!({"a": {"replicas": 4}, "b": {"replicas": 4}})).await;

    hub.patch(&web, json!({"metadata": {"annotations": null}})).await;
    eventually(async || terms(&hub, "web").await, Value::Null).await;
    assert_eq!(hub.clusters("web").await, ["a", "b"]);
}
