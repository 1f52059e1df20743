//! What can go wrong with the store. The text may quote the database: it is for the log, not for callers.

use std::{io, path::PathBuf};

use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::model::StoreFormat;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", plainly(.0))]
    Database(sqlx::Error),
    #[error("the database did not answer in time")]
    TimedOut,
    #[error("another writer holds the lock")]
    Busy,
    #[error("the database's disk is full")]
    DiskFull,
    /// A standby, a server that was set to be read-only, or a SQLite file that cannot be written.
    #[error("the database is read-only")]
    ReadOnly,
    /// The lock is held by a commit that no synchronous standby has confirmed. No write can begin until one does.
    #[error("the database is waiting for a synchronous standby")]
    StandbyMissing,
    #[error(
        "the store has format {}, and this release reads formats up to {}: upgrade Berth",
        .0.0,
        StoreFormat::LATEST.0
    )]
    NewerFormat(StoreFormat),
    #[error("the store holds a record that cannot be read: {0}")]
    Corrupt(String),
    /// The log does not hold, or no longer holds, the part that was asked for.
    #[error("the log was pruned or replaced")]
    NotInLog,
}

impl Error {
    pub(super) fn corrupt(fault: impl ToString) -> Error {
        Error::Corrupt(fault.to_string())
    }

    /// Whether a new connection might succeed at once: the last one may have been closed while it was idle, or lead to
    /// a server that is no longer the primary.
    pub fn is_worth_retrying(&self) -> bool {
        matches!(self, Error::Database(_) | Error::ReadOnly)
    }
}

const POSTGRES_LOCK_NOT_AVAILABLE: &str = "55P03";
const POSTGRES_DISK_FULL: &str = "53100";
const POSTGRES_READ_ONLY: &str = "25006";
const SQLITE_BUSY: &str = "5";
const SQLITE_FULL: &str = "13";
const SQLITE_READONLY: &str = "8";

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Error {
        let Some(fault) = error.as_database_error() else { return Error::Database(error) };
        // The named errors promise that the statement was rolled back. A Postgres that panics promises nothing.
        if fault.try_downcast_ref::<PgDatabaseError>().is_some_and(|fault| fault.severity() == PgSeverity::Panic) {
            return Error::Database(error);
        }
        let code = fault.code().unwrap_or_default().into_owned();
        match code.as_str() {
            POSTGRES_LOCK_NOT_AVAILABLE | SQLITE_BUSY => Error::Busy,
            POSTGRES_DISK_FULL | SQLITE_FULL => Error::DiskFull,
            POSTGRES_READ_ONLY | SQLITE_READONLY => Error::ReadOnly,
            _ => Error::Database(error),
        }
    }
}

#[derive(Debug)]
pub enum CommitError {
    NotStored(Error),
    /// To learn whether the commit was stored, set a [fence](super::Transaction::fence) and ask for the
    /// [status](super::Store::cursor_status) of its position.
    InDoubt(Error),
}

impl CommitError {
    /// For a failure of the statement that commits, which is in doubt unless the database refused it.
    pub(super) fn at_commit(error: Error) -> CommitError {
        match error {
            Error::Busy | Error::DiskFull | Error::ReadOnly => CommitError::NotStored(error),
            _ => CommitError::InDoubt(error),
        }
    }
}

/// sqlx would add a line number in the database's own source code.
fn plainly(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(fault) => fault.message().to_owned(),
        sqlx::Error::Configuration(fault) => fault.to_string(),
        _ => error.to_string(),
    }
}

/// Why the store could not be opened, as one sentence for the operator.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the database URL is not valid: {0}")]
    BadUrl(String),
    /// Says "at ADDRESS: FAULT" for each host.
    #[error("cannot connect to Postgres {0}")]
    Unreachable(String),
    #[error("the database has the encoding {0}; create it with UTF8")]
    Encoding(String),
    #[error("cannot use the data folder {}: {fault}", folder.display())]
    Folder { folder: PathBuf, fault: io::Error },
    #[error("another process is using the data folder {}; replicas need Postgres", .0.display())]
    InUse(PathBuf),
    #[error("cannot create or upgrade the tables: {0}")]
    Migration(String),
    #[error("cannot read the store: {0}")]
    Read(Error),
}

impl From<Error> for OpenError {
    fn from(fault: Error) -> OpenError {
        OpenError::Read(fault)
    }
}
