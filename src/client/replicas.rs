//! One attempt on one replica, and the order and pace of the attempts that follow.

use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tonic::metadata::{AsciiMetadataValue, errors::InvalidMetadataValue};
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, ConnectError, Request, Response, Status};

const FIRST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_millis(640);

pub type Link = InterceptedService<Channel, Bearer>;

#[derive(Clone, Debug)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Bearer {
    pub fn new(token: Option<&str>) -> Result<Self, InvalidMetadataValue> {
        let Some(token) = token else { return Ok(Self(None)) };
        let mut header = AsciiMetadataValue::try_from(format!("Bearer {token}"))?;
        header.set_sensitive(true);
        Ok(Self(Some(header)))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

pub enum Failure {
    /// Any replica would say the same.
    Final(Status),
    /// The call was never sent, or was shed.
    NotRun(Status),
    /// The call may have run.
    InDoubt(Status),
}

#[derive(Debug)]
pub struct Replica {
    address: String,
    link: Link,
    unreachable: Notify,
}

impl Replica {
    pub fn new(endpoint: &Endpoint, bearer: Bearer) -> Self {
        Self {
            address: endpoint.uri().to_string().trim_end_matches('/').to_owned(),
            link: InterceptedService::new(endpoint.connect_lazy(), bearer),
            unreachable: Notify::new(),
        }
    }

    pub async fn attempt<T, F>(&self, send: impl Fn(Link) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        tokio::select! {
            biased;
            result = send(self.link.clone()) => result.map(Response::into_inner).map_err(|status| self.judge(status)),
            // A channel tries to connect for one waiting call at a time, so the tenth would sit through ten timeouts.
            () = self.unreachable.notified() => Err(Failure::InDoubt(self.cannot_reach("the connection failed"))),
        }
    }

    pub fn judge(&self, status: Status) -> Failure {
        // Only a status made on this side, from a broken connection, has a source.
        let causes: Vec<_> = std::iter::successors(status.source(), |&error| error.source()).collect();
        match causes.last() {
            Some(root) if causes.iter().any(|cause| cause.is::<ConnectError>()) => {
                self.unreachable.notify_waiters();
                Failure::NotRun(self.cannot_reach(&root.to_string()))
            }
            Some(root) => Failure::InDoubt(self.cannot_reach(&root.to_string())),
            None if status.code() == Code::Unavailable => Failure::InDoubt(status),
            None if status.code() == Code::ResourceExhausted => Failure::NotRun(status),
            None => Failure::Final(status),
        }
    }

    pub fn cut_off(&self) -> Status {
        Status::unavailable(format!("{} cannot reach its store", self.address))
    }

    pub fn cannot_reach(&self, why: &str) -> Status {
        Status::unavailable(format!("cannot reach {}: {why}", self.address))
    }
}

/// Never empty.
#[derive(Debug)]
pub struct Replicas {
    all: Vec<Replica>,
    preferred: AtomicUsize,
}

impl Replicas {
    pub fn new(all: Vec<Replica>) -> Option<Self> {
        (!all.is_empty()).then(|| Self { all, preferred: AtomicUsize::new(0) })
    }

    pub fn retries(&self) -> Retries<'_> {
        let index = self.preferred.load(Ordering::Relaxed);
        Retries { replicas: self, index, failures: 0, first_failure: None, pause: FIRST_PAUSE }
    }
}

/// One call's way round the replicas.
pub struct Retries<'a> {
    replicas: &'a Replicas,
    index: usize,
    failures: usize,
    first_failure: Option<Instant>,
    pause: Duration,
}

impl<'a> Retries<'a> {
    pub fn replica(&self) -> &'a Replica {
        &self.replicas.all[self.index]
    }

    /// Goes to the next replica: at once, unless all have just failed.
    pub async fn move_on(&mut self) {
        let count = self.replicas.all.len();
        let failed = self.index;
        self.index = (failed + 1) % count;
        self.failures += 1;
        // If another call has moved on already, its choice stands.
        let _ = self.replicas.preferred.compare_exchange(failed, self.index, Ordering::Relaxed, Ordering::Relaxed);
        if self.failures.is_multiple_of(count) {
            // The jitter keeps the clients of a restarted replica from returning together.
            tokio::time::sleep(self.pause.mul_f64(rand::random_range(0.5..1.0))).await;
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
        }
    }

    /// As [`Self::move_on`], and says whether another attempt is allowed.
    pub async fn move_on_within(&mut self, retry_for: Duration) -> bool {
        let first_failure = *self.first_failure.get_or_insert_with(Instant::now);
        self.move_on().await;
        if retry_for.is_zero() { self.failures < self.replicas.all.len() } else { first_failure.elapsed() < retry_for }
    }

    /// The replica has answered, so the next failure starts a new series.
    pub fn succeeded(&mut self) {
        self.failures = 0;
        self.pause = FIRST_PAUSE;
    }
}
