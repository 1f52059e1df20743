//! What is particular to SQLite.

use std::{
    fs::{self, File, TryLockError},
    path::Path,
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Sqlite, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};

use super::{
    error::{Error, OpenError},
    tables::{Chunk, Layout, Verb},
    timeout::with_timeout,
    value::arguments,
};
use crate::model::Time;

/// Takes the [`clock`] as an argument, because SQLite's own stops at milliseconds.
pub const READ_HEAD: &str =
    "SELECT format, database_id, revision, commit_id, time, logged_bytes, turn, attended, resumed, $1 FROM head";

/// Few enough that the prepared statements, one for each number of rows, stay small.
const ROWS_PER_STATEMENT: usize = 128;

pub struct Folder {
    options: Box<SqliteConnectOptions>,
    /// Keeps other processes out, and is freed by the system however this one ends.
    lock: File,
}

impl Folder {
    pub async fn open(folder: &Path) -> Result<Folder, OpenError> {
        let unusable = |fault| OpenError::Folder { folder: folder.to_owned(), fault };
        fs::create_dir_all(folder).map_err(unusable)?;
        let lock = File::create(folder.join("lock")).map_err(unusable)?;
        lock.try_lock().map_err(|fault| match fault {
            TryLockError::WouldBlock => OpenError::InUse(folder.to_owned()),
            TryLockError::Error(fault) => unusable(fault),
        })?;

        let options = SqliteConnectOptions::new()
            .filename(folder.join("berth.db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "on")
            // A large statement's journal would otherwise go to a temporary folder, and there may be none to write to.
            .pragma("temp_store", "memory")
            .busy_timeout(Duration::from_secs(1))
            .disable_statement_logging();
        migrate(&options).await.map_err(|fault| OpenError::Migration(fault.to_string()))?;
        Ok(Folder { options: Box::new(options), lock })
    }

    pub async fn connect(&self) -> Result<SqliteConnection, Error> {
        with_timeout(self.options.connect()).await
    }

    pub fn unlock(&self) {
        if let Err(error) = self.lock.unlock() {
            tracing::warn!(%error, "the data folder stays locked until this process ends");
        }
    }
}

async fn migrate(options: &SqliteConnectOptions) -> Result<(), sqlx::Error> {
    let mut connection = options.connect().await?;
    sqlx::migrate!("migrations/sqlite").set_ignore_missing(true).run_direct(None, &mut connection, false).await?;
    connection.close().await
}

pub fn clock() -> Time {
    Time::from_micros(jiff::Timestamp::now().as_microsecond())
}

pub async fn write(connection: &mut SqliteConnection, chunk: &Chunk) -> Result<(), Error> {
    for (&(table, verb), block) in chunk {
        let row = format!("({})", vec!["?"; block.width].join(", "));
        for values in block.values.chunks(block.width * ROWS_PER_STATEMENT) {
            let source = format!("VALUES {}", vec![row.as_str(); values.len() / block.width].join(", "));
            let sql = AssertSqlSafe(statement(&table.layout(), verb, &source));
            with_timeout(sqlx::query_with(sql, arguments::<Sqlite>(values)?).execute(&mut *connection)).await?;
        }
    }
    Ok(())
}

fn statement(layout @ Layout { name, key, .. }: &Layout, verb: Verb, source: &str) -> String {
    match verb {
        Verb::Insert => layout.insert(source),
        Verb::Upsert => layout.upsert(source),
        Verb::Delete => format!("DELETE FROM {name} WHERE ({key}) IN (SELECT * FROM ({source}))"),
    }
}
