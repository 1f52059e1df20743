//! Reading and pruning the log.
//!
//! Revisions in the log have no gaps, and its times never fall. Its oldest row is kept only as a position from which
//! everything later can be read: that row's own event counts as pruned.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use super::{Error, Position, Store, connection::Connection, value::Value};
use crate::{
    api::audit::LoggedEdit,
    fleet::Event,
    model::{Kind, ObjectKey, Revision, Time, WorkloadKey},
    proto::stored,
};

/// The most revisions that one statement reads or deletes.
const PAGE: u64 = 1024;
/// A page of changes ends early once it is this large.
const PAGE_BYTES: usize = 4 << 20;

/// The events of one transaction.
pub struct Commit {
    /// That of its last event.
    pub position: Position,
    pub time: Time,
    pub events: Vec<Event>,
}

/// One change of a decision.
pub struct LoggedChange {
    pub position: Position,
    pub time: Time,
    pub delta: stored::Delta,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorStatus {
    /// Everything after it can be read.
    Retained,
    Pruned,
    /// It is from another database, or from a future that a restore undid.
    Foreign,
}

/// A part of the log that is yet to be read.
#[derive(Clone)]
pub struct LogRange {
    /// Exclusive.
    pub after: Revision,
    /// Inclusive.
    pub through: Revision,
    /// A position at `through` or later. If it is no longer in the log, the range is from a history that a restore
    /// undid.
    pub within: Position,
    pub workload: Option<WorkloadKey>,
}

impl LogRange {
    pub fn is_empty(&self) -> bool {
        self.after >= self.through
    }

    /// Leaves only what comes after a revision, going in one direction.
    pub fn pass(&mut self, revision: Revision, direction: Direction) {
        match direction {
            Direction::Forward => self.after = revision,
            Direction::Backward => self.through = Revision(revision.0.saturating_sub(1)),
        }
    }

    /// The bounds of up to `span` revisions at one end.
    fn next_span(&self, direction: Direction, span: u64) -> (Revision, Revision) {
        match direction {
            Direction::Forward => (self.after, self.through.min(Revision(self.after.0.saturating_add(span)))),
            Direction::Backward => (self.after.max(Revision(self.through.0.saturating_sub(span))), self.through),
        }
    }

    /// Goes past the last entry of a page that was full, or else to the bound that its query reached.
    fn advance(&mut self, direction: Direction, last_of_full_page: Option<Revision>, reached: Revision) {
        match (last_of_full_page, direction) {
            (Some(last), _) => self.pass(last, direction),
            (None, Direction::Forward) => self.after = reached,
            (None, Direction::Backward) => self.through = reached,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

type EventRow = (i64, i64, Time, Vec<u8>);
type EditRow = (i64, i64, Time, Vec<u8>, String, String, String);

const EVENTS: &str = "
    SELECT revision, commit_id, time, event FROM events WHERE revision >= $1 AND revision <= $2 ORDER BY revision";

macro_rules! changes {
    (of all, $order:literal) => {
        concat!(
            "SELECT revision, commit_id, time, event FROM events
            WHERE type = 'Decided' AND revision > $1 AND revision <= $2 ORDER BY revision ",
            $order,
            " LIMIT $3"
        )
    };
    // Put this way, no planner can prefer the primary key to `events_by_workload`.
    (of one, $order:literal) => {
        concat!(
            "SELECT revision, commit_id, time, event FROM events
            WHERE type = 'Decided'
                AND (name, namespace, revision) > ($4, $5, $1) AND (name, namespace, revision) <= ($4, $5, $2)
            ORDER BY name ",
            $order,
            ", namespace ",
            $order,
            ", revision ",
            $order,
            " LIMIT $3"
        )
    };
}

macro_rules! edits {
    ($order:literal) => {
        concat!(
            "SELECT revision, commit_id, time, event, kind, namespace, name FROM events
            WHERE type IN ('Put', 'Deleted') AND revision > $1 AND revision <= $2 ORDER BY revision ",
            $order,
            " LIMIT $3"
        )
    };
}

impl Store {
    /// The next whole commits after one commit's end, going no further than another's. There is at least one, unless
    /// the two are the same. [`Error::NotInLog`] means that `after` leads nowhere, and the fleet must be loaded afresh.
    pub async fn commits(&self, after: Position, through: Position) -> Result<Vec<Commit>, Error> {
        if after.database != through.database || (after != through && after.revision >= through.revision) {
            return Err(Error::NotInLog);
        }
        let mut lease = self.pool.lease().await?;
        let mut commits: Vec<Commit> = Vec::new();
        let mut read = after;
        while read != through && commits.len() < 2 {
            // Each page begins with the last row of the one before, which shows that the two belong to one history.
            let end = through.revision.min(Revision(read.revision.0 + PAGE));
            let mut rows = lease.fetch::<EventRow>(EVENTS, &[read.revision.into(), end.into()]).await?.into_iter();
            if rows.next().map(|row| position(after, &row)) != Some(read) || rows.len() == 0 {
                return Err(Error::NotInLog);
            }
            for row in rows {
                read = position(after, &row);
                let event = Event::decode(row.3.into()).map_err(Error::corrupt)?;
                match commits.last_mut().filter(|commit| commit.position.commit == read.commit) {
                    Some(commit) => {
                        commit.position = read;
                        commit.events.push(event);
                    }
                    None => commits.push(Commit { position: read, time: row.2, events: vec![event] }),
                }
            }
        }
        lease.release();
        if read != through {
            commits.pop(); // It may go on in the next page.
        }
        Ok(commits)
    }

    pub async fn cursor_status(&self, position: Position) -> Result<CursorStatus, Error> {
        let mut snapshot = self.pool.shared_snapshot().await?;
        let (status, _) = cursor_status(&mut snapshot, position).await?;
        snapshot.end().await?;
        Ok(status)
    }

    /// Takes a page of changes off one end of a range. A page may be empty although the range goes on.
    pub async fn changes(&self, range: &mut LogRange, direction: Direction) -> Result<Vec<LoggedChange>, Error> {
        let mut snapshot = self.pool.shared_snapshot().await?;
        if !is_retained(&mut snapshot, range).await? {
            snapshot.end().await?;
            return Err(Error::NotInLog);
        }

        let (sql, values, reached) = page_query(range, direction);
        let mut page = Vec::new();
        let mut bytes = 0;
        let take = |row: EventRow| {
            if bytes < PAGE_BYTES {
                bytes += row.3.len();
                let position = position(range.within, &row);
                let Event::Decided(delta) = Event::decode(row.3.into()).map_err(Error::corrupt)? else {
                    return Err(Error::corrupt(format!("event {} is not of its stated type", row.0)));
                };
                page.push(LoggedChange { position, time: row.2, delta });
            }
            Ok(())
        };
        snapshot.for_each(sql, &values, take).await?;
        snapshot.end().await?;

        let last = page.last().filter(|_| bytes >= PAGE_BYTES || page.len() as u64 == PAGE);
        range.advance(direction, last.map(|last| last.position.revision), reached);
        Ok(page)
    }

    /// The same for the edits of objects, of which it takes up to `most`.
    pub async fn edits(
        &self,
        range: &mut LogRange,
        direction: Direction,
        most: usize,
    ) -> Result<Vec<LoggedEdit>, Error> {
        let mut snapshot = self.pool.shared_snapshot().await?;
        if !is_retained(&mut snapshot, range).await? {
            snapshot.end().await?;
            return Err(Error::NotInLog);
        }

        // One write may be followed by a decision for each workload, which the database passes over quickly.
        let (after, through) = range.next_span(direction, 16 * PAGE);
        let (sql, reached) =
            if direction == Direction::Forward { (edits!("ASC"), through) } else { (edits!("DESC"), after) };
        let mut page = Vec::new();
        let mut bytes = 0;
        let take = |(revision, _, time, event, kind, namespace, name): EditRow| {
            if bytes < PAGE_BYTES {
                bytes += event.len();
                let stored::Event { kind: edit, audit } =
                    Message::decode(Bytes::from(event)).map_err(Error::corrupt)?;
                page.push(LoggedEdit {
                    revision: Revision(revision.cast_unsigned()),
                    time,
                    key: ObjectKey::new(Kind::from_str_name(&kind).unwrap_or_default(), namespace, name),
                    after: if let Some(stored::event::Kind::Put(object)) = edit { Some(object) } else { None },
                    audit,
                });
            }
            Ok(())
        };
        snapshot.for_each(sql, &[after.into(), through.into(), (most as i64).into()], take).await?;
        snapshot.end().await?;

        let last = page.last().filter(|_| bytes >= PAGE_BYTES || page.len() == most);
        range.advance(direction, last.map(|last| last.revision), reached);
        Ok(page)
    }

    /// The position of a revision that is no later than `within`, such as the one that a search has reached.
    pub async fn position_of(&self, revision: Revision, within: Position) -> Result<Position, Error> {
        const COMMIT: &str = "SELECT commit_id FROM events WHERE revision = $1";
        let mut snapshot = self.pool.shared_snapshot().await?;
        let (status, _) = cursor_status(&mut snapshot, within).await?;
        let commit = snapshot.fetch::<(i64,)>(COMMIT, &[revision.into()]).await?.pop();
        snapshot.end().await?;
        match (status, commit) {
            (CursorStatus::Retained, Some((commit,))) => Ok(Position { revision, commit, ..within }),
            _ => Err(Error::NotInLog),
        }
    }

    /// The last position no later than `time` and `within`. If the log does not reach back that far, the inner error
    /// holds the oldest position.
    pub async fn position_at(&self, time: Time, within: Position) -> Result<Result<Position, Position>, Error> {
        const AT: &str = "SELECT commit_id, time FROM events WHERE revision = $1";
        let mut snapshot = self.pool.shared_snapshot().await?;
        let (CursorStatus::Retained, oldest) = cursor_status(&mut snapshot, within).await? else {
            return Err(Error::NotInLog);
        };

        // A binary search spares every write an index on time.
        let (commit, oldest_time): (i64, Time) = snapshot.fetch_one(AT, &[oldest.into()]).await?;
        let mut found = Position { revision: oldest, commit, ..within };
        let mut last = within.revision;
        while oldest_time <= time && found.revision < last {
            let revision = Revision(last.0 - (last.0 - found.revision.0) / 2);
            match snapshot.fetch_one::<(i64, Time)>(AT, &[revision.into()]).await? {
                (commit, then) if then <= time => found = Position { revision, commit, ..within },
                _ => last = Revision(revision.0 - 1),
            }
        }
        snapshot.end().await?;
        Ok(if oldest_time <= time { Ok(found) } else { Err(found) })
    }

    /// Deletes a page of the events that are older than `age` or beyond the newest `bytes`, and gives their
    /// number. It takes no lock that a Postgres writer needs.
    pub async fn prune(&self, age: Duration, bytes: u64) -> Result<u64, Error> {
        const EXPIRED: &str = "
            SELECT min(revision), max(revision)
            FROM (SELECT revision, time, logged_bytes FROM events ORDER BY revision LIMIT $1) AS oldest
            WHERE time <= $2 OR logged_bytes <= $3";
        let mut lease = self.pool.lease().await?;
        let head = self.read_head(&mut lease).await?;
        let saturating = |amount: u128| i64::try_from(amount).unwrap_or(i64::MAX);
        let cutoff = Time::from_micros(head.now.micros().saturating_sub(saturating(age.as_micros())).max(0));
        let excess = head.logged_bytes.saturating_sub(saturating(bytes.into()));
        let limits = [PAGE.cast_signed().into(), cutoff.into(), excess.into()];
        // The last expired row stays, as the log's oldest position.
        let (first, last): (Option<i64>, Option<i64>) = lease.fetch_one(EXPIRED, &limits).await?;
        let expired = first.zip(last).filter(|(first, last)| first < last);
        if let Some((first, last)) = expired {
            let delete = "DELETE FROM events WHERE revision >= $1 AND revision < $2";
            lease.fetch::<()>(delete, &[first.into(), last.into()]).await?;
        }
        lease.release();
        Ok(expired.map_or(0, |(first, last)| last.abs_diff(first)))
    }
}

fn position(history: Position, &(revision, commit, ..): &EventRow) -> Position {
    Position { revision: Revision(revision.cast_unsigned()), commit, ..history }
}

async fn is_retained(snapshot: &mut Connection, range: &LogRange) -> Result<bool, Error> {
    let (status, oldest) = cursor_status(snapshot, range.within).await?;
    Ok(status == CursorStatus::Retained && range.after >= oldest)
}

/// A position's status, and the log's oldest revision.
async fn cursor_status(snapshot: &mut Connection, position: Position) -> Result<(CursorStatus, Revision), Error> {
    const FACTS: &str = "
        SELECT database_id, (SELECT min(revision) FROM events), (SELECT commit_id FROM events WHERE revision = $1)
        FROM head WHERE only_row";
    let (database, oldest, commit): (i64, i64, Option<i64>) =
        snapshot.fetch_one(FACTS, &[position.revision.into()]).await?;
    let oldest = Revision(oldest.cast_unsigned());
    let status = match database == position.database {
        true if commit == Some(position.commit) => CursorStatus::Retained,
        true if position.revision < oldest => CursorStatus::Pruned,
        _ => CursorStatus::Foreign,
    };
    Ok((status, oldest))
}

/// The query for a range's next page, and where the range will end if that page is not full.
fn page_query(range: &LogRange, direction: Direction) -> (&'static str, Vec<Value>, Revision) {
    // One workload's changes are found by index. For all, a page is a span of revisions, however few are changes.
    let span = if range.workload.is_some() { u64::MAX } else { PAGE };
    let (after, through) = range.next_span(direction, span);
    let mut values = vec![after.into(), through.into(), PAGE.cast_signed().into()];
    values.extend(range.workload.iter().flat_map(|key| [(&key.name).into(), (&key.namespace).into()]));
    let sql = match (direction, range.workload.is_some()) {
        (Direction::Forward, false) => changes!(of all, "ASC"),
        (Direction::Backward, false) => changes!(of all, "DESC"),
        (Direction::Forward, true) => changes!(of one, "ASC"),
        (Direction::Backward, true) => changes!(of one, "DESC"),
    };
    (sql, values, if direction == Direction::Forward { through } else { after })
}
