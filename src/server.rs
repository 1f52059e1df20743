//! A Berth replica, as `berth serve` runs it and as a program can embed it.

mod config;
mod connection;
mod error;
pub(crate) mod open_files;
mod security;
mod unvectored;

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use futures_util::future::OptionFuture;
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::watch,
    time::Instant,
};
use tokio_rustls::rustls::ServerConfig;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use self::config::duration;
use self::connection::{Connections, Protocols};
#[cfg(feature = "bridge")]
pub(crate) use self::security::read_tls;
pub use self::{config::Config, error::Error};
use crate::{
    access::Access,
    grpc::{self, Stack},
    runtime::{Location, Options, Runtime},
    service::{self, Service},
    telemetry,
    web::{self, Site},
};

/// How long calls in flight get to finish at shutdown. Docker kills after ten seconds.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// Without a pause, an error that lasts, such as a lack of memory, would keep a core busy.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);
const CONNECTION_LIMIT_WARNING_INTERVAL: Duration = Duration::from_secs(10);
const LISTEN_BACKLOG: u32 = 1024;

/// A replica that has loaded its state and holds its ports.
pub struct Server {
    tls: Option<ServerConfig>,
    grpc: Port<TcpListener>,
    http: Option<(Port<TcpListener>, Site)>,
    access: Access,
    runtime: Runtime,
}

impl Server {
    /// Migrates and loads the store. Calls are answered once [`Server::run_until`] runs.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let access = security::access(&config).await?;
        let tls = security::tls(&config).await?;
        let site = Site { hosts: config.http_host, checks_host: tls.is_none() && matches!(access, Access::Open(_)) };

        // Bind first, to fail early. Listen last, so that meanwhile callers are refused at once and try another replica.
        let (grpc, http) = (Port::bind(config.listen)?, config.http_listen.map(Port::bind).transpose()?);
        let options = Options {
            location: config.database_url.map_or(Location::Sqlite(config.data_dir), Location::Postgres),
            retention_age: config.retention,
            retention_bytes: config.retention_bytes,
        };
        let runtime = Runtime::start(options).await.map_err(|error| Error::Store(error.into()))?;
        match grpc.listen().and_then(|grpc| Ok((grpc, http.map(Port::listen).transpose()?))) {
            Ok((grpc, http)) => Ok(Self { tls, grpc, http: http.map(|port| (port, site)), access, runtime }),
            Err(error) => {
                runtime.shutdown().await;
                Err(error)
            }
        }
    }

    /// Where it listens, which tells the port that 0 stood for.
    pub fn address(&self) -> SocketAddr {
        self.grpc.address
    }

    /// Where it serves HTTP, if it does.
    pub fn http_address(&self) -> Option<SocketAddr> {
        self.http.as_ref().map(|(port, _)| port.address)
    }

    /// Serves until `stop`. Then it takes no more calls, ends its streams, and lets the calls in flight finish.
    pub async fn run_until(self, stop: impl Future<Output = ()>) {
        let Self { tls, grpc, http, access, runtime } = self;
        let stopping = CancellationToken::new();
        let healthy = watch::Sender::new(true);
        let stack = grpc::stack(Arc::new(Service::new(runtime.clone())), access, stopping.clone());
        let connections = |protocols| Connections::new(protocols, tls.clone(), healthy.subscribe(), stopping.clone());
        let tasks = TaskTracker::new();
        let http = http.map(|(port, site)| {
            accept(port.socket, connections(Protocols::Http1And2), web::stack(stack.clone(), site), &tasks)
        });
        tokio::select! {
            () = stop => tracing::info!("shutting down"),
            never = accept(grpc.socket, connections(Protocols::Http2), stack, &tasks) => match never {},
            Some(never) = OptionFuture::from(http) => match never {},
            () = follow_health(&runtime, &healthy) => {}
        }

        telemetry::set_ready(false);
        stopping.cancel();
        tasks.close();
        if tokio::time::timeout(DRAIN_TIME, tasks.wait()).await.is_err() {
            tracing::warn!("stopped waiting for connections that are still open");
        }
        runtime.shutdown().await;
    }
}

struct Port<S> {
    socket: S,
    address: SocketAddr,
}

impl Port<TcpSocket> {
    fn bind(address: SocketAddr) -> Result<Self, Error> {
        let bind = || -> io::Result<Self> {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Self { address: socket.local_addr()?, socket })
        };
        bind().map_err(|error| Error::Listen(address, error))
    }

    fn listen(self) -> Result<Port<TcpListener>, Error> {
        let Self { socket, address } = self;
        Ok(Port { socket: socket.listen(LISTEN_BACKLOG).map_err(|error| Error::Listen(address, error))?, address })
    }
}

/// Serves each connection in a task of its own. One past the limit is closed at once, so that its caller can try
/// another replica instead of waiting in the backlog.
async fn accept(listener: TcpListener, connections: Connections, stack: Stack, tasks: &TaskTracker) -> Infallible {
    let connections = Arc::new(connections);
    let limit = open_files::max_connections();
    let mut next_warning = Instant::now();
    loop {
        match listener.accept().await {
            Ok((stream, address)) if tasks.len() < limit => {
                tasks.spawn(connections.clone().serve(stream, address, stack.clone()));
            }
            Ok(_) if Instant::now() < next_warning => {}
            Ok(_) => {
                next_warning = Instant::now() + CONNECTION_LIMIT_WARNING_INTERVAL;
                tracing::warn!(limit, "closing new connections; raise the limit on open files to take more");
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
            }
        }
    }
}

/// Passes on only the changes of health, so that a commit does not wake every connection.
async fn follow_health(runtime: &Runtime, healthy: &watch::Sender<bool>) {
    let mut updates = runtime.updates();
    loop {
        let current = *healthy.borrow();
        telemetry::set_ready(current);
        if updates.wait_for(|published| service::is_healthy(published) != current).await.is_err() {
            return;
        }
        healthy.send_replace(!current);
    }
}
