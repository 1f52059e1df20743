//! A link so slow that a ping waits for seconds behind a large request.

use std::{io, net::SocketAddr, time::Duration};

use berth::v1::{ApplyRequest, Client};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tokio_util::task::AbortOnDropHandle;

use crate::support::{Berth, objects::*, patiently};

const BYTES_PER_SECOND: f64 = 256.0 * 1024.0;

/// Forwards one connection as a tunnel does: it takes whatever it is sent at once, and passes it on slowly.
async fn tunnel(listener: TcpListener, server: SocketAddr) -> io::Result<()> {
    let (mut from_client, mut to_client) = listener.accept().await?.0.into_split();
    let (mut from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
    let (queue, mut queued) = mpsc::unbounded_channel();
    let take = async move {
        let mut buffer = [0; 16 * 1024];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            queue.send(buffer[..length].to_vec()).unwrap();
        }
        io::Result::Ok(())
    };
    let pass_on = async {
        while let Some(bytes) = queued.recv().await {
            tokio::time::sleep(Duration::from_secs_f64(bytes.len() as f64 / BYTES_PER_SECOND)).await;
            to_server.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::try_join!(take, pass_on, tokio::io::copy(&mut from_server, &mut to_client)).map(drop)
}

#[tokio::test]
async fn a_large_request_on_a_slow_link_is_not_mistaken_for_a_frozen_replica() {
    let berth = Berth::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let _tunnel = AbortOnDropHandle::new(tokio::spawn(tunnel(listener, berth.address())));

    let client = Client::builder([address]).retry_for(Duration::ZERO).build().unwrap();
    let manifest = "# padding\n".repeat(100_000) + &cluster("a").text();
    let answer = patiently("the upload", client.apply(ApplyRequest::default().with_manifest(manifest))).await;
    assert_eq!(answer.unwrap().created, 1);
}
