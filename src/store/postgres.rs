//! What is particular to Postgres.

use std::{sync::Arc, time::Duration};

use futures_util::Stream;
use sqlx::{
    Arguments, AssertSqlSafe, ConnectOptions, Connection, FromRow, PgConnection, Postgres, postgres::PgConnectOptions,
};

use super::{
    Error, OpenError,
    connection::in_time,
    head::{Head, HeadRow, SHELF_LIFE},
    hints::Hints,
    tables::{Chunk, Layout, Table, Verb},
    value::{self, Value, add_array},
};

/// A condition that is an error while a dump is half restored: a table's key comes back only after all its rows.
macro_rules! is_whole {
    () => {
        "'{head_pkey, events_pkey, events_by_workload, clusters_pkey, nodes_pkey, taints_pkey, placements_pkey,
           pods_pkey, objects_pkey, decisions_pkey, placement_decisions_pkey, pod_decisions_pkey, backlog_pkey,
           heartbeats_pkey}'::regclass[] IS NOT NULL"
    };
}

pub const READ_HEAD: &str = concat!(
    "SELECT format, database_id, revision, commit_id, time, logged_bytes, turn, attended, resumed, clock_timestamp()
    FROM head WHERE ",
    is_whole!()
);
pub const BEGIN_SNAPSHOT: &str = concat!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT ", is_whole!());

/// A prepared statement is planned once, often while the tables are empty and a scan looks cheapest, so the planner is
/// held to the indexes. `synchronous_commit` is raised from off, but a stricter setting stands. The empty `FOR UPDATE`
/// fails on a read-only server. The outer query of `lock_head` reads the clock only once the lock is held.
const SET_UP_SESSION: &str = concat!(
    "SET idle_in_transaction_session_timeout = '3s';
    SET lock_timeout = '1s';
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SELECT FROM head WHERE false FOR UPDATE;
    PREPARE lock_head AS
        SELECT format, database_id, revision, commit_id, time, logged_bytes, turn, attended, resumed, clock_timestamp()
        FROM (SELECT * FROM head WHERE ",
    is_whole!(),
    " FOR UPDATE) AS locked"
);

/// Postgres's own timeout misses a client that froze halfway through sending a statement or reading an answer.
const OUST_FROZEN_HOLDER: &str = "
    ROLLBACK;
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE backend_xid = (SELECT xmax FROM head) AND usename = current_user AND state = 'active'
        AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '3s'";

const LOCK_NOT_AVAILABLE: &str = "55P03";
/// Long, because it covers the wait for another replica's migration.
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Server {
    options: Box<PgConnectOptions>,
    pub hints: Arc<Hints>,
}

impl Server {
    pub async fn open(url: &str) -> Result<Server, OpenError> {
        let options = parse(url)?;
        let address = match options.get_socket() {
            Some(socket) => socket.display().to_string(),
            None => format!("{}:{}", options.get_host(), options.get_port()),
        };
        let connected = in_time(options.connect()).await;
        let mut connection = connected.map_err(|fault| OpenError::Unreachable { address, fault })?;
        // One caller's text that another encoding lacks would fail everybody's batch.
        let encoding: String = in_time(sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection)).await?;
        if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
            return Err(OpenError::Encoding(encoding));
        }
        match tokio::time::timeout(MIGRATION_TIMEOUT, migrate(connection)).await {
            Ok(Ok(())) => Ok(Server { options: Box::new(options), hints: Arc::default() }),
            Ok(Err(fault)) => Err(OpenError::Migration(fault.to_string())),
            Err(_) => Err(OpenError::Migration(Error::TimedOut.to_string())),
        }
    }

    pub async fn connect(&self) -> Result<PgConnection, Error> {
        in_time(async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(SET_UP_SESSION).execute(&mut connection).await?;
            Ok(connection)
        })
        .await
    }

    pub fn listen(&self) -> impl Stream<Item = ()> + use<> {
        self.hints.clone().listen(*self.options.clone())
    }
}

fn parse(url: &str) -> Result<PgConnectOptions, OpenError> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(OpenError::BadUrl("it must begin with postgres://".into()));
    }
    // sqlx would log the value of a parameter that it does not know.
    if url.contains("sslpassword=") {
        return Err(OpenError::BadUrl("sslpassword is not supported; give a key that is not encrypted".into()));
    }
    let options: PgConnectOptions = url.parse().map_err(|fault: sqlx::Error| OpenError::BadUrl(fault.to_string()))?;
    let name = options.get_application_name().unwrap_or("berth").to_owned();
    Ok(options.application_name(&name).disable_statement_logging())
}

/// The migrator holds an advisory lock, so replicas take turns.
async fn migrate(mut connection: PgConnection) -> Result<(), sqlx::Error> {
    sqlx::raw_sql("SET client_min_messages = warning").execute(&mut connection).await?;
    // Migrations only add, so those of a later release are harmless. The head's format says when they are not.
    sqlx::migrate!("migrations/postgres").set_ignore_missing(true).run_direct(None, &mut connection, false).await?;
    connection.close().await
}

/// Begins, locks and reads the clock in one round trip.
pub async fn lock(connection: &mut PgConnection) -> Result<Option<HeadRow>, Error> {
    match in_time(sqlx::raw_sql("BEGIN; EXECUTE lock_head").fetch_one(&mut *connection)).await {
        Ok(row) => Ok(Some(HeadRow::from_row(&row)?)),
        Err(Error::Database(sqlx::Error::Database(fault))) if fault.code().as_deref() == Some(LOCK_NOT_AVAILABLE) => {
            in_time(sqlx::raw_sql(OUST_FROZEN_HOLDER).execute(connection)).await?;
            Ok(None)
        }
        Err(fault) => Err(fault),
    }
}

/// Writes a chunk in one statement, with an array for each column. The statement names only the tables that change,
/// since Postgres pays for each that it opens.
///
/// With `base`, the chunk is a whole draft and the statement a whole transaction. Its first step takes the head if that
/// follows from `base`, and the others get their rows only through the first. Says whether the chunk was written.
pub async fn write(
    connection: &mut PgConnection,
    chunk: &Chunk,
    base: Option<&Head>,
    hint: Option<&str>,
) -> Result<bool, Error> {
    let gate = if base.is_some() { "FROM step0" } else { "" };
    let mut arguments = value::arguments::<Postgres>(&base.map(condition_values).unwrap_or_default())?;
    let mut steps = Vec::with_capacity(chunk.len());
    for (&(table, verb), block) in chunk {
        let mut arrays = Vec::with_capacity(block.width);
        for column in 0..block.width {
            add_array(&mut arguments, block.values.iter().skip(column).step_by(block.width))?;
            arrays.push(format!("unnest(${})", arguments.len()));
        }
        let (layout, source) = (table.layout(), format!("SELECT {}", arrays.join(", ")));
        let step = match (table, base) {
            (Table::Head, Some(_)) => {
                format!("UPDATE head SET ({}, {}) = ({source}) {IF_FOLLOWS}", layout.key, layout.rest)
            }
            _ => statement(&layout, verb, &format!("{source} {gate}")),
        };
        steps.push(format!("step{} AS ({step})", steps.len()));
    }
    let sql = format!("WITH {} SELECT {} {gate}", steps.join(", "), hint.unwrap_or_default());
    Ok(in_time(sqlx::query_with(AssertSqlSafe(sql), arguments).execute(connection)).await?.rows_affected() == 1)
}

/// [`Head::follows_from`], with the first of a statement's arguments.
const IF_FOLLOWS: &str = concat!(
    "WHERE commit_id = $1 AND turn = $2 AND clock_timestamp() BETWEEN $3 AND $4 AND ",
    is_whole!(),
    " RETURNING true"
);

fn condition_values(base: &Head) -> Vec<Value> {
    vec![base.position.commit.into(), base.turn.into(), base.now.into(), base.now.plus(SHELF_LIFE).into()]
}

fn statement(layout @ Layout { name, key, .. }: &Layout, verb: Verb, source: &str) -> String {
    match verb {
        Verb::Insert => layout.insert(source),
        Verb::Upsert => layout.upsert(source),
        // A join, planned while the table was empty, would compare every row with every key.
        Verb::Delete => format!(
            "DELETE FROM {name} WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM {name} WHERE ROW({key}) = ROW(gone.*)) FROM ({source}) AS gone))"
        ),
    }
}
