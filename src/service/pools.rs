//! Keeps long computations off tokio's workers, which deliver events and heartbeats, and bounds how many run at once.
//!
//! Three things keep a caller's costly questions from delaying anything else:
//!
//! - Heartbeats, requests and questions have separate pools, so none queues behind another.
//! - Within a pool, callers are served in turn ([`FairSemaphore`]).
//! - Questions run at a lower priority, so the kernel gives the processor to the writer first.

use std::{num::NonZero, sync::LazyLock, thread::available_parallelism};

use futures_util::FutureExt;
use tokio::{runtime, task::spawn_blocking};
use tracing::Span;

use super::{
    call::Call,
    error::Error,
    fair_semaphore::FairSemaphore,
    limits::{CALL_BYTES, KIB, MIB, QUEUED_QUESTION_BYTES},
};

/// What a computation is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Decoding or validating a heartbeat.
    Heartbeat,
    /// Decoding any other request, or validating a write.
    Request,
    /// Answering a read or a dry run.
    Question,
}

impl Purpose {
    /// A dry run is a question from the start, so that validating it delays no real write.
    pub fn of_write(dry_run: bool) -> Self {
        if dry_run { Self::Question } else { Self::Request }
    }
}

/// How much work a computation may be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// Less than a change of thread, so it runs on the calling task.
    Trivial,
    /// One pass over the fleet, or one page of it.
    Moderate,
    /// A forecast, or a whole inventory to read.
    High,
}

impl Cost {
    /// A large request is costly whatever it asks.
    fn with_request_of(self, call: &Call) -> Self {
        if call.request_bytes > MIB {
            Self::High
        } else if call.request_bytes > 16 * KIB {
            self.max(Self::Moderate)
        } else {
            self
        }
    }
}

pub struct CpuPools {
    heartbeats: FairSemaphore,
    requests: FairSemaphore,
    large_requests: FairSemaphore,
    questions: FairSemaphore,
    large_questions: FairSemaphore,
}

impl CpuPools {
    pub fn new() -> Self {
        let cores = available_parallelism().map_or(1, NonZero::get);
        // Large work is also what takes memory, so its pools do not grow with the machine.
        Self {
            heartbeats: FairSemaphore::new(cores),
            requests: FairSemaphore::new(cores),
            large_requests: FairSemaphore::new(1),
            questions: FairSemaphore::new(cores).with_bytes_per_flow(QUEUED_QUESTION_BYTES),
            large_questions: FairSemaphore::new(1).with_bytes_per_flow(QUEUED_QUESTION_BYTES),
        }
    }

    /// Runs `work`, which costs at least `cost`. If the future is dropped while it waits, the work never starts.
    pub async fn run<T: Send + 'static>(
        &self,
        call: &Call,
        purpose: Purpose,
        cost: Cost,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let queue = match (purpose, cost.with_request_of(call)) {
            (_, Cost::Trivial) => return Ok(work()),
            (Purpose::Heartbeat, Cost::Moderate | Cost::High) => &self.heartbeats,
            (Purpose::Request, Cost::Moderate) => &self.requests,
            (Purpose::Request, Cost::High) => &self.large_requests,
            (Purpose::Question, Cost::Moderate) => &self.questions,
            (Purpose::Question, Cost::High) => &self.large_questions,
        };
        let permit = queue.acquire(call.flow(), CALL_BYTES + call.request_bytes).await?;
        let span = Span::current();
        // The permit goes with the work, which runs on even if its caller hangs up.
        let work = move || {
            let _permit = permit;
            span.in_scope(work)
        };
        let running = match purpose {
            Purpose::Heartbeat | Purpose::Request => spawn_blocking(work),
            Purpose::Question => LOW_PRIORITY_THREADS.spawn_blocking(work),
        };
        running.await.map_err(|_| Error::Internal)
    }

    /// Runs `future` in the pool that the request's size calls for until it first waits, and from then on here.
    pub async fn run_until_pending<F>(&self, call: &Call, purpose: Purpose, future: F) -> Result<F::Output, Error>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let mut future = Box::pin(future);
        if Cost::Trivial.with_request_of(call) == Cost::Trivial {
            return Ok(future.await);
        }
        match self.run(call, purpose, Cost::Moderate, move || (future.as_mut().now_or_never(), future)).await? {
            (Some(output), _) => Ok(output),
            (None, future) => Ok(future.await),
        }
    }
}

/// A runtime that is used only for its blocking threads. A thread cannot raise its priority again without privileges,
/// so questions cannot borrow the threads that the writer uses.
static LOW_PRIORITY_THREADS: LazyLock<runtime::Runtime> = LazyLock::new(|| {
    let mut builder = runtime::Builder::new_current_thread();
    builder.thread_name("berth-question").on_thread_start(lower_thread_priority);
    builder.build().expect("a runtime with no drivers needs nothing from the system")
});

fn lower_thread_priority() {
    /// About a third of a normal thread's share: the writer comes first, and questions still move on a busy machine.
    const NICENESS: i32 = 5;
    // Only Linux keeps a nice value for each thread. Elsewhere this would slow the whole process.
    if cfg!(target_os = "linux")
        && let Err(error) = rustix::process::nice(NICENESS)
    {
        tracing::debug!(%error, "cannot lower the priority of a thread for questions");
    }
}
