//! The floors' figures, on their own and as baselines.

use std::sync::Arc;

use crate::{
    Result,
    bench::Bench,
    floor::Kind,
    load::{CALLERS, Samples, flood, timed},
    report::{Row, Unit},
};

pub async fn floors(bench: &Bench) -> Result<Vec<Row>> {
    let mut echoes = Samples::default();
    let mut writes = Samples::default();
    for _ in bench.rounds() {
        echoes.push(rate(bench, Kind::Echo).await?);
        writes.push(rate(bench, Kind::Durable).await?);
    }
    let echo = one_call(bench, Kind::Echo).await?;
    let write = one_call(bench, Kind::Durable).await?;
    Ok(vec![
        Row::new("floors/echo", format!("Echo floor, {CALLERS} callers"), echoes.median(), Unit::PerSecond),
        Row::new("floors/durable", format!("Durable floor, {CALLERS} callers"), writes.median(), Unit::PerSecond),
        Row::new("floors/one-echo", "One echo, median", echo, Unit::Seconds),
        Row::new("floors/one-write", "One durable write, median", write, Unit::Seconds),
    ])
}

/// Calls a second, with many callers.
pub async fn rate(bench: &Bench, kind: Kind) -> Result<f64> {
    let floor = Arc::new(bench.floor(kind).await?);
    let calls = bench.scaled(30_000);
    let called = floor.clone();
    let rate = flood(0..calls, move |j| called.call(j)).await?;
    floor.check(calls).await?;
    Ok(rate)
}

/// The median seconds of a call, with one caller.
pub async fn one_call(bench: &Bench, kind: Kind) -> Result<f64> {
    let floor = bench.floor(kind).await?;
    let calls = bench.scaled(1_000);
    let mut seconds = Samples::default();
    for j in 0..calls {
        seconds.push(timed(floor.call(j)).await?);
    }
    floor.check(calls).await?;
    Ok(seconds.median())
}
