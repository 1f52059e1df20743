//! One connection to either database, with a timeout on every call.

use std::{pin::pin, time::Duration};

use futures_util::TryStreamExt;
use sqlx::{
    Connection as _, FromRow, PgConnection, Postgres, Sqlite, SqliteConnection, postgres::PgRow, sqlite::SqliteRow,
};

use super::{
    Error,
    head::HeadRow,
    postgres, sqlite,
    tables::Chunk,
    value::{Value, arguments},
};

/// How long the database may stay silent.
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn in_time<T>(call: impl Future<Output = Result<T, sqlx::Error>>) -> Result<T, Error> {
    Ok(tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|_| Error::TimedOut)??)
}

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

    /// Begins a transaction that holds the head's lock. `None`, and no transaction, if the lock stayed taken.
    pub async fn lock(&mut self) -> Result<Option<HeadRow>, Error> {
        match self {
            Connection::Postgres(connection) => postgres::lock(connection).await,
            Connection::Sqlite(connection) => match sqlite::lock(connection).await? {
                true => self.read_head().await.map(Some),
                false => Ok(None),
            },
        }
    }

    /// `hint` is an SQL expression to evaluate as well, on Postgres.
    pub async fn write(&mut self, chunk: &Chunk, hint: Option<&str>) -> Result<(), Error> {
        match self {
            Connection::Postgres(connection) => postgres::write(connection, chunk, None, hint).await.map(drop),
            Connection::Sqlite(connection) => sqlite::write(connection, chunk).await,
        }
    }

    /// Runs any number of statements in one round trip.
    pub async fn run(&mut self, script: &'static str) -> Result<(), Error> {
        match self {
            Connection::Postgres(connection) => in_time(sqlx::raw_sql(script).execute(connection)).await.map(drop),
            Connection::Sqlite(connection) => in_time(sqlx::raw_sql(script).execute(connection)).await.map(drop),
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
        while let Some(row) = in_time(rows.try_next()).await? {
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
            Connection::Postgres(connection) => in_time(connection.close()).await,
            Connection::Sqlite(connection) => in_time(connection.close()).await,
        }
    }
}
