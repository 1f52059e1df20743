//! What waits for the writer.
//!
//! Heartbeats and chores have lanes of their own, which writes cannot fill: a flood of writes must not make live
//! targets look silent, or make a deadline late.

use std::{
    collections::VecDeque,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Notify, oneshot};
use tracing::Span;

use super::Error;
use crate::{
    fleet::{Command, Outcome},
    model::{Name, TargetKind},
    proto as pb,
};

pub const MAX_QUEUED_WRITES: usize = 8192;
const MAX_QUEUED_BYTES: usize = 256 << 20;
/// In targets.
const MAX_QUEUED_HEARTBEATS: usize = 1_000_000;

pub type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub struct Write {
    pub command: Command,
    pub span: Span,
    pub reply: Reply<Outcome>,
    pub weight: usize,
}

pub struct Heartbeat {
    pub targets: Vec<(TargetKind, Name)>,
    pub reply: Reply<pb::HeartbeatResponse>,
}

impl Heartbeat {
    fn weight(&self) -> usize {
        self.targets.len().max(1)
    }
}

/// What a background task wants of the next batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chore {
    /// Only that there be one: every batch fires deadlines and works on the backlog.
    Tick,
    /// That it be decided for a deadline that is about to come, if it can be.
    Anticipate,
    /// That it look for silent targets.
    Judge,
    /// That it record that the store is being reached.
    Attend,
}

/// What one batch takes on.
#[derive(Default)]
pub struct Work {
    pub writes: VecDeque<Write>,
    pub heartbeats: Vec<Heartbeat>,
    pub chores: Vec<(Chore, Reply<()>)>,
}

impl Work {
    pub fn wants(&self, wanted: Chore) -> bool {
        self.chores.iter().any(|(chore, _)| *chore == wanted)
    }

    pub fn fail(self, error: &Error) {
        // A caller that has gone needs no answer.
        self.writes.into_iter().for_each(|write| drop(write.reply.send(Err(error.clone()))));
        self.heartbeats.into_iter().for_each(|heartbeat| drop(heartbeat.reply.send(Err(error.clone()))));
        self.chores.into_iter().for_each(|(_, reply)| drop(reply.send(Err(error.clone()))));
    }
}

pub struct Mark {
    writes: usize,
    heartbeats: usize,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    work: Work,
    write_bytes: usize,
    heartbeat_targets: usize,
    closed: bool,
}

impl Queue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn write(&self, command: Command) -> Result<Outcome, Error> {
        let (weight, span) = (command.weight(), Span::current());
        self.submit(|state, reply| {
            // An empty queue takes a write of any weight.
            let too_heavy = state.write_bytes > 0 && state.write_bytes.saturating_add(weight) > MAX_QUEUED_BYTES;
            if too_heavy || state.work.writes.len() >= MAX_QUEUED_WRITES {
                return Err(Error::QueueFull);
            }
            state.write_bytes += weight;
            state.work.writes.push_back(Write { command, span, reply, weight });
            Ok(())
        })
        .await
    }

    pub async fn heartbeat(&self, targets: Vec<(TargetKind, Name)>) -> Result<pb::HeartbeatResponse, Error> {
        self.submit(|state, reply| {
            if state.heartbeat_targets >= MAX_QUEUED_HEARTBEATS {
                return Err(Error::QueueFull);
            }
            let heartbeat = Heartbeat { targets, reply };
            state.heartbeat_targets += heartbeat.weight();
            state.work.heartbeats.push(heartbeat);
            Ok(())
        })
        .await
    }

    pub async fn chore(&self, chore: Chore) -> Result<(), Error> {
        self.submit(|state, reply| {
            state.work.chores.push((chore, reply));
            Ok(())
        })
        .await
    }

    async fn submit<T>(&self, add: impl FnOnce(&mut State, Reply<T>) -> Result<(), Error>) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        match &mut *self.state() {
            State { closed: true, .. } => return Err(Error::ShuttingDown),
            open => add(open, reply)?,
        }
        self.arrived.notify_one();
        // Only a batch that panicked, before it stored anything, drops a reply.
        answer.await.unwrap_or(Err(Error::Internal))
    }

    /// Waits until there is work. False if there never will be.
    pub async fn wait(&self) -> bool {
        loop {
            {
                let State { work: Work { writes, heartbeats, chores }, closed, .. } = &*self.state();
                let has_work = !(writes.is_empty() && heartbeats.is_empty() && chores.is_empty());
                if has_work || *closed {
                    return has_work;
                }
            }
            self.arrived.notified().await;
        }
    }

    pub fn writes(&self) -> usize {
        self.state().work.writes.len()
    }

    /// Marks what is queued now, for a later [`Queue::take`].
    pub fn mark(&self, most_writes: usize) -> Mark {
        let Work { writes, heartbeats, .. } = &self.state().work;
        Mark { writes: writes.len().min(most_writes), heartbeats: heartbeats.len() }
    }

    /// Takes what was marked, and every chore. Only the writer takes, so all that it marked is still there.
    pub fn take(&self, mark: Mark) -> Work {
        let mut state = self.state();
        let writes: VecDeque<_> = state.work.writes.drain(..mark.writes).collect();
        let heartbeats: Vec<_> = state.work.heartbeats.drain(..mark.heartbeats).collect();
        state.write_bytes -= writes.iter().map(|write| write.weight).sum::<usize>();
        state.heartbeat_targets -= heartbeats.iter().map(Heartbeat::weight).sum::<usize>();
        Work { writes, heartbeats, chores: mem::take(&mut state.work.chores) }
    }

    /// Returns work to the front.
    pub fn put_back(&self, Work { writes, heartbeats, chores }: Work) {
        let mut state = self.state();
        state.heartbeat_targets += heartbeats.iter().map(Heartbeat::weight).sum::<usize>();
        state.work.heartbeats.splice(..0, heartbeats);
        state.work.chores.extend(chores);
        for write in writes.into_iter().rev() {
            state.write_bytes += write.weight;
            state.work.writes.push_front(write);
        }
    }

    pub fn close(&self) {
        self.state().closed = true;
        self.arrived.notify_one();
    }
}
