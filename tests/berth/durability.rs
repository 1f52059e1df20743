//! What was acknowledged survives, and deadlines keep their time, whatever is killed.

use std::time::SystemTime;

use berth::{
    messages::{self as pb},
    services::fleet_service_client::FleetServiceClient,
};
use tonic::{Code, Status};

use crate::support::{
    Berth, Kind, OwnPostgres, Store, Watcher, cli, deadlines, eventually, moment, objects::*, on_both_stores, seconds,
};

/// With none of the client's retries.
pub async fn apply_once(berth: &Berth, manifests: impl Manifests) -> Result<pb::ApplyResponse, Status> {
    let request = pb::ApplyRequest { manifest: manifests.text(), ..Default::default() };
    Ok(FleetServiceClient::new(berth.channel()).apply(request).await?.into_inner())
}

async fn is_stale(berth: &Berth) -> bool {
    berth.client().list_decisions(Default::default()).await.unwrap().stale
}

on_both_stores! {
    async fn a_kill_between_a_taint_and_its_deadline_keeps_the_deadline(store: Store) {
        let mut berth = Berth::on(&store).await;
        berth.apply([cluster("a"), cluster("b"), placement("web").count(1).tolerate_for("drain", 4)]).await;
        let mut watcher = berth.watch().await;
        berth.taint(Kind::ManagedCluster, "a", "drain=yes:NoSelect").await;
        let announced = watcher.change().await;
        let deadline = moment(announced.time) + seconds(4);
        assert_eq!(deadlines(&announced.decision.unwrap()), [("a", Some(deadline))]);

        berth.restart().await;
        let evicted = watcher.change().await;
        assert_eq!((&evicted.removed[..], &evicted.added[..]), (&["a".to_owned()][..], &["b".to_owned()][..]));
        assert_eq!(evicted.cause.unwrap().r#type(), pb::cause::Type::Deadline);
        assert!(moment(evicted.time) >= deadline);
        let taint = berth.taints(Kind::ManagedCluster, "a").await.remove(0);
        assert_eq!(taint.time_added, announced.time);
        assert_eq!(berth.history("web").await.len(), 3, "placed, warned and moved, each once");
    }

    async fn a_deadline_missed_while_no_server_ran_fires_at_the_start(store: Store) {
        let mut berth = Berth::on(&store).await;
        berth.apply([cluster("a"), cluster("b"), placement("web").count(1).tolerate_for("drain", 1)]).await;
        berth.taint(Kind::ManagedCluster, "a", "drain=yes:NoSelect").await;
        let deadline = SystemTime::now() + seconds(1);
        berth.kill();
        eventually(async || SystemTime::now() > deadline, true).await;
        berth.restart().await;
        eventually(async || berth.targets("web").await, ["b"]).await;
    }

    async fn a_restart_changes_nothing_and_a_repeated_write_emits_nothing(store: Store) {
        let mut berth = Berth::on(&store).await;
        let fleet = [
            cluster("a").taint("drain=yes:NoSelect"),
            cluster("b"),
            placement("web").tolerate_for("drain", 3600),
            node("n").allocatable("cpu", "1"),
            pod("runs").request("cpu", "1"),
            pod("waits").request("cpu", "1"),
        ]
        .text();
        let revision = berth.apply(fleet.clone()).await.revision;
        let before = berth.client().list_decisions(Default::default()).await.unwrap();
        berth.restart().await;
        assert_eq!(berth.client().list_decisions(Default::default()).await.unwrap(), before);
        assert_eq!(berth.apply(fleet).await.revision, revision);
    }

    async fn a_restart_of_the_only_replica_gives_a_fresh_grace(store: Store) {
        let mut berth = Berth::on(&store).await;
        let grace = serde_json::json!({"heartbeats": {"graceSeconds": 2}});
        berth.apply([settings(grace), cluster("a"), placement("web")]).await;
        let mut watcher = berth.watch().await;
        berth.client().heartbeat(pb::HeartbeatRequest { clusters: vec!["a".into()], nodes: vec![] }).await.unwrap();
        berth.kill();
        let killed = SystemTime::now();
        berth.restart().await;

        assert_eq!(watcher.change().await.removed, ["a"]);
        assert!(moment(berth.taints(Kind::ManagedCluster, "a").await[0].time_added) >= killed + seconds(2));
    }
}

#[tokio::test]
async fn while_postgres_is_away_reads_are_stale_writes_fail_and_watches_wait() {
    let Some(mut postgres) = OwnPostgres::start().await else { return };
    let berth = Berth::on(&postgres.store()).await;
    let mut client = berth::services::scheduler_service_client::SchedulerServiceClient::new(berth.channel());
    let mut stream = client.watch_decisions(pb::WatchDecisionsRequest::default()).await.unwrap().into_inner();
    berth.apply([cluster("a"), placement("web")]).await;

    postgres.crash();
    eventually(async || is_stale(&berth).await, true).await;
    assert_eq!(berth.targets("web").await, ["a"]);
    assert_eq!(apply_once(&berth, cluster("lost")).await.unwrap_err().code(), Code::Unavailable);
    let dry_run = pb::ApplyRequest { manifest: cluster("lost").text(), dry_run: true, ..Default::default() };
    let forecast = berth::services::fleet_service_client::FleetServiceClient::new(berth.channel()).apply(dry_run).await;
    assert_eq!(forecast.unwrap_err().code(), Code::Unavailable);

    postgres.restart().await;
    eventually(async || is_stale(&berth).await, false).await;
    apply_once(&berth, cluster("b")).await.unwrap();
    let (mut added, mut staleness) = (Vec::new(), Vec::new());
    while added.len() < 2 {
        let event = stream.message().await.unwrap().unwrap();
        added.extend(event.added);
        staleness.push(event.stale);
    }
    staleness.dedup();
    assert_eq!(staleness, [false, true, false]);
    assert_eq!(added, ["a", "b"], "on the stream that was opened before the crash");
    assert_eq!(Berth::on(&postgres.store()).await.targets("web").await, ["a", "b"]);
}

#[tokio::test]
async fn a_restore_reloads_the_replicas_and_fails_only_the_cursors_that_it_undid() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let berth = Berth::on(&postgres.store()).await;
    berth.apply([cluster("a"), placement("web")]).await;
    let (kept, dump) = (berth.watch().await.cursor, postgres.dump().await);
    berth.apply(cluster("undone")).await;
    let mut open = berth.watch().await;
    let undone = open.cursor.clone();

    postgres.restore(&dump).await;
    // The same revisions are now given out again, for another change.
    eventually(async || apply_once(&berth, cluster("b")).await.is_ok(), true).await;
    assert_eq!(berth.targets("web").await, ["a", "b"]);

    let resume =
        async |cursor| Watcher::open(berth.client(), pb::WatchDecisionsRequest { cursor, ..Default::default() }).await;
    assert_eq!(resume(kept).await.change().await.added, ["b"]);
    assert_eq!(resume(undone).await.next().await.unwrap_err().code(), Code::FailedPrecondition);
    let ended = loop {
        match open.next().await {
            Ok(bookmark) => assert_eq!(bookmark.decision, None),
            Err(status) => break status,
        }
    };
    assert_eq!(ended.code(), Code::FailedPrecondition);
}

/// A parallel restore brings the tables back in any order, each with its rows before its key.
#[tokio::test]
async fn a_store_that_lacks_the_key_of_any_table_is_not_read() {
    let Some(store) = Store::postgres() else { return };
    let (_migrated, mut session) = (Berth::on(&store).await, store.connect().await);
    let keys = "SELECT conname::text FROM pg_constraint WHERE contype = 'p' AND connamespace = 'public'::regnamespace
                AND conname NOT LIKE '%migrations%'";
    let keys: Vec<String> = sqlx::query_scalar(keys).fetch_all(&mut session).await.unwrap();
    assert!(keys.contains(&"nodes_pkey".into()));
    for key in keys {
        let mut rename = async |from: &str, to: &str| {
            let statement = sqlx::AssertSqlSafe(format!("ALTER INDEX {from} RENAME TO {to}"));
            sqlx::raw_sql(statement).execute(&mut session).await.unwrap();
        };
        rename(&key, "absent").await;
        let said = cli(&[&["serve", "--listen", "127.0.0.1:0"], &store.args()[..]].concat(), "").await.refusal();
        assert!(said.contains(&key), "{said}");
        rename("absent", &key).await;
    }
}

#[tokio::test]
async fn a_database_that_could_not_take_every_write_is_refused_at_the_start() {
    let Some(postgres) = OwnPostgres::start().await else { return };
    let store = postgres.store();
    let mut session = store.connect().await;
    drop(Berth::on(&store).await);
    for (statement, parameter, expected) in [
        ("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0", "?dbname=latin", "LATIN1"),
        ("ALTER ROLE CURRENT_USER SET default_transaction_read_only = on", "", "read-only"),
    ] {
        sqlx::raw_sql(statement).execute(&mut session).await.unwrap();
        let url = format!("{}{parameter}", store.url());
        let said = cli(&["serve", "--listen", "127.0.0.1:0", "--database-url", &url], "").await.refusal();
        assert!(said.contains(expected), "{said}");
    }
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_found_in_the_log() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    // The first is written under the lock, and the second ahead of it.
    for name in ["locked", "ahead"] {
        let (_, applied) = tokio::join!(proxy.cut_after_commit(), apply_once(&berth, [node(name), placement(name)]));
        assert_eq!(applied.unwrap().created, 2);
        assert_eq!(berth.history(name).await.len(), 1);
    }
}

#[tokio::test]
async fn a_commit_that_never_arrived_is_made_again() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    berth.apply(cluster("a")).await;
    proxy.cut();
    assert_eq!(apply_once(&berth, placement("web")).await.unwrap().created, 1);
}

#[tokio::test]
async fn a_commit_that_is_held_up_until_its_caller_has_been_answered_never_lands() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    // The last of these leaves the statement prepared, so that the next is sent whole.
    for version in ["1", "2", "3"] {
        berth.apply(cluster("a").label("version", version)).await;
    }
    proxy.black_hole();
    assert_eq!(apply_once(&berth, cluster("a").label("version", "held")).await.unwrap_err().code(), Code::Unavailable);
    proxy.heal();
    eventually(async || is_stale(&berth).await, false).await;
    assert_eq!(berth.apply(cluster("a").label("version", "3")).await.unchanged, 1);
}

#[tokio::test]
async fn a_black_hole_is_noticed_and_its_end_needs_no_restart() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let berth = Berth::on(&proxied).await;
    proxy.black_hole();
    assert_eq!(apply_once(&berth, cluster("a")).await.unwrap_err().code(), Code::Unavailable);
    eventually(async || is_stale(&berth).await, true).await;
    proxy.heal();
    eventually(async || apply_once(&berth, cluster("a")).await.ok().map(|applied| applied.created), Some(1)).await;
}

#[tokio::test]
async fn a_store_that_cannot_be_opened_gets_one_sentence_and_keeps_its_password() {
    let (port, store) = (crate::support::Port::reserve(), Store::sqlite());
    let _holder = Berth::on(&store).await;
    let unreachable = format!("postgres://berth:hunter2@{}/berth", port.address());
    for (arguments, expected) in [
        (["--database-url", &unreachable], "cannot connect to Postgres at 127.0.0.1"),
        (["--database-url", "postgres://berth:hunter2@127.0.0.1:port/berth"], "the database URL is not valid"),
        (["--database-url", "mysql://berth:hunter2@127.0.0.1/berth"], "must begin with postgres://"),
        (store.args(), "another process is using the data folder"),
    ] {
        let said = cli(&[&["serve", "--listen", "127.0.0.1:0"], &arguments[..]].concat(), "").await.refusal();
        assert!(said.contains(expected) && !said.contains("hunter2") && said.lines().count() == 1, "{said}");
    }
}
