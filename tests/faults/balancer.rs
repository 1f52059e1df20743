//! A load balancer that works as a Kubernetes Service does. It gives each new connection to a replica that passes its
//! readiness probe, and leaves it there whatever the probe says later.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use rand::seq::IteratorRandom;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::support::Berth;

const PROBE_PERIOD: Duration = Duration::from_millis(100);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Balancer {
    address: SocketAddr,
    routes: Arc<Routes>,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Routes {
    backends: Vec<Arc<Backend>>,
    pinned: Mutex<Option<usize>>,
    cut: Notify,
}

struct Backend {
    address: SocketAddr,
    is_ready: AtomicBool,
}

impl Balancer {
    pub async fn over(replicas: impl Iterator<Item = &Berth>) -> Self {
        let mut routes = Routes::default();
        let mut tasks = JoinSet::new();
        for berth in replicas {
            let backend = Arc::new(Backend { address: berth.address(), is_ready: AtomicBool::new(true) });
            tasks.spawn(probe(backend.clone(), berth.channel()));
            routes.backends.push(backend);
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let routes = Arc::new(routes);
        tasks.spawn(accept(listener, routes.clone()));
        Self { address, routes, _tasks: tasks }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Closes the open connections. New ones work.
    pub fn cut(&self) {
        self.routes.cut.notify_waiters();
    }

    /// Moves every client to this replica.
    pub fn pin(&self, replica: usize) {
        *self.routes.pinned.lock().unwrap() = Some(replica);
        self.cut();
    }

    /// The open connections stay where they are.
    pub fn unpin(&self) {
        *self.routes.pinned.lock().unwrap() = None;
    }
}

impl Routes {
    fn choose(&self) -> Option<SocketAddr> {
        let backend = match *self.pinned.lock().unwrap() {
            Some(replica) => &self.backends[replica],
            None => self.backends.iter().filter(|backend| backend.is_ready.load(Relaxed)).choose(&mut rand::rng())?,
        };
        Some(backend.address)
    }
}

async fn probe(backend: Arc<Backend>, channel: Channel) {
    let mut health = HealthClient::new(channel);
    loop {
        let answer = timeout(PROBE_TIMEOUT, health.check(HealthCheckRequest::default())).await;
        let is_ready = matches!(answer, Ok(Ok(answer)) if answer.get_ref().status() == ServingStatus::Serving);
        backend.is_ready.store(is_ready, Relaxed);
        sleep(PROBE_PERIOD).await;
    }
}

async fn accept(listener: TcpListener, routes: Arc<Routes>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                connections.spawn(relay(accepted.unwrap().0, routes.clone()));
            }
            Some(_) = connections.join_next() => {}
        }
    }
}

/// With no replica ready, the connection is closed.
async fn relay(mut client: TcpStream, routes: Arc<Routes>) -> io::Result<()> {
    let cut = routes.cut.notified();
    let Some(backend) = routes.choose() else { return Ok(()) };
    let mut server = TcpStream::connect(backend).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        () = cut => Ok(()),
        copied = copy_bidirectional(&mut client, &mut server) => copied.map(drop),
    }
}
