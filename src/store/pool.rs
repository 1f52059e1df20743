//! Idle connections.
//!
//! sqlx's pool takes back a connection whose call was cancelled or timed out, open transaction and all, and pays a
//! round trip to test each one. Here a connection comes back only when its user says that all went well; otherwise it
//! is dropped, which closes it and ends its transaction.

use std::{
    mem,
    ops::{Deref, DerefMut},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{connection::Connection, error::Error, postgres, sqlite, timeout::with_timeout};

/// How many connections serve history and resuming watches. The runtime's own tasks never wait behind those.
const SHARED_CONNECTIONS: usize = 4;

/// A connection that has been idle for this long is tested before use: `idle_session_timeout` may have closed it, or a
/// NAT forgotten it. The test gets the same time to answer.
const TEST_AFTER: Duration = Duration::from_secs(1);

pub enum Database {
    Postgres(postgres::Server),
    Sqlite(sqlite::Folder),
}

pub struct Pool {
    database: Database,
    /// The most recently used comes last.
    idle: Mutex<Vec<Idle>>,
    shared: Semaphore,
}

struct Idle {
    connection: Connection,
    since: Instant,
}

impl Pool {
    pub fn new(database: Database) -> Pool {
        Pool { database, idle: Mutex::default(), shared: Semaphore::new(SHARED_CONNECTIONS) }
    }

    pub fn database(&self) -> &Database {
        &self.database
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a task of which there is a fixed number.
    pub async fn lease(&self) -> Result<Lease<'_>, Error> {
        let connection = match (self.take_idle().await, &self.database) {
            (Some(connection), _) => connection,
            (None, Database::Postgres(server)) => Connection::Postgres(server.connect().await?),
            (None, Database::Sqlite(folder)) => Connection::Sqlite(folder.connect().await?),
        };
        Ok(Lease { pool: self, connection, _permit: None })
    }

    async fn take_idle(&self) -> Option<Connection> {
        let Idle { mut connection, since } = self.idle().pop()?;
        if since.elapsed() < TEST_AFTER || matches!(timeout(TEST_AFTER, connection.run("SELECT 1")).await, Ok(Ok(()))) {
            return Some(connection);
        }
        // Those that have been idle for even longer have no better chance.
        self.idle().retain(|other| other.since > since);
        None
    }

    /// A snapshot for work on behalf of callers, of whom there may be any number.
    pub async fn shared_snapshot(&self) -> Result<Lease<'_>, Error> {
        let permit = with_timeout(async { self.shared.acquire().await.map_err(|_| sqlx::Error::PoolClosed) }).await?;
        let mut lease = Lease { _permit: Some(permit), ..self.lease().await? };
        lease.begin_snapshot().await?;
        Ok(lease)
    }

    pub fn forget_idle(&self) {
        self.idle().clear();
    }

    pub async fn close(&self) {
        self.shared.close();
        let idle = mem::take(&mut *self.idle());
        for closed in futures_util::future::join_all(idle.into_iter().map(|idle| idle.connection.close())).await {
            if let Err(error) = closed {
                tracing::debug!(%error, "a connection did not close cleanly");
            }
        }
        if let Database::Sqlite(folder) = &self.database {
            folder.unlock();
        }
    }
}

pub struct Lease<'a> {
    pool: &'a Pool,
    connection: Connection,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Lease<'_> {
    /// Gives back a connection that is in no transaction and has answered every call.
    pub fn release(self) {
        self.pool.idle().push(Idle { connection: self.connection, since: Instant::now() });
    }

    /// Ends a transaction that wrote nothing.
    pub async fn end(mut self) -> Result<(), Error> {
        self.run("ROLLBACK").await?;
        self.release();
        Ok(())
    }
}

impl Deref for Lease<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}
