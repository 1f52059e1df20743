//! Placing on 1,000 clusters: alone, under watches, over replicas and beside reads.

use std::time::Duration;

use berth::messages as pb;
use tokio::task::JoinSet;

use super::floors;
use crate::{
    Result,
    api::{Api, Watcher},
    bench::Bench,
    floor::Kind,
    load::{CALLERS, CONNECTIONS, Samples, alternate, flood, paced, timed},
    report::{Row, Target, Unit, thousands},
    server::Berth,
    workload::{clusters, nodes},
};

const CLUSTERS: usize = 1_000;
const PLACEMENTS: usize = 5_000;

struct Replicas {
    running: usize,
    /// How many of those get calls. The rest only follow.
    called: usize,
}

impl Replicas {
    const ONE: Self = Self { running: 1, called: 1 };
}

pub async fn placements(bench: &Bench) -> Result<Vec<Row>> {
    let mut rates = Samples::default();
    let mut floor = Samples::default();
    for _ in bench.rounds() {
        floor.push(floors::rate(bench, Kind::Durable).await?);
        rates.push(rate(bench, Replicas::ONE, 0).await?);
    }
    let measure = format!("Place placements on {} clusters, {CALLERS} callers", thousands(bench.clusters(CLUSTERS)));
    let row = Row::new("placements", measure, rates.median(), Unit::PerSecond);
    Ok(vec![row.against("durable floor", floor.median()).target(Target::AtLeast(0.4))])
}

pub async fn watches(bench: &Bench) -> Result<Vec<Row>> {
    let watches = bench.scaled(1_000);
    let mut watched = Samples::default();
    let mut unwatched = Samples::default();
    for _ in bench.rounds() {
        unwatched.push(rate(bench, Replicas::ONE, 0).await?);
        watched.push(rate(bench, Replicas::ONE, watches).await?);
    }
    let measure = format!("Place placements, with {} watches open", thousands(watches));
    let row = Row::new("watches", measure, watched.median(), Unit::PerSecond);
    Ok(vec![row.against("no watches", unwatched.median()).target(Target::AtLeast(0.8))])
}

pub async fn replicas(bench: &Bench) -> Result<Vec<Row>> {
    let [mut one, mut all_called, mut one_called] = <[Samples; 3]>::default();
    for _ in bench.rounds() {
        one.push(rate(bench, Replicas::ONE, 0).await?);
        all_called.push(rate(bench, Replicas { running: 3, called: 3 }, 0).await?);
        one_called.push(rate(bench, Replicas { running: 3, called: 1 }, 0).await?);
    }
    let row = |id, measure, rates: Samples| {
        Row::new(id, measure, rates.median(), Unit::PerSecond).against("one replica", one.median())
    };
    Ok(vec![
        row("replicas", "Place placements, through three replicas", all_called).target(Target::AtLeast(0.8)),
        row("replicas/one-writer", "The same, with every call sent to one of the three", one_called),
    ])
}

/// Placements a second, on a new database. Each watch is on one of the placements, and must see it placed.
async fn rate(bench: &Bench, Replicas { running, called }: Replicas, watches: usize) -> Result<f64> {
    let placements = bench.scaled(PLACEMENTS);
    let mut berth = bench.berth().await?;
    clusters::create(&berth.api, bench.clusters(CLUSTERS), 0).await?;
    let mut channels = berth.process.connect(CONNECTIONS).await?;
    let mut others = Vec::new();
    for k in 1..running {
        let replica = berth.replica().await?;
        if k < called {
            channels.extend(replica.process.connect(CONNECTIONS).await?);
        }
        others.push(replica);
    }
    let watchers = watch_some(&berth, watches, placements).await?;

    let api = Api::new(channels);
    let rate = flood(0..placements, move |j| clusters::place(api.nth(j), j)).await?;

    watchers.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
    // Asked of a new process, so that only what was committed counts.
    berth.process.kill().await?;
    clusters::check_all(&berth.replica().await?.api, placements).await?;
    Ok(rate)
}

/// Each task hands its watcher back, which keeps the watch open to the end.
async fn watch_some(berth: &Berth, watches: usize, placements: usize) -> Result<JoinSet<Result<Watcher>>> {
    let api = berth.connect(watches.div_ceil(100)).await?;
    let mut watchers = JoinSet::new();
    for k in 0..watches {
        let name = clusters::placement_name(k * placements / watches);
        let request = pb::WatchDecisionsRequest { name: name.clone(), ..Default::default() };
        let mut watcher = api.nth(k).watch(request).await?;
        watchers.spawn(async move {
            let decision = watcher.change().await?.decision.unwrap_or_default();
            ensure!(decision.name == name, "the watch on {name} saw {}", decision.name);
            clusters::check(&decision).map(|()| watcher)
        });
    }
    Ok(watchers)
}

pub async fn one_caller(bench: &Bench) -> Result<Vec<Row>> {
    let calls = bench.scaled(1_000);
    let cluster_count = bench.clusters(CLUSTERS);
    let node_count = bench.scaled(5_000);
    let berth = bench.berth().await?;
    let floor = bench.floor(Kind::Durable).await?;
    clusters::create(&berth.api, cluster_count, 0).await?;
    nodes::create(&berth.api, node_count, 0).await?;

    let write = |j| timed(floor.call(j));
    let placements = alternate(calls, |j| timed(clusters::place(berth.api.nth(j), j)), write).await?;
    let pods = alternate(calls, |j| timed(nodes::place(berth.api.nth(j), j)), write).await?;
    floor.check(2 * calls).await?;

    let row = |id, what: String, [places, writes]: [Samples; 2]| {
        Row::new(id, format!("Place {what}, one caller, median"), places.median(), Unit::Seconds)
            .against("one durable write", writes.median())
            .target(Target::AtMost(1.8))
    };
    Ok(vec![
        row("one-caller/placement", format!("a placement on {} clusters", thousands(cluster_count)), placements),
        row("one-caller/pod", format!("a pod on {} nodes", thousands(node_count)), pods),
    ])
}

pub async fn reads(bench: &Bench) -> Result<Vec<Row>> {
    const PERIOD: Duration = Duration::from_millis(2);
    let stored = bench.scaled(1_000);
    let written = bench.scaled(2 * PLACEMENTS);
    let berth = bench.berth().await?;
    clusters::create(&berth.api, bench.clusters(CLUSTERS), stored).await?;
    let reader = berth.connect(1).await?;
    let read = |k: usize| {
        let reader = reader.clone();
        async move { clusters::check(&reader.decision(clusters::placement_name(k % stored)).await?) }
    };

    let echo = bench.floor(Kind::Echo).await?;
    let idle = paced(PERIOD, |k| k < stored, read).await?;
    let api = berth.api.clone();
    let writes = tokio::spawn(flood(stored..stored + written, move |j| clusters::place(api.nth(j), j)));
    let busy = paced(PERIOD, |_| !writes.is_finished(), read).await?;
    writes.await??;

    // A server with nothing else to do shows how much of that is the wait for a core.
    let api = berth.api.clone();
    let writes = tokio::spawn(flood(stored + written..stored + 2 * written, move |j| clusters::place(api.nth(j), j)));
    let echoes = paced(PERIOD, |_| !writes.is_finished(), |k| echo.call(k)).await?;
    writes.await??;

    let measure = format!("GetDecision while {CALLERS} callers place, p99");
    Ok(vec![
        Row::new("reads", measure, busy.p99(), Unit::Seconds)
            .against("no writes", idle.p99())
            .target(Target::AtMost(5.0)),
        Row::new("reads/echo", "An echo from another process under that load, p99", echoes.p99(), Unit::Seconds)
            .against("GetDecision, no writes", idle.p99()),
    ])
}
