//! The measures. Each starts its own servers, and takes its baseline beside its value.

mod failover;
mod floors;
mod growth;
mod guard;
mod heartbeats;
mod placements;
mod pods;
mod questions;
mod release;
mod resume;
mod sharing;
mod strain;
mod uneven;
mod wide;

use std::{
    iter,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use tokio::time::timeout;

use crate::{
    Result,
    bench::Bench,
    report::{Report, Row},
};

/// A measure that takes this long is waiting for something that will not come.
const PATIENCE: Duration = Duration::from_secs(1200);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Measure {
    // First, so that Postgres's memory is of this workload alone.
    Pods,
    Spread,
    ApplyPods,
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
    Cohorts,
    Gang,
    Heartbeats,
    Guard,
    UnevenPlacements,
    UnevenPods,
    Reporting,
    Outage,
    UnderQuestions,
    UnderReports,
    UnderPods,
    UnderCel,
    UnderApply,
    UnderOutage,
    Resume,
    /// Only if it is named, as it takes longer than most of the others together.
    Million,
}

impl Measure {
    async fn take(self, bench: &Bench) -> Result<Vec<Row>> {
        match self {
            Self::Pods => pods::pods(bench).await,
            Self::Spread => pods::spread(bench).await,
            Self::ApplyPods => pods::apply(bench).await,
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
            Self::Cohorts => sharing::cohorts(bench).await,
            Self::Gang => sharing::gang(bench).await,
            Self::Heartbeats => heartbeats::heartbeats(bench).await,
            Self::Guard => guard::guard(bench).await,
            Self::UnevenPlacements => uneven::placements(bench).await,
            Self::UnevenPods => uneven::pods(bench).await,
            Self::Reporting => uneven::reporting(bench).await,
            Self::Outage => uneven::outage(bench).await,
            Self::UnderQuestions => strain::questions(bench).await,
            Self::UnderReports => strain::reports(bench).await,
            Self::UnderPods => strain::pods(bench).await,
            Self::UnderCel => strain::cel(bench).await,
            Self::UnderApply => strain::apply(bench).await,
            Self::UnderOutage => strain::outage(bench).await,
            Self::Resume => resume::resume(bench).await,
            Self::Million => growth::tenfold(bench, growth::Targets::MostNodes).await,
        }
    }

    /// Whether the first release lacks what it measures, or would take many minutes over it.
    fn needs_a_recent_binary(self) -> bool {
        use Measure::{Guard, Resume, UnderApply, UnderCel, UnderOutage, UnderPods, UnderQuestions, UnderReports};
        matches!(self, Guard | UnderQuestions | UnderReports | UnderPods | UnderCel | UnderApply | UnderOutage | Resume)
            || matches!(self, Self::Spread | Self::Cohorts | Self::Gang | Self::Reporting)
    }
}

/// A measure that fails is reported, and the rest still run.
pub async fn run(bench: &Bench) -> Result<Report> {
    let mut report = Report::new(bench).await?;
    let began = Instant::now();
    let only = &bench.options.only;
    let other = bench.options.against.as_ref().map(|binary| bench.with_binary(binary));
    for &measure in Measure::value_variants() {
        let is_named = only.contains(&measure);
        if (!only.is_empty() || measure == Measure::Million) && !is_named {
            continue;
        }
        let mut ours = Takes::of(measure, bench)?;
        let other = other.as_ref().filter(|_| is_named || !measure.needs_a_recent_binary());
        let mut theirs = other.map(|other| Takes::of(measure, other)).transpose()?;
        let mut turns: Vec<_> = iter::once(&mut ours).chain(&mut theirs).collect();
        for _ in 0..bench.options.repeat {
            for takes in &mut turns {
                report.failures.extend(takes.take_another().await.err());
            }
            // So that a machine which is slowing down, or warming up, favours neither.
            turns.reverse();
        }
        report.rows.extend(ours.medians());
        report.other_rows.extend(theirs.into_iter().flat_map(Takes::medians));
    }
    report.seconds = began.elapsed().as_secs_f64();
    Ok(report)
}

/// The rows that one measure has given for one binary.
struct Takes<'b> {
    measure: Measure,
    bench: &'b Bench,
    title: String,
    /// All the takes of each row.
    rows: Vec<Vec<Row>>,
}

impl<'b> Takes<'b> {
    fn of(measure: Measure, bench: &'b Bench) -> Result<Self> {
        let mut title = measure.to_possible_value().ok_or("a measure has no name")?.get_name().to_owned();
        if bench.options.against.is_some() {
            title = format!("{title} of {}", bench.options.berth.display());
        }
        Ok(Self { measure, bench, title, rows: Vec::new() })
    }

    async fn take_another(&mut self) -> std::result::Result<(), String> {
        eprintln!("{}", self.title);
        let started = Instant::now();
        let taken = timeout(PATIENCE, self.measure.take(self.bench)).await.unwrap_or_else(|late| Err(late.into()));
        eprintln!("  took {:.1} s", started.elapsed().as_secs_f64());
        let rows = taken.map_err(|error| {
            eprintln!("  failed: {error}");
            format!("{}: {error}", self.title)
        })?;
        for row in rows {
            eprintln!("  {}", row.cells().join("  ").trim_end());
            match self.rows.iter_mut().find(|takes| takes[0].id == row.id) {
                Some(takes) => takes.push(row),
                None => self.rows.push(vec![row]),
            }
        }
        Ok(())
    }

    fn medians(self) -> impl Iterator<Item = Row> {
        self.rows.into_iter().filter_map(Row::median)
    }
}
