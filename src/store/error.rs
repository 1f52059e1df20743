//! What can go wrong with the store. The text may quote the database: it is for the log, not for callers.

use std::{io, path::PathBuf};

use super::head::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", plainly(.0))]
    Database(#[from] sqlx::Error),
    #[error("the database did not answer in time")]
    TimedOut,
    #[error("another writer holds the lock")]
    Busy,
    #[error("the store has format {0}, and this release reads only format {FORMAT}: upgrade Berth")]
    NewerFormat(i64),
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

    /// Whether a new connection might succeed at once, as when the last had been closed while it was idle.
    pub fn is_worth_retrying(&self) -> bool {
        matches!(self, Error::Database(_))
    }
}

/// sqlx would add a line number in the database's own source code.
fn plainly(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |fault| fault.message().to_owned())
}

/// Why the store could not be opened, as one sentence for the operator.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the database URL is not valid: {0}")]
    BadUrl(String),
    #[error("cannot connect to Postgres at {address}: {fault}")]
    Unreachable { address: String, fault: Error },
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
