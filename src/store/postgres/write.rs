//! The statement that writes a commit's rows.

use sqlx::{Arguments, AssertSqlSafe, PgConnection, Postgres};

use super::session::restore_is_complete;
use crate::store::{
    error::Error,
    head::{Head, MAX_COMMIT_DELAY},
    tables::{Chunk, Layout, Table, Verb},
    timeout::with_timeout,
    value::{self, Value, add_array},
};

/// Writes a chunk in one statement, with an array for each column. The statement names only the tables that change,
/// since Postgres pays for each that it opens.
///
/// With `base`, the chunk is a whole commit and the statement is a compare-and-swap. Its first step updates the head if
/// that is unchanged since `base`. Every other step selects its rows from the first step's result, and so writes
/// nothing if the head was not updated. Says whether the chunk was written.
pub async fn write(
    connection: &mut PgConnection,
    chunk: &Chunk,
    base: Option<&Head>,
    notify: Option<&str>,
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
        let layout = table.layout();
        let source = format!("SELECT {}", arrays.join(", "));
        let step = match (table, base) {
            (Table::Head, Some(_)) => {
                format!("UPDATE head SET ({}, {}) = ({source}) {IF_UNCHANGED}", layout.key, layout.rest)
            }
            // A heartbeat may have been renewed without the lock since this commit's time.
            (Table::Heartbeats, _) if verb == Verb::Upsert => {
                format!("{} WHERE heartbeats.heard < excluded.heard", layout.upsert(&format!("{source} {gate}")))
            }
            _ => statement(&layout, verb, &format!("{source} {gate}")),
        };
        steps.push(format!("step{} AS ({step})", steps.len()));
    }
    let sql = format!("WITH {} SELECT {} {gate}", steps.join(", "), notify.unwrap_or_default());
    Ok(with_timeout(sqlx::query_with(AssertSqlSafe(sql), arguments).execute(connection)).await?.rows_affected() == 1)
}

/// [`Head::is_unchanged_since`] in SQL. Its values are the first of the statement's arguments.
const IF_UNCHANGED: &str = concat!(
    "WHERE only_row AND commit_id = $1 AND turn = $2 AND format = $3 AND clock_timestamp() BETWEEN $4 AND $5 AND ",
    restore_is_complete!(),
    " RETURNING true"
);

fn condition_values(base: &Head) -> Vec<Value> {
    vec![
        base.position.commit.into(),
        base.sequence.into(),
        base.format.0.into(),
        base.now.into(),
        base.now.plus(MAX_COMMIT_DELAY).into(),
    ]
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
