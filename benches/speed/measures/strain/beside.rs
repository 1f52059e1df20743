//! The probes on an idle server, and then beside a load.

use std::time::{Duration, Instant};

use super::probes::Probes;
use crate::{
    Result,
    bench::Bench,
    load::Samples,
    report::{Row, Target, Unit},
};

const IDLE_SECONDS: usize = 4;
const BUSY_SECONDS: usize = 12;
const TARGET: Target = Target::Under(0.1);

/// `load` is told when the probes will stop, keeps the server busy until then, and gives the times of its own calls.
/// Those are reported too, since a server could spare the probes by starving the load.
pub async fn beside<Load>(
    bench: &Bench,
    mut probes: Probes,
    id: &str,
    what: String,
    load: impl FnOnce(Instant) -> Load,
) -> Result<Vec<Row>>
where
    Load: Future<Output = Result<Samples>>,
{
    bench.postgres.checkpoint().await?;
    let idle = probes.prepare(bench.seconds(IDLE_SECONDS)).await?.run().await?;

    let seconds = bench.seconds(BUSY_SECONDS);
    let round = probes.prepare(seconds).await?;
    let (busy, calls) = tokio::try_join!(round.run(), load(Instant::now() + Duration::from_secs(seconds as u64)))?;

    let row = |name, probe, busy: &Samples, idle: &Samples| {
        Row::new(format!("{id}/{name}"), format!("Meanwhile, {probe}, p99"), busy.p99(), Unit::Seconds)
            .against("idle", idle.p99())
            .target(TARGET)
    };
    Ok(vec![
        Row::new(id, format!("{what}, median of {}", calls.count()), calls.median(), Unit::Seconds),
        row("heartbeat", "a heartbeat", &busy.heartbeats, &idle.heartbeats),
        row("deadline", "a deadline to its event", &busy.deadlines, &idle.deadlines),
        row("place", "another namespace's small Place", &busy.places, &idle.places),
    ])
}
