//! Finding out whether a disk that was full has room again.

use super::{Error, Store};

/// More than the free space that is left inside a table's pages.
const PROBE_BYTES: usize = 256 << 10;

impl Store {
    /// Fails with [`Error::DiskFull`] if the log cannot grow. A commit that only rewrites the head does not show that.
    ///
    /// It adds a row to the log and deletes it in the same transaction, so no reader ever sees it.
    pub async fn check_space(&self) -> Result<(), Error> {
        const INSERT: &str = "
            INSERT INTO events (revision, commit_id, time, logged_bytes, type, kind, namespace, name, event)
            VALUES ($1, 0, $2, 0, 'Probe', '', '', '', $3)";
        // Random, so that replicas do not wait for each other's row, and Postgres cannot compress it.
        let revision = -1 - i64::from(rand::random::<u32>());
        let mut filler = vec![0_u8; PROBE_BYTES];
        rand::fill(&mut filler[..]);

        let mut lease = self.pool.lease().await?;
        lease.run("BEGIN").await?;
        lease.fetch::<()>(INSERT, &[revision.into(), self.now().into(), filler.into()]).await?;
        lease.fetch::<()>("DELETE FROM events WHERE revision = $1", &[revision.into()]).await?;
        lease.run("COMMIT").await?;
        lease.release();
        Ok(())
    }
}
