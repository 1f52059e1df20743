//! The shapes that load takes. Each numbers its calls, and fails with the first call that does.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::task::JoinSet;

use crate::Result;

pub const CALLERS: usize = 256;
/// The callers share this many connections to each server.
pub const CONNECTIONS: usize = 4;

/// Calls a second, when each of [`CALLERS`] callers calls again as soon as it has its answer.
pub async fn flood<Call>(calls: Range<usize>, call: impl Fn(usize) -> Call + Send + Sync + 'static) -> Result<f64>
where
    Call: Future<Output = Result<()>> + Send + 'static,
{
    let call = Arc::new(call);
    let next = Arc::new(AtomicUsize::new(calls.start));
    let end = calls.end;
    let started = Instant::now();
    let mut callers = JoinSet::<Result<()>>::new();
    for _ in 0..CALLERS {
        let call = call.clone();
        let next = next.clone();
        callers.spawn(async move {
            loop {
                let j = next.fetch_add(1, Ordering::Relaxed);
                if j >= end {
                    return Ok(());
                }
                call(j).await?;
            }
        });
    }
    while let Some(caller) = callers.join_next().await {
        caller??;
    }
    Ok(calls.len() as f64 / started.elapsed().as_secs_f64())
}

/// One caller makes as many calls of one sort as of the other, in short turns, so that noise falls on both alike.
pub async fn alternate<A, B>(calls: usize, a: impl Fn(usize) -> A, b: impl Fn(usize) -> B) -> Result<[Samples; 2]>
where
    A: Future<Output = Result<f64>>,
    B: Future<Output = Result<f64>>,
{
    const TURN: usize = 25;
    let [mut of_a, mut of_b] = [Samples::default(), Samples::default()];
    for start in (0..calls).step_by(TURN) {
        let turn = start..calls.min(start + TURN);
        for j in turn.clone() {
            of_a.push(a(j).await?);
        }
        for j in turn {
            of_b.push(b(j).await?);
        }
    }
    Ok([of_a, of_b])
}

/// The seconds that calls take when one starts each period, whether or not the last has ended, so that a stall counts
/// for every call that meets it.
pub async fn paced<Call>(
    period: Duration,
    go_on: impl Fn(usize) -> bool,
    call: impl Fn(usize) -> Call,
) -> Result<Samples>
where
    Call: Future<Output = Result<()>> + Send + 'static,
{
    let mut ticks = tokio::time::interval(period);
    let mut calls = JoinSet::new();
    while go_on(calls.len()) {
        ticks.tick().await;
        calls.spawn(timed(call(calls.len())));
    }
    calls.join_all().await.into_iter().collect::<Result<_>>().map(Samples)
}

/// One caller calls again as soon as it has its answer, until `end`. Each call gives its own seconds.
pub async fn repeat<Call>(end: Instant, call: impl Fn(usize) -> Call) -> Result<Samples>
where
    Call: Future<Output = Result<f64>>,
{
    let mut seconds = Samples::default();
    while Instant::now() < end {
        seconds.push(call(seconds.count()).await?);
    }
    Ok(seconds)
}

/// The seconds from now until the call ends.
pub fn timed(call: impl Future<Output = Result<()>>) -> impl Future<Output = Result<f64>> {
    let started = Instant::now();
    async move { call.await.map(|()| started.elapsed().as_secs_f64()) }
}

#[derive(Default)]
pub struct Samples(Vec<f64>);

impl FromIterator<Samples> for Samples {
    fn from_iter<Parts: IntoIterator<Item = Samples>>(parts: Parts) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

impl Samples {
    pub fn push(&mut self, sample: f64) {
        self.0.push(sample);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn p99(&self) -> f64 {
        self.percentile(99)
    }

    /// By nearest rank. With no samples it is NaN, which meets no target.
    fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
    }
}
