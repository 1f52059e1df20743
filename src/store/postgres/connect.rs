//! Connecting to whichever of a URL's hosts takes writes.

use std::{
    fmt,
    sync::atomic::{AtomicUsize, Ordering},
};

use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::{
    config::{Config, Host, Tls, socket_folder},
    tunnel,
};
use crate::store::{error::Error, timeout::CALL_TIMEOUT};

const INVALID_PASSWORD: &str = "28P01";

pub struct Connector {
    config: Config,
    /// The index of the host that last worked. It is tried first, so a host that is down delays only one connection.
    current: AtomicUsize,
}

/// Each host's address, and why it was of no use.
pub struct NoHost(Vec<(String, Error)>);

impl Connector {
    pub fn new(config: Config) -> Connector {
        Connector { config, current: AtomicUsize::new(0) }
    }

    /// Calls `open` for one host after another, until it succeeds. It must fail on a read-only server.
    pub async fn connect<T, F>(&self, open: impl Fn(PgConnectOptions) -> F) -> Result<T, NoHost>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let hosts = &self.config.hosts;
        let first = self.current.load(Ordering::Relaxed);
        let mut faults = Vec::new();
        for index in (first..hosts.len()).chain(0..first) {
            let host = &hosts[index];
            let attempt = tokio::time::timeout(CALL_TIMEOUT, self.connect_to(host, &open));
            match attempt.await.unwrap_or(Err(Error::TimedOut)) {
                Ok(connection) => {
                    if self.current.swap(index, Ordering::Relaxed) != index {
                        tracing::info!(address = host.address, "using another host of the database URL");
                    }
                    return Ok(connection);
                }
                Err(fault) => faults.push((host.address.clone(), self.with_advice(fault))),
            }
        }
        Err(NoHost(faults))
    }

    async fn connect_to<T, F>(&self, host: &Host, open: impl FnOnce(PgConnectOptions) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let options = host.options()?;
        match &self.config.tls {
            // Postgres offers no TLS on a Unix socket, and libpq asks for none.
            _ if socket_folder(&options).is_some() => open(options.ssl_mode(PgSslMode::Disable)).await,
            // The empty list keeps sqlx from taking `PGSSLROOTCERT=system` for the name of a file.
            Tls::Sqlx(mode) => open(options.ssl_mode(*mode).ssl_root_cert_from_pem(Vec::new())).await,
            Tls::OwnRoots(tls) => tunnel::connect(options, host.ip, tls, open).await,
        }
    }

    /// Says what to do about the failures that psql would not have had.
    fn with_advice(&self, fault: Error) -> Error {
        let Error::Database(cause) = &fault else { return fault };
        let is_wrong_password =
            cause.as_database_error().is_some_and(|cause| cause.code().as_deref() == Some(INVALID_PASSWORD));
        // sqlx and rustls give most of these causes only as text.
        let text = fault.to_string();
        let advice = if text.contains("saslprep") {
            // sqlx's own message quotes a character of the password.
            "the user name or the password has a character that SASLprep forbids, such as an emoji; change it".into()
        } else if is_wrong_password && self.config.password_is_ambiguous {
            format!("{text}; in the password parameter, write + as %2B and # as %23")
        } else if text.contains("UnsupportedCertVersion") {
            "a certificate is X.509 version 1; issue it again with a subjectAltName, which makes it version 3".into()
        } else if text.contains("CaUsedAsEndEntity") {
            "the server's certificate is self-signed and not trusted; name that certificate in sslrootcert".into()
        } else if text.contains("not valid for name") {
            format!("{text}; the host must be in the certificate's subjectAltName, as the common name is not read")
        } else {
            return fault;
        };
        Error::Database(sqlx::Error::Configuration(advice.into()))
    }
}

impl fmt::Display for NoHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<_> = self.0.iter().map(|(address, fault)| format!("at {address}: {fault}")).collect();
        f.write_str(&faults.join("; nor "))
    }
}

/// A standby that answers says more than a primary that is gone: it is yet to be promoted.
impl From<NoHost> for Error {
    fn from(NoHost(faults): NoHost) -> Error {
        let faults = faults.into_iter().map(|(_, fault)| fault);
        faults.min_by_key(|fault| !matches!(fault, Error::ReadOnly)).unwrap_or(Error::TimedOut)
    }
}
