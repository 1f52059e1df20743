//! Berths and bridges that stop, freeze, lose their data or belong to another cluster.

use std::fs;

use serde_json::{Value, json};

use super::{Bridge, Plane, lease, our_pod, page, text};
use crate::support::{Berth, Kind, Port, Signal, Store, eventually, finish, objects::*};

const BOTH_ROLES: [&str; 2] = ["--placements", "--pods"];

/// Has both roles decide something new, which shows that they have dealt with all that came before.
async fn decide_another(hub: &Plane, name: &str) {
    hub.create(&placement(name)).await;
    hub.create(&our_pod(&format!("{name}-0"), "0")).await;
    hub.decides(name, &["a", "b"]).await;
    hub.binds(&format!("{name}-0"), "n").await;
}

#[tokio::test]
async fn only_the_right_berth_is_used_and_losing_it_empties_no_page_and_evicts_no_pod() {
    let Some(hub) = Plane::hub().await else { return };
    let store = Store::sqlite();
    let mut berth = Berth::on(&store).await;
    let web = placement("web").count(1);
    hub.create_all([cluster("b"), web.clone(), node("n").allocatable("cpu", "1"), our_pod("db", "1")]).await;

    let of_another_hub = cluster("b").set("metadata.annotations", json!({"berth/cluster": "another-uid"}));
    for (stranger, kind, name, fault) in [
        (of_another_hub, Kind::ManagedCluster, "b", "ManagedCluster/b, which was mirrored from another cluster"),
        (node("far"), Kind::Node, "far", "Node/far, which is not in this cluster"),
    ] {
        berth.apply(stranger).await;
        let complaint = finish(Bridge::command(&hub, &berth, &BOTH_ROLES), "").await.refusal();
        assert!(complaint.contains(fault), "{complaint}");
        for unwritten in [lease("placements"), lease("pods"), page("web", 1)] {
            assert_eq!(hub.get(&unwritten).await, Value::Null);
        }
        assert!(berth.get(Kind::Placement, "shop/web").await.is_err());
        berth.delete(kind, name).await;
    }

    let bridge = Bridge::start(&hub, &berth, &BOTH_ROLES).await;
    hub.decides("web", &["b"]).await;
    hub.binds("db", "n").await;
    // A Berth that decided afresh would now choose this one.
    hub.create(&cluster("a")).await;
    decide_another(&hub, "first").await;
    let versions =
        async || [hub.version(&web).await, hub.version(&page("web", 1)).await, hub.version(&pod("db")).await];
    let before = versions().await;

    berth.kill();
    eventually(async || bridge.fetch("/readyz").await.contains("not ready"), true).await;
    assert!(bridge.fetch("/healthz").await.ends_with("ok\n"));
    berth.restart().await;
    decide_another(&hub, "restarted").await;
    assert_eq!(versions().await, before, "after a restart");

    let syncs = bridge.printed("synced").len();
    berth.kill();
    fs::remove_dir_all(store.folder()).unwrap();
    fs::create_dir(store.folder()).unwrap();
    berth.restart().await;
    bridge.syncs(syncs + 1).await;
    decide_another(&hub, "emptied").await;
    assert_eq!(berth.targets("shop/web").await, ["b"]);
    assert_eq!(versions().await, before, "with an empty store");

    berth.delete(Kind::ManagedCluster, "b").await;
    berth.delete(Kind::Node, "n").await;
    decide_another(&hub, "deleted").await;
    assert_eq!(versions().await, before, "after their targets were deleted in Berth");

    bridge.stop().await;
    let _bridge = Bridge::start(&hub, &berth, &BOTH_ROLES).await;
    decide_another(&hub, "last").await;
    assert_eq!(versions().await, before, "with a new bridge");
}

#[tokio::test]
async fn only_the_holder_of_the_lease_writes_and_the_other_bridge_takes_over() {
    let Some(hub) = Plane::hub().await else { return };
    let berth = Berth::start().await;
    let holder = async || text(&hub.get(&lease("placements")).await["spec"]["holderIdentity"]);
    let first = Bridge::start(&hub, &berth, &["--placements"]).await;
    let first_identity = holder().await;
    let second = Bridge::spawn(Bridge::command(&hub, &berth, &["--placements"]), Port::reserve());
    second.reports("leading", &[], 0).await;

    hub.create_all([cluster("a"), placement("web")]).await;
    hub.decides("web", &["a"]).await;
    assert_eq!(first.metric("leading", &[]).await, Some(1));
    assert_eq!(second.metric("writes_total", &[]).await, None);
    assert_eq!(second.metric("objects_mirrored_total", &[]).await, None);

    first.process.signal(Signal::STOP);
    hub.create(&cluster("b")).await;
    hub.decides("web", &["a", "b"]).await;
    assert_ne!(holder().await, first_identity);

    // It wakes with a cache that has only `a`.
    let version = hub.version(&page("web", 1)).await;
    first.process.signal(Signal::CONT);
    first.reports("leading", &[], 0).await;

    let second_identity = holder().await;
    second.stop().await;
    assert_ne!(holder().await, second_identity, "a bridge that is told to stop gives its lease up");
    first.syncs(2).await;
    hub.create(&placement("api")).await;
    hub.decides("api", &["a", "b"]).await;
    assert_eq!(holder().await, first_identity);
    assert_eq!(hub.version(&page("web", 1)).await, version);
}
