//! The head: the one row that every writer locks, which says where the log ends.

use std::time::Duration;

use super::{error::Error, value::Value};
use crate::model::{Revision, StoreFormat, Time};

/// How long after it was decided a commit may be stored by compare-and-swap. This is well under the timeout of a call,
/// so a statement that is held up in the network cannot take effect after that timeout.
pub(super) const MAX_COMMIT_DELAY: Duration = Duration::from_secs(1);

/// A place in one history of one database. Revisions are used again after a restore; commit ids are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub database: i64,
    pub revision: Revision,
    /// The random id of the commit that holds the revision.
    pub commit: i64,
}

/// The latest unbroken period in which some replica could store heartbeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uptime {
    /// The column `resumed`.
    pub since: Time,
    /// The column `attended`: when a replica last showed that it could write.
    pub until: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub position: Position,
    /// When the last event took place.
    pub time: Time,
    /// The later of that and the database's clock, so that time in the log never runs backwards.
    pub now: Time,
    pub uptime: Uptime,
    /// The latest format of anything that the store has ever held.
    pub(super) format: StoreFormat,
    /// The size of all events so far, pruned or not.
    pub(super) logged_bytes: i64,
    /// The column `turn`. It counts every transaction, with events or without, and is what a compare-and-swap compares.
    pub(super) sequence: i64,
}

/// The columns of `head` up to `resumed`, and then the clock.
pub(super) type HeadRow = (i64, i64, i64, i64, Time, i64, i64, Time, Time, Time);

impl Head {
    pub(super) fn from_row(row: HeadRow) -> Result<Head, Error> {
        let (format, database, revision, commit, time, logged_bytes, sequence, until, since, clock) = row;
        let format = StoreFormat(format);
        if format > StoreFormat::LATEST {
            return Err(Error::NewerFormat(format));
        }
        Ok(Head {
            position: Position { database, revision: Revision(revision.cast_unsigned()), commit },
            time,
            now: clock.max(time),
            uptime: Uptime { since, until },
            format,
            logged_bytes,
            sequence,
        })
    }

    /// Whether what was decided at `base` may be stored here: nothing was stored in between, and the time at which it
    /// was decided has come, no more than [`MAX_COMMIT_DELAY`] ago.
    pub fn is_unchanged_since(&self, base: &Head) -> bool {
        (self.position, self.sequence, self.format) == (base.position, base.sequence, base.format)
            && (base.now..=base.now.plus(MAX_COMMIT_DELAY)).contains(&self.now)
    }

    pub(super) fn to_row(self, control: Value) -> [Value; 11] {
        let Head { position, time, now: _, uptime, format, logged_bytes, sequence } = self;
        [
            true.into(),
            format.0.into(),
            position.database.into(),
            position.revision.into(),
            position.commit.into(),
            time.into(),
            logged_bytes.into(),
            sequence.into(),
            uptime.until.into(),
            uptime.since.into(),
            control,
        ]
    }
}
