//! The Rust client, against real servers that die, freeze, and lose their answers.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use berth::{
    client::{Client, Error},
    messages::{self as pb, place_request::Workload, watch_decisions_response::Type},
};
use http_body::Body as _;
use tokio::net::TcpListener;
use tokio_stream::wrappers::TcpListenerStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Code, Status, body::Body, transport::ClientTlsConfig};
use tower::ServiceExt;

use crate::support::{Berth, Port, Signal, Store, Watcher, objects::*, patiently};

mod balancer;
mod newer;
mod released;
mod slow_link;
mod v1;

#[derive(Clone, Copy)]
enum Mishap {
    LoseAnswer,
    Delay(Duration),
    CutAfterOneMessage,
}

/// A client whose first call reaches the server, and whose answer then meets a mishap.
async fn unlucky_client(berth: &Berth, mishap: Mishap) -> (Client, AbortOnDropHandle<()>) {
    let (channel, pending) = (berth.channel(), Arc::new(Mutex::new(Some(mishap))));
    let relay = tower::service_fn(move |request: http::Request<Body>| {
        let (channel, mishap) = (channel.clone(), pending.lock().unwrap().take());
        async move {
            let mut answer = channel.oneshot(request).await?;
            match mishap {
                None => {}
                Some(Mishap::LoseAnswer) => answer = Status::unavailable("the answer was lost").into_http(),
                Some(Mishap::Delay(delay)) => tokio::time::sleep(delay).await,
                Some(Mishap::CutAfterOneMessage) => {
                    let frame = poll_fn(|context| Pin::new(answer.body_mut()).poll_frame(context)).await;
                    let bytes = frame.unwrap().unwrap().into_data().unwrap();
                    let length = u32::from_be_bytes(bytes[1..5].try_into().unwrap()) as usize;
                    *answer.body_mut() = Body::new(axum::body::Body::from(bytes.slice(..5 + length)));
                }
            }
            Ok::<_, tonic::transport::Error>(answer)
        }
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new([listener.local_addr().unwrap().to_string()]).unwrap();
    let serving = tonic::transport::Server::builder().serve_with_incoming(relay, TcpListenerStream::new(listener));
    (client, AbortOnDropHandle::new(tokio::spawn(async { serving.await.unwrap() })))
}

fn place(workload: Manifest) -> pb::PlaceRequest {
    pb::PlaceRequest { workload: Some(Workload::Manifest(workload.text())), ..Default::default() }
}

async fn workloads(client: &Client) -> Result<Vec<String>, Status> {
    let answer = patiently("a list", client.list_decisions(Default::default())).await?;
    Ok(answer.decisions.into_iter().map(|decision| decision.name).collect())
}

#[tokio::test]
async fn a_call_passes_over_a_dead_replica_and_a_frozen_one() {
    let (dead, frozen, alive) = (Port::reserve(), Berth::start().await, Berth::start().await);
    alive.place(placement("web")).await;
    frozen.signal(Signal::STOP);
    let client = Client::new([dead.address(), frozen.address(), alive.address()].map(|it| it.to_string())).unwrap();
    assert_eq!(workloads(&client).await.unwrap(), ["web"]);
}

#[tokio::test]
async fn a_call_gives_up_when_the_only_replica_is_frozen() {
    let berth = Berth::start().await;
    berth.signal(Signal::STOP);
    let status = workloads(&Client::new([berth.url()]).unwrap()).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    assert!(status.message().starts_with(&format!("cannot reach {}", berth.url())), "{status}");
}

#[tokio::test]
async fn a_slow_write_is_waited_for_longer_than_a_frozen_replica() {
    let berth = Berth::start().await;
    let (client, _relay) = unlucky_client(&berth, Mishap::Delay(Duration::from_secs(4))).await;
    let answer = client.apply(pb::ApplyRequest { manifest: cluster("a").text(), ..Default::default() }).await.unwrap();
    assert_eq!(answer.created, 1, "a second attempt would have found the cluster unchanged");
}

#[tokio::test]
async fn a_generated_name_is_placed_once_though_its_answer_is_lost() {
    let berth = Berth::start().await;
    let (client, _relay) = unlucky_client(&berth, Mishap::LoseAnswer).await;
    let job = || place(pod("").set("metadata.generateName", "job-"));
    let first = client.place(job()).await.unwrap().decision.unwrap().name;
    assert_eq!(workloads(&client).await.unwrap(), [first]);

    client.place(job()).await.unwrap();
    assert_eq!(workloads(&client).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_conditional_write_is_not_said_to_conflict_with_itself() {
    let berth = Berth::start().await;
    let (client, _relay) = unlucky_client(&berth, Mishap::LoseAnswer).await;
    let create = |count| pb::PlaceRequest { expected_revision: Some(0), ..place(placement("web").count(count)) };
    let status = client.place(create(1)).await.unwrap_err();
    assert_eq!((status.code(), status.message().contains("may have landed")), (Code::Unavailable, true), "{status}");
    assert_eq!(workloads(&client).await.unwrap(), ["web"]);

    assert_eq!(client.place(create(2)).await.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn a_store_that_lacks_what_the_client_wrote_is_reported_once() {
    let (mut first, behind) = (Berth::start().await, Berth::start().await);
    let client = Client::new([first.url(), behind.url()]).unwrap();
    client.place(place(placement("web"))).await.unwrap();
    first.kill();
    assert_eq!(workloads(&client).await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(workloads(&client).await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_watch_moves_to_another_replica_and_misses_nothing() {
    let Some(store) = Store::postgres() else { return };
    let (first, second) = (Berth::on(&store).await, Berth::on(&store).await);
    first.place(placement("web")).await;
    let mut watcher = Watcher::open(&Client::new([first.url(), second.url()]).unwrap(), Default::default()).await;
    first.signal(Signal::STOP);
    for name in ["a", "b", "c"] {
        second.apply(cluster(name)).await;
    }
    for name in ["a", "b", "c"] {
        assert_eq!(watcher.change().await.added, [name]);
    }
}

#[tokio::test]
async fn a_watch_leaves_a_replica_that_is_cut_off_from_its_store() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let (one, two) = tokio::join!(Berth::on(&proxied), Berth::on(&store));
    let mut watcher = Watcher::open(&Client::new([one.url(), two.url()]).unwrap(), Default::default()).await;
    proxy.black_hole();
    two.apply([cluster("a"), placement("web")]).await;
    assert_eq!(watcher.change().await.added, ["a"]);
}

#[tokio::test]
async fn a_snapshot_that_is_cut_off_is_handed_out_once() {
    let berth = Berth::start().await;
    berth.apply([placement("a"), placement("b")]).await;
    let (client, _relay) = unlucky_client(&berth, Mishap::CutAfterOneMessage).await;
    let (interrupted, interruptions) = std::sync::mpsc::channel();
    let mut watch = client.watch_reporting(Default::default(), move |status| interrupted.send(status.code()).unwrap());
    for expected in [Type::Snapshot, Type::Snapshot, Type::Synced] {
        assert_eq!(patiently("an event", watch.next()).await.unwrap().r#type(), expected);
    }
    assert_eq!(Vec::from_iter(interruptions.try_iter()), [Code::Unavailable]);
}

#[tokio::test]
async fn a_watch_ends_rather_than_go_on_from_another_store() {
    let (mut first, other) = (Berth::start().await, Berth::start().await);
    first.place(placement("web")).await;
    let mut watcher = Watcher::open(&Client::new([first.url(), other.url()]).unwrap(), Default::default()).await;
    first.kill();
    let status = loop {
        match watcher.next().await {
            Ok(event) => assert_eq!(event.r#type(), Type::Bookmark),
            Err(status) => break status,
        }
    };
    assert_eq!((status.code(), status.message().contains("cursor")), (Code::FailedPrecondition, true), "{status}");
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_the_first_call() {
    for address in ["", "127.0.0.1:port", "127.0.0.1:99999", "ftp://127.0.0.1:1", "http://127.0.0.1:1/path"] {
        assert!(matches!(Client::new([address]), Err(Error::Address(_))), "{address}");
    }
    assert!(matches!(Client::new([""; 0]), Err(Error::NoAddress)));
    let builder = || Client::builder(["http://127.0.0.1:1"]);
    assert!(matches!(builder().tls(ClientTlsConfig::new()).build(), Err(Error::Plaintext(_))));
    assert!(matches!(builder().token("two\nlines").build(), Err(Error::Token)));
    assert!(!format!("{:?}", builder().token("secret").build().unwrap()).contains("secret"));
}
