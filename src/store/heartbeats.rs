//! Reading the heartbeats, and storing them without the lock.
//!
//! The queries are ordered so that they use the index. An old snapshot can bloat this table, and `VACUUM` does not
//! shrink it.

use std::collections::HashSet;

use sqlx::{Arguments, postgres::PgArguments};

use super::{Error, Store, connection::Connection, timeout::with_timeout};
use crate::{
    model::{Name, Revision, TargetKind, Time},
    proto::object_ref::Kind,
};

/// When a target last sent a heartbeat.
pub type LastHeartbeat = (TargetKind, Name, Time);

impl Store {
    /// Every target that has sent a heartbeat. This takes no lock, so it can miss one that is being committed.
    pub async fn heartbeats(&self) -> Result<Vec<LastHeartbeat>, Error> {
        let mut lease = self.pool.lease().await?;
        let heartbeats = read(&mut lease).await?;
        lease.release();
        Ok(heartbeats)
    }

    /// Whether any target has sent a heartbeat.
    pub async fn has_heartbeats(&self) -> Result<bool, Error> {
        let mut lease = self.pool.lease().await?;
        let first: Vec<(Time,)> =
            lease.fetch("SELECT heard FROM heartbeats ORDER BY kind, target LIMIT 1", &[]).await?;
        lease.release();
        Ok(!first.is_empty())
    }

    /// Stamps targets with `now` without taking the head's lock, and gives those that it stamped.
    ///
    /// It never waits for a writer. It passes over a target whose row is locked, is missing, or holds an earlier time than
    /// the one given for it. On SQLite, where every write takes the one lock, it stamps none.
    pub async fn renew_heartbeats(&self, last: &[LastHeartbeat], now: Time) -> Result<Vec<(TargetKind, Name)>, Error> {
        // The answer names only the exceptions: if this process froze with a long one unread, the rows would stay locked.
        const RENEW: &str = "
            WITH last AS (SELECT * FROM unnest($1::text[], $2::text[], $3::timestamptz[]) AS last (kind, target, heard)),
            renewed AS (
                UPDATE heartbeats SET heard = greatest(heard, $4) WHERE ctid = ANY (ARRAY(
                    SELECT (
                        SELECT ctid FROM heartbeats
                        WHERE kind = last.kind AND target = last.target AND heard >= last.heard FOR UPDATE SKIP LOCKED
                    ) FROM last))
                RETURNING kind, target)
            SELECT kind, target FROM last EXCEPT SELECT kind, target FROM renewed";
        let mut lease = self.pool.lease().await?;
        let Connection::Postgres(connection) = &mut *lease else {
            lease.release();
            return Ok(Vec::new());
        };
        let kind_of = |(kind, ..): &LastHeartbeat| kind.kind().as_str_name();
        let mut arguments = PgArguments::default();
        arguments
            .add(Vec::from_iter(last.iter().map(kind_of)))
            .and_then(|()| arguments.add(Vec::from_iter(last.iter().map(|(_, name, _)| name.as_str()))))
            .and_then(|()| arguments.add(Vec::from_iter(last.iter().map(|(.., heard)| *heard))))
            .and_then(|()| arguments.add(now))
            .map_err(sqlx::Error::Encode)?;
        let passed_over: Vec<(String, String)> =
            with_timeout(sqlx::query_as_with(RENEW, arguments).fetch_all(connection)).await?;
        lease.release();

        let passed_over: HashSet<_> = passed_over.iter().map(|(kind, name)| (kind.as_str(), name.as_str())).collect();
        let renewed =
            last.iter().filter(|heartbeat| !passed_over.contains(&(kind_of(heartbeat), heartbeat.1.as_str())));
        Ok(renewed.map(|(kind, name, _)| (*kind, name.clone())).collect())
    }

    /// The revision of the `Settings`, which hold the grace period, as last committed.
    pub async fn settings_revision(&self) -> Result<Option<Revision>, Error> {
        const REVISION: &str = "SELECT revision FROM objects WHERE kind = $1 AND namespace = '' AND name = 'default'";
        let mut lease = self.pool.lease().await?;
        let revision = lease.fetch::<(i64,)>(REVISION, &[Kind::Settings.as_str_name().into()]).await?.pop();
        lease.release();
        Ok(revision.map(|(revision,)| Revision(revision.cast_unsigned())))
    }
}

pub async fn read(connection: &mut Connection) -> Result<Vec<LastHeartbeat>, Error> {
    const ALL: &str = "SELECT kind, target, heard FROM heartbeats ORDER BY kind, target";
    let rows: Vec<(String, String, Time)> = connection.fetch(ALL, &[]).await?;
    let parse = |(kind, name, time): (String, String, Time)| match Kind::from_str_name(&kind).and_then(TargetKind::of) {
        Some(kind) => Ok((kind, Name::new(name), time)),
        None => Err(Error::corrupt(format!("a heartbeat from a {kind:?}"))),
    };
    rows.into_iter().map(parse).collect()
}
