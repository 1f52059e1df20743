//! What if.

use super::*;
use crate::support::{deadlines, moment, moves, seconds, this_second};

/// All three are on `a`. `pinned` has nowhere else to go.
async fn fleet() -> Berth {
    let berth = Berth::start().await;
    let workloads = [
        single("quick").tolerate_for("drain", 600),
        single("slow").tolerate_for("drain", 1200),
        single("pinned").select("site", "a"),
    ];
    berth.apply([vec![cluster("a").label("site", "a"), cluster("b")], workloads.into()]).await;
    berth
}

/// Leaves out the changes that only announce a deadline.
fn evictions(forecast: &pb::Forecast) -> Vec<pb::Change> {
    forecast.timeline.iter().filter(|change| !change.removed.is_empty()).cloned().collect()
}

#[tokio::test]
async fn the_timeline_goes_deadline_by_deadline_and_nothing_is_stored() {
    let berth = fleet().await;
    let before = berth.history("").await;
    let request = pb::PreviewRequest { add_taints: vec![drain("a", "")], ..Default::default() };
    let preview = berth.client().preview(request).await.unwrap();
    let (now, forecast) = (moment(preview.time), preview.forecast.unwrap());

    let evictions = evictions(&forecast);
    assert_eq!(moves(&evictions), ["pinned -a", "quick -a +b", "slow -a +b"]);
    assert_eq!(
        Vec::from_iter(evictions.iter().map(|change| moment(change.time))),
        [0, 600, 1200].map(|s| now + seconds(s))
    );
    assert_eq!(Vec::from_iter(forecast.short.into_iter().map(|decision| decision.name)), ["pinned"]);

    assert_eq!(berth.history("").await, before);
    assert_eq!(deadlines(&berth.decision("quick").await), [("a", None)]);
    assert_eq!(taint_keys(&berth, "a").await, [""; 0]);
}

#[tokio::test]
async fn the_clock_stops_at_the_time_asked_for() {
    let at = Some((this_second() + seconds(900)).into());
    let request = pb::PreviewRequest { add_taints: vec![drain("a", "")], at, ..Default::default() };
    let forecast = fleet().await.client().preview(request).await.unwrap().forecast.unwrap();
    assert_eq!(moves(&evictions(&forecast)), ["pinned -a", "quick -a +b"]);
}

#[tokio::test]
async fn a_dry_run_foretells_what_the_write_then_does() {
    let berth = fleet().await;
    let object = Some(pb::ObjectRef { kind: Kind::ManagedCluster.into(), name: "a".into(), ..Default::default() });
    let deletions = vec![pb::Deletion { object, expected_revision: None }];
    let dry_run = pb::DeleteRequest { deletions, dry_run: true, ..Default::default() };
    let foretold = berth.client().delete(dry_run).await.unwrap().forecast.unwrap().timeline;
    assert_eq!(moves(&foretold), ["pinned -a", "quick -a +b", "slow -a +b"]);

    let known = berth.history("").await.len();
    berth.delete(Kind::ManagedCluster, "a").await;
    let timeless = |changes: &[pb::Change]| {
        Vec::from_iter(changes.iter().map(|c| pb::Change { revision: 0, time: None, ..c.clone() }))
    };
    assert_eq!(timeless(&berth.history("").await[known..]), timeless(&foretold));
}

#[tokio::test]
async fn an_add_on_score_that_runs_out_is_a_deadline_too() {
    let berth = Berth::start().await;
    let valid_until = this_second() + seconds(600);
    let score = manifest("cluster.open-cluster-management.io/v1alpha1", "AddOnPlacementScore", "usage")
        .namespace("b")
        .set("status.scores", json!([{"name": "free", "value": 90}]))
        .set("status.validUntil", prost_types::Timestamp::from(valid_until).to_string());
    let coordinate = json!({"type": "AddOn", "addOn": {"resourceName": "usage", "scoreName": "free"}});
    let web = single("web").set("spec.prioritizerPolicy.configurations.0.scoreCoordinate", coordinate);
    berth.apply([cluster("a"), cluster("b"), score, web]).await;

    let timeline = berth.forecast("").await.timeline;
    assert_eq!(moves(&timeline), ["web -b +a"]);
    assert_eq!(moment(timeline[0].time), valid_until + Duration::from_micros(1), "a score is valid at the boundary");
}
