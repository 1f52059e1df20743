//! Creating and upgrading the tables.
//!
//! Berth records its migrations in a table of its own, because every sqlx program in a database uses the default one,
//! and fails on a row that it does not know. Berth 0.1 used the default table, and reads no other.

use sqlx::{
    AssertSqlSafe, Connection, PgConnection,
    migrate::{Migrate, MigrateError, Migration, Migrator},
};

const OWN_TABLE: &str = "berth_migrations";
const DEFAULT_TABLE: &str = "_sqlx_migrations";

/// Where the schema's migrations are recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Record {
    /// There is no store yet.
    None,
    /// The store was made by Berth 0.1, and has the first migration alone.
    DefaultTable,
    OwnTable,
}

/// Changes nothing, and so needs no right to create tables, if no migration is due. The error is for the operator.
pub async fn migrate(mut connection: PgConnection) -> Result<(), String> {
    let mut migrator = sqlx::migrate!("migrations/postgres");
    // Migrations only add, so those of a later release are harmless. The head's format says when they are not.
    migrator.set_ignore_missing(true).set_locking(false).dangerous_set_table_name(OWN_TABLE);

    if !is_up_to_date(&mut connection, &migrator).await.map_err(with_advice)? {
        upgrade(&mut connection, &migrator).await.map_err(with_advice)?;
    }
    connection.close().await.map_err(|fault| fault.to_string())
}

async fn is_up_to_date(connection: &mut PgConnection, migrator: &Migrator) -> Result<bool, MigrateError> {
    let table = match find_record(connection, migrator).await? {
        Record::None => return Ok(false),
        Record::DefaultTable => DEFAULT_TABLE,
        Record::OwnTable => OWN_TABLE,
    };
    for migration in migrator.iter() {
        if !is_recorded(connection, table, migration).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// All in one transaction, under the advisory lock that every sqlx program takes to migrate.
async fn upgrade(connection: &mut PgConnection, migrator: &Migrator) -> Result<(), MigrateError> {
    sqlx::raw_sql("SET client_min_messages = warning").execute(&mut *connection).await?;
    connection.lock().await?;
    // Another replica may have done the work meanwhile.
    if !is_up_to_date(connection, migrator).await? {
        let mut transaction = connection.begin().await?;
        let also_record_in = match find_record(&mut transaction, migrator).await? {
            Record::DefaultTable => Some(OWN_TABLE),
            // This lets Berth 0.1 start on the new store. Another program's table is left alone, at the cost of that.
            Record::None if !has_table(&mut transaction, DEFAULT_TABLE).await? => Some(DEFAULT_TABLE),
            Record::None | Record::OwnTable => None,
        };
        if let Some((table, first)) = also_record_in.zip(migrator.iter().next()) {
            transaction.ensure_migrations_table(table).await?;
            Migrate::skip(&mut *transaction, table, first).await?;
        }
        migrator.run_direct(None, &mut *transaction, false).await?;
        transaction.commit().await?;
    }
    connection.unlock().await
}

async fn find_record(connection: &mut PgConnection, migrator: &Migrator) -> Result<Record, sqlx::Error> {
    if has_table(connection, OWN_TABLE).await? {
        return Ok(Record::OwnTable);
    }
    // Without `head`, the default table is another program's, and Berth may have no right to read it.
    if let Some(first) = migrator.iter().next()
        && has_table(connection, "head").await?
        && has_table(connection, DEFAULT_TABLE).await?
        && is_recorded(connection, DEFAULT_TABLE, first).await?
    {
        return Ok(Record::DefaultTable);
    }
    Ok(Record::None)
}

/// Looks only in the schema where tables would be created. A later one in the search path may hold another store.
async fn has_table(connection: &mut PgConnection, name: &str) -> Result<bool, sqlx::Error> {
    const EXISTS: &str = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1)";
    sqlx::query_scalar(EXISTS).bind(name).fetch_one(connection).await
}

async fn is_recorded(connection: &mut PgConnection, table: &str, migration: &Migration) -> Result<bool, sqlx::Error> {
    let exists = format!("SELECT EXISTS (SELECT FROM {table} WHERE version = $1 AND checksum = $2 AND success)");
    let query = sqlx::query_scalar(AssertSqlSafe(exists)).bind(migration.version).bind(&*migration.checksum);
    query.fetch_one(connection).await
}

fn with_advice(fault: MigrateError) -> String {
    const INSUFFICIENT_PRIVILEGE: &str = "42501";
    const DUPLICATE_TABLE: &str = "42P07";

    let (MigrateError::Execute(sqlx::Error::Database(cause))
    | MigrateError::ExecuteMigration(sqlx::Error::Database(cause), _)) = &fault
    else {
        return fault.to_string();
    };
    let advice = match cause.code().as_deref() {
        Some(INSUFFICIENT_PRIVILEGE) => "; start Berth once as a role that owns its tables and may create more",
        Some(DUPLICATE_TABLE) => "; if that is another program's, give Berth a schema of its own",
        _ => "",
    };
    format!("{}{advice}", cause.message())
}

#[cfg(test)]
mod tests {
    use sqlx::{SqlSafeStr, migrate::MigrationType};

    use super::*;
    use crate::store::{Location, testing::on_postgres};

    #[tokio::test]
    async fn a_later_migration_of_a_first_release_store_is_recorded_only_in_berths_own_table() {
        on_postgres(async |location| {
            let Location::Postgres(url) = location else { unreachable!() };
            let mut connection = PgConnection::connect(&url).await.unwrap();
            let first = sqlx::migrate!("migrations/postgres").iter().next().unwrap().clone();
            Migrator::with_migrations(vec![first.clone()]).run_direct(None, &mut connection, false).await.unwrap();

            let sql = "CREATE TABLE later ()".into_sql_str();
            let later = Migration::new(99, "later".into(), MigrationType::Simple, sql, false);
            let mut migrator = Migrator::with_migrations(vec![first.clone(), later.clone()]);
            migrator.dangerous_set_table_name(OWN_TABLE);
            upgrade(&mut connection, &migrator).await.unwrap();

            assert!(is_up_to_date(&mut connection, &migrator).await.unwrap());
            assert!(is_recorded(&mut connection, DEFAULT_TABLE, &first).await.unwrap());
            assert!(!is_recorded(&mut connection, DEFAULT_TABLE, &later).await.unwrap());
        })
        .await;
    }
}
