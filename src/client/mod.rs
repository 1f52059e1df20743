//! A client that fails over between replicas, retries what is safe, and resumes its watches.
//!
//! ```no_run
//! use berth::client::Client;
//! use berth::proto::{PlaceRequest, WatchDecisionsRequest, place_request::Workload};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new(["http://berth-1:50051", "http://berth-2:50051"])?;
//!
//! let workload = Workload::Manifest(std::fs::read_to_string("placement.yaml")?);
//! client.place(PlaceRequest { workload: Some(workload), ..Default::default() }).await?;
//!
//! let mut watch = client.watch(WatchDecisionsRequest::default());
//! loop {
//!     let event = watch.next().await?;
//!     println!("{:?}: added {:?}, removed {:?}", event.r#type(), event.added, event.removed);
//! }
//! # }
//! ```

mod builder;
mod calls;
mod replicas;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::StatusExt;

pub use builder::{Builder, Error};
use replicas::{Failure, Link, Replicas};
pub use watch::Watch;

/// A connection to the replicas of one Berth. Clones are cheap and share it.
///
/// - **Failover.** Calls stay with one replica until it fails, then move to the next. A replica that freezes is
///   noticed within 3 seconds; one that is merely working on a large write is waited for.
/// - **Retries.** Every write states what should be, so every call is retried when a replica is unreachable, cut off
///   from its store or overloaded. By default a call gives up within 10 seconds when no replica works.
/// - **Doubt.** A write that ends in `UNAVAILABLE` or `DEADLINE_EXCEEDED` may have landed. So may the first attempt
///   of one that succeeds, and the answer then says that nothing changed.
/// - **Read your writes.** A read never shows less than this client has already seen, whichever replica answers.
#[derive(Clone, Debug)]
pub struct Client {
    replicas: Arc<Replicas>,
    /// The highest revision of any answer so far.
    seen: Arc<AtomicU64>,
    timeout: Duration,
    retry_for: Duration,
}

impl Client {
    /// A client with no credentials. It connects at its first call.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn new(addresses: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Self::builder(addresses).build()
    }

    /// Takes addresses as `http://host:port`, `https://host:port` or `host:port`.
    pub fn builder(addresses: impl IntoIterator<Item: AsRef<str>>) -> Builder {
        Builder::new(addresses.into_iter().map(|address| address.as_ref().to_owned()).collect())
    }

    async fn call<T, F>(&self, send: impl Fn(Link) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<tonic::Response<T>, Status>>,
    {
        tokio::time::timeout(self.timeout, self.call_with_retries(send))
            .await
            .unwrap_or_else(|_| Err(Status::deadline_exceeded(format!("no answer in {:?}", self.timeout))))
    }

    async fn call_with_retries<T, F>(&self, send: impl Fn(Link) -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<tonic::Response<T>, Status>>,
    {
        let mut retries = self.replicas.retries();
        let mut may_have_landed = false;
        loop {
            let failure = match retries.replica().attempt(&send).await {
                Ok(answer) => return Ok(answer),
                // What the conditional write conflicts with may be its own first attempt.
                Err(Failure::Final(status)) if may_have_landed && status.code() == Code::Aborted => {
                    let conflict = status.message();
                    return Err(Status::unavailable(format!("the write may have landed; its retry got {conflict}")));
                }
                Err(Failure::Final(status)) => return Err(self.note_refusal(status)),
                Err(Failure::NotRun(status)) => status,
                Err(Failure::InDoubt(status)) => {
                    may_have_landed = true;
                    status
                }
            };
            if !retries.move_on_within(self.retry_for).await {
                // Only UNAVAILABLE tells the caller of the doubt, whatever the last attempt met.
                let hides_doubt = may_have_landed && failure.code() != Code::Unavailable;
                return Err(if hides_doubt { Status::unavailable(failure.message()) } else { failure });
            }
        }
    }

    fn at_least_seen(&self, min_revision: u64) -> u64 {
        min_revision.max(self.seen.load(Ordering::Relaxed))
    }

    fn note_revision(&self, revision: u64) {
        self.seen.fetch_max(revision, Ordering::Relaxed);
    }

    /// A store restored from a backup is behind what this client has seen. The caller is told once, and starts over.
    fn note_refusal(&self, status: Status) -> Status {
        if status.get_details_error_info().is_some_and(|info| info.reason == "AHEAD_OF_STORE") {
            self.seen.store(0, Ordering::Relaxed);
        }
        status
    }
}
