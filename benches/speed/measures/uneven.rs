//! Placing, reporting and failing over on a fleet that is as uneven as real ones.

use std::time::{Duration, Instant};

use berth::messages::taint::Effect;

use super::floors;
use crate::{
    Result,
    bench::Bench,
    floor::Kind,
    load::{Samples, flood, timed},
    report::{Row, Target, Unit, thousands},
    workload::{
        self,
        apps::OUTAGE,
        clusters, nodes,
        uneven::{self, Specs},
    },
};

pub async fn placements(bench: &Bench) -> Result<Vec<Row>> {
    let size @ [cluster_count, placements] = [bench.clusters(1_000), bench.scaled(5_000)];
    let [mut rates, mut floor] = <[Samples; 2]>::default();
    for _ in bench.rounds() {
        floor.push(floors::rate(bench, Kind::Durable).await?);
        let mut berth = bench.berth().await?;
        Specs::DISTINCT.create(&berth.api, cluster_count, 0).await?;
        let api = berth.api.clone();
        let placing = tokio::spawn(flood(0..placements, move |j| Specs::DISTINCT.place(api.nth(j), j)));
        uneven::keep_reporting(&berth.connect(1).await?, cluster_count, |_| !placing.is_finished()).await?;
        rates.push(placing.await??);
        // Asked of a new process, so that only what was committed counts.
        berth.process.kill().await?;
        Specs::DISTINCT.check_all(&berth.replica().await?.api, size, |_| true).await?;
    }
    let measure = format!("Place distinct placements on {} reporting clusters", thousands(cluster_count));
    let row = Row::new("uneven-placements", measure, rates.median(), Unit::PerSecond);
    Ok(vec![row.against("durable floor", floor.median()).target(Target::AtLeast(0.4))])
}

pub async fn pods(bench: &Bench) -> Result<Vec<Row>> {
    let (node_count, pods, stuck) = (bench.scaled(5_000), bench.scaled(10_000), bench.scaled(5_000));
    let [mut uneven_rates, mut even_rates] = <[Samples; 2]>::default();
    for _ in bench.rounds() {
        let even = bench.berth().await?;
        nodes::create(&even.api, node_count, 0).await?;
        let api = even.api.clone();
        even_rates.push(flood(0..pods, move |j| nodes::place(api.nth(j), j)).await?);
        drop(even);

        let mut berth = bench.berth().await?;
        nodes::create(&berth.api, node_count, 0).await?;
        uneven::create_backlog(&berth.api, pods..pods + stuck).await?;
        let api = berth.api.clone();
        uneven_rates.push(flood(0..pods, move |j| uneven::place_pod(api.nth(j), j)).await?);
        berth.process.kill().await?;
        let decisions = berth.replica().await?.api.decisions("").await?;
        let placed = decisions.iter().filter(|decision| nodes::check(decision).is_ok()).count();
        ensure!((placed, decisions.len()) == (pods, pods + stuck), "{placed} of {} are placed", decisions.len());
    }
    let measure = format!("Place pods of thousands of shapes, behind {} that never fit", thousands(stuck));
    let row = Row::new("uneven-pods", measure, uneven_rates.median(), Unit::PerSecond);
    Ok(vec![row.against("twenty shapes, none waiting", even_rates.median())])
}

pub async fn reporting(bench: &Bench) -> Result<Vec<Row>> {
    let size @ [cluster_count, placements] = [bench.clusters(3_500), bench.scaled(20_000)];
    let berth = bench.berth().await?;
    Specs::DISTINCT.create(&berth.api, cluster_count, placements).await?;
    bench.postgres.checkpoint().await?;

    let cpu_time =
        async || -> Result<Duration> { Ok(bench.postgres.cpu_time().await? + berth.process.pid.cpu_time()?) };
    let (before, started) = (cpu_time().await?, Instant::now());
    let period = Duration::from_secs(bench.seconds(20) as u64);
    let reports = uneven::keep_reporting(&berth.api, cluster_count, |_| started.elapsed() < period).await?;
    let cores = cpu_time().await?.saturating_sub(before).div_duration_f64(started.elapsed());
    Specs::DISTINCT.check_all(&berth.api, size, |_| true).await?;

    let [cluster_count, placements] = size.map(thousands);
    let measure = format!("Berth and Postgres, {cluster_count} reporting clusters, {placements} distinct placements");
    Ok(vec![
        Row::new("reporting", measure, cores, Unit::Cores).against("one core", 1.0).target(Target::AtMost(0.25)),
        Row::new("reporting/p99", "A report and its heartbeat, p99", reports.p99(), Unit::Seconds),
    ])
}

pub async fn outage(bench: &Bench) -> Result<Vec<Row>> {
    /// Enough for every mixture of features.
    const EQUAL: Specs = Specs(60);
    let size = [bench.clusters(1_000), bench.scaled(20_000)];
    let [mut distinct, mut equal] = <[Samples; 2]>::default();
    for _ in bench.rounds() {
        equal.push(seconds_per_thousand_moves(bench, EQUAL, size).await?);
        distinct.push(seconds_per_thousand_moves(bench, Specs::DISTINCT, size).await?);
    }
    let measure = format!("Taint a third of the clusters under {} distinct specs: per 1,000 moved", thousands(size[1]));
    let row = Row::new("outage", measure, distinct.median(), Unit::Seconds);
    Ok(vec![row.against(format!("{} specs", EQUAL.0), equal.median()).target(Target::AtMost(1.5))])
}

async fn seconds_per_thousand_moves(bench: &Bench, specs: Specs, size: [usize; 2]) -> Result<f64> {
    let is_struck = |i: usize| i.is_multiple_of(3);
    let berth = bench.berth().await?;
    specs.create(&berth.api, size[0], size[1]).await?;
    let before = specs.check_all(&berth.api, size, |_| true).await?;
    let struck = (0..size[0]).filter(|i| is_struck(*i)).map(clusters::cluster_name).collect();
    let seconds = timed(berth.api.taint(struck, workload::taint(OUTAGE, "", Effect::NoSelect))).await?;
    let after = specs.check_all(&berth.api, size, |i| !is_struck(i)).await?;
    let moved = before.iter().zip(&after).filter(|(before, after)| before.targets != after.targets).count();
    Ok(1000.0 * seconds / moved as f64)
}
