//! The one row that every writer locks.

use std::time::Duration;

use super::{Error, value::Value};
use crate::model::{Revision, Time};

/// Raise it when a release stores something that the one before would misread.
pub(super) const FORMAT: i64 = 1;

/// How long what was decided without the lock may still be stored. It is well under the timeout of a call, so a
/// statement that is held up in the network cannot land after that timeout.
pub(super) const SHELF_LIFE: Duration = Duration::from_secs(1);

/// A place in one history of one database. Revisions are used again after a restore; commit ids are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub database: i64,
    pub revision: Revision,
    /// The random id of the commit that holds the revision.
    pub commit: i64,
}

/// The latest stretch of time in which the store was open to heartbeats without a break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    pub resumed: Time,
    pub attended: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub position: Position,
    /// When the last event took place.
    pub time: Time,
    /// The later of that and the database's clock, so that time in the log never runs backwards.
    pub now: Time,
    pub presence: Presence,
    /// The size of all events so far, pruned or not.
    pub(super) logged_bytes: i64,
    /// Counts the transactions, with events or without.
    pub(super) turn: i64,
}

/// The columns of `head` up to `resumed`, and then the clock.
pub(super) type HeadRow = (i64, i64, i64, i64, Time, i64, i64, Time, Time, Time);

impl Head {
    pub(super) fn from_row(row: HeadRow) -> Result<Head, Error> {
        let (format, database, revision, commit, time, logged_bytes, turn, attended, resumed, clock) = row;
        if format > FORMAT {
            return Err(Error::NewerFormat(format));
        }
        Ok(Head {
            position: Position { database, revision: Revision(revision.cast_unsigned()), commit },
            time,
            now: clock.max(time),
            presence: Presence { resumed, attended },
            logged_bytes,
            turn,
        })
    }

    /// Whether what was decided at `base` holds here: nothing was stored in between, and its time has only just come.
    pub fn follows_from(&self, base: &Head) -> bool {
        (self.position, self.turn) == (base.position, base.turn)
            && (base.now..=base.now.plus(SHELF_LIFE)).contains(&self.now)
    }

    pub(super) fn to_row(self, control: Value) -> [Value; 11] {
        let Head { position, time, now: _, presence, logged_bytes, turn } = self;
        [
            true.into(),
            FORMAT.into(),
            position.database.into(),
            position.revision.into(),
            position.commit.into(),
            time.into(),
            logged_bytes.into(),
            turn.into(),
            presence.attended.into(),
            presence.resumed.into(),
            control,
        ]
    }
}
