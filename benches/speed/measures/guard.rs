//! What the guard costs a write that disrupts nothing.

use berth::messages::{self as pb, object::Kind, taint::Effect};
use tonic::Status;
use tonic_types::StatusExt;

use crate::{
    Result,
    api::Api,
    bench::Bench,
    load::{alternate, timed},
    report::{Row, Target, Unit, thousands},
    workload::{self, apps::OUTAGE, clusters},
};

const SETTINGS: &str = "
apiVersion: berth/v1
kind: Settings
metadata: {name: default}
spec:
  guard: {maxDisruptedPercent: 10, maxEmptied: 0}
";

pub async fn guard(bench: &Bench) -> Result<Vec<Row>> {
    let cluster_count = bench.clusters(1_000);
    let placements = bench.scaled(5_000);
    let guarded = bench.berth().await?;
    let unguarded = bench.berth().await?;
    for berth in [&guarded, &unguarded] {
        clusters::create(&berth.api, cluster_count, placements).await?;
    }
    guarded.api.fleet().apply(pb::ApplyRequest { manifest: SETTINGS.into(), ..Default::default() }).await?;

    let on_guarded = |k| timed(relabel(&guarded.api, k % cluster_count, k));
    let on_unguarded = |k| timed(relabel(&unguarded.api, k % cluster_count, k));
    let [with, without] = alternate(bench.scaled(1_000), on_guarded, on_unguarded).await?;

    let everything = (0..cluster_count).map(clusters::cluster_name).collect();
    let error = guarded.api.taint(everything, workload::taint(OUTAGE, "", Effect::NoSelect)).await.err();
    let details = error.as_ref().and_then(|error| error.downcast_ref::<Status>()?.get_details_error_info());
    ensure!(details.is_some_and(|it| it.reason == "TOO_DISRUPTIVE"), "the guard was not on: {error:?}");
    clusters::check_all(&guarded.api, placements).await?;

    let measure = format!("A guarded write that moves none of {} placements, median", thousands(placements));
    let row = Row::new("guard", measure, with.median(), Unit::Seconds);
    Ok(vec![row.against("no guard", without.median()).target(Target::AtMost(1.2))])
}

/// Gives a cluster a label that no placement reads.
async fn relabel(api: &Api, i: usize, rack: usize) -> Result<()> {
    let mut cluster = clusters::cluster(i);
    cluster.metadata.get_or_insert_default().labels.insert("rack".into(), rack.to_string());
    ensure!(api.apply(vec![Kind::ManagedCluster(cluster)]).await?.configured == 1, "a new label changed nothing");
    Ok(())
}
