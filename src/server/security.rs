//! Turns the flags for TLS and access into what enforces them.

use std::{error::Error as _, path::Path, time::Duration};

use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

use super::{Config, Error};
use crate::access::{Access, AccessFile};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

pub async fn access(config: &Config) -> Result<Access, Error> {
    let exposed = !config.listen.ip().to_canonical().is_loopback();
    let certified = config.tls_client_ca.is_some();
    match &config.access_file {
        Some(path) => {
            let file = AccessFile::open(path, certified).await.map_err(|why| Error::AccessFile(path.clone(), why))?;
            if exposed && config.tls_cert.is_none() {
                tracing::warn!(
                    "there is no --tls-cert, so tokens cross the network in clear unless something else encrypts it"
                );
            }
            let access = file.access();
            tokio::spawn(file.follow());
            Ok(access)
        }
        None if certified => Ok(Access::Certified),
        None if exposed && !config.insecure => Err(Error::Exposed(config.listen)),
        None => Ok(Access::open()),
    }
}

pub async fn transport(config: &Config) -> Result<Server, Error> {
    let identity = match (&config.tls_cert, &config.tls_key, &config.tls_client_ca) {
        (None, None, None) => return Ok(Server::builder()),
        (Some(certificate), Some(key), _) => Identity::from_pem(read(certificate).await?, read(key).await?),
        _ => return Err(Error::Tls("it needs both --tls-cert and --tls-key".into())),
    };
    let mut tls = ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_TIME);
    if let Some(authority) = &config.tls_client_ca {
        // A certificate that is shown must verify. Whether one is needed is decided call by call: probes show none.
        tls = tls.client_ca_root(Certificate::from_pem(read(authority).await?)).client_auth_optional(true);
    }
    // tonic's own words are only "transport error".
    Server::builder().tls_config(tls).map_err(|error| Error::Tls(error.source().unwrap_or(&error).to_string()))
}

async fn read(path: &Path) -> Result<Vec<u8>, Error> {
    tokio::fs::read(path).await.map_err(|error| Error::Read(path.to_owned(), error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_loopback_is_served_with_no_authentication_unless_asked() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "callers: []").unwrap();
        let on = |address: &str| Config { listen: address.parse().unwrap(), ..Config::default() };
        for (rule, config, allowed) in [
            ("the default", Config::default(), true),
            ("IPv6 loopback", on("[::1]:0"), true),
            ("every address", on("0.0.0.0:0"), false),
            ("every IPv6 address", on("[::]:0"), false),
            ("TLS alone names no caller", Config { tls_cert: Some("cert.pem".into()), ..on("0.0.0.0:0") }, false),
            ("--insecure", Config { insecure: true, ..on("0.0.0.0:0") }, true),
            ("client certificates", Config { tls_client_ca: Some("ca.pem".into()), ..on("0.0.0.0:0") }, true),
            ("an access file", Config { access_file: Some(file.path().into()), ..on("0.0.0.0:0") }, true),
        ] {
            assert_eq!(access(&config).await.is_ok(), allowed, "{rule}");
        }
    }
}
