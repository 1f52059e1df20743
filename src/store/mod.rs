//! The durable state: the fleet's tables and the ordered log of how they came to be.
//!
//! Postgres and SQLite keep one contract and run the same SQL, except in `postgres` and `sqlite`. Every call
//! ends within a timeout and may be cancelled. Only a commit can fail and yet have taken effect.

mod clock;
mod connection;
mod error;
mod head;
mod heartbeats;
mod load;
mod log;
mod pending;
mod pool;
mod postgres;
mod rows;
mod space;
mod sqlite;
mod tables;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod timeout;
mod transaction;
mod value;

use std::{path::PathBuf, time::Instant};

use futures_util::stream::{self, BoxStream, StreamExt};

use self::{
    clock::Clock,
    connection::Connection,
    head::HeadRow,
    pool::{Database, Pool},
};
pub use self::{
    error::{CommitError, Error, OpenError},
    head::{Head, Position, Uptime},
    heartbeats::LastHeartbeat,
    log::{Commit, CursorStatus, Direction, LogRange, LoggedChange},
    pending::PendingCommit,
    transaction::Transaction,
};
use crate::model::Time;

/// Where the state is kept. It has no `Debug`, because a URL may hold a password.
#[derive(Clone)]
pub enum Location {
    Postgres(String),
    /// A folder.
    Sqlite(PathBuf),
}

pub struct Store {
    pool: Pool,
    clock: Clock,
}

impl Store {
    /// Connects and migrates. Any number of processes may do so at once on Postgres; SQLite admits one.
    pub async fn open(location: &Location) -> Result<Store, OpenError> {
        let database = match location {
            Location::Postgres(url) => Database::Postgres(postgres::Server::open(url).await?),
            Location::Sqlite(folder) => Database::Sqlite(sqlite::Folder::open(folder).await?),
        };
        let store = Store { pool: Pool::new(database), clock: Clock::default() };
        store.head().await?;
        Ok(store)
    }

    /// The database's clock, estimated from the latest readings of the head.
    pub fn now(&self) -> Time {
        self.clock.at(Instant::now())
    }

    /// If so, this process is the only replica, and the database takes one write at a time.
    pub fn is_sqlite(&self) -> bool {
        matches!(self.pool.database(), Database::Sqlite(_))
    }

    /// The head as last committed. Takes no lock.
    pub async fn head(&self) -> Result<Head, Error> {
        let mut lease = self.pool.lease().await?;
        let head = self.read_head(&mut lease).await?;
        lease.release();
        Ok(head)
    }

    async fn read_head(&self, connection: &mut Connection) -> Result<Head, Error> {
        let asked = Instant::now();
        let row = connection.read_head().await?;
        self.take_reading(row, asked)
    }

    fn take_reading(&self, row: HeadRow, asked: Instant) -> Result<Head, Error> {
        let head = Head::from_row(row)?;
        self.clock.correct(head.now, asked, Instant::now());
        Ok(head)
    }

    /// Yields when another process may have committed. It can miss a commit, so poll as well.
    pub fn notifications(&self) -> BoxStream<'static, ()> {
        match self.pool.database() {
            Database::Postgres(server) => server.listen().boxed(),
            Database::Sqlite(_) => stream::pending().boxed(),
        }
    }

    /// Drops the idle connections. Call it after a failure: what broke one has probably broken the others.
    pub fn reconnect(&self) {
        self.pool.forget_idle();
    }

    /// Closes the idle connections, and lets another process open a SQLite folder.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}
