//! One replica at work: the tasks that write, follow, expire and prune, and the calls that reach them.
//!
//! Replicas are equal. Each runs every task, and the lock on the store's head puts their writes in one order.
//!
//! | Task | Job |
//! |---|---|
//! | `writer` | Takes work from the `queue`, decides it as a `batch`, commits it and publishes the result |
//! | `follower` | Replays other replicas' commits, and says when the replica is stale |
//! | `expiry` | Asks for a batch when a deadline comes, or there is a backlog |
//! | `heartbeats` | Stores heartbeats without the writer, where a target's lease allows that |
//! | `silence` | Asks for a batch when a target's grace period ends |
//! | `probe` | Commits when nobody else does, to record `uptime` and to learn whether the replica can write |
//! | `retention` | Prunes the log |

mod audit;
mod batch;
mod cursor;
mod error;
mod expiry;
mod follower;
mod heartbeats;
mod history;
mod hub;
mod leases;
mod observe;
mod past;
mod probe;
mod published;
mod queue;
mod replica;
mod retention;
mod silence;
#[cfg(test)]
mod tests;
mod uptime;
mod watch;
mod writer;

use std::{sync::Arc, time::Duration};

use futures_util::stream::BoxStream;
use tokio::sync::mpsc;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    error::{Error, WriteFault},
    past::Past,
    published::Published,
};
use self::{heartbeats::Heartbeats, queue::Queue, replica::Replica, watch::Watches};
pub use crate::store::{Location, OpenError as StartError};
use crate::{
    api::{DecisionFilter, Scope, audit::LoggedEdit},
    fleet::{Command, Outcome},
    model::{Name, Revision, TargetKind, Time},
    proto as pb,
    store::Store,
    telemetry,
};

pub struct Options {
    pub location: Location,
    /// The log is pruned of events older than this, and of those beyond the newest `retention_bytes`.
    pub retention_age: Duration,
    pub retention_bytes: u64,
}

/// A handle. The tasks stop at [`Runtime::shutdown`], or when the last handle is dropped.
#[derive(Clone)]
pub struct Runtime(Arc<Running>);

struct Running {
    replica: Arc<Replica>,
    queue: Arc<Queue>,
    heartbeats: Heartbeats,
    watches: Arc<Watches>,
    /// It is never cancelled, and ends when the queue is closed and empty.
    writer: TaskTracker,
    /// All the others, which `stop` ends.
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.queue.close();
        self.stop.cancel();
    }
}

impl Runtime {
    /// Migrates the store and loads the fleet, so a replica that has started is ready.
    pub async fn start(options: Options) -> Result<Runtime, StartError> {
        let store = Store::open(&options.location).await?;
        let (head, fleet) = store.load().await?;
        tracing::info!(revision = head.position.revision.0, "loaded the fleet");
        let (follower, requests) = mpsc::unbounded_channel();
        let replica = Arc::new(Replica::new(store, head, fleet, follower));
        let queue = Arc::<Queue>::default();
        let (heartbeats, renewing) = Heartbeats::new(replica.clone(), queue.clone());
        let running = Arc::new(Running {
            replica: replica.clone(),
            queue: queue.clone(),
            heartbeats,
            watches: Arc::new(Watches::new(replica.clone())),
            writer: TaskTracker::new(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        });

        running.writer.spawn(writer::run(replica.clone(), queue.clone()));
        running.spawn(follower::run(replica.clone(), requests));
        running.spawn(expiry::run(replica.clone(), queue.clone()));
        running.spawn(renewing);
        running.spawn(silence::run(replica.clone(), queue.clone()));
        running.spawn(probe::record_uptime(replica.clone(), queue));
        running.spawn(running.watches.clone().expire_cache());
        running.spawn(retention::run(replica, options.retention_age, options.retention_bytes));

        let weak = Arc::downgrade(&running);
        telemetry::observe(move || weak.upgrade().map(|it| observe::gauges(&it.replica, &it.queue, &it.watches)));
        Ok(Runtime(running))
    }

    /// The store's clock, estimated.
    pub fn now(&self) -> Time {
        self.0.replica.store.now()
    }

    /// The latest published state, which costs nothing unless it is behind `min_revision`.
    pub async fn read(&self, min_revision: u64) -> Result<Arc<Published>, Error> {
        self.0.replica.at_least(Revision(min_revision)).await
    }

    /// A state that holds every write acknowledged, on any replica, before this call.
    pub async fn catch_up(&self) -> Result<Arc<Published>, Error> {
        self.0.replica.catch_up().await
    }

    pub fn updates(&self) -> tokio::sync::watch::Receiver<Arc<Published>> {
        self.0.replica.updates()
    }

    /// Returns once the command is durable and every decision that it touches is made. If the caller goes away, the
    /// command is stored whole or not at all.
    pub async fn write(&self, command: Command) -> Result<Outcome, Error> {
        let began = self.0.replica.writable()?.fresh_since;
        let mut outcome = self.0.queue.write(command).await?;
        if !outcome.deferred.is_empty() {
            let settled = self.0.replica.settled(&outcome, began);
            let settled = self.0.stop.run_until_cancelled(settled).await.flatten().ok_or(Error::OutcomeUnknown)?;
            outcome.catch_up(&settled.fleet);
        }
        Ok(outcome)
    }

    /// Returns once no target that it names has the taint of silence, or can be given it for a whole grace period.
    pub async fn heartbeat(&self, targets: Vec<(TargetKind, Name)>) -> Result<pb::HeartbeatResponse, Error> {
        self.0.heartbeats.record(targets).await
    }

    pub async fn watch(
        &self,
        request: pb::WatchDecisionsRequest,
        scope: Scope,
    ) -> Result<BoxStream<'static, Result<pb::WatchDecisionsResponse, Error>>, Error> {
        self.0.watches.open(&request, &scope).await
    }

    pub async fn history(
        &self,
        request: &pb::ListHistoryRequest,
        scope: &Scope,
    ) -> Result<pb::ListHistoryResponse, Error> {
        history::list(&self.0.replica, request, scope, history::MAX_SEARCH).await
    }

    pub async fn decision_at(
        &self,
        request: &pb::GetDecisionRequest,
        scope: &Scope,
    ) -> Result<pb::GetDecisionResponse, Error> {
        history::decision_at(&self.0.replica, request, scope).await
    }

    pub async fn decisions_at(
        &self,
        request: &pb::ListDecisionsRequest,
        filter: &DecisionFilter,
    ) -> Result<(Past, Revision), Error> {
        history::list_decisions_at(&self.0.replica, request, filter).await
    }

    pub async fn edits(
        &self,
        request: &pb::ListWritesRequest,
        scope: &Scope,
    ) -> Result<(Vec<LoggedEdit>, pb::ListWritesResponse), Error> {
        audit::list(&self.0.replica, request, scope).await
    }

    pub async fn latest_edits(&self, scope: &Scope) -> Result<Vec<LoggedEdit>, Error> {
        self.0.replica.fresh()?;
        audit::latest(&self.0.replica, scope).await
    }

    /// When each watched target was last heard.
    pub async fn last_heartbeats(&self) -> Result<Vec<(TargetKind, Name, Time)>, Error> {
        self.0.replica.fresh()?;
        Ok(self.0.replica.store.heartbeats().await?)
    }

    /// The decisions that a rollback is to restore.
    pub async fn decisions_to_restore(
        &self,
        request: &pb::RollbackRequest,
        filter: &DecisionFilter,
    ) -> Result<Past, Error> {
        let to = history::past_time(&self.0.replica, &request.to).map_err(|refusal| refusal.within("to"))?;
        Ok(history::decisions_at(&self.0.replica, filter, to, 0).await?.0)
    }

    /// Finishes the writes that are queued, refuses new ones, and closes the store.
    pub async fn shutdown(&self) {
        let Running { replica, queue, writer, tasks, stop, .. } = &*self.0;
        queue.close();
        writer.close();
        writer.wait().await; // It needs the follower until then.
        stop.cancel();
        tasks.close();
        tasks.wait().await;
        replica.store.close().await;
    }
}

impl Running {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}
