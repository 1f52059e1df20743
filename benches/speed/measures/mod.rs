//! The measures. Each starts its own servers, and takes its baseline beside its value.

mod failover;
mod floors;
mod growth;
mod heartbeats;
mod placements;
mod pods;
mod questions;
mod release;
mod wide;

use std::time::{Duration, Instant};

use clap::ValueEnum;
use tokio::time::timeout;

use crate::{
    Result,
    bench::Bench,
    report::{Report, Row},
};

/// A measure that takes this long is waiting for something that will not come.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Measure {
    // First, so that Postgres's memory is of this workload alone.
    Pods,
    Floors,
    Placements,
    OneCaller,
    Admit,
    DryRun,
    Taint,
    Deadline,
    TenfoldClusters,
    TenfoldNodes,
    Wide,
    Watches,
    Replicas,
    Reads,
    Release,
    Heartbeats,
}

impl Measure {
    async fn take(self, bench: &Bench) -> Result<Vec<Row>> {
        match self {
            Self::Pods => pods::pods(bench).await,
            Self::Floors => floors::floors(bench).await,
            Self::Placements => placements::placements(bench).await,
            Self::OneCaller => placements::one_caller(bench).await,
            Self::Admit => questions::admit(bench).await,
            Self::DryRun => questions::dry_run(bench).await,
            Self::Taint => failover::taint(bench).await,
            Self::Deadline => failover::deadline(bench).await,
            Self::TenfoldClusters => growth::tenfold(bench, growth::Targets::Clusters).await,
            Self::TenfoldNodes => growth::tenfold(bench, growth::Targets::Nodes).await,
            Self::Wide => wide::wide(bench).await,
            Self::Watches => placements::watches(bench).await,
            Self::Replicas => placements::replicas(bench).await,
            Self::Reads => placements::reads(bench).await,
            Self::Release => release::release(bench).await,
            Self::Heartbeats => heartbeats::heartbeats(bench).await,
        }
    }
}

/// A measure that fails is reported, and the rest still run.
pub async fn run(bench: &Bench) -> Result<Report> {
    let (mut report, began) = (Report::new(bench).await?, Instant::now());
    let only = &bench.options.only;
    for measure in Measure::value_variants() {
        if !only.is_empty() && !only.contains(measure) {
            continue;
        }
        let name = measure.to_possible_value().ok_or("a measure has no name")?.get_name().to_owned();
        eprintln!("{name}");
        let started = Instant::now();
        match timeout(PATIENCE, measure.take(bench)).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(rows) => {
                rows.iter().for_each(|row| eprintln!("  {}", row.cells().join("  ").trim_end()));
                report.rows.extend(rows);
            }
            Err(error) => {
                eprintln!("  failed: {error}");
                report.failures.push(format!("{name}: {error}"));
            }
        }
        eprintln!("  took {:.1} s", started.elapsed().as_secs_f64());
    }
    report.seconds = began.elapsed().as_secs_f64();
    Ok(report)
}
