//! How soon a watcher hears that work has moved.

use std::{
    collections::HashMap,
    time::{Duration, Instant, SystemTime},
};

use berth::messages::{self as pb, cause, object, taint::Effect};
use futures_util::future::try_join_all;

use super::floors;
use crate::{
    Result,
    api::{Api, Watcher},
    bench::Bench,
    floor::Kind,
    load::Samples,
    report::{Row, Target, Unit, thousands},
    workload::{
        self,
        apps::OUTAGE,
        clusters::{self, DRAIN_SECONDS, WANTED},
    },
};

pub async fn taint(bench: &Bench) -> Result<Vec<Row>> {
    let cluster_count = bench.clusters(1_000);
    let placements = bench.scaled(1_000);
    let taints = bench.scaled(500);
    let berth = bench.berth().await?;
    clusters::create(&berth.api, cluster_count, placements).await?;
    let mut watcher = berth.connect(1).await?.watch(pb::WatchDecisionsRequest::default()).await?;

    let mut seconds = Samples::default();
    let mut moved = 0;
    for k in 0..taints {
        let decision = berth.api.decision(clusters::placement_name(k % placements)).await?;
        clusters::check(&decision)?;
        let cluster = &decision.targets[k / WANTED % WANTED].name;
        let users = berth.api.decisions(cluster).await?.len();
        seconds.push(evict(&berth.api, &mut watcher, cluster, users, clusters::check).await?);
        // Placements that this moves must not be counted for the next taint.
        watcher.skip_through(berth.api.untaint(vec![cluster.clone()], OUTAGE).await?);
        moved += users;
    }
    drop(berth);

    let measure = format!("A taint to its last event ({:.1} on average), p99", moved as f64 / taints as f64);
    let row = Row::new("taint", measure, seconds.p99(), Unit::Seconds);
    Ok(vec![
        row.against("one durable write", floors::one_call(bench, Kind::Durable).await?).target(Target::AtMost(15.0)),
    ])
}

/// The seconds from the start of `AddTaint` until the watcher has seen each of the cluster's users leave it.
pub async fn evict(
    api: &Api,
    watcher: &mut Watcher,
    cluster: &str,
    users: usize,
    check: fn(&pb::Decision) -> Result<()>,
) -> Result<f64> {
    ensure!(users > 0, "nothing is on {cluster}");
    let started = Instant::now();
    let seen = async {
        let mut left = 0;
        while left < users {
            let event = watcher.change().await?;
            if event.removed.iter().any(|removed| removed == cluster) {
                check(&event.decision.unwrap_or_default())?;
                left += 1;
            }
        }
        Ok(started.elapsed().as_secs_f64())
    };
    let taint = api.taint(vec![cluster.into()], workload::taint(OUTAGE, "", Effect::NoSelect));
    Ok(tokio::try_join!(taint, seen)?.1)
}

/// Every cluster is to be drained tomorrow, so each chosen cluster of each placement has a deadline. Some drains are
/// then brought forward.
pub async fn deadline(bench: &Bench) -> Result<Vec<Row>> {
    const LEAD: Duration = Duration::from_secs(4);
    const SPACING: Duration = Duration::from_millis(50);
    let cluster_count = bench.clusters(10_000);
    let placements = bench.scaled(10_000);
    let berth = bench.berth().await?;
    clusters::create(&berth.api, cluster_count, 0).await?;
    let tomorrow = SystemTime::now() + Duration::from_secs(24 * 3600);
    berth.api.taint((0..cluster_count).map(clusters::cluster_name).collect(), drain_by(tomorrow)).await?;
    berth.api.create(placements, |j| object::Kind::Placement(clusters::placement(j))).await?;
    let before = check_deadlines(&berth.api, placements).await?;
    let watcher = berth.connect(1).await?.watch(pb::WatchDecisionsRequest::default()).await?;
    bench.postgres.checkpoint().await?;

    // Berth keeps times to the microsecond, so these have nothing finer.
    let first = SystemTime::UNIX_EPOCH + Duration::from_secs(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() + 1) + LEAD;
    let mut due = HashMap::new();
    for (k, decision) in (0..).zip(&before[..bench.scaled(200)]) {
        due.entry(decision.targets[0].name.clone()).or_insert(first + SPACING * k);
    }
    let users = before.iter().flat_map(|decision| &decision.targets).filter(|it| due.contains_key(&it.name)).count();
    let drains: Vec<_> = due.iter().map(|(name, &time)| berth.api.taint(vec![name.clone()], drain_by(time))).collect();
    let set = async {
        try_join_all(drains).await?;
        ensure!(SystemTime::now() < first, "the first deadline came before the last was set");
        Ok(())
    };
    let ((), lateness) = tokio::try_join!(set, lateness(watcher, &due, users))?;
    check_deadlines(&berth.api, placements).await?;
    drop(berth);

    let pending = thousands(placements * WANTED);
    let fired = thousands(lateness.count());
    let measure = format!("Deadline to event, {pending} pending, p99 of {fired}");
    let row = Row::new("deadline", measure, lateness.p99(), Unit::Seconds);
    Ok(vec![
        row.against("one durable write", floors::one_call(bench, Kind::Durable).await?).target(Target::AtMost(10.0)),
    ])
}

/// The taint whose toleration runs out at this time.
fn drain_by(deadline: SystemTime) -> pb::Taint {
    let time_added = Some((deadline - Duration::from_secs(DRAIN_SECONDS.into())).into());
    pb::Taint { time_added, ..workload::taint("drain", "", Effect::NoSelect) }
}

async fn check_deadlines(api: &Api, placements: usize) -> Result<Vec<pb::Decision>> {
    let decisions = clusters::check_all(api, placements).await?;
    let pending = decisions.iter().flat_map(|decision| &decision.targets).filter(|it| it.expires_at.is_some()).count();
    ensure!(pending == placements * WANTED, "only {pending} deadlines are pending");
    Ok(decisions)
}

/// Follows the watch until the clusters that are due have no users left. An evicted placement may move to one of them.
async fn lateness(mut watcher: Watcher, due: &HashMap<String, SystemTime>, mut users: usize) -> Result<Samples> {
    let mut seconds = Samples::default();
    while users > 0 {
        let event = watcher.change().await?;
        let now = SystemTime::now();
        users += event.added.iter().filter(|&cluster| due.contains_key(cluster)).count();
        for cluster in &event.removed {
            let late = due.get(cluster).and_then(|&deadline| now.duration_since(deadline).ok());
            seconds.push(late.ok_or_else(|| format!("{cluster} was left before its deadline"))?.as_secs_f64());
            let cause = event.cause.as_ref().map(pb::Cause::r#type);
            ensure!(cause == Some(cause::Type::Deadline), "{cluster} was left for {cause:?}");
            users -= 1;
        }
    }
    Ok(seconds)
}
