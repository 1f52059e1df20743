//! The connection to one address, and one attempt on it.

use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::uri::PathAndQuery;
use prost::Message;
use tokio::sync::Notify;
use tokio::time::Instant;
use tonic::client::Grpc;
use tonic::metadata::{AsciiMetadataValue, errors::InvalidMetadataValue};
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, ConnectError, Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

/// The server pages its lists, but one decision or one object is never split.
const ANSWER_BYTES: usize = 128 << 20;

const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// The slowest upload, in bytes a second, that is not mistaken for a frozen replica.
const SLOWEST_UPLOAD: f64 = 64.0 * 1024.0;
/// The server's HTTP/2 flow-control window, which is the most that can be queued ahead of a ping.
const WINDOW_BYTES: usize = 1 << 20;

/// While the store is down every replica fails every call, and each failure should not cost a handshake.
const MIN_CONNECTION_AGE: Duration = Duration::from_millis(250);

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
struct Connection {
    channel: Channel,
    opened: Instant,
}

impl Connection {
    fn lazy(endpoint: &Endpoint) -> Self {
        Self { channel: endpoint.connect_lazy(), opened: Instant::now() }
    }
}

/// One of the client's addresses: a replica, or a load balancer in front of several.
#[derive(Debug)]
pub struct ReplicaConnection {
    address: String,
    endpoint: Endpoint,
    bearer: Bearer,
    shared: Mutex<Connection>,
    unreachable: Notify,
}

impl ReplicaConnection {
    pub fn new(endpoint: Endpoint, bearer: Bearer) -> Self {
        let endpoint = endpoint.http2_keep_alive_interval(PING_INTERVAL).keep_alive_timeout(PING_TIMEOUT);
        Self {
            address: endpoint.uri().to_string().trim_end_matches('/').to_owned(),
            shared: Mutex::new(Connection::lazy(&endpoint)),
            endpoint,
            bearer,
            unreachable: Notify::new(),
        }
    }

    pub async fn unary<Q, A>(&self, path: &'static str, request: Q) -> Result<A, Failure>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.attempt(async {
            let mut grpc = self.ready_for(request.encoded_len()).await?;
            grpc.unary(Request::new(request), PathAndQuery::from_static(path), ProstCodec::default()).await
        })
        .await
    }

    pub async fn stream<Q, A>(&self, path: &'static str, request: Q) -> Result<Streaming<A>, Failure>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        self.attempt(async {
            let mut grpc = self.ready_for(request.encoded_len()).await?;
            grpc.server_streaming(Request::new(request), PathAndQuery::from_static(path), ProstCodec::default()).await
        })
        .await
    }

    async fn attempt<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            result = call => result.map(Response::into_inner).map_err(|status| self.judge(status)),
            // A channel tries to connect for one waiting call at a time, so the tenth would sit through ten timeouts.
            () = self.unreachable.notified() => Err(Failure::InDoubt(self.cannot_reach("the connection failed"))),
        }
    }

    async fn ready_for(&self, request_bytes: usize) -> Result<Grpc<InterceptedService<Channel, Bearer>>, Status> {
        let service = InterceptedService::new(self.channel_for(request_bytes), self.bearer.clone());
        let mut grpc = Grpc::new(service).max_decoding_message_size(ANSWER_BYTES);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        Ok(grpc)
    }

    /// A ping waits behind the part of a request that is already on its way, and on a slow link that can take longer
    /// than `PING_TIMEOUT`. The timeout belongs to the connection, so a large request gets a connection of its own with
    /// a longer one. That also keeps heartbeats and watches from waiting behind the upload.
    fn channel_for(&self, request_bytes: usize) -> Channel {
        let upload_time = Duration::from_secs_f64(request_bytes.min(WINDOW_BYTES) as f64 / SLOWEST_UPLOAD);
        if upload_time <= PING_TIMEOUT {
            self.shared().channel.clone()
        } else {
            self.endpoint.clone().keep_alive_timeout(upload_time).connect_lazy()
        }
    }

    fn shared(&self) -> MutexGuard<'_, Connection> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the next attempt open a new connection. A load balancer that balances connections, as a Kubernetes
    /// Service does, can then send it to another replica. Calls in flight finish on the old connection.
    fn reconnect(&self) {
        let mut shared = self.shared();
        if shared.opened.elapsed() >= MIN_CONNECTION_AGE {
            *shared = Connection::lazy(&self.endpoint);
        }
    }

    /// Says what a failed attempt means, and reconnects if the replica reported that it is unavailable.
    pub fn judge(&self, status: Status) -> Failure {
        // Only a status made on this side, from a broken connection, has a source.
        let causes: Vec<_> = std::iter::successors(status.source(), |&error| error.source()).collect();
        match causes.last() {
            Some(root) if causes.iter().any(|cause| cause.is::<ConnectError>()) => {
                self.unreachable.notify_waiters();
                Failure::NotRun(self.cannot_reach(&root.to_string()))
            }
            Some(root) => Failure::InDoubt(self.cannot_reach(&root.to_string())),
            None if status.code() == Code::Unavailable => {
                self.reconnect();
                Failure::InDoubt(status)
            }
            None if status.code() == Code::ResourceExhausted => Failure::NotRun(status),
            None => Failure::Final(status),
        }
    }

    /// Reconnects, because a watch has reported that the replica is stale.
    pub fn leave_stale(&self) -> Failure {
        self.reconnect();
        Failure::NotRun(Status::unavailable(format!("{} cannot reach its store", self.address)))
    }

    pub fn cannot_reach(&self, why: &str) -> Status {
        Status::unavailable(format!("cannot reach {}: {why}", self.address))
    }
}
