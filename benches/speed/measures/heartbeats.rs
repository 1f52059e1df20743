//! What it costs to hear from every cluster once in ten seconds.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use sqlx::{Connection, PgConnection};

use crate::{
    Result,
    api::Api,
    bench::Bench,
    load::paced,
    report::{Row, Target, Unit, thousands},
    server::Berth,
    workload::clusters,
};

const PERIOD: Duration = Duration::from_secs(10);

pub async fn heartbeats(bench: &Bench) -> Result<Vec<Row>> {
    let count = bench.clusters(10_000);
    let berth = bench.berth().await?;
    clusters::create(&berth.api, count, 0).await?;
    let revision = beat(berth.api.clone(), 0..count).await?;

    let mut rows = Vec::new();
    for (id, per_call) in [("heartbeats/single", 1), ("heartbeats/batched", 100)] {
        let measure = format!("Berth and Postgres, {} heartbeats in 10 s, {per_call} a call", thousands(count));
        let row = Row::new(id, measure, cores(bench, &berth, count, per_call).await?, Unit::Cores);
        rows.push(row.against("one core", 1.0).target(Target::AtMost(0.25)));
    }
    ensure!(beat(berth.api.clone(), 0..count).await? == revision, "heartbeats wrote events");
    Ok(rows)
}

/// How many cores Berth and Postgres keep busy over one period.
async fn cores(bench: &Bench, berth: &Berth, count: usize, per_call: usize) -> Result<f64> {
    let calls = count.div_ceil(per_call);
    let call = |k: usize| {
        let beat = beat(berth.api.nth(k), k * per_call..count.min((k + 1) * per_call));
        async { beat.await.map(drop) }
    };
    let before = cpu_time(bench, berth).await?;
    let started = Instant::now();
    paced(PERIOD / u32::try_from(calls)?, |k| k < calls, call).await?;
    tokio::time::sleep(PERIOD.saturating_sub(started.elapsed())).await;
    let cores = cpu_time(bench, berth).await?.saturating_sub(before).div_duration_f64(started.elapsed());

    let mut store = PgConnection::connect(&berth.database.url).await?;
    let heard: i64 = sqlx::query_scalar("SELECT count(*) FROM heartbeats WHERE heard >= now() - $1 * interval '1s'")
        .bind(started.elapsed().as_secs_f64() + 0.1)
        .fetch_one(&mut store)
        .await?;
    ensure!(usize::try_from(heard)? == count, "the store has fresh heartbeats of {heard} of {count} clusters");
    Ok(cores)
}

async fn cpu_time(bench: &Bench, berth: &Berth) -> Result<Duration> {
    Ok(bench.postgres.cpu_time().await? + berth.process.pid.cpu_time()?)
}

/// Gives the answer's revision.
async fn beat(api: Api, numbers: Range<usize>) -> Result<u64> {
    api.heartbeat(numbers.map(clusters::cluster_name).collect()).await
}
