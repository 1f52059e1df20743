//! `dump`, and what reads one.

use super::{lines, pipe, run};
use crate::support::{Berth, Kind, Store, objects::*, on_both_stores};

/// Clusters, queues and gangs, in a state that placing everything afresh would not give.
async fn lived_in(store: &Store) -> Berth {
    let berth = Berth::on(store).await;
    for line in [
        "apply -f examples/gpus -f examples/queues",
        "apply -f examples/fleet",
        "place -f examples/queues/pods/tune.yaml",
        "place -f examples/queues/pods/train.yaml",
        "place -f examples/queues/pods/evaluate.yaml",
        "place -f examples/gpus/jobs/pretrain.yaml",
        "place -f examples/gpus/jobs/sweep.yaml",
        "place -f examples/gpus/jobs/transcribe.yaml",
        "taint cluster frankfurt flood:NoSelect",
        "taint cluster frankfurt flood-",
        "taint cluster oregon upgrade:NoSelect --reason ticket-4711",
        "taint cluster staging planned:NoSelect --at 1h --until 2h",
        "cordon node a1",
    ] {
        run(&berth, line).await.success();
    }
    berth
}

on_both_stores! {
    async fn a_restore_moves_nothing_and_keeps_every_deadline(store: Store) {
        let (berth, restored) = (lived_in(&store).await, Berth::start().await);
        let dump = run(&berth, "dump").await.success();
        pipe(&restored, "apply -f -", &dump).await.success();

        let state = async |berth: &Berth| {
            let all = berth.client().list_decisions(Default::default()).await.unwrap().decisions;
            Vec::from_iter(all.into_iter().map(|it| (it.name, it.state, it.targets, it.admission)))
        };
        assert_eq!(state(&restored).await, state(&berth).await);
        assert_eq!(restored.targets("search").await, ["paris"], "afresh it would choose frankfurt");
        assert!(restored.decision("checkout").await.targets.iter().any(|target| target.expires_at.is_some()));
        assert_eq!(run(&restored, "dump").await.success(), dump);
    }
}

#[tokio::test]
async fn a_dump_in_either_format_answers_as_the_server_does() {
    let berth = lived_in(&Store::sqlite()).await;
    for format in ["yaml", "json"] {
        let dump = run(&berth, &format!("dump -o {format}")).await.success();
        for (question, field) in
            [("status", "workloads"), ("status", "targets"), ("explain search", "funnel"), ("explain train", "funnel")]
        {
            let live = run(&berth, &format!("{question} -o json")).await.json();
            let offline = pipe(&berth, &format!("{question} -o json --fleet -"), &dump).await.json();
            assert!(!live[field].is_null(), "{question}: {live}");
            assert_eq!(offline[field], live[field], "{question}");
            assert_eq!(offline["decision"]["targets"], live["decision"]["targets"], "{question}");
        }
    }
}

#[tokio::test]
async fn a_dump_of_several_parts_is_whole() {
    let (berth, restored) = (Berth::start().await, Berth::start().await);
    let padded = |index| cluster(&format!("c{index}")).set("metadata.annotations.padding", "x".repeat(200_000));
    berth.apply([Vec::from_iter((0..7).map(padded)), vec![placement("web").count(1)]].concat()).await;
    berth.taint(Kind::ManagedCluster, "c0", "outage:NoSelect").await;
    pipe(&restored, "apply -f -", run(&berth, "dump -o json").await.success()).await.success();
    for line in ["get clusters", "get decisions"] {
        assert_eq!(lines(&restored, line).await, lines(&berth, line).await);
    }
}
