//! Malformed, oversized and cross-site requests.

use http::Method;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{END, JSON, PROTO, Reply, STREAM_JSON, STREAM_PROTO, Web, enveloped};
use crate::support::{Store, patiently};

const PLACE: &str = "/berth.v1.SchedulerService/Place";
const WATCH: &str = "/berth.v1.SchedulerService/WatchDecisions";
const ARGO: &str = "/api/v1/getparams.execute";
const WORKLOAD: &[u8] = br#"{"placement": {"metadata": {"name": "web"}}}"#;

async fn assert_refused(reply: Reply, status: u16, words: &str) {
    let (got, error) = (reply.status, reply.json().await);
    assert!(got == status && error["message"].as_str().unwrap().contains(words), "{words}: {got} {error}");
}

async fn place_with(web: &Web, headers: &[(&str, &str)]) -> Reply {
    web.send(Method::POST, PLACE, &[&[("content-type", JSON)], headers].concat(), WORKLOAD.into()).await
}

async fn has_no_workload(web: &Web) -> bool {
    web.client().list_decisions(Default::default()).await.unwrap().decisions.is_empty()
}

#[tokio::test]
async fn a_malformed_request_is_told_its_fault() {
    let web = Web::start().await;
    let deep = format!(r#"{{"placement": {}"#, "[".repeat(100_000));
    for (path, content_type, body, status, words) in [
        (PLACE, JSON, &b""[..], 400, "not a valid PlaceRequest"),
        (PLACE, JSON, b"{", 400, "line 1 column 1"),
        (PLACE, JSON, b"{} {}", 400, "trailing characters"),
        (PLACE, JSON, br#"{"dryrun": true}"#, 400, "unrecognized field name 'dryrun'"),
        (PLACE, JSON, b"{\"reason\": \"\xff\"}", 400, "the body"),
        (PLACE, JSON, deep.as_bytes(), 400, "not a valid PlaceRequest"),
        (PLACE, PROTO, b"\xff\xff", 400, "failed to decode"),
        (PLACE, STREAM_JSON, WORKLOAD, 415, "application/json or application/proto"),
        (WATCH, JSON, b"{}", 415, "this is a stream"),
        ("/berth.v1.SchedulerService/Plaice", JSON, b"{}", 404, "no such method"),
        (ARGO, JSON, b"{}", 400, "missing field `input`"),
    ] {
        assert_refused(web.post(path, content_type, body).await, status, words).await;
    }
    assert_refused(place_with(&web, &[("content-encoding", "br")]).await, 501, "identity").await;
    assert_refused(place_with(&web, &[("connect-timeout-ms", "soon")]).await, 400, "Connect-Timeout-Ms").await;
    assert_refused(web.send(Method::GET, "/../Cargo.toml", &[], vec![]).await, 404, "no such page").await;
    assert!(has_no_workload(&web).await);
}

#[tokio::test]
async fn a_stream_is_refused_in_its_last_envelope() {
    let web = Web::start().await;
    for (content_type, body) in [
        (STREAM_JSON, b"{}".to_vec()),
        (STREAM_JSON, [enveloped("{}"), enveloped("{}")].concat()),
        (STREAM_JSON, enveloped(r#"{"cursor": "nonsense"}"#)),
        (STREAM_PROTO, enveloped(b"\xff\xff")),
        (STREAM_PROTO, vec![0, 255, 255, 255, 255]),
    ] {
        let (flag, end) = web.post(WATCH, content_type, body.clone()).await.json_envelope().await;
        assert_eq!((flag, &end["error"]["code"]), (END, &json!("invalid_argument")), "{body:?}: {end}");
    }
}

#[tokio::test]
async fn an_oversized_request_is_refused_whether_or_not_its_sender_waits() {
    const MIB: usize = 1 << 20;
    let web = Web::start().await;
    for (path, content_type, declared, sent, words) in [
        (PLACE, JSON, 9 * MIB, 0, "at most 8 MiB"),
        (PLACE, PROTO, 1024 * MIB, 0, "at most"),
        (PLACE, JSON, 32 * MIB, 32 * MIB, "at most 8 MiB"),
        (ARGO, JSON, 32 * MIB, 32 * MIB, "at most 16 KiB"),
    ] {
        let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n");
        let request = format!("{head}Content-Length: {declared}\r\n\r\n{}", " ".repeat(sent));
        let mut socket = TcpStream::connect(web.port.address()).await.unwrap();
        patiently("the upload", socket.write_all(request.as_bytes())).await.unwrap();
        let mut answer = Vec::new();
        while !answer.ends_with(b"]}") {
            assert_ne!(patiently("the refusal", socket.read_buf(&mut answer)).await.unwrap(), 0);
        }
        let answer = String::from_utf8(answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 400") && answer.contains(words), "{answer}");
    }
}

#[tokio::test]
async fn another_sites_page_can_neither_write_nor_read() {
    let web = Web::with(&Store::sqlite(), &["--http-host", "berth.example"], &[]).await;
    let rebound = [("host", "other.example"), ("origin", "http://other.example")];
    for (headers, status, words) in [
        (&[("origin", "https://other.example")][..], 403, "Origin"),
        (&[("origin", "null")], 403, "Origin"),
        (&rebound, 403, "--http-host"),
        (&[("content-type", "text/plain")], 415, "Content-Type"),
        (&[("content-type", "text/plain; application/json")], 415, "Content-Type"),
        (&[("content-type", "application/x-www-form-urlencoded")], 415, "Content-Type"),
        (&[("content-type", "multipart/form-data")], 415, "Content-Type"),
    ] {
        assert_refused(place_with(&web, headers).await, status, words).await;
    }
    assert_refused(web.send(Method::GET, "/", &rebound[..1], vec![]).await, 403, "--http-host").await;
    assert_refused(web.send(Method::GET, PLACE, &[], vec![]).await, 405, "POST").await;
    let preflight = web.send(Method::OPTIONS, PLACE, &[("origin", "https://other.example")], vec![]).await;
    assert!(preflight.status == 403 && !preflight.headers.contains_key("access-control-allow-origin"));
    assert!(has_no_workload(&web).await);

    let own = format!("http://{}", web.port.address());
    for headers in [&[("origin", &*own)][..], &[("host", "berth.example"), ("origin", "https://berth.example")]] {
        assert_eq!(place_with(&web, headers).await.status, 200, "{headers:?}");
    }
}

#[tokio::test]
async fn pages_and_errors_alike_forbid_foreign_scripts_and_frames() {
    let web = Web::start().await;
    for (path, status) in [("/", 200), ("/absent", 404)] {
        let reply = web.send(Method::GET, path, &[], vec![]).await;
        let policy = reply.headers["content-security-policy"].to_str().unwrap();
        assert!(
            ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"].iter().all(|it| policy.contains(it))
        );
        assert_eq!((reply.status, reply.headers["x-content-type-options"].to_str().unwrap()), (status, "nosniff"));
    }
}
