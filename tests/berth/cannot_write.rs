//! A replica that can read its store, but cannot write to it, finds that out and recovers by itself.

use berth::{messages::HeartbeatRequest, services::fleet_service_client::FleetServiceClient};
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, SqliteConnection, sqlite::SqliteConnectOptions};
use tonic::Code;

use crate::{
    durability::apply_once,
    support::{Berth, OwnPostgres, Store, eventually, objects::*, on_both_stores},
};

enum Session {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Session {
    async fn open(store: &Store) -> Session {
        match store {
            Store::Postgres { .. } => Session::Postgres(store.connect().await),
            Store::Sqlite(_) => {
                let options = SqliteConnectOptions::new().filename(store.folder().join("berth.db"));
                Session::Sqlite(options.connect().await.unwrap())
            }
        }
    }

    /// Runs the statements that are for its kind of store.
    async fn run(&mut self, postgres: &'static str, sqlite: &'static str) {
        match self {
            Session::Postgres(connection) => drop(sqlx::raw_sql(postgres).execute(connection).await.unwrap()),
            Session::Sqlite(connection) => drop(sqlx::raw_sql(sqlite).execute(connection).await.unwrap()),
        }
    }
}

async fn configure(session: &mut PgConnection, setting: &str) {
    for statement in [&format!("ALTER SYSTEM SET {setting}"), "SELECT pg_reload_conf()"] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut *session).await.unwrap();
    }
}

/// The last line of the log about a write fault. Reading it makes no call to the replica.
fn last_report(berth: &Berth) -> String {
    let is_report = |line: &&str| line.contains("cannot write") || line.contains("the write fault is over");
    berth.log().lines().rfind(is_report).unwrap_or_default().to_owned()
}

async fn reports(berth: &Berth, cause: &str) {
    eventually(async || last_report(berth).contains(cause), true).await;
    assert_refused(berth, cause).await;
}

async fn assert_refused(berth: &Berth, cause: &str) {
    let status = apply_once(berth, cluster("refused")).await.unwrap_err();
    assert!(status.code() == Code::Unavailable && status.message().contains(cause), "{status:?}");
}

async fn recovers(berth: &Berth) {
    eventually(async || last_report(berth).contains("is over"), true).await;
    assert_eq!(apply_once(berth, cluster("refused")).await.unwrap().created, 1);
}

on_both_stores! {
    async fn a_held_lock_and_its_release_are_noticed_with_no_caller(store: Store) {
        let berth = Berth::on(&store).await;
        let mut session = Session::open(&store).await;
        session.run("BEGIN; SELECT FROM head FOR UPDATE", "BEGIN IMMEDIATE").await;
        reports(&berth, "holding the store's write lock").await;
        session.run("ROLLBACK", "ROLLBACK").await;
        recovers(&berth).await;
    }

    /// Filling a real disk takes privileges, so a trigger has the database give that error whenever the log would grow.
    async fn a_full_disk_is_named_and_lasts_until_the_log_can_grow_again(store: Store) {
        let berth = Berth::on(&store).await;
        let mut session = Session::open(&store).await;
        berth.apply(cluster("a")).await;
        let postgres = "
            CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
            CREATE TRIGGER no_room BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION no_room()";
        let sqlite = "
            CREATE TABLE exhausted (id integer PRIMARY KEY AUTOINCREMENT);
            INSERT INTO exhausted VALUES (9223372036854775807);
            CREATE TRIGGER no_room BEFORE INSERT ON events BEGIN INSERT INTO exhausted VALUES (NULL); END";
        session.run(postgres, sqlite).await;
        assert_refused(&berth, "disk is full").await;

        // A heartbeat needs no room in the log, so its commit does not show that there is any.
        let heartbeat = HeartbeatRequest { clusters: vec!["a".into()], nodes: vec![] };
        berth.client().heartbeat(heartbeat).await.unwrap();
        assert!(last_report(&berth).contains("disk is full"), "{}", last_report(&berth));

        session.run("DROP TRIGGER no_room ON events", "DROP TRIGGER no_room").await;
        recovers(&berth).await;
    }

    async fn commits_that_keep_failing_for_any_other_reason_are_noticed_too(store: Store) {
        let berth = Berth::on(&store).await;
        let mut session = Session::open(&store).await;
        let postgres = "ALTER TABLE head ADD CONSTRAINT broken CHECK (false) NOT VALID";
        let sqlite = "CREATE TRIGGER broken BEFORE UPDATE ON head BEGIN SELECT RAISE(ABORT, 'broken'); END";
        session.run(postgres, sqlite).await;
        eventually(async || last_report(&berth).contains("fails every write"), true).await;
        session.run("ALTER TABLE head DROP CONSTRAINT broken", "DROP TRIGGER broken").await;
        recovers(&berth).await;
    }
}

#[tokio::test]
async fn a_missing_standby_and_its_return_are_noticed_with_no_caller() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let berth = Berth::on(&postgres.store()).await;
    let mut session = postgres.store().connect().await;
    configure(&mut session, "synchronous_standby_names = 'nobody'").await;
    reports(&berth, "synchronous standby").await;
    configure(&mut session, "synchronous_standby_names = ''").await;
    recovers(&berth).await;
}

#[tokio::test]
async fn heartbeats_leave_no_backend_each_while_the_standby_is_missing() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let berth = Berth::on(&postgres.store()).await;
    let mut session = postgres.store().connect().await;
    let names = ["a", "b", "c", "d"];
    let beat = async |name: &str| {
        let request = HeartbeatRequest { clusters: vec![name.into()], nodes: vec![] };
        FleetServiceClient::new(berth.channel()).heartbeat(request).await
    };
    berth.apply(names.map(cluster)).await;
    for name in names {
        beat(name).await.unwrap();
    }

    configure(&mut session, "synchronous_standby_names = 'nobody'").await;
    // The setting takes a moment to reach the server's processes.
    eventually(async || beat("a").await.is_err(), true).await;
    for name in names {
        assert_eq!(beat(name).await.unwrap_err().code(), Code::Unavailable);
    }
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let waiting: i64 = sqlx::query_scalar(waiting).fetch_one(&mut session).await.unwrap();
    assert!(waiting <= 2, "{waiting} commits wait, though there is one writer and one task that renews");

    configure(&mut session, "synchronous_standby_names = ''").await;
    recovers(&berth).await;
    beat("a").await.unwrap();
}

#[tokio::test]
async fn a_server_that_turns_read_only_and_back_is_noticed_with_no_caller() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let berth = Berth::on(&postgres.store()).await;
    let mut session = postgres.store().connect().await;
    configure(&mut session, "default_transaction_read_only = on").await;
    reports(&berth, "read-only").await;
    configure(&mut session, "default_transaction_read_only = off").await;
    recovers(&berth).await;
}
