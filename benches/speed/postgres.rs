//! The Postgres server that Berth and the durable floor share.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use sqlx::{AssertSqlSafe, ConnectOptions, PgPool, postgres::PgPoolOptions};
use tokio::sync::Mutex;

use crate::{Result, process::Pid};

pub struct Postgres {
    pool: PgPool,
    created: AtomicUsize,
    databases: Mutex<Vec<(String, Weak<Database>)>>,
}

pub struct Database {
    pub url: String,
}

impl Postgres {
    pub async fn connect(url: &str) -> Result<Self> {
        let pool = PgPoolOptions::new().max_connections(1).connect(url).await?;
        let postgres = Self { pool, created: AtomicUsize::new(0), databases: Mutex::default() };
        for name in ["fsync", "synchronous_commit", "full_page_writes"] {
            ensure!(postgres.setting(name).await? == "on", "Postgres must run with {name} on");
        }
        Ok(postgres)
    }

    pub async fn setting(&self, name: &str) -> Result<String> {
        Ok(sqlx::query_scalar("SELECT current_setting($1)").bind(name).fetch_one(&self.pool).await?)
    }

    /// Also drops the databases that nobody holds any more, whose vacuuming would disturb the next measure.
    pub async fn create_database(&self) -> Result<Arc<Database>> {
        let mut databases = self.databases.lock().await;
        while let Some(unused) = databases.iter().position(|(_, database)| database.strong_count() == 0) {
            self.execute(format!("DROP DATABASE {} WITH (FORCE)", databases.swap_remove(unused).0)).await?;
        }
        let name = format!("bench_{}_{}", std::process::id(), self.created.fetch_add(1, Ordering::Relaxed));
        self.execute(format!("CREATE DATABASE {name}")).await?;
        let options = Arc::unwrap_or_clone(self.pool.connect_options()).database(&name);
        let database = Arc::new(Database { url: options.to_url_lossy().into() });
        databases.push((name, Arc::downgrade(&database)));
        Ok(database)
    }

    /// Writes out what loading a large fleet left in memory, so that it is not written during the measure.
    pub async fn checkpoint(&self) -> Result<()> {
        self.execute("CHECKPOINT".into()).await
    }

    /// How many bytes the whole server has put in its write-ahead log.
    pub async fn wal_bytes(&self) -> Result<f64> {
        Ok(sqlx::query_scalar("SELECT (pg_current_wal_insert_lsn() - '0/0')::float8").fetch_one(&self.pool).await?)
    }

    /// The proportional set sizes of the server's processes, so that shared buffers count once.
    pub async fn memory_bytes(&self) -> Result<f64> {
        Ok(self.of_each_process(Pid::proportional_bytes).await?.into_iter().sum())
    }

    /// Of the processes that are running, and of those that have ended.
    pub async fn cpu_time(&self) -> Result<Duration> {
        Ok(self.of_each_process(Pid::cpu_time).await?.into_iter().sum())
    }

    async fn of_each_process<T>(&self, read: fn(Pid) -> Result<T>) -> Result<Vec<T>> {
        let backend = Pid(sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&self.pool).await?);
        let children: Vec<i32> = sqlx::query_scalar("SELECT pid FROM pg_stat_activity").fetch_all(&self.pool).await?;
        let mut readings = vec![read(backend.parent()?)?];
        // A child may have ended since it was listed.
        readings.extend(children.into_iter().filter_map(|pid| read(Pid(pid)).ok()));
        Ok(readings)
    }

    async fn execute(&self, statement: String) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&self.pool).await?;
        Ok(())
    }
}
