//! The processes under test, and what lies between them.

use std::time::Duration;

use futures_util::future::join_all;

use crate::{
    balancer::Balancer,
    database::Database,
    support::{Berth, Proxy, Store},
};

pub const REPLICAS: usize = 3;
/// A client calls an endpoint: a replica, by its number, or the balancer, by this one.
pub const BALANCER: usize = REPLICAS;
pub const ENDPOINTS: usize = REPLICAS + 1;
/// Short, so that the log is pruned all through the run, but longer than any fault.
pub const RETENTION: Duration = Duration::from_secs(15);

pub struct Site {
    pub balancer: Balancer,
    pub replicas: Vec<Replica>,
    pub database: Database,
}

pub struct Replica {
    pub berth: Berth,
    /// They stand between it and each Postgres server.
    proxies: Vec<Proxy>,
}

impl Site {
    /// The replicas start together, on an empty database.
    pub async fn start() -> Option<Self> {
        let database = Database::start().await?;
        let replicas = join_all((0..REPLICAS).map(|index| Replica::start(&database, index))).await;
        let balancer = Balancer::over(replicas.iter().map(|replica| &replica.berth)).await;
        Some(Self { balancer, replicas, database })
    }

    /// The one between this replica and the primary.
    pub fn proxy(&self, replica: usize) -> &Proxy {
        &self.replicas[replica].proxies[self.database.primary]
    }

    /// Of each endpoint.
    pub fn urls(&self) -> Vec<String> {
        self.replicas.iter().map(|replica| replica.berth.url()).chain([self.balancer.url()]).collect()
    }
}

impl Replica {
    /// It is given both servers, and must find the primary by itself.
    async fn start(database: &Database, index: usize) -> Self {
        let proxies = join_all(database.servers.iter().map(|server| Proxy::to(server.address()))).await;
        let hosts: Vec<_> = proxies.iter().map(|proxy| proxy.address().to_string()).collect();
        // The proxies read the traffic to find commits.
        let options = format!("target_session_attrs=read-write&sslmode=disable&application_name=replica-{index}");
        let url = format!("postgres://postgres@{}/postgres?{options}", hosts.join(","));
        let retention = format!("{}s", RETENTION.as_secs());
        let berth = Berth::with(&Store::Postgres { url, lease: None }, &["--retention", &retention], &[]).await;
        Self { berth, proxies }
    }
}
