//! What waits for the writer.
//!
//! Heartbeats and maintenance are queued apart from writes, and a batch takes all of them: a flood of writes must not make
//! live targets look silent, or make a deadline late. A large write has a batch to itself, and between two such batches
//! comes one for everything else. So nothing small waits for more than one large write.

mod fair;
mod shares;
#[cfg(test)]
mod tests;
mod write;

use std::{
    iter, mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Notify, oneshot};

pub use self::write::Write;
use self::{fair::FairQueue, shares::Shares, write::Reply};
use super::{error::Error, leases::TargetKey};
use crate::{
    fleet::{Command, Outcome},
    proto as pb,
};

/// In targets.
const MAX_QUEUED_HEARTBEATS: usize = 1_000_000;

pub struct Heartbeat {
    pub targets: Vec<TargetKey>,
    pub reply: Reply<pb::HeartbeatResponse>,
}

impl Heartbeat {
    fn weight(&self) -> usize {
        self.targets.len().max(1)
    }
}

/// What a background task asks of the next batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maintenance {
    /// Only that there be one: every batch fires deadlines and works on the backlog.
    Tick,
    /// That it be decided for a deadline that is about to come, if it can be.
    DecideEarly,
    /// That it taint the targets whose grace period has ended.
    CheckSilence,
    /// That it commit, unless some replica has only just done so.
    RecordUptime,
    /// That it commit in any case, to show whether this replica can.
    Probe,
}

/// What one batch takes on.
#[derive(Default)]
pub struct Work {
    pub writes: Vec<Write>,
    pub heartbeats: Vec<Heartbeat>,
    pub maintenance: Vec<(Maintenance, Reply<()>)>,
}

impl Work {
    pub fn wants(&self, wanted: Maintenance) -> bool {
        self.maintenance.iter().any(|(maintenance, _)| *maintenance == wanted)
    }

    /// Whether anybody outside Berth is waiting for it.
    pub fn has_callers(&self) -> bool {
        !(self.writes.is_empty() && self.heartbeats.is_empty())
    }

    pub fn heard(&self) -> impl Iterator<Item = &TargetKey> {
        self.heartbeats.iter().flat_map(|heartbeat| &heartbeat.targets)
    }

    pub fn fail(self, error: &Error) {
        // A caller that has gone needs no answer.
        for write in self.writes {
            let _ = write.reply.send(Err(error.clone()));
        }
        for heartbeat in self.heartbeats {
            let _ = heartbeat.reply.send(Err(error.clone()));
        }
        for (_, reply) in self.maintenance {
            let _ = reply.send(Err(error.clone()));
        }
    }
}

/// What was queued at one moment.
pub struct Mark {
    heartbeats: usize,
    take_large_write: bool,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    small_writes: FairQueue,
    large_writes: FairQueue,
    shares: Shares,
    heartbeats: Vec<Heartbeat>,
    heartbeat_targets: usize,
    maintenance: Vec<(Maintenance, Reply<()>)>,
    last_batch_was_large: bool,
    closed: bool,
}

impl State {
    fn has_small_work(&self) -> bool {
        !(self.small_writes.is_empty() && self.heartbeats.is_empty() && self.maintenance.is_empty())
    }

    fn queue_for(&mut self, write: &Write) -> &mut FairQueue {
        if write.is_large() { &mut self.large_writes } else { &mut self.small_writes }
    }

    fn take(&mut self, writes: Vec<Write>, heartbeats: usize) -> Work {
        writes.iter().for_each(|write| self.shares.remove(write));
        let heartbeats: Vec<_> = self.heartbeats.drain(..heartbeats).collect();
        self.heartbeat_targets -= heartbeats.iter().map(Heartbeat::weight).sum::<usize>();
        Work { writes, heartbeats, maintenance: mem::take(&mut self.maintenance) }
    }
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn write(&self, command: Command) -> Result<Outcome, Error> {
        let (reply, answer) = oneshot::channel();
        let write = Write::new(command, reply);
        self.submit(answer, |state| {
            if !state.shares.has_room_for(&write) {
                return Err(Error::QueueFull);
            }
            state.shares.add(&write);
            state.queue_for(&write).push(write);
            Ok(())
        })
        .await
    }

    /// Once this has been polled, the heartbeat is stored even if the caller stops waiting.
    pub async fn heartbeat(&self, targets: Vec<TargetKey>) -> Result<pb::HeartbeatResponse, Error> {
        let (reply, answer) = oneshot::channel();
        let heartbeat = Heartbeat { targets, reply };
        self.submit(answer, |state| {
            if state.heartbeat_targets >= MAX_QUEUED_HEARTBEATS {
                return Err(Error::QueueFull);
            }
            state.heartbeat_targets += heartbeat.weight();
            state.heartbeats.push(heartbeat);
            Ok(())
        })
        .await
    }

    pub async fn request(&self, maintenance: Maintenance) -> Result<(), Error> {
        let (reply, answer) = oneshot::channel();
        self.submit(answer, |state| {
            state.maintenance.push((maintenance, reply));
            Ok(())
        })
        .await
    }

    async fn submit<T>(
        &self,
        answer: oneshot::Receiver<Result<T, Error>>,
        add: impl FnOnce(&mut State) -> Result<(), Error>,
    ) -> Result<T, Error> {
        match &mut *self.state() {
            State { closed: true, .. } => return Err(Error::ShuttingDown),
            open => add(open)?,
        }
        self.arrived.notify_one();
        // Only a batch that panicked, before it stored anything, drops a reply.
        answer.await.unwrap_or(Err(Error::Internal))
    }

    /// Waits until there is work. False if there never will be.
    pub async fn wait(&self) -> bool {
        loop {
            {
                let state = self.state();
                let has_work = state.has_small_work() || !state.large_writes.is_empty();
                if has_work || state.closed {
                    return has_work;
                }
            }
            self.arrived.notified().await;
        }
    }

    pub fn writes(&self) -> usize {
        self.state().shares.writes()
    }

    /// The targets of the heartbeats that are still queued.
    pub fn heard(&self) -> Vec<TargetKey> {
        self.state().heartbeats.iter().flat_map(|heartbeat| &heartbeat.targets).cloned().collect()
    }

    /// Marks what is queued now, for the next [`Queue::take`].
    pub fn mark(&self) -> Mark {
        let mut state = self.state();
        state.small_writes.order_arrivals();
        state.large_writes.order_arrivals();
        let small_work_is_due = state.last_batch_was_large && state.has_small_work();
        Mark {
            heartbeats: state.heartbeats.len(),
            take_large_write: !state.large_writes.is_empty() && !small_work_is_due,
        }
    }

    /// Takes one batch's share of what was marked. Only the writer takes, so all that it marked is still there.
    pub fn take(&self, mark: Mark, most_writes: usize) -> Work {
        let mut state = self.state();
        state.last_batch_was_large = mark.take_large_write;
        if mark.take_large_write
            && let Some(write) = state.large_writes.pop()
        {
            state.shares.remove(&write);
            return Work { writes: vec![write], ..Work::default() };
        }
        let writes = iter::from_fn(|| state.small_writes.pop()).take(most_writes).collect();
        state.take(writes, mark.heartbeats)
    }

    pub fn take_all(&self) -> Work {
        let mut state = self.state();
        state.small_writes.order_arrivals();
        state.large_writes.order_arrivals();
        let writes = iter::from_fn(|| state.small_writes.pop().or_else(|| state.large_writes.pop())).collect();
        let heartbeats = state.heartbeats.len();
        state.take(writes, heartbeats)
    }

    /// Returns work to the place that it had.
    pub fn put_back(&self, Work { writes, heartbeats, maintenance }: Work) {
        let mut state = self.state();
        state.heartbeat_targets += heartbeats.iter().map(Heartbeat::weight).sum::<usize>();
        state.heartbeats.splice(..0, heartbeats);
        state.maintenance.extend(maintenance);
        for write in writes {
            if write.is_large() {
                state.last_batch_was_large = false;
            }
            state.shares.add(&write);
            state.queue_for(&write).put_back(write);
        }
    }

    pub fn close(&self) {
        self.state().closed = true;
        self.arrived.notify_one();
    }

    pub fn is_closed(&self) -> bool {
        self.state().closed
    }
}
