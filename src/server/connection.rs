//! The life of one connection: the TLS handshake, HTTP, and the GOAWAY that sends its caller elsewhere.
//!
//! This drives hyper directly, because tonic's server cannot close a single connection, waits for ever for the HTTP/2
//! preface, and answers a missed deadline with `CANCELLED`.

use std::{
    future::pending,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::TryFutureExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::{io::InspectReader, sync::CancellationToken};
use tonic::body::Body;
use tower::ServiceExt;

use super::unvectored::Unvectored;
use crate::grpc::{Peer, Stack};

/// For the TLS handshake, and again for the HTTP/2 preface. Pings begin only after both.
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const PREFACE_BYTES: usize = 24;
/// A caller that is silent is pinged, and dropped if it does not answer, so that a dead one holds no watch.
const PING_AFTER: Duration = Duration::from_secs(30);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an HTTP/1 connection may take to bring the head of its next request.
const IDLE_HTTP1_TIME: Duration = Duration::from_secs(30);
const MAX_HTTP1_HEAD_BYTES: usize = 64 << 10;
const MAX_STREAMS: u32 = 16_384;
/// How long an unhealthy replica keeps a connection. A fault that passes sooner costs no caller a reconnection.
const UNHEALTHY_CONNECTION_AGE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Protocols {
    /// All that gRPC needs.
    Http2,
    Http1And2,
}

/// What all the connections of one port share.
pub struct Connections {
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    healthy: watch::Receiver<bool>,
    stopping: CancellationToken,
}

impl Connections {
    pub fn new(
        protocols: Protocols,
        tls: Option<ServerConfig>,
        healthy: watch::Receiver<bool>,
        stopping: CancellationToken,
    ) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_HTTP1_TIME).max_buf_size(MAX_HTTP1_HEAD_BYTES);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_TIMEOUT)
            .max_concurrent_streams(MAX_STREAMS)
            // If the server pauses, every call on a connection can time out before it is accepted. By default, the 21st
            // such reset would end the connection and its watches.
            .max_pending_accept_reset_streams(MAX_STREAMS as usize)
            // This counts over a connection's whole life, and an agent keeps one for months.
            .max_local_error_reset_streams(None);
        let (http, names) = match protocols {
            Protocols::Http2 => (http.http2_only(), &["h2"][..]),
            Protocols::Http1And2 => (http, &["h2", "http/1.1"][..]),
        };
        let tls = tls.map(|mut tls| {
            tls.alpn_protocols = names.iter().map(|name| name.as_bytes().to_vec()).collect();
            Arc::new(tls).into()
        });
        Self { http, tls, healthy, stopping }
    }

    pub async fn serve(self: Arc<Self>, stream: TcpStream, address: SocketAddr, stack: Stack) {
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%address, %error, "cannot set TCP_NODELAY");
        }
        let Some(tls) = &self.tls else {
            return self.serve_http(stream, Peer { address, certificate: None }, stack).await;
        };
        // Boxed, so that plain connections do not carry TLS's buffers in their tasks.
        let handshake = Box::pin(timeout(HANDSHAKE_TIME, tls.accept(stream).map_ok(Box::new)));
        match self.stopping.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => {
                let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let certificate = certificate.map(|der| Bytes::copy_from_slice(der));
                self.serve_http(stream, Peer { address, certificate }, stack).await;
            }
            Some(Ok(Err(error))) => tracing::debug!(%address, %error, "a TLS handshake failed"),
            Some(Err(_)) => tracing::debug!(%address, "a TLS handshake timed out"),
            None => {}
        }
    }

    async fn serve_http<I>(&self, io: I, peer: Peer, stack: Stack)
    where
        I: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let address = peer.address;
        let bytes_read = Arc::new(AtomicUsize::new(0));
        let has_sent_preface = || bytes_read.load(Relaxed) >= PREFACE_BYTES;
        let io = InspectReader::new(io, {
            let bytes_read = bytes_read.clone();
            move |bytes: &[u8]| _ = bytes_read.fetch_add(bytes.len(), Relaxed)
        });

        let service = service_fn(move |mut request: http::Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            stack.clone().oneshot(request.map(Body::new))
        });

        let preface_timeout = async {
            sleep(HANDSHAKE_TIME).await;
            if has_sent_preface() {
                pending::<()>().await;
            }
        };
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(Unvectored(io)), service));
        let mut ended = tokio::select! {
            biased;
            result = &mut connection => Some(result),
            () = preface_timeout => None,
            () = self.stopping.cancelled() => None,
            () = time_to_go_elsewhere(self.healthy.clone()) => None,
        };
        if ended.is_none() && has_sent_preface() {
            // GOAWAY: the caller takes new calls to a new connection, while calls and watches in flight go on here.
            connection.as_mut().graceful_shutdown();
            ended = Some(connection.await);
        }
        if let Some(Err(error)) = ended {
            tracing::debug!(%address, %error, "a connection failed");
        }
    }
}

/// Returns once the replica has been unhealthy for [`UNHEALTHY_CONNECTION_AGE`] of this connection's life.
///
/// A Kubernetes Service balances connections, not calls, and a gRPC client keeps its connection for as long as it
/// works. An agent would therefore stay on a replica that cannot store its heartbeats, until a healthy replica evicted
/// its cluster.
///
/// The replica goes on accepting connections, and the same rule holds for them. So a caller that the balancer sends back
/// here soon tries again, and one with nowhere else to go still gets stale reads.
async fn time_to_go_elsewhere(mut healthy: watch::Receiver<bool>) {
    while healthy.wait_for(|healthy| !healthy).await.is_ok() {
        if timeout(UNHEALTHY_CONNECTION_AGE, healthy.wait_for(|healthy| *healthy)).await.is_err() {
            return;
        }
    }
}
