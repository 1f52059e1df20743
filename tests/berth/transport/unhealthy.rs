//! A replica that is stale or cannot write says so, and sends its connections elsewhere.

use std::net::SocketAddr;

use berth::{client::Client, messages as pb, services::fleet_service_client::FleetServiceClient};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::{
    support::{Berth, Kind, Store, Watcher, eventually, objects::*},
    telemetry::metrics::Scraped,
};

/// Balances connections and not calls, as a Kubernetes Service does. It runs until the test's runtime ends.
struct Balancer {
    url: String,
    /// Where new connections go.
    backend: watch::Sender<SocketAddr>,
    connections: watch::Receiver<usize>,
}

impl Balancer {
    async fn to(berth: &Berth) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (backend, current) = watch::channel(berth.address());
        let (counter, connections) = watch::channel(0);
        tokio::spawn(async move {
            loop {
                let (mut caller, _) = listener.accept().await.unwrap();
                let address = *current.borrow();
                counter.send_modify(|count| *count += 1);
                tokio::spawn(
                    async move { copy_bidirectional(&mut caller, &mut TcpStream::connect(address).await?).await },
                );
            }
        });
        Self { url, backend, connections }
    }

    fn channel(&self) -> Channel {
        Channel::from_shared(self.url.clone()).unwrap().connect_lazy()
    }

    fn connections(&self) -> usize {
        *self.connections.borrow()
    }
}

/// `None` if the call failed, as one that meets a GOAWAY may.
async fn health(channel: &Channel) -> Option<ServingStatus> {
    let answer = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
    answer.ok().map(|answer| answer.get_ref().status())
}

#[tokio::test]
async fn an_agent_and_a_watch_behind_a_balancer_leave_a_stale_replica() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let (cut_off, healthy) = tokio::join!(Berth::on(&proxied), Berth::on(&store));
    healthy.apply(cluster("a")).await;
    let balancer = Balancer::to(&cut_off).await;
    let mut agent = FleetServiceClient::new(balancer.channel());
    let heartbeat = || pb::HeartbeatRequest { clusters: vec!["a".into()], nodes: vec![] };
    agent.heartbeat(heartbeat()).await.unwrap();
    let mut watcher = Watcher::open(&Client::new([balancer.url.clone()]).unwrap(), Default::default()).await;

    balancer.backend.send_replace(healthy.address());
    drop(proxy);
    eventually(async || agent.heartbeat(heartbeat()).await.is_ok() && balancer.connections() > 2, true).await;
    healthy.apply(placement("web")).await;
    assert_eq!(watcher.change().await.added, ["a"]);
}

#[tokio::test]
async fn a_stale_replica_goes_on_answering_a_caller_that_has_nowhere_else_to_go() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    berth.apply(cluster("a")).await;
    let balancer = Balancer::to(&berth).await;
    let client = Client::new([balancer.url.clone()]).unwrap();

    drop(proxy);
    let clusters = || pb::ListRequest { kind: Kind::ManagedCluster.into(), ..Default::default() };
    let is_stale_after_two_reconnections = async || {
        let answer = client.list(clusters()).await.unwrap();
        assert_eq!(answer.objects.len(), 1);
        answer.stale && balancer.connections() >= 3
    };
    eventually(is_stale_after_two_reconnections, true).await;
}

#[tokio::test]
async fn a_replica_that_cannot_write_says_so_in_health_and_metrics_and_sends_its_connections_away() {
    const LOCK_HELD: &str = r#"berth_replica_write_fault{cause="lock_held"}"#;
    let Some(store) = Store::postgres() else { return };
    let server = Scraped::start(&store, &[]).await;
    let balancer = Balancer::to(&server.berth).await;
    let channel = balancer.channel();
    assert_eq!(health(&channel).await, Some(ServingStatus::Serving));
    server.reaches(LOCK_HELD, 0.0).await;

    let mut holder = store.connect().await;
    sqlx::raw_sql("BEGIN; SELECT FROM head FOR UPDATE").execute(&mut holder).await.unwrap();
    let meanwhile = async {
        server.reaches(LOCK_HELD, 1.0).await;
        eventually(async || health(&channel).await, Some(ServingStatus::NotServing)).await;
        eventually(async || health(&channel).await.is_some() && balancer.connections() > 1, true).await;
        sqlx::raw_sql("ROLLBACK").execute(&mut holder).await.unwrap();
    };
    // The write is only there to meet the lock.
    drop(tokio::join!(server.berth.try_apply(cluster("a")), meanwhile));

    server.reaches(LOCK_HELD, 0.0).await;
    eventually(async || health(&channel).await, Some(ServingStatus::Serving)).await;
}
