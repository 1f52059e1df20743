//! Taking the head's lock, and dealing with a session that does not let go of it.

use sqlx::{AssertSqlSafe, FromRow, PgConnection};

use crate::store::{error::Error, head::HeadRow, timeout::with_timeout};

const INSUFFICIENT_PRIVILEGE: &str = "42501";

/// Begins, locks and reads the clock in one round trip.
pub async fn lock(connection: &mut PgConnection) -> Result<HeadRow, Error> {
    match with_timeout(sqlx::raw_sql("BEGIN; EXECUTE lock_head").fetch_one(&mut *connection)).await {
        Ok(row) => Ok(HeadRow::from_row(&row)?),
        Err(Error::Busy) => {
            with_timeout(sqlx::raw_sql("ROLLBACK").execute(&mut *connection)).await?;
            check_holder(connection).await?;
            Err(Error::Busy)
        }
        Err(fault) => Err(fault),
    }
}

/// Finds out why the lock stayed taken.
///
/// A holder whose commit has waited three seconds for a standby gives [`Error::StandbyMissing`]. One that has waited as
/// long for its client is terminated: it froze halfway through sending a statement or reading an answer, which
/// `idle_in_transaction_session_timeout` misses. Any other holder is left to finish.
async fn check_holder(connection: &mut PgConnection) -> Result<(), Error> {
    // Every role may read these columns of every session.
    const HOLDER: &str = "
        SELECT pid, coalesce(usename::text, ''), coalesce(usename = session_user, false) FROM pg_stat_activity
        WHERE backend_xid = (SELECT xmax FROM head WHERE only_row)";
    let holder = with_timeout(sqlx::raw_sql(HOLDER).fetch_optional(&mut *connection)).await?;
    let Some(holder) = holder else { return Ok(()) };
    let (pid, login, is_same_login) = <(i32, String, bool)>::from_row(&holder)?;

    // A login may see and end its own sessions, but a role that it has switched to may not. Statements that are sent
    // together are one transaction, so the role comes back afterwards.
    let switch_role = if is_same_login { "SET LOCAL ROLE NONE;" } else { "" };
    let inspect = AssertSqlSafe(format!(
        "{switch_role}
        SELECT CASE
            WHEN state IS NULL THEN 'hidden'
            WHEN state <> 'active' OR state_change > clock_timestamp() - interval '3s' THEN 'working'
            WHEN wait_event = 'SyncRep' THEN 'standby'
            WHEN wait_event_type = 'Client' THEN CASE WHEN pg_terminate_backend(pid) THEN 'terminated' ELSE 'gone' END
            ELSE 'working'
        END
        FROM pg_stat_activity WHERE pid = {pid}"
    ));
    let verdict = match with_timeout(sqlx::raw_sql(inspect).fetch_all(connection)).await {
        Ok(rows) => rows.first().map(<(String,)>::from_row).transpose()?.unwrap_or_default().0,
        Err(Error::Database(sqlx::Error::Database(fault)))
            if fault.code().as_deref() == Some(INSUFFICIENT_PRIVILEGE) =>
        {
            tracing::warn!(pid, ?login, "a frozen session holds the lock; to end it, Berth needs pg_signal_backend");
            return Ok(());
        }
        Err(fault) => return Err(fault),
    };
    match verdict.as_str() {
        "standby" => return Err(Error::StandbyMissing),
        "terminated" => tracing::warn!(pid, ?login, "ended a frozen session that held the lock"),
        "hidden" => {
            tracing::warn!(
                pid,
                ?login,
                "another login holds the lock; to see if it froze, Berth needs pg_read_all_stats"
            );
        }
        _ => {}
    }
    Ok(())
}
