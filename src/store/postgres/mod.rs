//! What is particular to Postgres.

mod config;
mod connect;
mod lock;
mod migrate;
mod notify;
mod session;
mod tls;
mod tunnel;
mod url;
mod write;

use std::{env, sync::Arc, time::Duration};

use futures_util::Stream;
use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};

use self::{config::Config, connect::Connector, notify::Notifier};
pub use self::{
    lock::lock,
    session::{BEGIN_SNAPSHOT, READ_HEAD},
    write::write,
};
use super::{
    error::{Error, OpenError},
    timeout::with_timeout,
};

/// Long, because it covers the wait for another replica's migration.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Server {
    connector: Arc<Connector>,
    pub notifier: Arc<Notifier>,
}

impl Server {
    pub async fn open(url: &str) -> Result<Server, OpenError> {
        let connector = Connector::new(Config::new(url, &|name| env::var(name).ok()).map_err(OpenError::BadUrl)?);
        let connected = connector.connect(connect_for_migration).await;
        let mut connection = connected.map_err(|faults| OpenError::Unreachable(faults.to_string()))?;
        // One caller's text that another encoding lacks would fail everybody's batch.
        let encoding: String =
            with_timeout(sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection)).await?;
        if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
            return Err(OpenError::Encoding(encoding));
        }
        let migrated = tokio::time::timeout(MIGRATION_TIMEOUT, migrate::migrate(connection)).await;
        migrated.unwrap_or_else(|_| Err(Error::TimedOut.to_string())).map_err(OpenError::Migration)?;
        Ok(Server { connector: Arc::new(connector), notifier: Arc::default() })
    }

    pub async fn connect(&self) -> Result<PgConnection, Error> {
        Ok(self.connector.connect(connect_for_work).await?)
    }

    pub fn listen(&self) -> impl Stream<Item = ()> + use<> {
        self.notifier.clone().listen(self.connector.clone())
    }
}

/// The usual setup needs the tables, and has timeouts that a migration could exceed.
async fn connect_for_migration(options: PgConnectOptions) -> Result<PgConnection, Error> {
    let mut connection = options.connect().await?;
    let read_only: String = sqlx::query_scalar("SHOW transaction_read_only").fetch_one(&mut connection).await?;
    if read_only == "on" { Err(Error::ReadOnly) } else { Ok(connection) }
}

async fn connect_for_work(options: PgConnectOptions) -> Result<PgConnection, Error> {
    let mut connection = options.connect().await?;
    sqlx::raw_sql(session::SET_UP).execute(&mut connection).await?;
    Ok(connection)
}
