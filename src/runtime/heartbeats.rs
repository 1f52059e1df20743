//! Storing heartbeats, without waiting for the writer where that is safe.
//!
//! A heartbeat must never be acknowledged while a taint that did not see it is about to be committed. The writer
//! guarantees that by storing heartbeats under the lock that silence is checked under. But one large write holds that
//! lock for a second or more.
//!
//! So a target whose [lease](super::leases) is still running has it renewed outside the lock. A check of silence reads the
//! clock and then the heartbeats, and taints only if the old lease had ended by that reading. If the renewal was committed
//! before the old lease ended, any check that could taint the target has seen it. This needs nothing of the replica that
//! checks, so it holds beside older releases too.
//!
//! The rest goes to the writer: a target's first heartbeat on this replica, one that comes too late, one that must lift
//! a taint, and a name that may not exist.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::{
    error::{Error, WriteFault},
    leases::TargetKey,
    queue::Queue,
    replica::Replica,
};
use crate::{model::Refusal, proto as pb, store};

/// The names in one call, so that the answer fits although all be unknown.
const MAX_HEARTBEAT_BYTES: usize = 3 << 20;
const BYTES_AROUND_A_NAME: usize = 8;
/// Heartbeats are stored together this often, so that a thousand calls a second cost a hundred commits.
const TICK: Duration = Duration::from_millis(10);
/// Calls beyond these wait to be queued.
const MAX_QUEUED_RENEWALS: usize = 8192;
/// On SQLite, how long a renewal waits for the writer to store it.
const MAX_WRITER_WAIT: Duration = Duration::from_millis(25);

pub struct Heartbeats {
    replica: Arc<Replica>,
    queue: Arc<Queue>,
    renewals: mpsc::Sender<Renewal>,
}

struct Renewal {
    targets: Vec<TargetKey>,
    /// Takes the targets that were not renewed.
    reply: oneshot::Sender<Result<Vec<TargetKey>, Error>>,
}

impl Heartbeats {
    /// Also gives the task that stores renewals.
    pub fn new(replica: Arc<Replica>, queue: Arc<Queue>) -> (Heartbeats, impl Future<Output = ()> + Send + 'static) {
        let (renewals, receiver) = mpsc::channel(MAX_QUEUED_RENEWALS);
        (Heartbeats { replica: replica.clone(), queue, renewals }, store_renewals(replica, receiver))
    }

    pub async fn record(&self, targets: Vec<TargetKey>) -> Result<pb::HeartbeatResponse, Error> {
        if targets.iter().map(|(_, name)| name.len() + BYTES_AROUND_A_NAME).sum::<usize>() > MAX_HEARTBEAT_BYTES {
            let message = format!("a heartbeat may name {} MiB of targets", MAX_HEARTBEAT_BYTES >> 20);
            return Err(Refusal::too_large(message).into());
        }
        // A renewal's commit would wait for the standby like any other.
        if let Some(fault @ WriteFault::StandbyMissing) = self.replica.fresh()?.write_fault {
            return Err(Error::CannotWrite(fault));
        }
        if self.replica.store.is_sqlite() {
            self.record_on_sqlite(targets).await
        } else {
            self.record_on_postgres(targets).await
        }
    }

    async fn record_on_postgres(&self, targets: Vec<TargetKey>) -> Result<pb::HeartbeatResponse, Error> {
        let (reply, answer) = oneshot::channel();
        self.renewals.send(Renewal { targets, reply }).await.map_err(|_| Error::ShuttingDown)?;
        let not_renewed = answer.await.map_err(|_| Error::ShuttingDown)??;
        if not_renewed.is_empty() { Ok(self.all_known()) } else { self.send_to_writer(not_renewed).await }
    }

    /// SQLite takes one write at a time, so a renewal cannot be committed beside a large write. It need not be: this
    /// process is the only one that checks silence, it reads the leases when it does, and if it crashes every target gets
    /// a fresh grace period. So if the writer is busy, the caller is answered first and the heartbeat is stored after.
    async fn record_on_sqlite(&self, targets: Vec<TargetKey>) -> Result<pb::HeartbeatResponse, Error> {
        next_tick().await;
        let all_renewed = {
            // The state and the clock are read under the lock, so they are no older than a check that missed this.
            let mut leases = self.replica.leases();
            let state = self.replica.fresh()?;
            let now = self.replica.store.now();
            let running: Vec<_> =
                targets.iter().filter(|target| leases.running(target, &state, now).is_some()).collect();
            running.iter().for_each(|&target| leases.grant(target.clone(), now));
            running.len() == targets.len()
        };
        let stored = self.send_to_writer(targets);
        if all_renewed {
            tokio::time::timeout(MAX_WRITER_WAIT, stored).await.unwrap_or_else(|_| Ok(self.all_known()))
        } else {
            stored.await
        }
    }

    async fn send_to_writer(&self, targets: Vec<TargetKey>) -> Result<pb::HeartbeatResponse, Error> {
        self.replica.writable()?;
        // The writer stamps them no earlier than this.
        let sent = self.replica.store.now();
        let response = self.queue.heartbeat(targets.clone()).await?;
        let fleet = &self.replica.published().fleet;
        let mut leases = self.replica.leases();
        for target in targets.into_iter().filter(|(kind, name)| fleet.has_target(*kind, name)) {
            leases.grant(target, sent);
        }
        Ok(response)
    }

    fn all_known(&self) -> pb::HeartbeatResponse {
        pb::HeartbeatResponse { unknown: Vec::new(), revision: self.replica.published().position.revision.0 }
    }
}

/// Returns at the next multiple of [`TICK`].
async fn next_tick() {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let ticks = ORIGIN.elapsed().div_duration_f64(TICK).floor() + 1.0;
    tokio::time::sleep_until(*ORIGIN + TICK.mul_f64(ticks)).await;
}

async fn store_renewals(replica: Arc<Replica>, mut receiver: mpsc::Receiver<Renewal>) {
    let mut timed_out_at = None;
    while let Some(first) = receiver.recv().await {
        next_tick().await;
        let mut renewals = vec![first];
        renewals.extend(std::iter::from_fn(|| receiver.try_recv().ok()).take(MAX_QUEUED_RENEWALS));

        // A commit that waits for a standby keeps its backend after the timeout. So as not to leave one behind for each
        // try, the next waits until some replica has committed.
        let store_may_hang = timed_out_at.is_some_and(|time| replica.uptime_log().latest().until <= time);
        let targets = renewals.iter().flat_map(|renewal| &renewal.targets).collect();
        let stored = if store_may_hang { Ok(HashSet::new()) } else { renew(&replica, targets).await };
        let renewed = match stored {
            Ok(renewed) => Ok(renewed),
            // Trying the writer would keep the callers waiting as long again.
            Err(error @ store::Error::TimedOut) => {
                timed_out_at = Some(replica.store.now());
                Err(Error::from(error))
            }
            // The writer reconnects, and finds the cause if there is a lasting one.
            Err(error) => {
                tracing::debug!(%error, "heartbeats were not renewed, and go to the writer");
                Ok(HashSet::new())
            }
        };
        for Renewal { mut targets, reply } in renewals {
            let not_renewed = renewed.as_ref().map_err(Error::clone).map(|renewed| {
                targets.retain(|target| !renewed.contains(target));
                targets
            });
            let _ = reply.send(not_renewed);
        }
    }
}

/// Stores a heartbeat for each target whose lease is running, and gives those that may be acknowledged.
async fn renew(replica: &Replica, targets: Vec<&TargetKey>) -> Result<HashSet<TargetKey>, store::Error> {
    let now = replica.store.now();
    let running: Vec<_> = {
        let state = replica.published();
        let leases = replica.leases();
        let with_lease = |target: &TargetKey| Some((target.0, target.1.clone(), leases.running(target, &state, now)?));
        targets.into_iter().filter_map(with_lease).collect()
    };
    if running.is_empty() {
        return Ok(HashSet::new());
    }
    let stored = replica.store.renew_heartbeats(&running, now).await?;

    // Only now can it be known that the commit came in time, and under the grace period that this replica has in mind.
    let head = replica.store.head().await?;
    let state = replica.published();
    let knows_grace =
        head.position == state.position || replica.store.settings_revision().await? == state.settings_revision();
    if state.stale || !knows_grace {
        return Ok(HashSet::new());
    }
    let mut leases = replica.leases();
    let renewed: HashSet<_> =
        stored.into_iter().filter(|target| leases.running(target, &state, head.now).is_some()).collect();
    renewed.iter().for_each(|target| leases.grant(target.clone(), now));
    Ok(renewed)
}
