//! Verifying a server against the roots in `sslrootcert`, as libpq does.

use std::sync::Arc;

use sqlx::error::BoxDynError;
use tokio_rustls::rustls::{
    self, CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::config::OwnRoots;

/// Reads the files anew each time, so that a renewal needs no restart.
pub async fn client_config(tls: &OwnRoots) -> Result<Arc<ClientConfig>, BoxDynError> {
    #[allow(deprecated, reason = "sqlx and tonic use ring too")]
    let provider = Arc::new(crypto::ring::default_provider());
    let certificates = read_certificates("sslrootcert", &tls.roots).await?;
    let mut roots = RootCertStore::empty();
    for certificate in &certificates {
        roots.add(certificate.clone()).map_err(|fault| format!("sslrootcert is not valid: {fault}"))?;
    }
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, certificates, checks_host_name: tls.checks_host_name, algorithms };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));

    Ok(Arc::new(match (&tls.client_certificate, &tls.client_key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_slice(&read_pem("sslkey", key).await?);
            let key = key.map_err(|_| "sslkey holds no unencrypted key in PEM")?;
            builder.with_client_auth_cert(read_certificates("sslcert", certificate).await?, key)?
        }
        (Some(_), None) | (None, Some(_)) => return Err("sslcert and sslkey must be given together".into()),
    }))
}

async fn read_certificates(parameter: &str, source: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = read_pem(parameter, source).await?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) | Err(_) => Err(format!("{parameter} holds no certificates in PEM")),
    }
}

async fn read_pem(parameter: &str, source: &str) -> Result<Vec<u8>, String> {
    if source.contains("-----BEGIN") {
        return Ok(source.into());
    }
    // The error leaves the name out, since it may be a key in some other encoding.
    tokio::fs::read(source).await.map_err(|fault| format!("cannot read the file that {parameter} names: {fault}"))
}

/// rustls's own verifier always checks the host's name, which `verify-ca` does not, and refuses a self-signed
/// certificate that is its own root, which the Postgres manual teaches people to make.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    /// The roots, whole.
    certificates: Vec<CertificateDer<'static>>,
    checks_host_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        if self.certificates.iter().any(|root| root.as_ref() == certificate.as_ref()) {
            check_dates(certificate, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_host_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates(certificate: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let (_, certificate) =
        x509_parser::parse_x509_certificate(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let validity = certificate.validity();
    match now.as_secs().cast_signed() {
        now if now < validity.not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > validity.not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}
