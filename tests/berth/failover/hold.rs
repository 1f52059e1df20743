//! `holdWhenNoReplacement`.

use super::*;
use crate::support::{deadlines, moves};

fn holding(count: i32) -> Manifest {
    placement("web").count(count).set("spec.failover.holdWhenNoReplacement", true)
}

/// `web` holds the only cluster, which is tainted.
async fn held() -> Berth {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), holding(1)]).await;
    berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
    assert_eq!(holds(&berth.decision("web").await), [("a", Hold::NoReplacement)]);
    berth
}

#[tokio::test]
async fn a_held_cluster_is_swapped_in_one_decision_even_after_a_restart() {
    let mut berth = held().await;
    berth.restart().await;
    berth.apply(cluster("b").taint("new:NoSelect")).await;
    berth.untaint(Kind::ManagedCluster, "b", "new").await;
    assert_eq!(moves(&berth.history("web").await), ["web +a", "web", "web -a +b"]);
}

#[tokio::test]
async fn the_hold_ends_with_the_taint() {
    let berth = held().await;
    berth.untaint(Kind::ManagedCluster, "a", "drain").await;
    let decision = berth.decision("web").await;
    assert_eq!((holds(&decision), deadlines(&decision)), (vec![("a", Hold::Unspecified)], vec![("a", None)]));
}

#[tokio::test]
async fn without_the_option_a_cluster_goes_though_nothing_replaces_it() {
    assert_eq!(held().await.place(placement("web").count(1)).await.targets, []);
}

#[tokio::test]
async fn a_deleted_cluster_is_not_held() {
    let berth = held().await;
    berth.delete(Kind::ManagedCluster, "a").await;
    assert_eq!(berth.decision("web").await.targets, []);
}

#[tokio::test]
async fn one_replacement_relieves_one_of_two_held_clusters() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), holding(2)]).await;
    berth.apply([cluster("a").taint("drain:NoSelect"), cluster("b").taint("drain:NoSelect"), cluster("c")]).await;

    let decision = berth.decision("web").await;
    assert!(matches!(holds(&decision)[..], [(_, Hold::NoReplacement), ("c", Hold::Unspecified)]), "{decision:?}");
}

#[tokio::test]
async fn a_placement_that_takes_every_cluster_holds_only_its_last() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), placement("web").set("spec.failover.holdWhenNoReplacement", true)]).await;
    for name in ["a", "b"] {
        berth.taint(Kind::ManagedCluster, name, "drain:NoSelect").await;
    }
    berth.untaint(Kind::ManagedCluster, "a", "drain").await;
    assert_eq!(moves(&berth.history("web").await), ["web +a +b", "web -a", "web", "web -b +a"]);
}
