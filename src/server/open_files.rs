//! The process's limit on open files, which is what bounds the number of connections.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Kept from callers for the store's connections and files, the access file, metrics and the exporters.
const RESERVED: u64 = 128;

/// Raises the soft limit to the hard one. The usual soft limit of 1,024 is there for `select`, which Berth never calls.
pub fn raise_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

/// Under a very low limit, half of it is reserved.
pub(super) fn max_connections() -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(limit - RESERVED.min(limit / 2)).unwrap_or(usize::MAX)
}
