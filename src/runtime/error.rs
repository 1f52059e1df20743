//! Why a call failed, and why a replica cannot write.

use std::fmt;

use crate::{model::Refusal, store};

/// Why a call failed. Only after `OutcomeUnknown` may anything have been stored.
#[derive(Clone, Debug)]
pub enum Error {
    Refused(Refusal),
    /// The store cannot be reached.
    Unavailable,
    /// The store can be reached, but does not take writes.
    CannotWrite(WriteFault),
    OutcomeUnknown,
    QueueFull,
    TooManyWatches,
    /// The log no longer reaches back to a cursor, a page token or a time.
    Pruned,
    /// A cursor or a page token is from another database, or from a future that a restore undid.
    ForeignCursor,
    /// The store has not reached the `min_revision` that was asked for.
    AheadOfStore,
    ShuttingDown,
    /// A fault of Berth's, which has been logged.
    Internal,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        Error::Refused(refusal)
    }
}

/// The database's words go to the log, and not to the caller.
impl From<store::Error> for Error {
    fn from(error: store::Error) -> Error {
        use store::Error::{
            Busy, Corrupt, Database, DiskFull, NewerFormat, NotInLog, ReadOnly, StandbyMissing, TimedOut,
        };
        match error {
            // These last, so they are logged once, when the replica's write fault is set.
            DiskFull => Error::CannotWrite(WriteFault::DiskFull),
            ReadOnly => Error::CannotWrite(WriteFault::ReadOnly),
            StandbyMissing => Error::CannotWrite(WriteFault::StandbyMissing),
            Database(_) | TimedOut | Busy | NewerFormat(_) => {
                tracing::warn!(%error, "a call to the store failed");
                Error::Unavailable
            }
            Corrupt(_) => {
                tracing::error!(%error, "a call to the store failed");
                Error::Internal
            }
            // The log changed under a reader. Asking again gives either an answer or the lasting reason.
            NotInLog => Error::Unavailable,
        }
    }
}

/// Why a replica that can reach its store cannot write to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteFault {
    DiskFull,
    LockHeld,
    StandbyMissing,
    ReadOnly,
    /// Commits keep failing for a reason that has no name here, such as an I/O error or a missing privilege.
    Other,
}

impl WriteFault {
    pub const ALL: [WriteFault; 5] =
        [Self::DiskFull, Self::LockHeld, Self::StandbyMissing, Self::ReadOnly, Self::Other];

    /// For a metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::DiskFull => "disk_full",
            Self::LockHeld => "lock_held",
            Self::StandbyMissing => "standby_missing",
            Self::ReadOnly => "read_only",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for WriteFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DiskFull => "the store's disk is full",
            Self::LockHeld => "another session is holding the store's write lock",
            Self::StandbyMissing => "the store is waiting for a synchronous standby",
            Self::ReadOnly => "the store is read-only",
            Self::Other => "the store fails every write, and the server's log says why",
        })
    }
}
