//! What is particular to Postgres.

mod lock;
mod notify;
mod session;
mod write;

use std::{sync::Arc, time::Duration};

use futures_util::Stream;
use sqlx::{ConnectOptions, Connection, PgConnection, postgres::PgConnectOptions};

use self::notify::Notifier;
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
    options: Box<PgConnectOptions>,
    pub notifier: Arc<Notifier>,
}

impl Server {
    pub async fn open(url: &str) -> Result<Server, OpenError> {
        let options = parse(url)?;
        let address = match options.get_socket() {
            Some(socket) => socket.display().to_string(),
            None => format!("{}:{}", options.get_host(), options.get_port()),
        };
        let connected = with_timeout(options.connect()).await;
        let mut connection = connected.map_err(|fault| OpenError::Unreachable { address, fault })?;
        // One caller's text that another encoding lacks would fail everybody's batch.
        let encoding: String =
            with_timeout(sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection)).await?;
        if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
            return Err(OpenError::Encoding(encoding));
        }
        match tokio::time::timeout(MIGRATION_TIMEOUT, migrate(connection)).await {
            Ok(Ok(())) => Ok(Server { options: Box::new(options), notifier: Arc::default() }),
            Ok(Err(fault)) => Err(OpenError::Migration(fault.to_string())),
            Err(_) => Err(OpenError::Migration(Error::TimedOut.to_string())),
        }
    }

    pub async fn connect(&self) -> Result<PgConnection, Error> {
        with_timeout(async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(session::SET_UP).execute(&mut connection).await?;
            Ok(connection)
        })
        .await
    }

    pub fn listen(&self) -> impl Stream<Item = ()> + use<> {
        self.notifier.clone().listen(*self.options.clone())
    }
}

fn parse(url: &str) -> Result<PgConnectOptions, OpenError> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(OpenError::BadUrl("it must begin with postgres://".into()));
    }
    // sqlx would log the value of a parameter that it does not know.
    if url.contains("sslpassword=") {
        return Err(OpenError::BadUrl("sslpassword is not supported; give a key that is not encrypted".into()));
    }
    let options: PgConnectOptions = url.parse().map_err(|fault: sqlx::Error| OpenError::BadUrl(fault.to_string()))?;
    let name = options.get_application_name().unwrap_or("berth").to_owned();
    Ok(options.application_name(&name).disable_statement_logging())
}

/// The migrator holds an advisory lock, so one replica migrates at a time.
async fn migrate(mut connection: PgConnection) -> Result<(), sqlx::Error> {
    sqlx::raw_sql("SET client_min_messages = warning").execute(&mut connection).await?;
    // Migrations only add, so those of a later release are harmless. The head's format says when they are not.
    sqlx::migrate!("migrations/postgres").set_ignore_missing(true).run_direct(None, &mut connection, false).await?;
    connection.close().await
}
