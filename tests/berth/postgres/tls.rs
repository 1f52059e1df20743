//! `sslmode` and the certificates, with psql as the reference.

use std::{fs, process::Command};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

use super::{at, create_app, execute, reconfigure, try_serve};
use crate::{
    support::{Berth, OwnPostgres, eventually, finish, objects::*, program},
    tls::{Authority, subject},
};

const ONLY_TLS: &str = "hostssl all app 127.0.0.1/32 trust";

fn for_loopback() -> CertificateParams {
    let mut server = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    server.distinguished_name = subject("server").distinguished_name;
    server
}

async fn start_with_tls(authority: &Authority) -> Option<(OwnPostgres, String)> {
    let mut postgres = OwnPostgres::start().await?;
    let url = create_app(&postgres).await;
    let (certificate, key) = authority.sign(&for_loopback());
    postgres.serve_tls(&certificate, &key).await;
    reconfigure(&mut postgres, ONLY_TLS, &[]).await;
    Some((postgres, url))
}

#[tokio::test]
async fn a_server_is_accepted_exactly_when_psql_accepts_it() {
    let Some(psql) = program("psql") else { return };
    let (signer, stranger) = (Authority::new(), Authority::new());
    let Some((postgres, url)) = start_with_tls(&signer).await else { return };
    let misnamed = format!("postgres://app@elsewhere.invalid:{}/app?hostaddr=127.0.0.1", postgres.address().port());
    let (right, wrong) = (signer.path("ca.pem"), stranger.path("ca.pem"));

    for (url, variable, is_accepted) in [
        (format!("{url}?sslmode=require"), None, true),
        (format!("{url}?sslmode=verify-full&sslrootcert={right}"), None, true),
        (format!("{url}?sslrootcert={right}"), None, true),
        (format!("{misnamed}&sslmode=verify-ca&sslrootcert={right}"), None, true),
        (format!("{misnamed}&sslmode=verify-full&sslrootcert={right}"), None, false),
        (format!("{url}?sslrootcert={wrong}"), None, false),
        (format!("{url}?sslmode=require&sslrootcert={wrong}"), None, false),
        (format!("{url}?sslmode=require"), Some(("PGSSLROOTCERT", wrong.as_str())), false),
        (format!("{url}?sslmode=verify-ca&sslrootcert={wrong}"), None, false),
        (format!("{url}?sslmode=verify-full&sslrootcert={wrong}"), None, false),
        (format!("{url}?sslmode=verify-ca"), None, false),
        (url.clone(), Some(("PGSSLMODE", "verify_full")), false),
        (format!("{url}?ssl_mode=verify-full"), None, false),
        (format!("{url}?channel_binding=require"), None, false),
    ] {
        // The system trusts the server's authority throughout, as it would a public one.
        let environment: Vec<_> = variable.into_iter().chain([("SSL_CERT_FILE", right.as_str())]).collect();
        let mut reference = Command::new(&psql);
        reference.args(["-Xw", &url]).envs(environment.iter().copied());
        assert_eq!(finish(reference, "").await.code == 0, is_accepted, "psql {url} {variable:?}");
        let outcome = try_serve(&url, &environment).await;
        assert_eq!(outcome.is_ok(), is_accepted, "{url} {variable:?}: {outcome:?}");
    }

    // Only later versions of psql know this one.
    for (system_roots, is_accepted) in [(&right, true), (&wrong, false)] {
        let outcome = try_serve(&url, &[("PGSSLROOTCERT", "system"), ("SSL_CERT_FILE", system_roots)]).await;
        assert_eq!(outcome.is_ok(), is_accepted, "{outcome:?}");
    }
}

#[tokio::test]
async fn a_server_without_tls_is_used_only_if_the_mode_allows_it() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let authority = Authority::new();
    let url = format!("{}?sslrootcert={}", postgres.store().url(), authority.path("ca.pem"));
    try_serve(&url, &[]).await.unwrap();
    let said = try_serve(&format!("{url}&sslmode=require"), &[]).await.unwrap_err();
    assert!(said.contains("server does not support TLS"), "{said}");
}

#[tokio::test]
async fn the_certificates_of_the_postgres_manual_work_or_their_refusal_says_what_to_do() {
    let files = Authority::new();
    let Some((mut postgres, url)) = start_with_tls(&files).await else { return };
    let (key, root) = (KeyPair::generate().unwrap(), files.path("root.pem"));
    let pinned = format!("{url}?sslmode=verify-full&sslrootcert={root}");
    let mut self_signed = for_loopback();
    self_signed.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let mut expired = self_signed.clone();
    expired.not_after = date_time_ymd(2001, 1, 1);

    // rcgen makes only version 3, which the certificate states as 2.
    let mut old = subject("127.0.0.1").self_signed(&key).unwrap().der().to_vec();
    let version = old.windows(5).position(|bytes| bytes == [0xa0, 3, 2, 1, 2]).unwrap();
    old[version + 4] = 0;
    let encode = sqlx::query_scalar::<_, String>("SELECT encode($1, 'base64')").bind(old);
    let old = encode.fetch_one(&mut postgres.store().connect().await).await.unwrap();
    let old = format!("-----BEGIN CERTIFICATE-----\n{old}\n-----END CERTIFICATE-----\n");

    let pem = |certificate: &CertificateParams| certificate.self_signed(&key).unwrap().pem();
    for (certificate, url, refusal) in [
        (pem(&self_signed), &pinned, None),
        (pem(&self_signed), &format!("{url}?sslmode=verify-full"), Some("name that certificate in sslrootcert")),
        (pem(&expired), &pinned, Some("Expired")),
        (pem(&subject("127.0.0.1")), &pinned, Some("subjectAltName")),
        (old, &url, Some("X.509 version 1")),
    ] {
        fs::write(&root, &certificate).unwrap();
        reconfigure(&mut postgres, ONLY_TLS, &[("server.crt", &certificate), ("server.key", &key.serialize_pem())])
            .await;
        match (try_serve(url, &[("SSL_CERT_FILE", &files.path("ca.pem"))]).await, refusal) {
            (Ok(()), None) => {}
            (Err(said), Some(advice)) => assert!(said.contains(advice), "{url}: {said}"),
            (outcome, _) => panic!("{url}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn a_renewed_client_certificate_is_used_without_a_restart() {
    let signer = Authority::new();
    let Some((mut postgres, url)) = start_with_tls(&signer).await else { return };
    execute(&postgres.store(), "ALTER SYSTEM SET ssl_ca_file = 'clients.pem'").await;
    let (certificate, key) = (signer.path("app.pem"), signer.path("app.key"));
    let issue = |authority: &Authority| {
        let (new_certificate, new_key) = authority.sign(&subject("app"));
        fs::write(&certificate, new_certificate).unwrap();
        fs::write(&key, new_key).unwrap();
    };
    let mut trust_only = async |authority: &Authority| {
        let root = fs::read_to_string(authority.path("ca.pem")).unwrap();
        reconfigure(&mut postgres, "hostssl all app 127.0.0.1/32 cert", &[("clients.pem", &root)]).await;
    };
    let (old, new) = (Authority::new(), Authority::new());
    let unverified = format!("{url}?sslmode=require&sslcert={certificate}&sslkey={key}");
    let verified = format!("{unverified}&sslrootcert={}", signer.path("ca.pem"));

    issue(&old);
    trust_only(&old).await;
    let replicas = [Berth::on(&at(&unverified)).await, Berth::on(&at(&verified)).await];
    trust_only(&new).await;
    try_serve(&verified, &[]).await.unwrap_err();
    issue(&new);
    for replica in replicas {
        // Large enough to fill the sockets' buffers.
        let clusters = || (0..2000).map(|index| cluster(&format!("c{index}")).label("by", &replica.id().to_string()));
        eventually(async || replica.try_apply(clusters().collect::<Vec<_>>()).await.is_ok(), true).await;
    }
}
