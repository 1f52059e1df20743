//! The pod workloads, on Berth and on kube-scheduler.

use std::time::Instant;

use berth::messages::object::Kind;

use crate::{
    Result,
    bench::Bench,
    load::{CALLERS, Samples, flood},
    peer::{self, Setup},
    report::{Row, Target, Unit, thousands},
    workload::{nodes, spread},
};

pub async fn pods(bench: &Bench) -> Result<Vec<Row>> {
    let node_count = bench.scaled(5_000);
    let pods = bench.scaled(10_000);
    let mut rates = Samples::default();
    let mut peaks = Samples::default();
    let mut postgres = Samples::default();
    for _ in bench.rounds() {
        let mut berth = bench.berth().await?;
        nodes::create(&berth.api, node_count, 0).await?;
        let api = berth.api.clone();
        rates.push(flood(0..pods, move |j| nodes::place(api.nth(j), j)).await?);
        peaks.push(berth.process.pid.peak_bytes()?);
        postgres.push(bench.postgres.memory_bytes().await?);

        // Asked of a new process, so that only what was committed counts.
        berth.process.kill().await?;
        nodes::check_all(&berth.replica().await?.api, pods).await?;
    }

    let measure = format!("Place {} pods on {} nodes, {CALLERS} callers", thousands(pods), thousands(node_count));
    let mut speed = Row::new("pods", measure, rates.median(), Unit::PerSecond);
    let mut compared = Vec::new();
    let mut memory = Row::new("pods/memory", "Berth's peak memory", peaks.median(), Unit::Bytes);
    if !bench.options.no_peer && bench.options.against.is_none() {
        let every = peer::run(&bench.options, node_count, pods, Setup::EveryNode).await?;
        let sample = peer::run(&bench.options, node_count, pods, Setup::DefaultSample).await?;
        let name =
            |run: &peer::Run, how| format!("kube-scheduler {}, {how}, {} pods", run.version, thousands(run.bound));
        speed = speed.against(name(&every, "every node"), every.pods_per_second);
        compared.push(
            Row::new("pods/sampled", "The same, against default sampling", rates.median(), Unit::PerSecond)
                .against(name(&sample, "sampling"), sample.pods_per_second)
                .target(Target::AtLeast(100.0)),
        );
        let bridge = peer::run(&bench.options, node_count, pods, Setup::Bridge(&bench.berth().await?)).await?;
        let measure = format!("Bind them through the bridge and an API server, {} pods", thousands(bridge.bound));
        compared.push(
            Row::new("pods/bridge", measure, bridge.pods_per_second, Unit::PerSecond)
                .against(name(&sample, "sampling"), sample.pods_per_second),
        );
        memory = memory.against("kube-scheduler, API server and etcd", every.peak_bytes());
    }

    let mut rows = vec![speed.target(Target::AtLeast(50.0))];
    rows.extend(compared);
    rows.push(memory.target(Target::AtMost(0.1)));
    rows.push(Row::new("pods/postgres", "Postgres's memory after the last pod", postgres.median(), Unit::Bytes));
    Ok(rows)
}

/// As a person would: one command for each file, one after another.
pub async fn apply(bench: &Bench) -> Result<Vec<Row>> {
    const FILES: usize = 10;
    let (node_count, per_file) = (bench.scaled(5_000), bench.scaled(1_000));
    let folder = tempfile::tempdir()?;
    let files: Vec<_> = (0..FILES).map(|k| folder.path().join(format!("{k}.yaml"))).collect();
    for (k, file) in files.iter().enumerate() {
        std::fs::write(file, (k * per_file..(k + 1) * per_file).map(nodes::manifest).collect::<String>())?;
    }
    let mut rates = Samples::default();
    for _ in bench.rounds() {
        let berth = bench.berth().await?;
        nodes::create(&berth.api, node_count, 0).await?;
        let started = Instant::now();
        for file in &files {
            berth.apply_file(file).await?;
        }
        rates.push((FILES * per_file) as f64 / started.elapsed().as_secs_f64());
        nodes::check_all(&berth.api, FILES * per_file).await?;
    }
    let measure = format!("The same pods by `berth apply`, {} a file", thousands(per_file));
    Ok(vec![Row::new("apply-pods", measure, rates.median(), Unit::PerSecond)])
}

pub async fn spread(bench: &Bench) -> Result<Vec<Row>> {
    let (node_count, pods) = (bench.scaled(5_000).max(spread::ZONES), bench.scaled(10_000));
    let mut rates = Samples::default();
    for _ in bench.rounds() {
        let mut berth = bench.berth().await?;
        berth.api.create(node_count, |i| Kind::Node(spread::node(i))).await?;
        let api = berth.api.clone();
        rates.push(flood(0..pods, move |j| spread::place(api.nth(j), j)).await?);
        berth.process.kill().await?;
        spread::check_all(&berth.replica().await?.api, pods).await?;
    }

    let measure = format!("Place {} pods with anti-affinity and zone spread", thousands(pods));
    let mut row = Row::new("spread", measure, rates.median(), Unit::PerSecond);
    if !bench.options.no_peer && bench.options.against.is_none() {
        let run = peer::run(&bench.options, node_count, pods, Setup::Spread).await?;
        let name = format!("kube-scheduler {}, sampling, {} pods", run.version, thousands(run.bound));
        row = row.against(name, run.pods_per_second);
    }
    Ok(vec![row.target(Target::AtLeast(50.0))])
}
