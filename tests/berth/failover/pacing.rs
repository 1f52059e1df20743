//! `evictions.maxPerMinute`.

use std::time::SystemTime;

use super::*;
use crate::support::{eventually, moment, moves, seconds, this_second};

fn pace(per_minute: i32) -> Manifest {
    settings(json!({"evictions": {"maxPerMinute": per_minute}}))
}

/// `p`, `q` and `r` were on `a`, which is being drained. `p` has had its turn.
async fn draining(per_minute: i32) -> Berth {
    let berth = Berth::start().await;
    berth.apply([pace(per_minute), cluster("a"), cluster("b"), single("p"), single("q"), single("r")]).await;
    berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
    berth
}

fn evictions(changes: Vec<pb::Change>) -> (Vec<String>, Vec<SystemTime>) {
    let evictions = Vec::from_iter(changes.into_iter().filter(|change| !change.removed.is_empty()));
    (moves(&evictions), evictions.iter().map(|change| moment(change.time)).collect())
}

#[tokio::test]
async fn evictions_are_spaced_on_the_real_clock() {
    let berth = draining(120).await;
    eventually(async || berth.targets("r").await, ["b"]).await;

    let (moved, times) = evictions(berth.history("").await);
    assert_eq!(moved, ["p -a +b", "q -a +b", "r -a +b"]);
    assert!(times.windows(2).all(|pair| pair[1] >= pair[0] + Duration::from_millis(500)), "{times:?}");
}

#[tokio::test]
async fn a_restart_keeps_the_holds_and_the_pace() {
    let mut berth = draining(1).await;
    berth.restart().await;
    berth.apply(cluster("c")).await;

    assert_eq!(holds(&berth.decision("q").await), [("a", Hold::Paced)]);
    let (moved, first) = evictions(berth.history("").await);
    assert_eq!(moved, ["p -a +b"]);
    let (to_come, times) = evictions(berth.forecast("").await.timeline);
    assert_eq!(to_come, ["q -a +b", "r -a +b"]);
    assert_eq!(times, [first[0] + seconds(60), first[0] + seconds(120)]);
}

#[tokio::test]
async fn an_eviction_that_waits_is_called_off_when_its_cause_goes() {
    let berth = draining(1).await;
    berth.untaint(Kind::ManagedCluster, "a", "drain").await;
    assert_eq!(holds(&berth.decision("q").await), [("a", Hold::Unspecified)]);
    assert_eq!(berth.forecast("").await.timeline, []);
}

#[tokio::test]
async fn lifting_the_limit_lets_all_go() {
    let berth = draining(1).await;
    berth.apply(settings(json!({}))).await;
    eventually(async || berth.targets("r").await, ["b"]).await;
    let (_, times) = evictions(berth.history("").await);
    assert!(times[2] < times[0] + seconds(60), "{times:?}");
}

#[tokio::test]
async fn the_oldest_deadline_goes_first_among_clusters_and_nodes_alike() {
    let berth = Berth::start().await;
    let workloads = [
        single("late").tolerate_for("drain", 30),
        pod("middle").tolerate_for("drain", 20),
        single("soon").tolerate_for("drain", 10),
    ];
    berth.apply([vec![pace(1), node("m"), node("n")], clusters(&["a", "b"]), workloads.into()]).await;

    let long_ago = this_second() - seconds(100);
    let tainted =
        [cluster("a").taint_added("drain:NoSelect", long_ago), node("m").taint_added("drain:NoExecute", long_ago)];
    let (order, _) = evictions(berth.forecast(tainted).await.timeline);
    assert_eq!(order, ["soon -a +b", "middle -m +n", "late -a +b"]);
}

#[tokio::test]
async fn one_placement_loses_its_clusters_one_turn_at_a_time() {
    let berth = Berth::start().await;
    berth.apply([pace(1), cluster("a"), cluster("b"), placement("web")]).await;

    let (order, times) =
        evictions(berth.forecast(["a", "b"].map(|name| cluster(name).taint("drain:NoSelect"))).await.timeline);
    assert_eq!(order, ["web -a", "web -b"]);
    assert_eq!(times[1], times[0] + seconds(60));
}
