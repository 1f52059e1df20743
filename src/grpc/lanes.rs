//! Keeps long computations off tokio's workers, which deliver events and heartbeats, and bounds how many run at once.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use futures_util::FutureExt;
use tokio::{sync::Semaphore, task::spawn_blocking};
use tracing::Span;

use super::{
    error::Error,
    limits::{KIB, MIB},
};

/// Where a piece of work runs. Short and long work queue apart, so that a `Filter` never waits for a `Preview`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// On the calling task: the work costs less than a change of thread.
    Inline,
    /// One pass over the fleet, or one page of it.
    Short,
    /// A forecast, or a whole inventory to read.
    Long,
}

impl Lane {
    pub fn for_request_of(bytes: usize) -> Self {
        if bytes <= 16 * KIB {
            Self::Inline
        } else if bytes <= MIB {
            Self::Short
        } else {
            Self::Long
        }
    }
}

#[derive(Clone)]
pub struct Lanes {
    short: Arc<Semaphore>,
    long: Arc<Semaphore>,
}

impl Lanes {
    pub fn new() -> Self {
        let cores = available_parallelism().map_or(1, NonZero::get);
        // Long work is also what takes memory, so it does not grow with the machine.
        Self { short: Arc::new(Semaphore::new(cores)), long: Arc::new(Semaphore::new(2)) }
    }

    /// Those who wait for a turn are bounded by the budget.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let turns = match lane {
            Lane::Inline => return Ok(work()),
            Lane::Short => &self.short,
            Lane::Long => &self.long,
        };
        // The turn goes with the work, which runs on even if its caller hangs up.
        let turn = turns.clone().acquire_owned().await.map_err(|_| Error::Internal)?;
        let span = Span::current();
        let running = spawn_blocking(move || {
            let _turn = turn;
            span.in_scope(work)
        });
        running.await.map_err(|_| Error::Internal)
    }

    /// Runs `future` in the lane until it first waits, and from then on here.
    pub async fn start<F>(&self, lane: Lane, future: F) -> Result<F::Output, Error>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let mut future = Box::pin(future);
        if lane == Lane::Inline {
            return Ok(future.await);
        }
        match self.run(lane, move || (future.as_mut().now_or_never(), future)).await? {
            (Some(output), _) => Ok(output),
            (None, future) => Ok(future.await),
        }
    }
}
