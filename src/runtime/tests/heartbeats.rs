//! Heartbeats and silence while another session holds the lock, as a large write does.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::time::{sleep, timeout};

use super::start;
use crate::{
    api::Scope,
    model::{TargetKind, Time},
    proto::{self as pb, object_ref::Kind},
    runtime::{Error, Location, Runtime},
    store::testing::{apply, cluster, manifest, on_both_stores, on_postgres, placement},
};

/// Long enough for a renewal to have been answered, had there been one.
const UNANSWERED: Duration = Duration::from_millis(500);

enum Session {
    Postgres(PgConnection),
    Sqlite(SqliteConnection),
}

impl Session {
    async fn open(location: &Location) -> Session {
        match location {
            Location::Postgres(url) => Session::Postgres(PgConnection::connect(url).await.unwrap()),
            Location::Sqlite(folder) => {
                Session::Sqlite(SqliteConnectOptions::new().filename(folder.join("berth.db")).connect().await.unwrap())
            }
        }
    }

    async fn run(&mut self, sql: &'static str) {
        match self {
            Session::Postgres(connection) => drop(sqlx::raw_sql(sql).execute(connection).await.unwrap()),
            Session::Sqlite(connection) => drop(sqlx::raw_sql(sql).execute(connection).await.unwrap()),
        }
    }

    async fn lock(&mut self) {
        match self {
            Session::Postgres(_) => self.run("BEGIN; SELECT FROM head FOR UPDATE").await,
            Session::Sqlite(_) => self.run("BEGIN IMMEDIATE").await,
        }
    }
}

fn grace(seconds: u32) -> String {
    manifest(Kind::Settings, "default", &format!("spec: {{heartbeats: {{graceSeconds: {seconds}}}}}"))
}

async fn beat(runtime: &Runtime, name: &str) -> Result<pb::HeartbeatResponse, Error> {
    runtime.heartbeat(vec![(TargetKind::Cluster, name.into())]).await
}

fn is_silent(runtime: &Runtime, name: &str) -> bool {
    runtime.0.replica.published().fleet.is_silent(TargetKind::Cluster, name)
}

async fn stored_time(runtime: &Runtime) -> Time {
    runtime.0.replica.store.heartbeats().await.unwrap()[0].2
}

/// Checks that a heartbeat is answered only after the session has let go of the lock.
async fn assert_waits_for_the_lock(runtime: &Runtime, session: &mut Session) {
    let mut heartbeat = Box::pin(beat(runtime, "a"));
    assert!(timeout(UNANSWERED, &mut heartbeat).await.is_err(), "it was answered while a taint could be on its way");
    session.run("COMMIT").await;
    heartbeat.await.unwrap();
    assert!(!is_silent(runtime, "a"));
}

on_both_stores! {
    async fn a_heartbeat_does_not_wait_for_the_lock(location: Location) {
        let runtime = start(location.clone()).await;
        let mut session = Session::open(&location).await;
        runtime.write(apply([cluster("a")])).await.unwrap();
        beat(&runtime, "a").await.unwrap();
        let first = stored_time(&runtime).await;

        session.lock().await;
        beat(&runtime, "a").await.unwrap();
        if let Location::Sqlite(_) = location {
            session.run("ROLLBACK").await;
            runtime.write(apply([cluster("b")])).await.unwrap();
        }
        assert!(stored_time(&runtime).await > first);
    }

    async fn a_heartbeat_that_comes_after_the_grace_period_waits_for_the_lock(location: Location) {
        let runtime = start(location.clone()).await;
        let mut session = Session::open(&location).await;
        runtime.write(apply([cluster("a"), grace(1)])).await.unwrap();
        beat(&runtime, "a").await.unwrap();
        session.lock().await;
        sleep(Duration::from_secs(1)).await;
        assert_waits_for_the_lock(&runtime, &mut session).await;
    }

    async fn stalls_that_recur_neither_hide_a_dead_target_nor_silence_a_live_one(location: Location) {
        const STALL: Duration = Duration::from_millis(2200);
        let runtime = start(location.clone()).await;
        let mut session = Session::open(&location).await;
        runtime.write(apply([cluster("dead"), cluster("live"), placement("web"), grace(2)])).await.unwrap();
        beat(&runtime, "dead").await.unwrap();
        beat(&runtime, "live").await.unwrap();

        let stall_until_noticed = async {
            for round in 0..30 {
                session.lock().await;
                sleep(STALL).await;
                session.run("ROLLBACK").await;
                runtime.write(apply([manifest(Kind::Node, &format!("n{round}"), "")])).await.unwrap();
                if is_silent(&runtime, "dead") {
                    return;
                }
            }
            panic!("each stall began the grace period again");
        };
        let keep_beating = async {
            loop {
                beat(&runtime, "live").await.unwrap();
                sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::select! {
            () = stall_until_noticed => {}
            () = keep_beating => {}
        }
        // This is answered once the eviction is out of the backlog.
        runtime.write(apply([cluster("live")])).await.unwrap();
        let history = runtime.history(&pb::ListHistoryRequest::default(), &Scope::All).await.unwrap();
        let removed: Vec<_> = history.changes.iter().flat_map(|change| &change.removed).map(|it| &it.target).collect();
        assert_eq!(removed, ["dead"]);
    }
}

#[tokio::test]
async fn a_heartbeat_is_not_renewed_under_a_grace_period_that_the_replica_has_yet_to_read() {
    on_postgres(async |location| {
        let runtime = start(location.clone()).await;
        let mut session = Session::open(&location).await;
        runtime.write(apply([cluster("a"), grace(600)])).await.unwrap();
        beat(&runtime, "a").await.unwrap();

        // With its follower stopped, the replica never learns of what the other one writes.
        let Runtime(running) = &runtime;
        let (heartbeats, renewing) = super::Heartbeats::new(running.replica.clone(), running.queue.clone());
        running.stop.cancel();
        tokio::spawn(renewing);
        let beat = async || heartbeats.record(vec![(TargetKind::Cluster, "a".into())]).await;
        let other = start(location).await;

        other.write(apply([cluster("b")])).await.unwrap();
        session.lock().await;
        beat().await.expect("a write of anything else does not hold up a renewal");
        session.run("ROLLBACK").await;

        other.write(apply([grace(1)])).await.unwrap();
        session.lock().await;
        assert!(timeout(UNANSWERED, beat()).await.is_err());
    })
    .await;
}

#[tokio::test]
async fn a_batch_does_not_put_back_a_heartbeat_that_was_renewed_meanwhile() {
    on_postgres(async |location| {
        let runtime = start(location.clone()).await;
        let mut session = Session::open(&location).await;
        runtime.write(apply([cluster("a")])).await.unwrap();
        session.run("INSERT INTO heartbeats VALUES ('ManagedCluster', 'a', now() + interval '1 hour')").await;
        let renewed = stored_time(&runtime).await;
        beat(&runtime, "a").await.unwrap();
        assert_eq!(stored_time(&runtime).await, renewed);
    })
    .await;
}
