//! Writing: lock the head, decide and commit, or decide and then commit if the head has not moved.

use std::{
    collections::BTreeSet,
    pin::pin,
    time::{Duration, Instant},
};

use prost::Message;

use super::{
    Error, Head, Heard, Presence, Store,
    connection::Connection,
    load,
    pool::{Database, Lease},
    postgres,
    tables::{Rows, Table, Verb},
};
use crate::{
    fleet::{Event, Fleet},
    model::{Name, TargetKind},
};

/// How often a lock holder shows that it is alive. Postgres throws out one that is silent for three seconds.
const KEEPALIVE: Duration = Duration::from_millis(500);

/// Holds the lock that orders all writers. Dropping it rolls back.
pub struct Transaction<'a> {
    lease: Lease<'a>,
    database: &'a Database,
    head: Head,
    /// Why a keepalive failed.
    broken: Option<Error>,
}

#[derive(Debug)]
pub enum CommitError {
    /// Nothing was stored.
    Lost(Error),
    /// To learn whether the draft was stored, set a [`Transaction::fence`] and ask [`Store::standing`] about its head.
    InDoubt(Error),
}

/// A commit, ready to send. Drawing one up takes time in proportion to its events, and needs no connection.
pub struct Draft {
    /// The head once this is committed.
    pub head: Head,
    rows: Rows,
}

impl Draft {
    /// `events` lead from `before`, which is the fleet at `head`, to `after`. The `heard` targets are
    /// stamped with the head's `now`.
    pub fn new(
        mut head: Head,
        presence: Presence,
        (before, after): (&Fleet, &Fleet),
        events: &[Event],
        heard: &BTreeSet<(TargetKind, Name)>,
    ) -> Draft {
        let mut rows = Rows::default();
        (head.presence, head.turn) = (presence, head.turn + 1);
        rows.log(&mut head, events);
        rows.change(before, after, events, heard, head.now);
        rows.push(Table::Head, Verb::Upsert, head.to_row(after.control().encode_to_vec().into()));
        Draft { head, rows }
    }
}

impl Store {
    /// Waits about a second for the lock, and then fails with [`Error::Busy`].
    pub async fn lock(&self) -> Result<Transaction<'_>, Error> {
        let mut lease = self.pool.lease().await?;
        let asked = Instant::now();
        let Some(row) = lease.lock().await? else {
            lease.release();
            return Err(Error::Busy);
        };
        Ok(Transaction { head: self.take_reading(row, asked)?, lease, database: self.pool.database(), broken: None })
    }

    /// Commits a draft that was drawn up at `base` without the lock, if the head still [follows from](Head::follows_from)
    /// that. Says whether it did.
    pub async fn commit_after(&self, base: &Head, draft: &Draft) -> Result<bool, CommitError> {
        if let (Database::Postgres(_), [chunk]) = (self.pool.database(), draft.rows.chunks.as_slice()) {
            let mut lease = self.pool.lease().await.map_err(CommitError::Lost)?;
            if let Connection::Postgres(connection) = &mut *lease {
                let hint = self.pool.database().hint(base, draft);
                let stored = postgres::write(connection, chunk, Some(base), hint.as_deref()).await;
                return stored.inspect(|_| lease.release()).map_err(CommitError::InDoubt);
            }
        }
        let transaction = self.lock().await.map_err(CommitError::Lost)?;
        if !transaction.head.follows_from(base) {
            transaction.unlock().await;
            return Ok(false);
        }
        transaction.commit(draft).await.map(|()| true)
    }
}

impl Database {
    /// An SQL expression that tells the other replicas of a draft's events.
    fn hint(&self, base: &Head, draft: &Draft) -> Option<String> {
        match self {
            Database::Postgres(server) if draft.head.position != base.position => server.hints.expression(),
            _ => None,
        }
    }
}

impl Transaction<'_> {
    /// The head, with `now` read after the lock was taken.
    pub fn head(&self) -> Head {
        self.head
    }

    pub async fn heartbeats(&mut self) -> Result<Vec<Heard>, Error> {
        load::heartbeats(&mut self.lease).await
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

    /// On success the draft is durable.
    pub async fn commit(mut self, draft: &Draft) -> Result<(), CommitError> {
        if let Some(error) = self.broken {
            return Err(CommitError::Lost(error));
        }
        let hint = self.database.hint(&self.head, draft);
        for chunk in &draft.rows.chunks {
            self.lease.write(chunk, hint.as_deref()).await.map_err(CommitError::Lost)?;
        }
        self.lease.run("COMMIT").await.map_err(CommitError::InDoubt)?;
        self.lease.release();
        Ok(())
    }

    /// Moves the head, so that no draft that is still on its way to the database can be stored.
    pub async fn fence(mut self) -> Result<(), Error> {
        self.lease.run("UPDATE head SET turn = turn + 1; COMMIT").await?;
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
