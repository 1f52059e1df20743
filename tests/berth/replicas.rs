//! Equal replicas on one Postgres.

use berth::messages as pb;
use futures_util::future::join_all;
use rustix::process::{Pid, WaitOptions, waitpid};
use sqlx::PgConnection;
use tonic::Code;

use crate::{
    durability::apply_once,
    support::{Berth, Kind, Signal, Store, eventually, moment, names, objects::*, patiently, seconds},
};

async fn number(session: &mut PgConnection, sql: &'static str) -> i64 {
    sqlx::query_scalar(sql).fetch_one(session).await.unwrap()
}

/// Returns once it has stopped, which on a busy machine is well after the signal is sent.
fn freeze(berth: &Berth) {
    berth.signal(Signal::STOP);
    waitpid(Pid::from_raw(berth.id().cast_signed()), WaitOptions::UNTRACED).unwrap();
}

#[tokio::test]
async fn replicas_start_together_and_each_reads_what_the_others_wrote() {
    let Some(store) = Store::postgres() else { return };
    let (one, two, three) = tokio::join!(Berth::on(&store), Berth::on(&store), Berth::on(&store));
    let mut watcher = three.watch().await;
    one.apply(placement("web")).await;
    watcher.change().await;
    for (i, (writer, reader)) in [(&one, &two), (&two, &three), (&three, &one)].into_iter().enumerate() {
        let name = format!("c{i}");
        let min_revision = writer.apply(cluster(&name)).await.revision;
        let request = pb::GetDecisionRequest { name: "web".into(), min_revision, ..Default::default() };
        assert!(names(&reader.client().get_decision(request).await.unwrap().decision.unwrap()).contains(&name));
        assert_eq!(watcher.change().await.added, [name]);
    }

    let mut raw = berth::services::scheduler_service_client::SchedulerServiceClient::new(one.channel());
    let beyond = pb::ListDecisionsRequest { min_revision: 1000, ..Default::default() };
    assert_eq!(raw.list_decisions(beyond).await.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn a_replica_that_hears_no_notification_neither_refuses_nor_falls_behind() {
    let Some(store) = Store::postgres() else { return };
    let (one, two) = tokio::join!(Berth::on(&store), Berth::on(&store));
    let (mut session, mut watcher) = (store.connect().await, two.watch().await);
    let deafen = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
                  WHERE datname = current_database() AND query LIKE 'LISTEN%'";
    eventually(async || number(&mut session, deafen).await > 0, true).await;
    for i in 0..5 {
        number(&mut session, deafen).await;
        let class = format!("class{i}");
        one.apply(runtime_class(&class)).await;
        two.try_admit(pod("job").set("spec.runtimeClassName", class)).await.unwrap();
    }
    one.apply(placement("web")).await;
    assert_eq!(watcher.change().await.decision.unwrap().name, "web");
}

#[tokio::test]
async fn replicas_never_give_out_the_same_cpu() {
    let Some(store) = Store::postgres() else { return };
    let replicas = join_all([Berth::on(&store), Berth::on(&store)]).await;
    replicas[0].apply(node("n").allocatable("cpu", "7")).await;
    let decisions = join_all((0..60).map(|i| replicas[i % 2].place(pod(&format!("job{i}")).request("cpu", "1")))).await;
    assert_eq!(decisions.iter().flat_map(names).count(), 7);
    assert_eq!(number(&mut store.connect().await, "SELECT count(*) FROM pod_decisions").await, 7);
}

#[tokio::test]
async fn a_replica_that_has_not_heard_of_a_write_neither_overwrites_it_nor_answers_without_it() {
    let Some(store) = Store::postgres() else { return };
    let (one, two) = tokio::join!(Berth::on(&store), Berth::on(&store));
    let mut session = store.connect().await;
    let deafen = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
                  WHERE datname = current_database() AND query LIKE 'LISTEN%'";
    one.apply(node("n").allocatable("cpu", "1")).await;
    two.apply(cluster("a")).await;
    number(&mut session, deafen).await;

    assert_eq!(names(&one.place(pod("first").request("cpu", "1")).await), ["n"]);
    assert_eq!(names(&two.place(pod("second").request("cpu", "1")).await), [""; 0]);
    assert!(one.release("second").await.released, "which it has yet to read of");
}

#[tokio::test]
async fn the_survivors_fire_a_dead_replicas_deadline_once() {
    let Some(store) = Store::postgres() else { return };
    let (mut one, two, three) = tokio::join!(Berth::on(&store), Berth::on(&store), Berth::on(&store));
    let mut watchers = [two.watch().await, three.watch().await];
    one.apply([cluster("a"), cluster("b"), placement("web").count(1).tolerate_for("drain", 2)]).await;
    one.taint(Kind::ManagedCluster, "a", "drain=yes:NoSelect").await;
    one.kill();

    let [first, second] = watchers.each_mut().map(|watcher| watcher.change_where(|event| event.removed == ["a"]));
    let (first, second) = tokio::join!(first, second);
    assert_eq!(first, second);
    let history = two.history("web").await;
    assert_eq!(history.len(), 3, "placed, warned and moved, each once");
    assert!(moment(first.time) >= moment(history[1].time) + seconds(2));
}

#[tokio::test]
async fn a_replica_frozen_with_the_lock_is_thrown_out_and_then_recovers() {
    let Some(store) = Store::postgres() else { return };
    let (one, two) = tokio::join!(Berth::on(&store), Berth::on(&store));
    // The test holds a table that the write needs, so that the replica is sure to be caught in its transaction.
    let (mut blocker, mut session) = (store.connect().await, store.connect().await);
    sqlx::raw_sql("BEGIN; LOCK TABLE clusters").execute(&mut blocker).await.unwrap();
    let waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'clusters'::regclass AND NOT granted
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    let meanwhile = async {
        eventually(async || number(&mut session, waiting).await, 1).await;
        freeze(&one);
        sqlx::raw_sql("ROLLBACK").execute(&mut blocker).await.unwrap();
        apply_once(&two, cluster("late")).await.unwrap();
        one.signal(Signal::CONT);
    };
    let (frozen, ()) = tokio::join!(apply_once(&one, cluster("frozen")), meanwhile);

    assert_eq!(frozen.unwrap_err().code(), Code::Unavailable);
    eventually(async || apply_once(&one, placement("web")).await.is_ok(), true).await;
    assert_eq!(one.targets("web").await, ["late"]);
}

#[tokio::test]
async fn a_replica_that_falls_behind_the_pruning_reloads() {
    let Some(store) = Store::postgres() else { return };
    let (one, two) = tokio::join!(Berth::with(&store, &["--retention", "1s"], &[]), Berth::on(&store));
    freeze(&two);
    one.apply([cluster("a"), placement("web")]).await;
    let mut session = store.connect().await;
    eventually(async || number(&mut session, "SELECT count(*) FROM events").await, 1).await;
    two.signal(Signal::CONT);
    eventually(async || apply_once(&two, cluster("b")).await.is_ok(), true).await;
    assert_eq!(two.targets("web").await, ["a", "b"]);
    assert!(two.log().contains("loading the fleet again"));
}

#[tokio::test]
async fn a_big_change_lets_other_writes_through_and_is_finished_by_another_replica() {
    const WORKLOADS: i64 = 10_000;
    let Some(store) = Store::postgres() else { return };
    let (mut one, two) = tokio::join!(Berth::on(&store), Berth::on(&store));
    let mut session = store.connect().await;
    let placements: Vec<_> = (0..WORKLOADS).map(|i| placement(&format!("p{i}")).count(1)).collect();
    one.apply(cluster("a")).await;
    patiently("the placements", apply_once(&one, placements)).await.unwrap();
    assert_eq!(
        number(&mut session, "SELECT count(*) FROM placement_decisions").await,
        WORKLOADS,
        "decided when answered"
    );

    let (client, drain) = (one.client().clone(), [cluster("a").taint("drain=yes:NoSelect"), cluster("b")].text());
    let drain =
        tokio::spawn(async move { client.apply(pb::ApplyRequest { manifest: drain, ..Default::default() }).await });
    let taken = "SELECT count(*) FROM taints";
    patiently("the taint", async { while number(&mut session, taken).await == 0 {} }).await;
    one.kill();
    drain.abort();
    let between = apply_once(&two, node("unrelated")).await;

    let moved = "SELECT count(*) FROM placement_decisions WHERE cluster = 'b'";
    eventually(async || number(&mut session, moved).await, WORKLOADS).await;
    eventually(async || number(&mut session, "SELECT count(*) FROM backlog").await, 0).await;
    let last_move = number(&mut session, "SELECT max(revision) FROM events WHERE type = 'Decided'").await;
    assert!(between.unwrap().revision < last_move.cast_unsigned(), "the other write did not wait for the end");
    let changes = "SELECT count(*) FROM events WHERE type = 'Decided'";
    assert_eq!(number(&mut session, changes).await, 2 * WORKLOADS, "each was placed once and moved once");
}
