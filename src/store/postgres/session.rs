//! How a session is set up, and the statements that read the head.
//!
//! Every statement on `head` names its key, `only_row`. An old snapshot bloats that table by a row version for each
//! commit, and `VACUUM` does not shrink it, so a scan would stay slow for good.

/// A condition that raises an error while a dump is half restored. A restore creates a table's key only after all of
/// its rows, so the cast of the keys' names fails until then.
macro_rules! restore_is_complete {
    () => {
        "'{head_pkey, events_pkey, events_by_workload, clusters_pkey, nodes_pkey, taints_pkey, placements_pkey,
           pods_pkey, objects_pkey, decisions_pkey, placement_decisions_pkey, pod_decisions_pkey, backlog_pkey,
           heartbeats_pkey, cluster_changes_pkey}'::regclass[] IS NOT NULL"
    };
}
pub(super) use restore_is_complete;

pub const READ_HEAD: &str = concat!(
    "SELECT format, database_id, revision, commit_id, time, logged_bytes, turn, attended, resumed, clock_timestamp()
    FROM head WHERE only_row AND ",
    restore_is_complete!()
);

pub const BEGIN_SNAPSHOT: &str =
    concat!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT ", restore_is_complete!());

/// Runs on each new connection.
///
/// - A prepared statement is planned once, often while the tables are empty and a scan looks cheapest, so the planner
///   is held to the indexes.
/// - `synchronous_commit` is raised from the two values that do not wait for a synchronous standby.
/// - The empty `FOR UPDATE` fails on a read-only server.
/// - The outer query of `lock_head` reads the clock only once the lock is held.
pub const SET_UP: &str = concat!(
    "SET idle_in_transaction_session_timeout = '3s';
    SET lock_timeout = '1s';
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') IN ('off', 'local');
    SELECT FROM head WHERE false FOR UPDATE;
    PREPARE lock_head AS
        SELECT format, database_id, revision, commit_id, time, logged_bytes, turn, attended, resumed, clock_timestamp()
        FROM (SELECT * FROM head WHERE only_row AND ",
    restore_is_complete!(),
    " FOR UPDATE) AS locked"
);
