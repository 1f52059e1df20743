//! Empty stores that go when their test is over.

use std::{env, path::Path, sync::Arc, thread};

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, postgres::PgConnectOptions};
use tempfile::TempDir;

use super::{Proxy, skip};

/// Makes the tests `NAME::sqlite` and `NAME::postgres` of each `async fn NAME(store: Store)`.
macro_rules! on_both_stores {
    ($($(#[$attribute:meta])* async fn $name:ident($store:ident: $type:ty) $body:block)+) => {$(
        $(#[$attribute])*
        async fn $name($store: $type) $body

        mod $name {
            #[tokio::test]
            async fn sqlite() {
                super::$name($crate::support::Store::sqlite()).await;
            }

            #[tokio::test]
            async fn postgres() {
                let Some(store) = $crate::support::Store::postgres() else { return };
                super::$name(store).await;
            }
        }
    )+};
}
pub(crate) use on_both_stores;

#[derive(Clone)]
pub enum Store {
    Sqlite(Arc<TempDir>),
    /// `lease` is absent when the whole server is the test's own.
    Postgres {
        url: String,
        lease: Option<Arc<Lease>>,
    },
}

impl Store {
    pub fn sqlite() -> Self {
        Self::Sqlite(Arc::new(TempDir::new().unwrap()))
    }

    /// A new database on the server of `DATABASE_URL`. Without one, skips the test.
    pub fn postgres() -> Option<Self> {
        let Ok(server) = env::var("DATABASE_URL") else {
            skip("DATABASE_URL is not set; scripts/test starts a Postgres");
            return None;
        };
        let lease = Lease { server, database: format!("berth_test_{:016x}", rand::random::<u64>()) };
        lease.execute(format!("CREATE DATABASE {}", lease.database)).expect("DATABASE_URL lets us create a database");

        let mut url = lease.server.parse::<PgConnectOptions>().unwrap().database(&lease.database).to_url_lossy();
        url.set_query(lease.server.split_once('?').map(|(_, query)| query));
        Some(Self::Postgres { url: url.into(), lease: Some(Arc::new(lease)) })
    }

    /// The arguments that point `berth serve` here.
    pub fn args(&self) -> [&str; 2] {
        match self {
            Self::Sqlite(folder) => ["--data-dir", folder.path().to_str().unwrap()],
            Self::Postgres { url, .. } => ["--database-url", url],
        }
    }

    #[track_caller]
    pub fn url(&self) -> &str {
        let Self::Postgres { url, .. } = self else { panic!("only Postgres has a URL") };
        url
    }

    #[track_caller]
    pub fn folder(&self) -> &Path {
        let Self::Sqlite(folder) = self else { panic!("only SQLite has a folder") };
        folder.path()
    }

    /// A session of the test's own in a Postgres store.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(self.url()).await.unwrap()
    }

    /// The same Postgres store, reached through a new proxy.
    pub async fn proxied(&self) -> (Self, Proxy) {
        let Self::Postgres { url, lease } = self else { panic!("only Postgres can be proxied") };
        let options: PgConnectOptions = url.parse().unwrap();
        let proxy = Proxy::to(format!("{}:{}", options.get_host(), options.get_port())).await;
        let mut url = options.host("127.0.0.1").port(proxy.address().port()).to_url_lossy();
        // The proxy reads the traffic to find a COMMIT.
        url.set_query(Some("sslmode=disable"));
        (Self::Postgres { url: url.into(), lease: lease.clone() }, proxy)
    }
}

/// A database on a shared server, dropped with this.
pub struct Lease {
    server: String,
    database: String,
}

impl Lease {
    /// On a thread of its own, because `drop` cannot await.
    fn execute(&self, statement: String) -> sqlx::Result<()> {
        let execute = async {
            let mut session = PgConnection::connect(&self.server).await?;
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut session).await?;
            session.close().await
        };
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(execute);
        thread::scope(|scope| scope.spawn(run).join().unwrap())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Err(error) = self.execute(format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", self.database)) {
            eprintln!("the database {} is left behind: {error}", self.database);
        }
    }
}
