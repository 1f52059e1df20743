//! The processes under test, and what Postgres can tell of them.

use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use sqlx::{Connection, PgConnection};

use crate::{
    history::Mark,
    support::{Berth, OwnPostgres, Proxy, Store},
};

pub const REPLICAS: usize = 3;
/// Short, so that the log is pruned all through the run, but longer than any fault.
pub const RETENTION: Duration = Duration::from_secs(15);

pub struct Site {
    pub replicas: Vec<Replica>,
    pub postgres: OwnPostgres,
}

pub struct Replica {
    pub berth: Berth,
    /// Stands between it and Postgres.
    pub proxy: Proxy,
}

impl Site {
    /// The replicas start together, on an empty database.
    pub async fn start() -> Option<Self> {
        let postgres = OwnPostgres::start().await?;
        let store = postgres.store();
        let replicas = join_all((0..REPLICAS).map(|index| Replica::start(&store, index))).await;
        Some(Self { replicas, postgres })
    }

    /// Restores a dump under the running replicas. Gives its revision, and a time when nobody could write.
    pub async fn restore(&self, dump: &str) -> Mark {
        // Replicas do not write while this index is missing, and it is the last thing that a dump makes.
        let index = "CREATE INDEX events_by_workload";
        let probe = "SELECT revision, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint FROM public.head;";
        let rows = self.postgres.restore(&dump.replace(index, &format!("{probe}\n{index}"))).await;
        let (revision, micros) = rows.trim().split_once('|').unwrap();
        Mark { revision: revision.parse().unwrap(), time: UNIX_EPOCH + Duration::from_micros(micros.parse().unwrap()) }
    }

    pub fn urls(&self) -> Vec<String> {
        self.replicas.iter().map(|replica| replica.berth.url()).collect()
    }
}

impl Replica {
    async fn start(store: &Store, index: usize) -> Self {
        let (store, proxy) = store.proxied().await;
        let store = Store::Postgres { url: format!("{}&application_name=replica-{index}", store.url()), lease: None };
        let berth = Berth::with(&store, &["--retention", &format!("{}s", RETENTION.as_secs())], &[]).await;
        Self { berth, proxy }
    }
}

/// A superuser's session, which no proxy disturbs.
pub struct Console(PgConnection);

impl Console {
    pub async fn open(store: &Store) -> sqlx::Result<Self> {
        PgConnection::connect(store.url()).await.map(Self)
    }

    /// Whether the replica has locked the head, and Postgres waits for its next statement.
    pub async fn holds_lock(&mut self, replica: usize) -> bool {
        let query = "SELECT count(*) > 0 FROM pg_stat_activity JOIN head ON head.xmax = backend_xid
                     WHERE application_name = 'replica-' || $1 AND state = 'idle in transaction'";
        sqlx::query_scalar(query).bind(replica.to_string()).fetch_one(&mut self.0).await.unwrap()
    }

    /// Ends the replicas' sessions whose last statement is like this pattern, and says how many there were.
    pub async fn terminate(&mut self, statement: &str) -> usize {
        let query = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                     WHERE application_name LIKE 'replica-%' AND query LIKE $1";
        sqlx::query(query).bind(statement).fetch_all(&mut self.0).await.unwrap().len()
    }

    pub async fn oldest_revision(&mut self) -> sqlx::Result<u64> {
        let query = "SELECT coalesce(min(revision), (SELECT revision FROM head)) FROM events";
        Ok(sqlx::query_scalar::<_, i64>(query).fetch_one(&mut self.0).await? as u64)
    }
}
