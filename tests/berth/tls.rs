//! TLS and client certificates, against the real binary.

use std::{fs, time::Duration};

use berth::client::{Builder, Client};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SanType, date_time_ymd};
use serde_json::json;
use tempfile::TempDir;
use tonic::{
    Code,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity},
};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::{
    access::{AccessFile, admin, applying, code, token},
    support::{Berth, OwnPostgres, PATIENCE, Store, cli, objects::*},
};

/// A certificate authority, with its own certificate and a server's in files.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Authority {
    pub fn new() -> Self {
        let mut own = subject("authority");
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, folder: TempDir::new().unwrap() };
        let (certificate, key) = authority.sign(&CertificateParams::new(["127.0.0.1".into()]).unwrap());
        for (name, pem) in [("ca.pem", authority.issuer.pem()), ("cert.pem", certificate), ("key.pem", key)] {
            fs::write(authority.path(name), pem).unwrap();
        }
        authority
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    pub fn sign(&self, subject: &CertificateParams) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        (subject.signed_by(&key, &self.issuer).unwrap().pem(), key.serialize_pem())
    }

    fn identity(&self, subject: &CertificateParams) -> Identity {
        let (certificate, key) = self.sign(subject);
        Identity::from_pem(certificate, key)
    }

    fn trust(&self) -> ClientTlsConfig {
        ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.issuer.pem()))
    }

    pub async fn serve(&self, more: &[&str]) -> Berth {
        let tls = ["--tls-cert", &self.path("cert.pem"), "--tls-key", &self.path("key.pem")];
        Berth::with(&Store::sqlite(), &[&tls, more].concat(), &[]).await
    }
}

pub fn subject(common_name: &str) -> CertificateParams {
    let mut subject = CertificateParams::default();
    subject.distinguished_name.push(DnType::CommonName, common_name);
    subject
}

fn client(berth: &Berth, tls: ClientTlsConfig) -> Builder {
    Client::builder([format!("https://{}", berth.address())]).tls(tls).timeout(PATIENCE)
}

/// How a write fares.
async fn write(client: Builder) -> Code {
    code(client.build().unwrap().apply(applying(placement("web"))).await)
}

/// Whether the server answers at all: a failed handshake has no code of Berth's.
async fn connects(client: Builder) -> bool {
    let code = write(client.retry_for(Duration::ZERO)).await;
    matches!(code, Code::Ok | Code::Unauthenticated | Code::PermissionDenied)
}

#[tokio::test]
async fn a_server_with_a_certificate_speaks_only_tls() {
    let authority = Authority::new();
    let berth = authority.serve(&[]).await;
    assert_eq!(write(client(&berth, authority.trust())).await, Code::Ok);
    assert!(!connects(client(&berth, Authority::new().trust())).await);
    assert!(!connects(Client::builder([berth.url()])).await);

    let server = format!("https://{}", berth.address());
    cli(&["get", "decision", "web", "--server", &server, "--certificate-authority", &authority.path("ca.pem")], "")
        .await
        .success();
}

#[tokio::test]
async fn with_a_client_authority_alone_its_certificates_are_admins_and_health_is_open() {
    let authority = Authority::new();
    let berth = authority.serve(&["--tls-client-ca", &authority.path("ca.pem")]).await;
    let showing = |identity| client(&berth, authority.trust().identity(identity));

    let mut expired = subject("ops");
    expired.not_after = date_time_ymd(2001, 1, 1);
    assert!(!connects(showing(authority.identity(&expired))).await);
    assert!(!connects(showing(Authority::new().identity(&subject("ops")))).await);
    assert_eq!(write(client(&berth, authority.trust())).await, Code::Unauthenticated);

    let ops = showing(authority.identity(&subject("ops"))).build().unwrap();
    ops.apply(applying([cluster("a"), placement("web")])).await.unwrap();
    let history = ops.list_history(Default::default()).await.unwrap();
    assert_eq!(history.changes[0].cause.as_ref().unwrap().actor, "ops");

    let probe = Endpoint::from_shared(format!("https://{}", berth.address())).unwrap().tls_config(authority.trust());
    let health = HealthClient::new(probe.unwrap().connect_lazy()).check(HealthCheckRequest::default()).await;
    assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving);
}

#[tokio::test]
async fn the_access_file_gives_a_certificate_its_role_by_any_of_its_names() {
    const SPIFFE: &str = "spiffe://example.org/ci";
    let file = AccessFile::new(&[
        admin(),
        json!({"name": "dashboard", "role": "viewer", "certificate": "dashboard"}),
        json!({"name": "ci", "role": "scheduler", "namespaces": ["default"], "certificate": SPIFFE}),
        json!({"name": "ops", "role": "admin", "certificate": "ops.example.org"}),
    ]);
    let authority = Authority::new();
    let berth = authority.serve(&["--tls-client-ca", &authority.path("ca.pem"), "--access-file", &file.path()]).await;
    let showing = |subject| client(&berth, authority.trust().identity(authority.identity(&subject)));
    let also_named = |name| {
        let mut subject = subject("dashboard");
        subject.subject_alt_names.push(name);
        subject
    };
    let ops = || also_named(SanType::DnsName("ops.example.org".try_into().unwrap()));

    for (rule, client, expected) in [
        ("the common name", showing(subject("dashboard")), Code::PermissionDenied),
        ("a URI comes first", showing(also_named(SanType::URI(SPIFFE.try_into().unwrap()))), Code::Ok),
        ("so does a DNS name", showing(ops()), Code::Ok),
        ("being signed is not enough", showing(subject("stranger")), Code::Unauthenticated),
        ("a token needs no certificate", client(&berth, authority.trust()).token(token("admin")), Code::Ok),
        ("a token outranks one", showing(subject("dashboard")).token(token("admin")), Code::Ok),
        ("even a bad token", showing(ops()).token(token("stranger")), Code::Unauthenticated),
    ] {
        assert_eq!(write(client).await, expected, "{rule}");
    }
}

#[tokio::test]
async fn tls_that_cannot_work_stops_the_start_with_one_sentence() {
    let (authority, other, store) = (Authority::new(), Authority::new(), Store::sqlite());
    let (certificate, key, absent) = (authority.path("cert.pem"), authority.path("key.pem"), authority.path("absent"));
    for (flags, expected) in [
        (&["--tls-cert", &certificate][..], "--tls-key"),
        (&["--tls-client-ca", &certificate], "--tls-cert"),
        (&["--tls-cert", &absent, "--tls-key", &key], &absent),
        (&["--tls-cert", &certificate, "--tls-key", &other.path("key.pem")], "KeyMismatch"),
        (&["--tls-cert", &certificate, "--tls-key", &key, "--tls-client-ca", &key], "no root trust anchors"),
    ] {
        let refusal =
            cli(&[&["serve", "--listen", "127.0.0.1:0"], &store.args()[..], flags].concat(), "").await.refusal();
        assert!(refusal.contains(expected) && refusal.lines().count() == 1, "{flags:?}: {refusal}");
    }
}

/// The image's `HEALTHCHECK` runs `berth health` with no arguments.
#[tokio::test]
async fn the_environment_alone_points_a_health_check_at_a_tls_port() {
    let authority = Authority::new();
    let berth = authority.serve(&[]).await;
    let mut health = crate::support::command();
    health.arg("health").env("BERTH_SERVER", format!("https://{}", berth.address()));
    health.env("BERTH_CERTIFICATE_AUTHORITY", authority.path("ca.pem"));
    assert!(crate::support::finish(health, "").await.success().contains("is serving"));
}

#[tokio::test]
async fn postgres_is_reached_over_tls_only_if_a_trusted_authority_vouches_for_it() {
    let Some(mut postgres) = OwnPostgres::start().await else { return };
    let (trusted, stranger) = (Authority::new(), Authority::new());
    let (certificate, key) = trusted.sign(&CertificateParams::new(["127.0.0.1".into()]).unwrap());
    postgres.serve_tls(&certificate, &key).await;
    let url = |authority: &Authority| {
        format!("{}?sslmode=verify-full&sslrootcert={}", postgres.store().url(), authority.path("ca.pem"))
    };

    let berth = Berth::on(&Store::Postgres { url: url(&trusted), lease: None }).await;
    berth.apply(cluster("a")).await;
    let all_tls =
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'berth'";
    assert!(sqlx::query_scalar::<_, bool>(all_tls).fetch_one(&mut postgres.store().connect().await).await.unwrap());

    let said = cli(&["serve", "--listen", "127.0.0.1:0", "--database-url", &url(&stranger)], "").await.refusal();
    assert!(said.contains("certificate"), "{said}");
}
