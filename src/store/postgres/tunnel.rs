//! TLS that trusts only the roots in `sslrootcert`.
//!
//! sqlx adds those roots to the system's, so any public authority could vouch for the server, and it takes neither a
//! TLS configuration nor an open stream. So Berth makes the TLS connection itself, and sqlx reaches that through a Unix
//! socket which accepts one connection, from this process.

use std::{io, net::IpAddr, path::PathBuf, process};

use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UnixListener, UnixStream},
};
use tokio_rustls::{TlsConnector, client::TlsStream, rustls::pki_types::ServerName};
use tokio_util::task::AbortOnDropHandle;

use super::{config::OwnRoots, tls};
use crate::store::error::Error;

/// Postgres's `SSLRequest`: its length, and the code 1234.5679.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

/// Calls `open` with options that lead into a new tunnel. The tunnel lasts until either end closes it.
pub async fn connect<T, F>(
    options: PgConnectOptions,
    ip: Option<IpAddr>,
    tls: &OwnRoots,
    open: impl FnOnce(PgConnectOptions) -> F,
) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let server = match handshake(&options, ip, tls).await? {
        Some(server) => server,
        None if tls.allows_plaintext => return open(options.ssl_mode(PgSslMode::Disable)).await,
        None => return Err(sqlx::Error::Tls("server does not support TLS".into()).into()),
    };

    // Linux has sockets that need no file, which matters in a container whose root is read-only.
    let on_disk = (!cfg!(target_os = "linux")).then(tempfile::tempdir).transpose().map_err(sqlx::Error::Io)?;
    let folder = match &on_disk {
        Some(folder) => folder.path().to_owned(),
        None => PathBuf::from(format!("\0berth-{:032x}", rand::random::<u128>())),
    };
    let listener =
        UnixListener::bind(folder.join(format!(".s.PGSQL.{}", options.get_port()))).map_err(sqlx::Error::Io)?;
    let relay = AbortOnDropHandle::new(tokio::spawn(relay(listener, server)));

    match open(options.socket(folder).ssl_mode(PgSslMode::Disable)).await {
        Ok(connection) => {
            relay.detach();
            Ok(connection)
        }
        // sqlx sees only that the socket closed. The relay knows why, as when the server refused the client's
        // certificate.
        Err(Error::Database(sqlx::Error::Io(closed))) => {
            let cause = relay.await.ok().and_then(Result::err);
            Err(sqlx::Error::Io(cause.unwrap_or(closed)).into())
        }
        Err(fault) => Err(fault),
    }
}

/// `None` if the server has no TLS.
async fn handshake(
    options: &PgConnectOptions,
    ip: Option<IpAddr>,
    tls: &OwnRoots,
) -> Result<Option<TlsStream<TcpStream>>, sqlx::Error> {
    let host = options.get_host().trim_matches(['[', ']']);
    let mut socket = match ip {
        Some(ip) => TcpStream::connect((ip, options.get_port())).await?,
        None => TcpStream::connect((host, options.get_port())).await?,
    };
    socket.set_nodelay(true)?;
    socket.write_all(&SSL_REQUEST).await?;
    // Exactly one byte is read, so nothing that was sent in the clear can pass for part of the session.
    if socket.read_u8().await? != b'S' {
        return Ok(None);
    }
    let name = ServerName::try_from(host.to_owned()).map_err(|fault| sqlx::Error::Tls(fault.into()))?;
    let connector = TlsConnector::from(tls::client_config(tls).await.map_err(sqlx::Error::Configuration)?);
    connector.connect(name, socket).await.map(Some).map_err(|fault| sqlx::Error::Tls(fault.into()))
}

/// Any process can find the socket, and whoever gets the tunnel gets the use of the client's certificate.
async fn accept_from(listener: UnixListener, process: u32) -> io::Result<UnixStream> {
    loop {
        let (client, _) = listener.accept().await?;
        if client.peer_cred()?.pid() == Some(process.cast_signed()) {
            return Ok(client);
        }
    }
}

async fn relay(listener: UnixListener, server: TlsStream<TcpStream>) -> io::Result<()> {
    let mut client = accept_from(listener, process::id()).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = tokio::io::split(server);
    // Neither end has a use for a half-closed connection, and waiting for a silent server to close would leak this
    // task.
    tokio::select! {
        biased;
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_socket_hangs_up_on_any_other_process() {
        let folder = tempfile::tempdir().unwrap();
        for (expected, is_accepted) in [(process::id(), true), (process::id() + 1, false)] {
            let path = folder.path().join(expected.to_string());
            let listener = UnixListener::bind(&path).unwrap();
            let mut client = UnixStream::connect(&path).await.unwrap();
            let was_accepted = tokio::select! {
                accepted = accept_from(listener, expected) => accepted.is_ok(),
                _hung_up = client.read_u8() => false,
            };
            assert_eq!(was_accepted, is_accepted);
        }
    }
}
