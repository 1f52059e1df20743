//! Every cluster's agent comes back to a new replica at once, having missed an outage.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use berth::messages::{self as pb, taint::Effect};
use tokio::task::JoinSet;

use crate::{
    Result,
    api::{Api, Watcher},
    bench::Bench,
    process::Pid,
    report::{MIB, Row, Target, Unit, thousands},
    workload::{
        self,
        apps::{self, OUTAGE},
        clusters,
    },
};

/// A server that has grown by this much has missed the target, and must not take the machine's memory with it.
const MOST_GROWTH: f64 = 2048.0 * MIB;

pub async fn resume(bench: &Bench) -> Result<Vec<Row>> {
    let mut berth = bench.berth().await?;
    let watches = bench.scaled(1_000);
    let placements = bench.scaled(50_000);
    clusters::create(&berth.api, watches, 0).await?;
    berth.api.create(placements, apps::distinct).await?;
    let request = pb::WatchDecisionsRequest { name: clusters::placement_name(0), ..Default::default() };
    let cursor = berth.api.watch(request).await?.synced_cursor;

    let before = apps::check_all(&berth.api, placements).await?;
    berth.api.taint(apps::outage(0, watches), workload::taint(OUTAGE, "", Effect::NoSelect)).await?;
    let after = apps::check_all(&berth.api, placements).await?;
    let mut missed = HashMap::<&str, HashSet<String>>::new();
    let mut moved = 0;
    for (before, after) in before.iter().zip(&after).filter(|(before, after)| before.targets != after.targets) {
        missed.entry(apps::check(before)?).or_default().insert(before.name.clone());
        missed.entry(apps::check(after)?).or_default().insert(after.name.clone());
        moved += 1;
    }
    ensure!(moved > 0, "the outage moved nothing");

    berth.process.kill().await?;
    let berth = berth.replica().await?;
    let api = berth.connect(watches.div_ceil(100)).await?;
    let pid = berth.process.pid;
    pid.reset_peak()?;
    let resident = pid.peak_bytes()?;
    let began = Instant::now();
    let mut agents = JoinSet::new();
    for i in 0..watches {
        let target = clusters::cluster_name(i);
        let missed = missed.remove(target.as_str()).unwrap_or_default();
        let request = pb::WatchDecisionsRequest { target, cursor: cursor.clone(), ..Default::default() };
        agents.spawn(catch_up(api.nth(i), request, missed));
    }
    let seconds = tokio::select! {
        watchers = agents.join_all() => {
            watchers.into_iter().collect::<Result<Vec<_>>>()?;
            Some(began.elapsed().as_secs_f64())
        }
        outgrown = outgrows(pid, resident + MOST_GROWTH) => outgrown.map(|()| None)?,
    };

    let growth = if seconds.is_some() { "memory added" } else { "memory added when it was stopped" };
    let measure = format!("{} watches resume after {} moves: {growth}", thousands(watches), thousands(moved));
    let memory = Row::new("resume/memory", measure, pid.peak_bytes()? - resident, Unit::Bytes);
    let mut rows = vec![memory.against("all that it held before", resident).target(Target::Under(200.0 * MIB))];
    rows.extend(seconds.map(|it| Row::new("resume/time", "The same: until all have caught up", it, Unit::Seconds)));
    Ok(rows)
}

/// Must get one change of each of the `missed` placements, and no other. Hands the watcher back, which keeps it open.
async fn catch_up(api: Api, request: pb::WatchDecisionsRequest, mut missed: HashSet<String>) -> Result<Watcher> {
    let target = request.target.clone();
    let mut watcher = api.resume(request).await?;
    while !missed.is_empty() {
        let name = watcher.change_or_removal().await?.decision.unwrap_or_default().name;
        ensure!(missed.remove(&name), "the watch on {target} was not due a change of {name}");
    }
    Ok(watcher)
}

async fn outgrows(pid: Pid, bytes: f64) -> Result<()> {
    while pid.peak_bytes()? < bytes {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
