//! The two ways to commit: lock the head and then decide, or decide first and compare-and-swap the head.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use super::{
    CommitError, Error, Head, LastHeartbeat, PendingCommit, Store,
    connection::Connection,
    heartbeats,
    pool::{Database, Lease},
    postgres,
};

/// How often a lock holder shows that it is alive. Postgres ends the session of one that is silent for three seconds.
const KEEPALIVE: Duration = Duration::from_millis(500);

/// Holds the lock that orders all writers. Dropping it rolls back.
pub struct Transaction<'a> {
    lease: Lease<'a>,
    database: &'a Database,
    head: Head,
    /// Why a keepalive failed.
    broken: Option<Error>,
}

impl Store {
    /// Waits about a second for the lock, and then fails with [`Error::Busy`] or [`Error::StandbyMissing`].
    pub async fn lock(&self) -> Result<Transaction<'_>, Error> {
        let mut lease = self.pool.lease().await?;
        let asked = Instant::now();
        let head = match lease.lock().await {
            Ok(row) => self.take_reading(row, asked)?,
            Err(error @ (Error::Busy | Error::StandbyMissing)) => {
                lease.release();
                return Err(error);
            }
            Err(error) => return Err(error),
        };
        Ok(Transaction { lease, database: self.pool.database(), head, broken: None })
    }

    /// Stores a commit that was decided at `base` without the lock, if the head [is
    /// unchanged](Head::is_unchanged_since). Says whether it did. On Postgres, a commit that fits in one statement
    /// takes one round trip.
    pub async fn compare_and_swap(&self, base: &Head, pending: &PendingCommit) -> Result<bool, CommitError> {
        if let (Database::Postgres(_), [chunk]) = (self.pool.database(), pending.rows.chunks.as_slice()) {
            let mut lease = self.pool.lease().await.map_err(CommitError::NotStored)?;
            if let Connection::Postgres(connection) = &mut *lease {
                let notify = self.pool.database().notify(base, pending);
                let written = postgres::write(connection, chunk, Some(base), notify.as_deref()).await;
                let stored = written.map_err(CommitError::at_commit)?;
                lease.release();
                return Ok(stored);
            }
        }
        let transaction = self.lock().await.map_err(CommitError::NotStored)?;
        if !transaction.head.is_unchanged_since(base) {
            transaction.unlock().await;
            return Ok(false);
        }
        transaction.commit(pending).await.map(|()| true)
    }
}

impl Database {
    /// An SQL expression that tells the other replicas of a commit's events.
    fn notify(&self, base: &Head, pending: &PendingCommit) -> Option<String> {
        match self {
            Database::Postgres(server) if pending.head.position != base.position => server.notifier.expression(),
            _ => None,
        }
    }
}

impl Transaction<'_> {
    /// The head, with `now` read after the lock was taken.
    pub fn head(&self) -> Head {
        self.head
    }

    /// It misses no heartbeat that was committed before the head's `now`.
    pub async fn heartbeats(&mut self) -> Result<Vec<LastHeartbeat>, Error> {
        heartbeats::read(&mut self.lease).await
    }

    /// Waits for work of any length, without being taken for a frozen process.
    pub async fn keep_alive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        while self.broken.is_none() {
            match tokio::time::timeout(KEEPALIVE, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.broken = self.lease.run("SELECT 1").await.err(),
            }
        }
        work.await
    }

    /// On success the commit is durable.
    pub async fn commit(mut self, pending: &PendingCommit) -> Result<(), CommitError> {
        if let Some(error) = self.broken {
            return Err(CommitError::NotStored(error));
        }
        let notify = self.database.notify(&self.head, pending);
        for chunk in &pending.rows.chunks {
            self.lease.write(chunk, notify.as_deref()).await.map_err(CommitError::NotStored)?;
        }
        self.lease.run("COMMIT").await.map_err(CommitError::at_commit)?;
        self.lease.release();
        Ok(())
    }

    /// Moves the head, so that no compare-and-swap that is still on its way to the database can be stored.
    pub async fn fence(mut self) -> Result<(), Error> {
        self.lease.run("UPDATE head SET turn = turn + 1 WHERE only_row; COMMIT").await?;
        self.lease.release();
        Ok(())
    }

    /// Lets go of the lock, having written nothing.
    pub async fn unlock(self) {
        if self.broken.is_none()
            && let Err(error) = self.lease.end().await
        {
            tracing::debug!(%error, "the lock was given up by closing its connection");
        }
    }
}
