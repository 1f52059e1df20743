//! Addresses, credentials and time limits, checked before the first call.

use std::time::Duration;

use tonic::transport::{ClientTlsConfig, Endpoint};

use super::calls::Client;
use super::replica::{Bearer, ReplicaConnection};
use super::retries::Replicas;
use super::session::Session;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// With 3 seconds to notice the first frozen replica and 3 for the last, a call gives up within 10.
const RETRY_FOR: Duration = Duration::from_millis(3500);
const TIMEOUT: Duration = Duration::from_secs(300);

/// Why a [`Client`] could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no server address was given")]
    NoAddress,
    #[error("{0:?} is not a server address such as http://127.0.0.1:50051")]
    Address(String),
    #[error("TLS was asked for, but {0:?} is not an https address")]
    Plaintext(String),
    #[error("the TLS certificates or key cannot be used")]
    Tls(#[source] tonic::transport::Error),
    #[error("the token has a character that a header cannot carry")]
    Token,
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
        let addresses = addresses.into_iter().map(|address| address.as_ref().to_owned()).collect();
        Builder { addresses, token: None, tls: None, timeout: TIMEOUT, retry_for: RETRY_FOR }
    }
}

/// Made by [`Client::builder`].
#[must_use]
pub struct Builder {
    addresses: Vec<String>,
    token: Option<String>,
    tls: Option<ClientTlsConfig>,
    timeout: Duration,
    retry_for: Duration,
}

impl Builder {
    /// Sends this bearer token with every call.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Sets the authorities to trust and, for mutual TLS, the client's identity.
    /// Without it, an `https` address is checked against the system's authorities.
    pub fn tls(self, tls: ClientTlsConfig) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Limits a whole call, with its retries. The default is 5 minutes. A watch has no limit.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long after its first failure a call may still start another attempt. The default is 3.5 seconds.
    /// Zero tries each address once.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self { retry_for, ..self }
    }

    /// The client connects at its first call.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn build(self) -> Result<Client, Error> {
        let bearer = Bearer::new(self.token.as_deref()).map_err(|_| Error::Token)?;
        let replicas =
            self.addresses.iter().map(|address| Ok(ReplicaConnection::new(self.endpoint(address)?, bearer.clone())));
        let replicas = Replicas::new(replicas.collect::<Result<_, Error>>()?).ok_or(Error::NoAddress)?;
        Ok(Client { session: Session::new(replicas, self.timeout, self.retry_for) })
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, Error> {
        let url = match (address.contains("://"), &self.tls) {
            (true, _) => address.to_owned(),
            (false, Some(_)) => format!("https://{address}"),
            (false, None) => format!("http://{address}"),
        };
        let unreadable = || Error::Address(address.to_owned());
        let uri: http::Uri = url.parse().map_err(|_| unreadable())?;
        // A port that is no number would otherwise be read as the scheme's default.
        let host_and_port = uri.authority().is_some_and(|it| it.port().is_some() || it.as_str() == it.host());
        if !host_and_port || uri.path() != "/" {
            return Err(unreadable());
        }
        let tls = match (uri.scheme_str(), self.tls.clone()) {
            (Some("http"), None) => None,
            (Some("http"), Some(_)) => return Err(Error::Plaintext(address.to_owned())),
            (Some("https"), tls) => Some(tls.unwrap_or_else(|| ClientTlsConfig::new().with_native_roots())),
            _ => return Err(unreadable()),
        };
        let endpoint = Endpoint::from(uri).connect_timeout(CONNECT_TIMEOUT);
        match tls {
            Some(tls) => endpoint.tls_config(tls.timeout(CONNECT_TIMEOUT)).map_err(Error::Tls),
            None => Ok(endpoint),
        }
    }
}
