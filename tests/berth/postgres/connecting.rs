//! Several hosts, a pooler, and passwords.

use std::{
    fs,
    process::{Command, Stdio},
};

use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};
use tempfile::TempDir;

use super::{at, create_app, execute, reconfigure, select, try_serve};
use crate::support::{Berth, Kind, OwnPostgres, Port, Process, Store, eventually, objects::*, program};

#[tokio::test]
async fn of_several_hosts_the_primary_is_used_and_then_the_standby_that_is_promoted() {
    let Some(mut primary) = OwnPostgres::start().await else { return };
    let Some(standby) = OwnPostgres::standby_of(primary.address()).await else { return };
    let down = Port::reserve();
    let hosts = format!("{},{},{}", down.address(), standby.address(), primary.address());
    let url = format!("postgres://postgres@{hosts}/postgres?target_session_attrs=read-write");

    let berth = Berth::on(&at(&url)).await;
    berth.apply(cluster("a")).await;
    let position = select(&primary.store(), "pg_current_wal_lsn()").await;
    let has_replayed = format!("pg_last_wal_replay_lsn() >= '{position}'");
    eventually(async || select(&standby.store(), &has_replayed).await, "true").await;

    primary.crash();
    let said = try_serve(&url, &[]).await.unwrap_err();
    assert!(said.contains(&format!("at {}: the database is read-only", standby.address())), "{said}");

    standby.promote().await;
    eventually(async || berth.try_apply(cluster("b")).await.is_ok(), true).await;
    assert_eq!(select(&standby.store(), "SELECT count(*) FROM clusters").await, "2");
    let listeners = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    eventually(async || select(&standby.store(), listeners).await, "1").await;
    assert!(!berth.log().contains("ignoring"), "{}", berth.log());
}

#[tokio::test]
async fn replicas_work_through_a_stock_pgbouncer_in_session_mode() {
    let Some(store) = Store::postgres() else { return };
    let Some(pgbouncer) = program("pgbouncer") else { return };
    let server: PgConnectOptions = store.url().parse().unwrap();
    let password = sqlx::ConnectOptions::to_url_lossy(&server).password().map(|text| format!("password={text}"));
    let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
    let settings = format!(
        "[databases]\nberth = host={} port={} dbname={} user={} {}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
         unix_socket_dir =\nauth_type = any\npool_mode = session\n",
        server.get_host(),
        server.get_port(),
        server.get_database().unwrap(),
        server.get_username(),
        password.unwrap_or_default(),
        port.address().port(),
    );
    fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
    let mut command = Command::new(pgbouncer);
    command.current_dir(&folder).stderr(Stdio::null());
    // It refuses to run as root.
    if rustix::process::geteuid().is_root() {
        command.args(["--user", "nobody"]);
    }
    let _pgbouncer = Process::spawn(command.arg("pgbouncer.ini"));
    let pooled = at(format!("postgres://berth@{}/berth", port.address()));
    let options = pooled.url().parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
    eventually(
        async || PgConnection::connect_with(&options).await.map(drop).map_err(|fault| fault.to_string()),
        Ok(()),
    )
    .await;

    let (mut first, second) = (Berth::on(&pooled).await, Berth::on(&pooled).await);
    first.apply([cluster("a"), placement("web")]).await;
    second.apply(cluster("b")).await;
    // The new process gets server connections that the old one has used.
    first.restart().await;
    first.delete(Kind::ManagedCluster, "a").await;
    eventually(async || second.targets("web").await, ["b"]).await;
}

#[tokio::test]
async fn a_password_that_psql_takes_works_or_its_refusal_names_the_cause() {
    let Some(mut postgres) = OwnPostgres::start().await else { return };
    create_app(&postgres).await;
    reconfigure(&mut postgres, "host all app 127.0.0.1/32 scram-sha-256", &[]).await;
    for (password, credentials, query, refusal) in [
        ("x#y?z", "app:x#y?z", "", None),
        ("x+y", "app:x+y", "", None),
        ("x y", "app", "?password=x+y", None),
        ("x+y", "app", "?password=x+y", Some("write + as %2B")),
        ("x🔑y", "app:x🔑y", "", Some("SASLprep")),
    ] {
        let set = format!("SET password_encryption = 'scram-sha-256'; ALTER ROLE app PASSWORD '{password}'");
        execute(&postgres.store(), &set).await;
        let url = format!("postgres://{credentials}@{}/app{query}", postgres.address());
        match (try_serve(&url, &[]).await, refusal) {
            (Ok(()), None) => {}
            (Err(said), Some(cause)) => assert!(said.contains(cause) && !said.contains('🔑'), "{url}: {said}"),
            (outcome, _) => panic!("{url}: {outcome:?}"),
        }
    }
}

#[tokio::test]
async fn an_unknown_parameter_gets_a_warning_that_leaves_its_value_out() {
    let Some(store) = Store::postgres() else { return };
    let separator = if store.url().contains('?') { '&' } else { '?' };
    let berth = Berth::on(&at(format!("{}{separator}token=hunter2", store.url()))).await;
    berth.apply(cluster("a")).await;
    let log = berth.log();
    assert!(
        log.matches("ignoring a parameter").count() == 1 && log.contains("token") && !log.contains("hunter2"),
        "{log}"
    );
}
