//! Locks, standbys and scans: what Berth's sessions do to the server.

use futures_util::StreamExt;

use super::{at, create_app, execute, select};
use crate::{
    durability::apply_once,
    support::{Berth, OwnPostgres, Store, eventually, objects::*},
};

#[tokio::test]
async fn a_missing_standby_holds_up_a_write_and_leaks_no_backend() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let store = postgres.store();
    // With this, a commit would not wait for the standby.
    execute(&store, "ALTER DATABASE postgres SET synchronous_commit = local").await;
    let (writer, other) = (Berth::on(&store).await, Berth::on(&store).await);
    let name_standby = async |name: &str| {
        execute(&store, &format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'")).await;
        execute(&store, "SELECT pg_reload_conf()").await;
        eventually(async || select(&store, "current_setting('synchronous_standby_names')").await, name).await;
    };
    name_standby("nobody").await;

    let write_until_stuck = async {
        // The setting takes a moment to reach every session.
        let mut index = 0;
        while apply_once(&writer, cluster(&format!("c{index}"))).await.is_ok() {
            index += 1;
            assert!(index < 200, "commits do not wait for the standby");
        }
    };
    let observe = async {
        let waiting = "SELECT min(pid) FROM pg_stat_activity WHERE query LIKE 'LISTEN%' AND wait_event_type = 'Lock'";
        let mut listener = String::new();
        let find_listener = async || {
            listener = select(&store, waiting).await;
            listener.is_empty()
        };
        eventually(find_listener, false).await;
        let remains = format!("SELECT count(*) FROM pg_stat_activity WHERE pid = {listener}");
        eventually(async || select(&store, &remains).await, "0").await;

        let refusal = async || apply_once(&other, cluster("other")).await.unwrap_err();
        eventually(async || refusal().await.message().contains("synchronous standby"), true).await;
    };
    tokio::join!(write_until_stuck, observe);

    name_standby("").await;
    eventually(async || apply_once(&other, cluster("other")).await.is_ok(), true).await;
}

#[tokio::test]
async fn a_frozen_lock_holder_is_ended_whatever_its_login_or_else_named_in_the_log() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    create_app(&postgres).await;
    let logins = "CREATE ROLE one LOGIN IN ROLE app; CREATE ROLE two LOGIN IN ROLE app; ALTER ROLE one SET role app";
    execute(&postgres.store(), logins).await;
    let login = |name: &str| at(format!("postgres://{name}@{}/app", postgres.address()));
    let berth = Berth::on(&login("one")).await;

    for name in ["one", "two"] {
        let mut frozen = login(name).connect().await;
        sqlx::raw_sql("BEGIN; SELECT FROM head FOR UPDATE").execute(&mut frozen).await.unwrap();
        // It stops reading an answer that is too large for the socket, so its session is not idle.
        let mut flood = sqlx::raw_sql("SELECT repeat('x', 1000000) FROM generate_series(1, 1000)").fetch(&mut frozen);
        flood.next().await.unwrap().unwrap();

        let write = eventually(async || apply_once(&berth, cluster(name)).await.is_ok(), true);
        let grant = async {
            for right in ["pg_read_all_stats", "pg_signal_backend"].into_iter().filter(|_| name == "two") {
                eventually(async || berth.log().contains(&format!("needs {right}")), true).await;
                execute(&postgres.store(), &format!("GRANT {right} TO app")).await;
            }
        };
        tokio::join!(write, grant);
    }
    assert_eq!(berth.log().matches("ended a frozen session").count(), 2, "{}", berth.log());
}

/// An old snapshot bloats that table for good, so a scan of it would slow every commit.
#[tokio::test]
async fn no_statement_scans_the_head() {
    let Some(store) = Store::postgres() else { return };
    let mut berth = Berth::on(&store).await;
    // A session reports its counts as it ends.
    let stop_and_count = async |berth: &mut Berth, column: &str| {
        berth.kill();
        let sessions =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'berth'";
        eventually(async || select(&store, sessions).await, "0").await;
        let count = select(&store, &format!("SELECT {column} FROM pg_stat_user_tables WHERE relname = 'head'")).await;
        count.parse::<u64>().unwrap()
    };
    let by_the_migration = stop_and_count(&mut berth, "seq_scan").await;

    berth.restart().await;
    for name in ["a", "b", "c", "d"] {
        berth.apply([cluster(name), placement(name)]).await;
    }
    berth.run(&["history", "a"], "").await.success();
    assert_eq!(stop_and_count(&mut berth, "seq_scan").await, by_the_migration);
    assert!(stop_and_count(&mut berth, "idx_scan").await >= 4);
}
