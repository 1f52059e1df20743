//! The ways in which people really set Postgres up, each against the real thing.

mod connecting;
mod migrations;
mod sessions;
mod tls;

use std::{fs, path::Path, process::Stdio};

use sqlx::AssertSqlSafe;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{OwnPostgres, Process, Store, command, patiently};

fn at(url: impl Into<String>) -> Store {
    Store::Postgres { url: url.into(), lease: None }
}

/// Starts `berth serve` and stops it again. The error is what it said if it would not start.
async fn try_serve(url: &str, environment: &[(&str, &str)]) -> Result<(), String> {
    let log = NamedTempFile::new().unwrap();
    let mut serve = command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--database-url", url]).envs(environment.iter().copied());
    let mut process = Process::spawn(serve.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.reopen().unwrap()));
    let mut lines = BufReader::new(process.stdout()).lines();
    match patiently("the server to start", lines.next_line()).await.unwrap() {
        Some(_) => Ok(()),
        None => Err(fs::read_to_string(&log).unwrap()),
    }
}

async fn execute(store: &Store, script: &str) {
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut store.connect().await).await.unwrap();
}

/// The one value of a query, as text.
async fn select(store: &Store, query: &str) -> String {
    let query = AssertSqlSafe(format!("SELECT coalesce(({query})::text, '')"));
    sqlx::query_scalar(query).fetch_one(&mut store.connect().await).await.unwrap()
}

/// Replaces files in the server's data folder, and restarts it. `postgres` may always connect.
async fn reconfigure(postgres: &mut OwnPostgres, rules: &str, files: &[(&str, &str)]) {
    // Not over TLS, which the last configuration may have broken on purpose.
    let plain = at(format!("{}?sslmode=disable", postgres.store().url()));
    let folder = select(&plain, "current_setting('data_directory')").await;
    let rules = format!("host all postgres 127.0.0.1/32 trust\n{rules}\n");
    for (name, text) in [("pg_hba.conf", rules.as_str())].iter().chain(files) {
        fs::write(Path::new(&folder).join(name), text).unwrap();
    }
    postgres.restart().await;
}

/// Makes the role `app`, with a database of its own, and gives the URL of that.
async fn create_app(postgres: &OwnPostgres) -> String {
    execute(&postgres.store(), "CREATE ROLE app LOGIN").await;
    execute(&postgres.store(), "CREATE DATABASE app OWNER app").await;
    format!("postgres://app@{}/app", postgres.address())
}
