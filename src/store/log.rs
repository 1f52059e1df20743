//! Reading and pruning the log.
//!
//! Revisions in the log have no gaps, and its times never fall. Its oldest row is the anchor: a position from which
//! everything later can be read. The anchor's own event counts as pruned.

use std::time::Duration;

use super::{Error, Position, Store, connection::Connection, value::Value};
use crate::{
    fleet::Event,
    model::{Revision, Time, WorkloadKey},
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
pub struct Logged {
    pub position: Position,
    pub time: Time,
    pub delta: stored::Delta,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Everything after it can be read.
    Retained,
    Pruned,
    /// It is from another database, or from a future that a restore undid.
    Foreign,
}

/// A part of the log that is yet to be read.
#[derive(Clone)]
pub struct Stretch {
    /// Exclusive.
    pub after: Revision,
    /// Inclusive.
    pub through: Revision,
    /// Names the history that is meant. It is at `through` or later.
    pub within: Position,
    pub workload: Option<WorkloadKey>,
}

impl Stretch {
    pub fn is_empty(&self) -> bool {
        self.after >= self.through
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

type EventRow = (i64, i64, Time, Vec<u8>);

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
                let (time, event) = (row.2, Event::decode(row.3.into()).map_err(Error::corrupt)?);
                match commits.last_mut().filter(|commit| commit.position.commit == read.commit) {
                    Some(commit) => {
                        commit.position = read;
                        commit.events.push(event);
                    }
                    None => commits.push(Commit { position: read, time, events: vec![event] }),
                }
            }
        }
        lease.release();
        if read != through {
            commits.pop(); // It may go on in the next page.
        }
        Ok(commits)
    }

    pub async fn standing(&self, position: Position) -> Result<Standing, Error> {
        let mut snapshot = self.pool.shared_snapshot().await?;
        let (standing, _) = standing(&mut snapshot, position).await?;
        snapshot.end().await?;
        Ok(standing)
    }

    /// Takes a page of changes off one end of a stretch. A page may be empty although the stretch goes on.
    pub async fn changes(&self, stretch: &mut Stretch, direction: Direction) -> Result<Vec<Logged>, Error> {
        let mut snapshot = self.pool.shared_snapshot().await?;
        let (standing, anchor) = standing(&mut snapshot, stretch.within).await?;
        if standing != Standing::Retained || stretch.after < anchor {
            snapshot.end().await?;
            return Err(Error::NotInLog);
        }

        let (sql, values, mut reached) = page_query(stretch, direction);
        let (mut page, mut bytes) = (Vec::new(), 0);
        let take = |row: EventRow| {
            if bytes < PAGE_BYTES {
                bytes += row.3.len();
                let (position, time) = (position(stretch.within, &row), row.2);
                let Event::Decided(delta) = Event::decode(row.3.into()).map_err(Error::corrupt)? else {
                    return Err(Error::corrupt(format!("event {} is not of its stated type", row.0)));
                };
                page.push(Logged { position, time, delta });
            }
            Ok(())
        };
        snapshot.for_each(sql, &values, take).await?;
        snapshot.end().await?;

        if let Some(last) = page.last().filter(|_| bytes >= PAGE_BYTES || page.len() as u64 == PAGE) {
            reached = Revision(last.position.revision.0 - u64::from(direction == Direction::Backward));
        }
        match direction {
            Direction::Forward => stretch.after = reached,
            Direction::Backward => stretch.through = reached,
        }
        Ok(page)
    }

    /// The last position no later than `time` and `within`. If the log does not reach back that far, the inner error
    /// holds the anchor.
    pub async fn position_at(&self, time: Time, within: Position) -> Result<Result<Position, Position>, Error> {
        const AT: &str = "SELECT commit_id, time FROM events WHERE revision = $1";
        let mut snapshot = self.pool.shared_snapshot().await?;
        let (Standing::Retained, anchor) = standing(&mut snapshot, within).await? else { return Err(Error::NotInLog) };

        // A binary search spares every write an index on time.
        let (commit, oldest): (i64, Time) = snapshot.fetch_one(AT, &[anchor.into()]).await?;
        let (mut found, mut last) = (Position { revision: anchor, commit, ..within }, within.revision);
        while oldest <= time && found.revision < last {
            let revision = Revision(last.0 - (last.0 - found.revision.0) / 2);
            match snapshot.fetch_one::<(i64, Time)>(AT, &[revision.into()]).await? {
                (commit, then) if then <= time => found = Position { revision, commit, ..within },
                _ => last = Revision(revision.0 - 1),
            }
        }
        snapshot.end().await?;
        Ok(if oldest <= time { Ok(found) } else { Err(found) })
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
        let (oldest, anchor): (Option<i64>, Option<i64>) = lease.fetch_one(EXPIRED, &limits).await?;
        let expired = oldest.zip(anchor).filter(|(oldest, anchor)| oldest < anchor);
        if let Some((oldest, anchor)) = expired {
            let delete = "DELETE FROM events WHERE revision >= $1 AND revision < $2";
            lease.fetch::<()>(delete, &[oldest.into(), anchor.into()]).await?;
        }
        lease.release();
        Ok(expired.map_or(0, |(oldest, anchor)| anchor.abs_diff(oldest)))
    }
}

fn position(history: Position, &(revision, commit, ..): &EventRow) -> Position {
    Position { revision: Revision(revision.cast_unsigned()), commit, ..history }
}

/// A position's standing, and the anchor's revision.
async fn standing(snapshot: &mut Connection, position: Position) -> Result<(Standing, Revision), Error> {
    const FACTS: &str = "
        SELECT database_id, (SELECT min(revision) FROM events), (SELECT commit_id FROM events WHERE revision = $1)
        FROM head";
    let (database, anchor, commit): (i64, i64, Option<i64>) =
        snapshot.fetch_one(FACTS, &[position.revision.into()]).await?;
    let anchor = Revision(anchor.cast_unsigned());
    let standing = match database == position.database {
        true if commit == Some(position.commit) => Standing::Retained,
        true if position.revision < anchor => Standing::Pruned,
        _ => Standing::Foreign,
    };
    Ok((standing, anchor))
}

/// The query for a stretch's next page, and where the stretch will end if that page is not full.
fn page_query(stretch: &Stretch, direction: Direction) -> (&'static str, Vec<Value>, Revision) {
    let Stretch { after, through, .. } = *stretch;
    // One workload's changes are found by index. For all, a page is a span of revisions, however few are changes.
    let span = if stretch.workload.is_some() { u64::MAX } else { PAGE };
    let (after, through) = match direction {
        Direction::Forward => (after, through.min(Revision(after.0.saturating_add(span)))),
        Direction::Backward => (after.max(Revision(through.0.saturating_sub(span))), through),
    };
    let mut values = vec![after.into(), through.into(), PAGE.cast_signed().into()];
    values.extend(stretch.workload.iter().flat_map(|key| [(&key.name).into(), (&key.namespace).into()]));
    let sql = match (direction, stretch.workload.is_some()) {
        (Direction::Forward, false) => changes!(of all, "ASC"),
        (Direction::Backward, false) => changes!(of all, "DESC"),
        (Direction::Forward, true) => changes!(of one, "ASC"),
        (Direction::Backward, true) => changes!(of one, "DESC"),
    };
    (sql, values, if direction == Direction::Forward { through } else { after })
}
