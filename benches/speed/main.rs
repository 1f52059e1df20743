//! Berth's benchmark. `scripts/bench` runs it, and `docs/performance.md` gives the method.

/// Fails the measure when an answer is wrong, so that no figure rests on errors.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+).into());
        }
    };
}

mod api;
mod bench;
mod chart;
mod compare;
mod floor;
mod load;
mod measures;
mod peer;
mod postgres;
mod process;
mod publish;
mod report;
mod server;
mod workload;

use std::{env, path::PathBuf, process::ExitCode};

use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::{bench::Bench, compare::Comparison, measures::Measure};

// The floors run in this program, and get the allocator that Berth has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measures Berth against bare gRPC servers and against kube-scheduler.
///
/// Exits 1 if a call fails or an answer is wrong. A missed target is only reported. Paths are from the repository's
/// root.
#[derive(Clone, Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Run only these measures, with the baselines that they need
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<Measure>,
    /// Multiply every size by this; 0.01 is a smoke test
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How often to repeat each rate and start-up; the median counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The binary to measure
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_berth"), hide_default_value = true)]
    berth: PathBuf,
    /// Take each measure of this binary too, and print the two side by side
    ///
    /// The two take turns. kube-scheduler is left out, and so are the other binary's measures that the first
    /// release cannot run, unless --only names them.
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// How often to take each measure of each binary; the median ratio counts
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Leave kube-scheduler out
    #[arg(long)]
    no_peer: bool,
    /// Where etcd, kube-apiserver and kube-scheduler are, if not on PATH
    #[arg(long, value_name = "DIR")]
    peer_bin: Option<PathBuf>,
    /// Stop each of kube-scheduler's two runs this long after its first binding
    #[arg(long, value_name = "SECONDS", default_value_t = 40)]
    peer_seconds: u16,
    /// Measure nothing: write the figures of this --json output into docs/
    #[arg(long, value_name = "FILE")]
    publish: Option<PathBuf>,

    /// A throwaway server, in which the benchmark makes and drops databases.
    #[arg(long, env = "BENCH_POSTGRES", hide = true)]
    postgres: Option<String>,
    /// Be a floor's server.
    #[arg(long, hide = true)]
    serve: Option<floor::Kind>,
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    // `cargo test --all-targets` runs this program too, but only `cargo bench` passes the flag.
    if !env::args().any(|argument| argument == "--bench") {
        eprintln!("the benchmark is not a test: run scripts/bench");
        return Ok(ExitCode::SUCCESS);
    }
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // On the main thread, every call would pay for waking a worker.
    let run = tokio::spawn(run(Options::parse()));
    // Returning drops the task, which ends the processes that it started.
    let outcome = tokio::select! {
        outcome = run => outcome?,
        _ = interrupt.recv() => Err("interrupted".into()),
        _ = terminate.recv() => Err("terminated".into()),
    };
    Ok(outcome.inspect_err(|error| eprintln!("bench: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

async fn run(options: Options) -> Result<()> {
    if let Some(file) = &options.publish {
        return publish::publish(file);
    }
    let postgres = options.postgres.clone().ok_or("no Postgres to measure on: run scripts/bench")?;
    if let Some(kind) = options.serve {
        return floor::serve(kind, &postgres).await;
    }
    let bench = Bench::new(options, &postgres).await?;
    let report = measures::run(&bench).await?;
    if bench.options.json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        println!("{report}");
        if bench.options.against.is_some() {
            println!("\n{}", Comparison(&report));
        }
    }
    ensure!(report.failures.is_empty(), "{}", report.failures.join("\nbench: "));
    Ok(())
}
