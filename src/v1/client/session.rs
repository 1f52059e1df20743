//! Retries and read-your-writes, for messages of any type.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use prost::Message;
use tonic::{Code, Status, Streaming};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus};
use tonic_types::StatusExt;

use super::replica::Failure;
use super::retries::{Replicas, Retries};

/// What the clones of one client share.
#[derive(Clone, Debug)]
pub struct Session {
    replicas: Arc<Replicas>,
    /// The highest revision of any answer so far.
    seen: Arc<AtomicU64>,
    timeout: Duration,
    retry_for: Duration,
}

impl Session {
    pub(super) fn new(replicas: Replicas, timeout: Duration, retry_for: Duration) -> Self {
        Self { replicas: Arc::new(replicas), seen: Arc::default(), timeout, retry_for }
    }

    pub(super) fn retries(&self) -> Retries<'_> {
        self.replicas.retries()
    }

    pub async fn call<Q, A>(&self, path: &'static str, request: Q) -> Result<A, Status>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        tokio::time::timeout(self.timeout, self.call_with_retries(path, request))
            .await
            .unwrap_or_else(|_| Err(Status::deadline_exceeded(format!("no answer in {:?}", self.timeout))))
    }

    async fn call_with_retries<Q, A>(&self, path: &'static str, request: Q) -> Result<A, Status>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let mut retries = self.retries();
        let mut may_have_landed = false;
        loop {
            let failure = match retries.replica().unary(path, request.clone()).await {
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

    /// Only the opening is retried.
    pub(super) async fn open_stream<Q, A>(&self, path: &'static str, request: Q) -> Result<Streaming<A>, Status>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let mut retries = self.retries();
        loop {
            match retries.replica().stream(path, request.clone()).await {
                Ok(stream) => return Ok(stream),
                Err(Failure::Final(status)) => return Err(self.note_refusal(status)),
                Err(Failure::NotRun(status) | Failure::InDoubt(status)) => {
                    if !retries.move_on_within(self.retry_for).await {
                        return Err(status);
                    }
                }
            }
        }
    }

    pub async fn is_serving(&self, service: &str) -> Result<bool, Status> {
        let request = HealthCheckRequest { service: service.into() };
        let answer: HealthCheckResponse = self.call("/grpc.health.v1.Health/Check", request).await?;
        Ok(answer.status() == ServingStatus::Serving)
    }

    pub fn at_least_seen(&self, min_revision: u64) -> u64 {
        min_revision.max(self.seen.load(Ordering::Relaxed))
    }

    pub fn note_revision(&self, revision: u64) {
        self.seen.fetch_max(revision, Ordering::Relaxed);
    }

    /// A store restored from a backup is behind what this client has seen. The caller is told once, and starts over.
    pub(super) fn note_refusal(&self, status: Status) -> Status {
        if status.get_details_error_info().is_some_and(|info| info.reason == "AHEAD_OF_STORE") {
            self.seen.store(0, Ordering::Relaxed);
        }
        status
    }
}

/// Gives a `Place` a random id if it has none, so that all of its attempts generate the same name.
pub fn fill_request_id(request_id: &mut String) {
    if request_id.is_empty() {
        *request_id = format!("{:032x}", rand::random::<u128>());
    }
}

/// Sends a request with retries, and remembers the revision of its answer.
macro_rules! send {
    ($session:expr, $rpc:literal, $request:ident => $response:ty) => {{
        let answer: $response = $session.call(concat!("/berth.v1.", $rpc), $request).await?;
        $session.note_revision(answer.revision);
        Ok(answer)
    }};
}

/// Defines a method for each RPC that takes `min_revision`, on a type with a field `session`. The messages are those of
/// whichever module is in scope as `pb`.
macro_rules! reads {
    ($($(#[$doc:meta])* $method:ident($request:ident) -> $response:ident = $rpc:literal;)*) => {$(
        $(#[$doc])*
        pub async fn $method(&self, mut request: pb::$request) -> Result<pb::$response, Status> {
            request.min_revision = self.session.at_least_seen(request.min_revision);
            send!(self.session, $rpc, request => pb::$response)
        }
    )*};
}

/// As `reads`, for RPCs that take no `min_revision`.
macro_rules! writes {
    ($($(#[$doc:meta])* $method:ident($request:ident) -> $response:ident = $rpc:literal;)*) => {$(
        $(#[$doc])*
        pub async fn $method(&self, request: pb::$request) -> Result<pb::$response, Status> {
            send!(self.session, $rpc, request => pb::$response)
        }
    )*};
}

pub(crate) use {reads, send, writes};
