//! One taint under placements that choose every cluster.

use berth::messages::{self as pb, object, placement};

use super::failover::evict;
use crate::{
    Result,
    api::Watcher,
    bench::Bench,
    load::Samples,
    report::{Row, Target, Unit, thousands},
    server::Berth,
    workload::clusters,
};

/// A cost that follows the changes is the same with a tenth of the clusters; one that follows the rows is a tenth.
pub async fn wide(bench: &Bench) -> Result<Vec<Row>> {
    const TAINTS: usize = 21;
    let few = bench.scaled(350).max(2 * TAINTS);
    let placements = bench.scaled(200);
    let mut small = Wide::new(bench, few, placements).await?;
    let mut large = Wide::new(bench, 10 * few, placements).await?;
    for i in 0..TAINTS {
        small.taint(bench, i).await?;
        large.taint(bench, i).await?;
    }
    small.check(TAINTS).await?;
    large.check(TAINTS).await?;

    let row = |id, what, value: &Samples, baseline: &Samples, unit| {
        let measure = format!("A taint under {placements} placements of all {} clusters: {what}", thousands(10 * few));
        Row::new(id, measure, value.median(), unit)
            .against(format!("{} clusters", thousands(few)), baseline.median())
            .target(Target::AtMost(2.0))
    };
    Ok(vec![
        row("wide/bytes", "bytes written", &large.bytes, &small.bytes, Unit::Bytes),
        row("wide/time", "time", &large.seconds, &small.seconds, Unit::Seconds),
    ])
}

/// Placements that each choose every cluster.
struct Wide {
    berth: Berth,
    watcher: Watcher,
    clusters: usize,
    placements: usize,
    bytes: Samples,
    seconds: Samples,
}

impl Wide {
    async fn new(bench: &Bench, clusters: usize, placements: usize) -> Result<Self> {
        let berth = bench.berth().await?;
        clusters::create(&berth.api, clusters, 0).await?;
        let spec = placement::Spec { tolerations: vec![clusters::tolerate("maintenance")], ..Default::default() };
        berth.api.create(placements, |j| object::Kind::Placement(clusters::placement_with(j, spec.clone()))).await?;
        let request = pb::WatchDecisionsRequest { changes_only: true, ..Default::default() };
        let watcher = berth.connect(1).await?.watch(request).await?;
        Ok(Self { berth, watcher, clusters, placements, bytes: Samples::default(), seconds: Samples::default() })
    }

    async fn taint(&mut self, bench: &Bench, i: usize) -> Result<()> {
        let cluster = clusters::cluster_name(i);
        let before = bench.postgres.wal_bytes().await?;
        self.seconds.push(evict(&self.berth.api, &mut self.watcher, &cluster, self.placements, |_| Ok(())).await?);
        self.bytes.push(bench.postgres.wal_bytes().await? - before);
        Ok(())
    }

    async fn check(&self, tainted: usize) -> Result<()> {
        let rows: usize = self.berth.api.decisions("").await?.iter().map(|decision| decision.targets.len()).sum();
        let expected = self.placements * (self.clusters - tainted);
        ensure!(rows == expected, "the placements have {rows} clusters between them, not {expected}");
        Ok(())
    }
}
