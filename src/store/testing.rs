//! Empty stores for unit tests, and commands to write to them.

use std::{
    env,
    io::{self, Write},
};

use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, postgres::PgConnectOptions};

use super::Location;
use crate::{
    api::{Caller, write},
    fleet::Command,
    proto::{self as pb, object_ref::Kind},
};

/// Makes the tests `NAME::sqlite` and `NAME::postgres` of each `async fn NAME(location: Location)`.
macro_rules! on_both_stores {
    ($(async fn $name:ident($location:ident: Location) $body:block)+) => {$(
        async fn $name($location: $crate::store::Location) $body

        mod $name {
            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                super::$name($crate::store::Location::Sqlite(folder.path().into())).await;
            }

            #[tokio::test]
            async fn postgres() {
                $crate::store::testing::on_postgres(super::$name).await;
            }
        }
    )+};
}
pub(crate) use on_both_stores;

/// Runs a test in a new database on the server of `DATABASE_URL`.
pub async fn on_postgres<F: Future<Output = ()>>(test: impl FnOnce(Location) -> F) {
    use futures_util::FutureExt;

    let Ok(server) = env::var("DATABASE_URL") else {
        assert!(env::var_os("CI").is_none(), "no test may be skipped in CI: DATABASE_URL is not set");
        // The test harness would swallow `eprintln!`.
        return writeln!(io::stderr(), "SKIPPED a test on Postgres: DATABASE_URL is not set").unwrap();
    };
    let database = format!("berth_test_{:016x}", rand::random::<u64>());
    let mut admin = PgConnection::connect(&server).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {database}"))).execute(&mut admin).await.unwrap();
    let mut url = server.parse::<PgConnectOptions>().unwrap().database(&database).to_url_lossy();
    url.set_query(server.split_once('?').map(|(_, query)| query));

    let result = std::panic::AssertUnwindSafe(test(Location::Postgres(url.into()))).catch_unwind().await;
    sqlx::raw_sql(AssertSqlSafe(format!("DROP DATABASE {database} WITH (FORCE)"))).execute(&mut admin).await.unwrap();
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

pub fn apply(manifests: impl IntoIterator<Item = String>) -> Command {
    let request = pb::ApplyRequest { manifest: manifests.into_iter().collect(), ..Default::default() };
    write::apply(request, &Caller::default()).unwrap().command
}

pub fn delete(kind: Kind, name: &str) -> Command {
    let object = Some(pb::ObjectRef { kind: kind.into(), namespace: String::new(), name: name.into() });
    let request =
        pb::DeleteRequest { deletions: vec![pb::Deletion { object, expected_revision: None }], ..Default::default() };
    write::delete(request, &Caller::default()).unwrap().command
}

/// `rest` is YAML for the fields beside `metadata`.
pub fn manifest(kind: Kind, name: &str, rest: &str) -> String {
    let version = match kind {
        Kind::ManagedCluster => "cluster.open-cluster-management.io/v1",
        Kind::Placement => "cluster.open-cluster-management.io/v1beta1",
        Kind::Settings => "berth/v1",
        _ => "v1",
    };
    format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n")
}

pub fn cluster(name: &str) -> String {
    manifest(Kind::ManagedCluster, name, "")
}

/// It chooses every cluster.
pub fn placement(name: &str) -> String {
    manifest(Kind::Placement, name, "")
}
