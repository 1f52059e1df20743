//! Open Cluster Management's integration tests of taints and tolerations.

use std::time::SystemTime;

use serde_json::json;

use crate::support::{Berth, Kind, Store, deadlines, moment, names, objects::*, on_both_stores, seconds, this_second};

/// Puts the clusters in a set, and binds it to the namespace `shop`.
fn bound_to_shop(clusters: impl IntoIterator<Item = Manifest>) -> Vec<Manifest> {
    let api_version = "cluster.open-cluster-management.io/v1beta2";
    let set = manifest(api_version, "ManagedClusterSet", "edge");
    let binding =
        manifest(api_version, "ManagedClusterSetBinding", "edge").namespace("shop").set("spec.clusterSet", "edge");
    let member = |cluster: Manifest| cluster.label("cluster.open-cluster-management.io/clusterset", "edge");
    clusters.into_iter().map(member).chain([set, binding]).collect()
}

fn web(count: i32) -> Manifest {
    placement("web").namespace("shop").count(count)
}

#[tokio::test]
async fn exists_matches_any_value_and_equal_only_its_own() {
    let berth = Berth::start().await;
    let taints = [("a", "gpu=yes:NoSelect"), ("b", "team=blue:NoSelect"), ("c", "team=red:NoSelect")];
    berth.apply(bound_to_shop(taints.map(|(name, taint)| cluster(name).taint(taint)))).await;

    let blue = json!({"key": "team", "operator": "Equal", "value": "blue"});
    assert_eq!(names(&berth.place(web(3).tolerate("gpu").push("spec.tolerations", blue)).await), ["a", "b"]);
}

#[tokio::test]
async fn a_toleration_of_another_effect_does_not_match() {
    let berth = Berth::start().await;
    berth
        .apply(bound_to_shop([
            cluster("a").taint("hard=yes:NoSelect"),
            cluster("b").taint("closed=yes:NoSelectIfNew"),
            cluster("c").taint("soft=yes:PreferNoSelect"),
            cluster("d"),
        ]))
        .await;
    let mismatched = [("hard", "PreferNoSelect"), ("closed", "NoSelect"), ("soft", "NoSelect"), ("late", "NoSelect")]
        .map(|(key, effect)| json!({"key": key, "operator": "Exists", "effect": effect}));
    assert_eq!(names(&berth.place(web(4).set("spec.tolerations", json!(mismatched))).await), ["c", "d"]);

    berth.taint(Kind::ManagedCluster, "d", "late=yes:NoSelectIfNew").await;
    assert_eq!(berth.targets("shop/web").await, ["c", "d"], "NoSelectIfNew keeps a cluster that is already chosen");
}

on_both_stores! {
    async fn clusters_leave_on_the_stream_as_their_tolerations_run_out(store: Store) {
        let berth = Berth::on(&store).await;
        let mut watch = berth.watch().await;
        let added = this_second();
        let long_ago = added - seconds(60);
        let for_seconds = |key, seconds| json!({"key": key, "operator": "Exists", "tolerationSeconds": seconds});
        let fleet = bound_to_shop([
            cluster("a").taint_added("brief=yes:NoSelect", added),
            cluster("b").taint_added("longer=yes:NoSelect", added),
            cluster("c").taint_added("longer=yes:NoSelect", long_ago),
            cluster("d"),
        ]);
        let web = web(4).set("spec.tolerations", json!([for_seconds("brief", 5), for_seconds("longer", 7)]));
        berth.apply([fleet, vec![web]]).await;

        let (first, second) = (added + seconds(5), added + seconds(7));
        let placed = watch.change().await.decision.unwrap();
        assert_eq!(deadlines(&placed), [("a", Some(first)), ("b", Some(second)), ("d", None)]);

        for (deadline, left) in [(first, vec!["b", "d"]), (second, vec!["d"])] {
            let event = watch.change().await;
            assert!(SystemTime::now() >= deadline && moment(event.time) >= deadline, "early: {event:?}");
            assert_eq!(names(&event.decision.unwrap()), left);
        }

        berth.apply(bound_to_shop([cluster("d").taint_added("other=yes:NoSelect", long_ago)])).await;
        assert_eq!(watch.change().await.decision.unwrap().targets, []);
    }
}
