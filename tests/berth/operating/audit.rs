//! The audit trail, and the small writes that it must not miss: `label` and `cordon`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{assert_refusals, lines, pipe, run};
use crate::{
    access::{AccessFile, caller, token},
    support::{Berth, Store, command, finish, objects::*, on_both_stores},
};

/// The lines of `history --objects --summary`, without their times.
async fn trail(berth: &Berth, flags: &str) -> Vec<String> {
    let shown = lines(berth, format!("history --objects --summary {flags}").trim_end()).await;
    shown.iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect()
}

on_both_stores! {
    async fn every_write_is_in_the_trail_whether_or_not_a_decision_changed(store: Store) {
        let mut berth = Berth::on(&store).await;
        berth.apply([cluster("a").label("env", "prod"), cluster("b")]).await;
        berth.apply(placement("web").count(1).namespace("shop")).await;
        pipe(&berth, "apply -f -", placement("web").count(2).namespace("shop")).await.success();
        for line in [
            "cordon cluster a --reason ticket-4711",
            "cordon cluster a --reason repeated",
            "label cluster b tier=gold --dry-run",
            "label cluster a env- --force",
            "uncordon cluster a",
            "delete cluster b",
        ] {
            run(&berth, line).await.success();
        }
        berth.restart().await;

        let all = trail(&berth, "").await;
        assert_eq!(
            all,
            [
                "cluster/a, cluster/b created",
                "placement/web in shop created",
                "placement/web in shop changed: spec.numberOfClusters 1 → 2",
                "cluster/a changed: taint berth/cordon:NoSelectIfNew added (ticket-4711)",
                "cluster/a changed: metadata.labels.env \"prod\" → (none), by force",
                "cluster/a changed: taint berth/cordon:NoSelectIfNew removed",
                "cluster/b deleted",
            ]
        );
        assert_eq!(trail(&berth, "cluster/b").await, ["cluster/b created", "cluster/b deleted"]);
        assert_eq!(trail(&berth, "-n shop").await, all[1..3]);
        assert_eq!(trail(&berth, "-l env=prod").await, ["cluster/a created", &*all[3], &*all[4]]);

        let writes = run(&berth, "history --objects -o json").await.json();
        let time = |index: usize| writes["writes"][index]["time"].as_str().unwrap();
        assert_eq!(trail(&berth, &format!("--since {}", time(5))).await, all[5..]);
        assert_eq!(trail(&berth, &format!("--until {}", time(1))).await, all[..2]);
    }

    async fn a_write_that_spans_pages_is_shown_as_one(store: Store) {
        let berth = Berth::on(&store).await;
        berth.apply(Vec::from_iter((1000..2100).map(|index| node(&format!("n{index}"))))).await;
        assert_eq!(trail(&berth, "").await, ["node/n1000, node/n1001, node/n1002, node/n1003 and 1096 more created"]);
        let status = run(&berth, "status").await.success();
        assert!(status.contains("node/n2097, node/n2098, node/n2099 and 1097 more created"), "{status}");
    }
}

#[tokio::test]
async fn the_trail_names_the_caller() {
    let file = AccessFile::new(&[caller("ana", "admin", json!({}))]);
    let berth = file.serve(&Store::sqlite()).await;
    let as_ana = async |line: &str, stdin: &str| {
        let mut command = command();
        command.args(line.split(' ')).env("BERTH_SERVER", berth.url()).env("BERTH_TOKEN", token("ana"));
        finish(command, stdin).await
    };
    as_ana("apply -f - --reason launch", &cluster("a").text()).await.success();
    let write = &as_ana("history --objects -o json", "").await.json()["writes"][0];
    assert_eq!([&write["actor"], &write["reason"], &write["edits"][0]["verb"]], ["ana", "launch", "Created"]);
}

#[tokio::test]
async fn labels_that_are_set_at_once_are_all_kept() {
    let berth = Berth::start().await;
    berth.apply([cluster("a").label("old", "x"), placement("web").select("k0", "v")]).await;
    let edits = Vec::from_iter((0..8).map(|index| format!("label cluster a k{index}=v old-")));
    for output in join_all(edits.iter().map(|line| run(&berth, line))).await {
        assert_eq!(output.success(), "cluster/a labeled\n");
    }
    let labels = &run(&berth, "get cluster a -o json").await.json()["metadata"]["labels"];
    assert_eq!(*labels, Value::from_iter((0..8).map(|index| (format!("k{index}"), "v"))));
    assert_eq!(berth.targets("web").await, ["a"]);
}

#[tokio::test]
async fn a_label_goes_on_all_of_its_objects_or_on_none() {
    let berth = Berth::start().await;
    let prod = |name| cluster(name).label("env", "prod");
    let guard = settings(json!({"guard": {"maxEmptied": 0}}));
    berth.apply([prod("a"), prod("b"), cluster("c"), placement("web").select("env", "prod"), guard]).await;
    let cases = [
        ("label cluster a absent tier=gold", "there is no ManagedCluster absent"),
        ("label cluster a tier=gold tier=silver", "two values"),
        ("label cluster a tier=gold tier-", "also set"),
        ("label cluster a tier=gold bad=!", "not a label value"),
        ("label cluster tier=gold", "give either names or --selector"),
        ("label cluster -l env=absent tier=gold", "no cluster matches"),
        ("label cluster -l env=prod tier=gold env=prd", "guard"),
    ];
    assert_refusals(&berth, &cases).await;
    assert!(lines(&berth, "get clusters -l tier").await.is_empty());
    assert_eq!(lines(&berth, "label cluster -l env=prod tier=gold").await, ["cluster/a labeled", "cluster/b labeled"]);
    assert_eq!(lines(&berth, "label cluster/a tier=gold").await, ["cluster/a unchanged"]);
}

#[tokio::test]
async fn a_cordon_keeps_what_is_there_bars_new_work_and_outlasts_an_apply() {
    for (kind, target, old, new) in
        [("cluster", cluster("a"), placement("old"), placement("new")), ("node", node("a"), pod("old"), pod("new"))]
    {
        let berth = Berth::start().await;
        berth.apply([target.clone(), old]).await;
        assert_eq!(lines(&berth, &format!("cordon {kind} a")).await, [format!("{kind}/a cordoned")]);
        berth.apply([target.label("edited", "yes"), new]).await;
        assert_eq!((berth.targets("old").await, berth.targets("new").await), (vec!["a".into()], vec![]));
        assert_eq!(lines(&berth, &format!("uncordon {kind}/a")).await, [format!("{kind}/a uncordoned")]);
        assert_eq!(berth.targets("new").await, ["a"]);
    }
}
