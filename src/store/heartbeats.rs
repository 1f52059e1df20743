//! Reading the heartbeats.
//!
//! The queries are ordered so that they use the index. An old snapshot can bloat this table, and `VACUUM` does not
//! shrink it.

use super::{Error, Store, connection::Connection};
use crate::{
    model::{Name, TargetKind, Time},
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
