use std::{
    net::SocketAddr,
    process::{Command, Stdio},
};

use berth::{
    messages as pb,
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
};
use futures_util::future::join_all;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use tonic::transport::Channel;

use crate::{
    access::applying,
    support::{Process, Store, eventually, objects::*, patiently},
    telemetry::metrics::Scraped,
    tls::Authority,
};

/// HTTP/2's preface, and an empty SETTINGS frame.
const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

async fn connect_and_send(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

/// Opens connections that then lie idle, and returns those that the server greeted instead of closing.
async fn idle_connections(address: SocketAddr, count: usize) -> Vec<TcpStream> {
    let mut open = Vec::new();
    for _ in 0..count {
        let mut stream = connect_and_send(address, GREETING).await;
        if patiently("a greeting or a hang-up", stream.read_u8()).await.is_ok() {
            open.push(stream);
        }
    }
    open
}

async fn serve_under_ulimit(flags: &str, store: &Store) -> (Process, SocketAddr) {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().arg("-c").arg(format!(r#"ulimit {flags} && exec "$0" "$@""#)).arg(env!("CARGO_BIN_EXE_berth"));
    shell.args(["serve", "--listen", "127.0.0.1:0"]).args(store.args()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut process = Process::spawn(&mut shell);
    let mut lines = BufReader::new(process.stdout()).lines();
    let line = patiently("the server to start", lines.next_line()).await.unwrap().unwrap();
    (process, line.strip_prefix("berth: listening on ").unwrap().parse().unwrap())
}

fn channel(address: SocketAddr) -> Channel {
    Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_shuts_nobody_out() {
    let store = Store::sqlite();
    let (_server, address) = serve_under_ulimit("-S -n 64", &store).await;
    let idle = idle_connections(address, 100).await;
    assert_eq!(idle.len(), 100);
    FleetServiceClient::new(channel(address)).apply(applying(cluster("a"))).await.unwrap();
}

#[tokio::test]
async fn callers_cannot_take_the_file_descriptors_that_the_store_needs() {
    let Some(store) = Store::postgres() else { return };
    let (_server, address) = serve_under_ulimit("-n 100", &store).await;
    let connected = channel(address);
    let mut fleet = FleetServiceClient::new(connected.clone());
    fleet.apply(applying(placement("web"))).await.unwrap();
    let idle = idle_connections(address, 120).await;
    assert_eq!(idle.len(), 49);

    // Together, these need more connections to Postgres than are open.
    let history =
        async |channel| SchedulerServiceClient::new(channel).list_history(pb::ListHistoryRequest::default()).await;
    for answer in join_all(vec![connected; 8].into_iter().map(history)).await {
        assert_eq!(answer.unwrap().into_inner().changes.len(), 1);
    }
    fleet.apply(applying(cluster("a"))).await.unwrap();

    drop(idle);
    eventually(async || idle_connections(address, 1).await.len(), 1).await;
}

#[tokio::test]
async fn a_connection_that_never_finishes_its_handshake_is_dropped_and_an_idle_one_is_kept() {
    let (server, authority) = (Scraped::start(&Store::sqlite(), &[]).await, Authority::new());
    let over_tls = authority.serve(&[]).await;
    let mut scheduler = SchedulerServiceClient::new(server.berth.channel());
    let mut watch = scheduler.watch_decisions(pb::WatchDecisionsRequest::default()).await.unwrap().into_inner();

    let silent = [
        ("no preface", server.berth.address(), &[][..]),
        ("half a preface", server.berth.address(), &GREETING[..12]),
        ("no TLS handshake", over_tls.address(), &[]),
        ("half a request for metrics", server.port.address(), b"GET /met"),
    ];
    join_all(silent.map(async |(what, address, sent)| {
        let mut stream = connect_and_send(address, sent).await;
        patiently(&format!("a hang-up after {what}"), stream.read_to_end(&mut Vec::new())).await.unwrap();
    }))
    .await;

    server.berth.apply(placement("web")).await;
    while patiently("the watch", watch.message()).await.unwrap().unwrap().decision.is_none() {}
}
