//! One connection to either database, with a timeout on every call.

use std::pin::pin;

use futures_util::TryStreamExt;
use sqlx::{
    Connection as _, FromRow, PgConnection, Postgres, Sqlite, SqliteConnection, postgres::PgRow, sqlite::SqliteRow,
};

use super::{
    error::Error,
    head::HeadRow,
    postgres, sqlite,
    tables::Chunk,
    timeout::with_timeout,
    value::{Value, arguments},
};

pub trait Row: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Row for T {}

pub enum Connection {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Connection {
    pub async fn read_head(&mut self) -> Result<HeadRow, Error> {
        match self {
            Connection::Postgres(_) => self.fetch_one(postgres::READ_HEAD, &[]).await,
            Connection::Sqlite(_) => self.fetch_one(sqlite::READ_HEAD, &[sqlite::clock().into()]).await,
        }
    }

    /// Begins a transaction whose reads all see one moment.
    pub async fn begin_snapshot(&mut self) -> Result<(), Error> {
        match self {
            Connection::Postgres(_) => self.run(postgres::BEGIN_SNAPSHOT).await,
            Connection::Sqlite(_) => self.run("BEGIN").await,
        }
    }

    /// Begins a transaction that holds the head's lock. If the lock stays taken, no transaction is left open.
    pub async fn lock(&mut self) -> Result<HeadRow, Error> {
        match self {
            Connection::Postgres(connection) => postgres::lock(connection).await,
            Connection::Sqlite(_) => {
                self.run("BEGIN IMMEDIATE").await?;
                self.read_head().await
            }
        }
    }

    /// `notify` is an SQL expression to evaluate as well, on Postgres.
    pub async fn write(&mut self, chunk: &Chunk, notify: Option<&str>) -> Result<(), Error> {
        match self {
            Connection::Postgres(connection) => postgres::write(connection, chunk, None, notify).await.map(drop),
            Connection::Sqlite(connection) => sqlite::write(connection, chunk).await,
        }
    }

    /// Runs any number of statements in one round trip.
    pub async fn run(&mut self, script: &'static str) -> Result<(), Error> {
        match self {
            Connection::Postgres(connection) => with_timeout(sqlx::raw_sql(script).execute(connection)).await.map(drop),
            Connection::Sqlite(connection) => with_timeout(sqlx::raw_sql(script).execute(connection)).await.map(drop),
        }
    }

    /// Hands over rows as they arrive. The timeout is on each, so a table may be of any size.
    pub async fn for_each<T: Row>(
        &mut self,
        sql: &'static str,
        values: &[Value],
        mut take: impl FnMut(T) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut rows = pin!(match self {
            Connection::Postgres(connection) =>
                sqlx::query_as_with(sql, arguments::<Postgres>(values)?).fetch(connection),
            Connection::Sqlite(connection) => sqlx::query_as_with(sql, arguments::<Sqlite>(values)?).fetch(connection),
        });
        while let Some(row) = with_timeout(rows.try_next()).await? {
            take(row)?;
        }
        Ok(())
    }

    pub async fn fetch<T: Row>(&mut self, sql: &'static str, values: &[Value]) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        let keep = |row| {
            rows.push(row);
            Ok(())
        };
        self.for_each(sql, values, keep).await?;
        Ok(rows)
    }

    pub async fn fetch_one<T: Row>(&mut self, sql: &'static str, values: &[Value]) -> Result<T, Error> {
        Ok(self.fetch(sql, values).await?.pop().ok_or(sqlx::Error::RowNotFound)?)
    }

    pub async fn close(self) -> Result<(), Error> {
        match self {
            Connection::Postgres(connection) => with_timeout(connection.close()).await,
            Connection::Sqlite(connection) => with_timeout(connection.close()).await,
        }
    }
}
