//! A Postgres primary with a synchronous standby, and what a superuser can see and do there.

use std::time::{Duration, UNIX_EPOCH};

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::{
    history::Mark,
    support::{OwnPostgres, Proxy, Store, eventually},
};

/// A standby inherits them with its data, so one that is promoted commits nothing until it has a standby in turn.
const SETTINGS: [&str; 4] = [
    // The name under which a standby connects.
    "cluster_name = standby",
    "synchronous_standby_names = standby",
    "wal_keep_size = '128MB'",
    "wal_retrieve_retry_interval = '20ms'",
];

/// Two servers on fixed ports, which change places at each failover.
pub struct Database {
    pub servers: [OwnPostgres; 2],
    /// The way to each server for its standby.
    links: [Proxy; 2],
    pub primary: usize,
}

impl Database {
    pub async fn start() -> Option<Self> {
        let first = OwnPostgres::start().await?;
        let mut console = Console::open(&first.store()).await.unwrap();
        for setting in SETTINGS {
            console.run(format!("ALTER SYSTEM SET {setting}")).await;
        }
        console.run("SELECT pg_reload_conf()".into()).await;

        let to_first = Proxy::to(first.address()).await;
        let second = OwnPostgres::standby_of(to_first.address()).await?;
        let links = [to_first, Proxy::to(second.address()).await];
        let database = Self { servers: [first, second], links, primary: 0 };
        database.await_standby().await;
        Some(database)
    }

    pub fn primary(&self) -> &OwnPostgres {
        &self.servers[self.primary]
    }

    pub fn primary_mut(&mut self) -> &mut OwnPostgres {
        &mut self.servers[self.primary]
    }

    /// What the standby streams through.
    pub fn replication(&self) -> &Proxy {
        &self.links[self.primary]
    }

    pub async fn console(&self) -> Console {
        Console::open(&self.primary().store()).await.unwrap()
    }

    /// Waits until the standby is synchronous, and has all that the primary has now.
    ///
    /// A commit whose wait was cut short by an earlier fault shows on the primary alone. No failover tool can help
    /// that, so none must come before this.
    pub async fn await_standby(&self) {
        let Console(mut session) = self.console().await;
        let written: String =
            sqlx::query_scalar("SELECT pg_current_wal_flush_lsn()::text").fetch_one(&mut session).await.unwrap();
        let query = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND flush_lsn >= $1::pg_lsn";
        let standbys =
            async || sqlx::query_scalar::<_, i64>(query).bind(&written).fetch_one(&mut session).await.unwrap();
        eventually(standbys, 1).await;
    }

    /// Crashes the primary. What was on its way to the standby never arrives.
    pub fn lose_primary(&mut self) {
        self.primary_mut().crash();
        self.replication().cut();
        self.replication().heal();
    }

    /// Promotes the standby, and makes the lost primary's port a new standby of it.
    pub async fn promote(&mut self) {
        let lost = self.primary;
        self.primary = 1 - lost;
        self.primary().promote().await;
        let source = self.replication().address();
        self.servers[lost].follow(source).await;
        self.await_standby().await;
    }

    /// Restores a dump under the running replicas. Gives its revision, and a time when nobody could write.
    pub async fn restore(&self, dump: &str) -> Mark {
        // Replicas do not write while this index is missing, and it is the last thing that a dump makes.
        let index = "CREATE INDEX events_by_workload";
        let probe = "SELECT revision, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint FROM public.head;";
        let rows = self.primary().restore(&dump.replace(index, &format!("{probe}\n{index}"))).await;
        let (revision, micros) = rows.trim().split_once('|').unwrap();
        Mark { revision: revision.parse().unwrap(), time: UNIX_EPOCH + Duration::from_micros(micros.parse().unwrap()) }
    }
}

/// A superuser's session, which no proxy disturbs.
pub struct Console(PgConnection);

impl Console {
    pub async fn open(store: &Store) -> sqlx::Result<Self> {
        PgConnection::connect(store.url()).await.map(Self)
    }

    async fn run(&mut self, statement: String) {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut self.0).await.unwrap();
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

    /// A standby gives an error.
    pub async fn oldest_revision(&mut self) -> sqlx::Result<u64> {
        let query =
            "SELECT coalesce((SELECT min(revision) FROM events), revision) FROM head WHERE NOT pg_is_in_recovery()";
        Ok(sqlx::query_scalar::<_, i64>(query).fetch_one(&mut self.0).await? as u64)
    }
}
