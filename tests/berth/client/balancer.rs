//! One address in front of two replicas, with a load balancer that balances connections, as a Kubernetes Service does.

use std::{collections::HashMap, convert::Infallible, future::ready};

use berth::v1::{Client, WatchDecisionsRequest, WatchDecisionsResponse, watch_decisions_response::Type};
use futures_util::{StreamExt, stream};
use prost::Message;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status, body::Body, transport::Server};
use tonic_types::{ErrorDetails, StatusExt};

use crate::support::{Berth, objects::*, patiently};

/// Gives the first connection to a stale replica, and the second to `healthy`.
///
/// The stale replica is a stand-in that never closes its connection, so that only the client can leave it.
async fn balancer(
    healthy: &Berth,
    stale_answer: impl Fn() -> http::Response<Body> + Clone + Send + Sync + 'static,
) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let healthy = healthy.address();
    let stale = tower::service_fn(move |_: http::Request<Body>| ready(Ok::<_, Infallible>(stale_answer())));
    let task = tokio::spawn(async move {
        let first = listener.accept().await.map(|(connection, _)| connection);
        let incoming = stream::iter([first]).chain(stream::pending());
        let forward = async {
            let (mut second, _) = listener.accept().await.unwrap();
            copy_bidirectional(&mut second, &mut TcpStream::connect(healthy).await.unwrap()).await
        };
        let _ = tokio::join!(Server::builder().serve_with_incoming(stale, incoming), forward);
    });
    (address, AbortOnDropHandle::new(task))
}

fn store_unavailable() -> http::Response<Body> {
    let details = ErrorDetails::with_error_info("STORE_UNAVAILABLE", "berth", HashMap::new());
    Status::with_error_details(Code::Unavailable, "the store cannot be reached", details).into_http()
}

#[tokio::test]
async fn a_heartbeat_reconnects_to_leave_a_stale_replica() {
    let berth = Berth::start().await;
    berth.apply(cluster("a")).await;
    let (address, _balancer) = balancer(&berth, store_unavailable).await;
    let output = crate::support::cli(&["heartbeat", "cluster", "a", "--server", &address], "").await;
    assert_eq!(output.success(), "1 cluster heard\n");
}

#[tokio::test]
async fn a_watch_reconnects_when_a_stale_replica_refuses_it() {
    let berth = Berth::start().await;
    let (address, _balancer) = balancer(&berth, store_unavailable).await;
    let mut watch = Client::new([address]).unwrap().watch(WatchDecisionsRequest::default());
    assert_eq!(patiently("the marker", watch.next()).await.unwrap().r#type(), Type::Synced);
}

#[tokio::test]
async fn a_watch_reconnects_after_a_stale_bookmark_and_misses_nothing() {
    let berth = Berth::start().await;
    let cursor = berth.watch().await.cursor;
    berth.apply([cluster("a"), placement("web")]).await;

    let bookmark = WatchDecisionsResponse::default().with_type(Type::Bookmark).with_cursor(&cursor).with_stale(true);
    let length = u32::try_from(bookmark.encoded_len()).unwrap();
    let framed = [&[0][..], &length.to_be_bytes(), &bookmark.encode_to_vec()].concat();
    let stays_open = move || {
        let frames = stream::iter([Ok::<_, Infallible>(framed.clone())]).chain(stream::pending());
        http::Response::new(Body::new(axum::body::Body::from_stream(frames)))
    };
    let (address, _balancer) = balancer(&berth, stays_open).await;

    let (interrupted, interruptions) = std::sync::mpsc::channel();
    let request = WatchDecisionsRequest::default().with_cursor(cursor);
    let report = move |status: &Status| interrupted.send(status.code()).unwrap();
    let mut watch = Client::new([address]).unwrap().watch_reporting(request, report);
    let first_change = async {
        loop {
            let event = watch.next().await.unwrap();
            if event.r#type() == Type::Changed {
                return event;
            }
        }
    };
    assert_eq!(patiently("the change", first_change).await.added, ["a"]);
    assert_eq!(Vec::from_iter(interruptions.try_iter()), [Code::Unavailable], "one outage is reported once");
}
