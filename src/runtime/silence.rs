//! Noticing that targets have fallen silent.
//!
//! The engine decides which targets to taint, in a batch under the lock. This file says when to ask for such a batch, and
//! tells the engine from when each target's silence counts. Time in which Berth could not have heard a target does not.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    error::Error,
    leases::TargetKey,
    published::Published,
    queue::{Maintenance, Queue, Work},
    replica::Replica,
};
use crate::{
    fleet::{Fleet, Liveness},
    model::{Revision, Time},
    proto::stored,
    store::{Head, LastHeartbeat},
};

/// Targets that fall silent in a stream are tainted in groups.
const BETWEEN_CHECKS: Duration = Duration::from_millis(20);
const RETRY: Duration = Duration::from_millis(200);

/// Sleeps until the next grace period would end, and then has silence checked unless a heartbeat has come meanwhile.
pub async fn run(replica: Arc<Replica>, queue: Arc<Queue>) {
    let mut updates = replica.updates();
    loop {
        let before = Conditions::of(&replica.published());
        let wait = match time_to_next_check(&replica).await {
            Ok(Duration::ZERO) => queue.request(Maintenance::CheckSilence).await.map_or(RETRY, |()| BETWEEN_CHECKS),
            Ok(wait) => wait,
            Err(_) => RETRY,
        };
        let changed = async { updates.wait_for(|now| Conditions::of(now) != before).await.is_ok() };
        let _ = tokio::time::timeout(wait, changed).await;
    }
}

/// All that can bring a check forward.
#[derive(PartialEq)]
struct Conditions {
    settings: Option<Revision>,
    brakes: [Option<stored::Brake>; 2],
    stale: bool,
}

impl Conditions {
    fn of(published: &Published) -> Conditions {
        let control = published.fleet.control();
        let brakes = [control.cluster_brake, control.node_brake];
        Conditions { settings: published.settings_revision(), brakes, stale: published.stale }
    }
}

async fn time_to_next_check(replica: &Replica) -> Result<Duration, Error> {
    let published = replica.fresh()?;
    replica.leases().forget_deleted(&published);
    let head = replica.store.head().await?;
    let heard = latest_heartbeats(replica, replica.store.heartbeats().await?);
    let liveness = without_gaps(replica, &published, &head, heard);
    let now = replica.store.now();
    // Another replica may hear a new target at any time, but its grace then has longer than this to run.
    let longest = published.fleet.grace() / 4;
    let next = liveness.next_check(&published.fleet, now);
    Ok(next.map_or(longest, |next| next.since(now).min(longest)))
}

/// Whether a batch must check silence. A silent target loses its taint in the very batch that hears it.
pub fn needs_check(fleet: &Fleet, work: &Work) -> bool {
    work.wants(Maintenance::CheckSilence) || work.heard().any(|(kind, name)| fleet.is_silent(*kind, name))
}

/// For a batch that holds the lock at `head`, and has read the `stored` heartbeats under it.
pub fn liveness_for_batch(
    replica: &Replica,
    queue: &Queue,
    base: &Published,
    head: &Head,
    stored: Vec<LastHeartbeat>,
    work: &Work,
) -> Liveness {
    let mut heard = latest_heartbeats(replica, stored);
    // A heartbeat that is still queued spares its target a taint. Only the batch that stores it may lift one.
    let queued = queue.heard().into_iter().filter(|(kind, name)| !base.fleet.is_silent(*kind, name));
    heard.extend(queued.chain(work.heard().cloned()).map(|target| (target, head.now)));
    without_gaps(replica, base, head, heard)
}

/// On SQLite, a heartbeat can be acknowledged before it is stored.
fn latest_heartbeats(replica: &Replica, stored: Vec<LastHeartbeat>) -> BTreeMap<TargetKey, Time> {
    let leases = replica.leases();
    let latest = |(kind, name, stored): LastHeartbeat| {
        let target = (kind, name);
        let heard = leases.began(&target).map_or(stored, |acknowledged| acknowledged.max(stored));
        (target, heard)
    };
    stored.into_iter().map(latest).collect()
}

/// Moves each heartbeat forward by the gaps in uptime that came after it.
fn without_gaps(replica: &Replica, state: &Published, head: &Head, heard: BTreeMap<TargetKey, Time>) -> Liveness {
    let log = replica.uptime_log().at(head.uptime, state.fresh_since, head.now);
    let adjust = |((kind, name), heard): (TargetKey, Time)| {
        // The engine lifts a taint if the target was heard after it, which only a real heartbeat may bring about.
        let time = if state.fleet.is_silent(kind, &name) { heard } else { log.silent_since(heard) };
        (kind, name, time)
    };
    Liveness { resumed: log.known_since(), heard: heard.into_iter().map(adjust).collect() }
}
