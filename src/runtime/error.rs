use crate::{model::Refusal, store};

/// Why a call failed. Only after `OutcomeUnknown` may anything have been stored.
#[derive(Clone, Debug)]
pub enum Error {
    Refused(Refusal),
    /// The store cannot be reached.
    Unavailable,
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
            Database(_) | TimedOut | Busy | DiskFull | ReadOnly | StandbyMissing | NewerFormat(_) => {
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
