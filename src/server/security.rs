//! Turns the flags for TLS and access into what enforces them.

use std::{fmt::Display, path::Path, sync::Arc};

use tokio_rustls::rustls::{
    RootCertStore, ServerConfig,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};

use super::{config::Config, error::Error};
use crate::access::{Access, AccessFile};

pub async fn access(config: &Config) -> Result<Access, Error> {
    let mut addresses = [config.listen].into_iter().chain(config.http_listen);
    let exposed = addresses.find(|address| !address.ip().to_canonical().is_loopback());
    let certified = config.tls_client_ca.is_some();
    match &config.access_file {
        Some(path) => {
            let file = AccessFile::open(path, certified).await.map_err(|why| Error::AccessFile(path.clone(), why))?;
            if exposed.is_some() && config.tls_cert.is_none() {
                tracing::warn!(
                    "there is no --tls-cert, so tokens cross the network in clear unless something else encrypts it"
                );
            }
            let access = file.access();
            tokio::spawn(file.follow());
            Ok(access)
        }
        None if certified => Ok(Access::ClientCertificates),
        None => exposed.filter(|_| !config.insecure).map_or(Ok(Access::open()), |address| Err(Error::Exposed(address))),
    }
}

/// `None` if the ports are to speak plain text.
pub async fn tls(config: &Config) -> Result<Option<ServerConfig>, Error> {
    match (&config.tls_cert, &config.tls_key, &config.tls_client_ca) {
        (None, None, None) => Ok(None),
        (Some(chain), Some(key), authorities) => read_tls(chain, key, authorities.as_deref()).await.map(Some),
        _ => Err(Error::Tls("it needs both --tls-cert and --tls-key".into())),
    }
}

pub async fn read_tls(chain: &Path, key: &Path, client_authorities: Option<&Path>) -> Result<ServerConfig, Error> {
    let (chain, key) = (certificates(chain).await?, private_key(key).await?);
    #[allow(deprecated, reason = "tonic and sqlx use ring, and a second provider would bring a second C library")]
    let provider = Arc::new(ring::default_provider());
    let verifier = if let Some(authorities) = client_authorities {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(authorities).await?);
        // A certificate that is shown must verify. Whether one is needed is decided call by call: probes show none.
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        verifier.allow_unauthenticated().build().map_err(tls_error)?
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(tls_error)?.with_client_cert_verifier(verifier);
    builder.with_single_cert(chain, key).map_err(tls_error)
}

async fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let certificates: Result<_, _> = CertificateDer::pem_slice_iter(&read(path).await?).collect();
    certificates.map_err(|_| tls_error(format_args!("{} is not valid PEM", path.display())))
}

/// The parser's own error is left out, since it can quote a line of the key.
async fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    let key = PrivateKeyDer::from_pem_slice(&read(path).await?);
    key.map_err(|_| tls_error(format_args!("{} holds no private key in PEM", path.display())))
}

fn tls_error(cause: impl Display) -> Error {
    Error::Tls(cause.to_string())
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
            (
                "HTTP alone on every address",
                Config { http_listen: "0.0.0.0:0".parse().ok(), ..Config::default() },
                false,
            ),
            ("--insecure", Config { insecure: true, ..on("0.0.0.0:0") }, true),
            ("client certificates", Config { tls_client_ca: Some("ca.pem".into()), ..on("0.0.0.0:0") }, true),
            ("an access file", Config { access_file: Some(file.path().into()), ..on("0.0.0.0:0") }, true),
        ] {
            assert_eq!(access(&config).await.is_ok(), allowed, "{rule}");
        }
    }
}
