//! A database that is shared with another sqlx program, or with Berth 0.1, and a role that may not create tables.

use sqlx::{
    SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::{at, create_app, execute, select, try_serve};
use crate::support::{Berth, OwnPostgres, Store, objects::*};

/// What another sqlx program does as it starts.
async fn start_neighbour(store: &Store, version: i64) -> Result<(), MigrateError> {
    let sql = "CREATE TABLE orders (id bigint)".into_sql_str();
    let migration = Migration::new(version, "orders".into(), MigrationType::Simple, sql, false);
    Migrator::with_migrations(vec![migration]).run(&mut store.connect().await).await
}

/// What Berth 0.1 does as it starts.
async fn start_first_release(store: &Store) -> Result<(), MigrateError> {
    sqlx::migrate!("migrations/postgres").set_ignore_missing(true).run_to(1, &mut store.connect().await).await
}

#[tokio::test]
async fn another_sqlx_program_and_berth_leave_each_other_alone() {
    for version in [1, 20_240_101_120_000] {
        let Some(store) = Store::postgres() else { return };
        start_neighbour(&store, version).await.unwrap();
        let mut berth = Berth::on(&store).await;
        berth.apply(cluster("a")).await;
        start_neighbour(&store, version).await.unwrap();
        berth.restart().await;
        assert_eq!(select(&store, "SELECT array_agg(version) FROM _sqlx_migrations").await, format!("{{{version}}}"));
    }
}

#[tokio::test]
async fn a_new_store_admits_the_first_release_until_its_table_is_given_up_to_another_program() {
    let Some(store) = Store::postgres() else { return };
    try_serve(store.url(), &[]).await.unwrap();
    start_first_release(&store).await.unwrap();

    execute(&store, "DELETE FROM _sqlx_migrations WHERE version = 1").await;
    try_serve(store.url(), &[]).await.unwrap();
    start_neighbour(&store, 1).await.unwrap();
    try_serve(store.url(), &[]).await.unwrap();
}

#[tokio::test]
async fn a_store_of_the_first_release_opens_and_still_admits_that_release() {
    let Some(store) = Store::postgres() else { return };
    start_first_release(&store).await.unwrap();
    Berth::on(&store).await.apply(cluster("a")).await;
    start_first_release(&store).await.unwrap();
}

#[tokio::test]
async fn a_table_of_another_program_with_one_of_berths_names_is_reported_and_nothing_is_left() {
    let Some(store) = Store::postgres() else { return };
    execute(&store, "CREATE TABLE nodes (id bigint)").await;
    let said = try_serve(store.url(), &[]).await.unwrap_err();
    assert!(said.contains("\"nodes\" already exists") && said.contains("a schema of its own"), "{said}");
    assert_eq!(select(&store, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, "1");
}

#[tokio::test]
async fn only_a_start_that_migrates_needs_the_right_to_create_tables() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let owner = at(create_app(&postgres).await);
    let superuser = at(format!("postgres://postgres@{}/app", postgres.address()));
    let rights =
        "CREATE ROLE replica LOGIN; REVOKE CREATE ON SCHEMA public FROM public; GRANT ALL ON SCHEMA public TO app";
    execute(&superuser, rights).await;
    let replica = at(format!("postgres://replica@{}/app", postgres.address()));
    let said = try_serve(replica.url(), &[]).await.unwrap_err();
    assert!(said.contains("permission denied for schema public; start Berth once as a role"), "{said}");

    try_serve(owner.url(), &[]).await.unwrap();
    execute(&owner, "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO replica").await;
    let berth = Berth::on(&replica).await;
    berth.apply([cluster("a"), placement("web")]).await;
    assert_eq!(berth.targets("web").await, ["a"]);
}
