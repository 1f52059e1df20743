//! Heartbeats and silence.
//!
//! Heartbeats are stored by the writer, under the lock that silence is judged under, so a target is never tainted in
//! spite of one that was acknowledged.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Error, Published,
    queue::{Chore, Queue},
    replica::Replica,
};
use crate::{
    fleet::Liveness,
    model::{Name, ObjectKey, Refusal, Revision, TargetKind, Time},
    proto::{object_ref::Kind, stored},
    store::{Head, Uptime},
};

/// The names in one call, so that the answer fits although all be unknown.
const MAX_HEARTBEAT_BYTES: usize = 3 << 20;
const BYTES_AROUND_A_NAME: usize = 8;
/// Heartbeats go to the writer together this often, so that a thousand calls a second cost a hundred commits.
const GATHER: Duration = Duration::from_millis(10);

/// While any target is watched, each replica shows this often that it can write.
const ATTEND: Duration = Duration::from_millis(500);
/// If none does for this long, heartbeats had no way in, and silence proves nothing.
const ABSENCE: Duration = Duration::from_secs(2);
/// How long a replica that has just arrived waits for another to show that it was there all along.
const PATIENCE: Duration = Duration::from_secs(1);

/// Targets that fall silent in a stream are judged in groups.
const BETWEEN_JUDGEMENTS: Duration = Duration::from_millis(20);
const RETRY: Duration = Duration::from_millis(200);

pub fn check_heartbeat(targets: &[(TargetKind, Name)]) -> Result<(), Refusal> {
    if targets.iter().map(|(_, name)| name.len() + BYTES_AROUND_A_NAME).sum::<usize>() > MAX_HEARTBEAT_BYTES {
        return Err(Refusal::too_large(format!("a heartbeat may name {} MiB of targets", MAX_HEARTBEAT_BYTES >> 20)));
    }
    Ok(())
}

/// Returns at the next multiple of [`GATHER`].
pub async fn gather() {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let ticks = ORIGIN.elapsed().div_duration_f64(GATHER).floor() + 1.0;
    tokio::time::sleep_until(*ORIGIN + GATHER.mul_f64(ticks)).await;
}

/// The presence that a replica which has had the store since `arrived` may record at this head, and the time from which
/// it must count silence.
pub fn presence(head: Head, arrived: Time) -> (Uptime, Time) {
    attend_at(head.uptime, arrived, head.now)
}

fn attend_at(stored: Uptime, arrived: Time, now: Time) -> (Uptime, Time) {
    let resumed = if now.since(stored.until.max(arrived)) > ABSENCE {
        now
    } else if arrived <= stored.until {
        stored.since
    } else if now.since(arrived) >= PATIENCE {
        arrived
    } else {
        return (stored, arrived);
    };
    (Uptime { since: resumed, until: now }, resumed)
}

/// Spares the commit if another replica, or a write, has only just made one.
pub fn is_worth_storing(stored: Uptime, new: Uptime) -> bool {
    new.until.since(stored.until) > ATTEND / 2
}

pub async fn attend(replica: Arc<Replica>, queue: Arc<Queue>) {
    loop {
        tokio::time::sleep(ATTEND).await;
        // A failure is the follower's to report, and leaves the gap that it should.
        if replica.fresh().is_ok() && replica.store.has_heartbeats().await.is_ok_and(|any| any) {
            let _ = queue.chore(Chore::Attend).await;
        }
    }
}

/// Sleeps until the next grace period would end, and then has silence judged unless a heartbeat has come meanwhile.
pub async fn judge(replica: Arc<Replica>, queue: Arc<Queue>) {
    let mut updates = replica.updates();
    loop {
        let before = terms(&replica.published());
        let wait = match time_to_judgement(&replica).await {
            Ok(Duration::ZERO) => queue.chore(Chore::Judge).await.map_or(RETRY, |()| BETWEEN_JUDGEMENTS),
            Ok(wait) => wait,
            Err(_) => RETRY,
        };
        let _ = tokio::time::timeout(wait, async { updates.wait_for(|now| terms(now) != before).await.is_ok() }).await;
    }
}

async fn time_to_judgement(replica: &Replica) -> Result<Duration, Error> {
    let published = replica.fresh()?;
    let (_, resumed) = presence(replica.store.head().await?, published.fresh_since);
    let liveness = Liveness { resumed, heard: replica.store.heartbeats().await? };
    let now = replica.store.now();
    // Another replica may hear a new target at any time, but its grace then has longer than this to run.
    let longest = published.fleet.grace() / 4;
    let next = liveness.next_check(&published.fleet, now);
    Ok(next.map_or(longest, |next| next.since(now).min(longest)))
}

/// All that can bring a judgement forward.
fn terms(published: &Published) -> (Option<Revision>, [Option<stored::Brake>; 2], bool) {
    let Published { fleet, stale, .. } = published;
    let settings = ObjectKey { kind: Kind::Settings, namespace: Name::default(), name: Name::new_static("default") };
    let control = fleet.control();
    (fleet.object(&settings).map(|stored| stored.revision), [control.cluster_brake, control.node_brake], *stale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_counts_from_the_last_time_that_no_replica_had_the_store() {
        let at = |millis: i64| Time::from_micros(millis * 1000);
        let stored = Uptime { since: at(0), until: at(10_000) };
        for (rule, arrived, now, recorded, counts_from) in [
            ("an unbroken presence goes on", 5_000, 10_500, (0, 10_500), 0),
            ("a stall that every replica sat through is a break", 5_000, 13_000, (13_000, 13_000), 13_000),
            ("a newcomer is cautious, and records nothing yet", 10_100, 10_600, (0, 10_000), 10_100),
            ("a newcomer that nobody vouches for was alone", 10_100, 11_100, (10_100, 11_100), 10_100),
            ("after an outage, silence counts from the return", 60_000, 61_200, (60_000, 61_200), 60_000),
        ] {
            let recorded = Uptime { since: at(recorded.0), until: at(recorded.1) };
            assert_eq!(attend_at(stored, at(arrived), at(now)), (recorded, at(counts_from)), "{rule}");
        }
    }
}
