//! A Berth replica, as `berth serve` runs it and as a program can embed it.

mod config;
mod security;

use std::{io, net::SocketAddr, path::PathBuf, time::Duration};

use futures_util::{Stream, StreamExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;
use tonic::transport::{self, server::TcpIncoming};

pub use config::Config;

use crate::{
    access::Access,
    grpc,
    runtime::{Location, Options, Runtime},
};

/// How long calls in flight get to finish at shutdown. Docker kills after ten seconds.
const DRAIN_TIME: Duration = Duration::from_secs(5);
/// A caller that is silent is pinged, and dropped if it does not answer, so that a dead one holds no watch.
const PING_AFTER: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const LISTEN_BACKLOG: u32 = 1024;

/// Why a server cannot start. Each is one whole sentence.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(
        "anyone who reaches {0} would be an admin: give --access-file or --tls-client-ca, or allow it with --insecure"
    )]
    Exposed(SocketAddr),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("cannot use the access file {}: {}", .0.display(), .1)]
    AccessFile(PathBuf, String),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("{0}")]
    Store(Box<dyn std::error::Error + Send + Sync>),
}

/// A replica that has loaded its state and holds its port.
pub struct Server {
    transport: transport::Server,
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    runtime: Runtime,
}

impl Server {
    /// Migrates and loads the store. Calls are answered once [`Server::run_until`] runs.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let access = security::access(&config).await?;
        let transport = security::transport(&config)
            .await?
            .max_concurrent_streams(grpc::MAX_STREAMS_PER_CONNECTION)
            .http2_keepalive_interval(Some(PING_AFTER))
            .http2_keepalive_timeout(Some(PING_TIMEOUT));

        // Bind first, to fail early. Listen last, so that meanwhile callers are refused at once and try another replica.
        let cannot_listen = |error| Error::Listen(config.listen, error);
        let socket = bind(config.listen).map_err(cannot_listen)?;
        let address = socket.local_addr().map_err(cannot_listen)?;
        let options = Options {
            location: config.database_url.map_or(Location::Sqlite(config.data_dir), Location::Postgres),
            retention_age: config.retention,
            retention_bytes: config.retention_bytes,
        };
        let runtime = Runtime::start(options).await.map_err(|error| Error::Store(error.into()))?;
        match socket.listen(LISTEN_BACKLOG) {
            Ok(listener) => Ok(Self { transport, listener, address, access, runtime }),
            Err(error) => {
                runtime.shutdown().await;
                Err(cannot_listen(error))
            }
        }
    }

    /// Where it listens, which tells the port that 0 stood for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop`. Then it takes no more calls, ends its streams, and lets the calls in flight finish.
    pub async fn run_until(self, stop: impl Future<Output = ()>) {
        let stopping = CancellationToken::new();
        let service = grpc::service(self.runtime.clone(), self.access, stopping.clone());
        let serving = self.transport.serve_with_incoming_shutdown(service, accept(self.listener), stopping.cancelled());
        let overdue = async {
            stop.await;
            tracing::info!("shutting down");
            stopping.cancel();
            tokio::time::sleep(DRAIN_TIME).await;
        };
        tokio::select! {
            served = serving => if let Err(error) = served {
                tracing::error!(%error, "cannot serve");
            },
            () = overdue => tracing::warn!("stopped waiting for connections that are still open"),
        }
        self.runtime.shutdown().await;
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

/// Out of file descriptors, accepting fails at once and tonic tries again at once: the pause keeps that off a core.
fn accept(listener: TcpListener) -> impl Stream<Item = io::Result<TcpStream>> {
    TcpIncoming::from(listener).with_nodelay(Some(true)).then(|accepted| async {
        if let Err(error) = &accepted {
            tracing::warn!(%error, "cannot accept a connection");
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
        accepted
    })
}
