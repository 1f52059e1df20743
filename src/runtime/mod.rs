//! One replica at work: the tasks that write, follow, expire and prune, and the calls that reach them.
//!
//! Replicas are equal. Each runs every task, and the lock on the store's head puts their writes in one order.

mod batch;
mod cursor;
mod error;
mod expiry;
mod follower;
mod history;
mod liveness;
mod observe;
mod queue;
mod replica;
mod retention;
#[cfg(test)]
mod tests;
mod watch;
mod writer;

use std::{sync::Arc, time::Duration};

use futures_util::stream::BoxStream;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    error::{Error, WriteFault},
    replica::Published,
};
use self::{queue::Queue, replica::Replica};
pub use crate::store::{Location, OpenError as StartError};
use crate::{
    api::Scope,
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
        let (replica, requests) = Replica::new(store, head, fleet);
        let running = Arc::new(Running {
            replica: Arc::new(replica),
            queue: Arc::default(),
            writer: TaskTracker::new(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        });

        let Running { replica, queue, .. } = &*running;
        running.writer.spawn(writer::run(replica.clone(), queue.clone()));
        running.spawn(follower::run(replica.clone(), requests));
        running.spawn(expiry::run(replica.clone(), queue.clone()));
        running.spawn(liveness::judge(replica.clone(), queue.clone()));
        running.spawn(liveness::attend(replica.clone(), queue.clone()));
        running.spawn(retention::run(replica.clone(), options.retention_age, options.retention_bytes));

        let weak = Arc::downgrade(&running);
        telemetry::observe(move || weak.upgrade().map(|running| observe::gauges(&running.replica, &running.queue)));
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
        let began = self.0.replica.fresh()?.fresh_since;
        let mut outcome = self.0.queue.write(command).await?;
        if !outcome.deferred.is_empty() {
            let settled = self.0.replica.settled(&outcome, began);
            let settled = self.0.stop.run_until_cancelled(settled).await.flatten().ok_or(Error::OutcomeUnknown)?;
            outcome.catch_up(&settled.fleet);
        }
        Ok(outcome)
    }

    /// Returns once the heartbeats are durable, and any of the targets that were silent have lost their taint.
    pub async fn heartbeat(&self, targets: Vec<(TargetKind, Name)>) -> Result<pb::HeartbeatResponse, Error> {
        liveness::check_heartbeat(&targets)?;
        liveness::gather().await;
        self.0.replica.fresh()?;
        self.0.queue.heartbeat(targets).await
    }

    pub async fn watch(
        &self,
        request: pb::WatchDecisionsRequest,
        scope: Scope,
    ) -> Result<BoxStream<'static, Result<pb::WatchDecisionsResponse, Error>>, Error> {
        watch::open(self.0.replica.clone(), request, &scope).await
    }

    pub async fn history(
        &self,
        request: &pb::ListHistoryRequest,
        scope: &Scope,
    ) -> Result<pb::ListHistoryResponse, Error> {
        history::list(&self.0.replica, request, scope).await
    }

    pub async fn decision_at(
        &self,
        request: &pb::GetDecisionRequest,
        scope: &Scope,
    ) -> Result<pb::GetDecisionResponse, Error> {
        history::decision_at(&self.0.replica, request, scope).await
    }

    /// Finishes the writes that are queued, refuses new ones, and closes the store.
    pub async fn shutdown(&self) {
        let Running { replica, queue, writer, tasks, stop } = &*self.0;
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
