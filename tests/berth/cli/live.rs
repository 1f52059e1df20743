//! Commands against a running server.

use std::{fs, process::Stdio};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{run, timeless, transcript};
use crate::support::{Berth, Kind, Port, Process, Signal, Store, command, finish, objects::*, patiently};

async fn session(berth: &Berth, stdin: &str, lines: &[&str]) -> String {
    transcript(&format!("--server {}", berth.url()), stdin, lines).await
}

#[tokio::test]
async fn a_cluster_is_drained_and_its_history_read() {
    let lines = [
        "apply -f examples/fleet",
        "get placements",
        "taint cluster frankfurt flood=basement:NoSelect --dry-run",
        "taint cluster -l pci=true flood=basement:NoSelect --reason water",
        "get clusters -l region=eu --show-labels",
        "get decisions -A",
        "taint cluster frankfurt paris flood:NoSelect-",
        "delete cluster paris --dry-run",
        "delete placement/search",
        "delete placement search",
        "delete placement search --ignore-not-found",
        "heartbeat cluster paris atlantis",
        "history",
        "get pods -n shop",
    ];
    insta::assert_snapshot!(timeless(&session(&Berth::start().await, "", &lines).await));
}

#[tokio::test]
async fn a_move_is_guarded_and_approved() {
    let database = placement("db").count(1).select("region", "us").set("spec.failover.approval", "Manual");
    let lines = [
        "apply -f examples/fleet -f -",
        "taint cluster -l region=eu typo:NoSelect",
        "taint cluster -l region=eu typo:NoSelect --dry-run",
        "taint cluster -l region=eu typo:NoSelect --force",
        "taint cluster -l region=eu typo-",
        "taint cluster virginia oregon old:NoSelectIfNew",
        "delete cluster virginia",
        "get decision db",
        "approve db --version 1",
        "approve db",
        "ready search --target paris",
        "rebalance search",
        "history search",
        "get settings",
    ];
    insta::assert_snapshot!(timeless(&session(&Berth::start().await, &database.text(), &lines).await));
}

#[tokio::test]
async fn a_pod_waits_for_quota_and_takes_what_is_freed() {
    let lines = [
        "apply -f examples/queues",
        "place -f examples/queues/pods/train.yaml",
        "place -f examples/queues/pods/tune.yaml",
        "place -f examples/queues/pods/evaluate.yaml",
        "get clusterqueues",
        "get pods",
        "explain evaluate",
        "delete pod train",
        "get decision evaluate",
        "get nodes",
        "get rf",
        "get lq",
        "get runtimeclass",
    ];
    insta::assert_snapshot!(session(&Berth::start().await, "", &lines).await);
}

#[tokio::test]
async fn two_teams_share_gpus() {
    let lines = [
        "apply -f examples/gpus",
        "place -f examples/gpus/jobs/pretrain.yaml",
        "place -f examples/gpus/jobs/sweep.yaml",
        "get clusterqueues",
        "get cohorts",
        "place -f examples/gpus/jobs/transcribe.yaml --dry-run",
        "apply -f examples/gpus/jobs/transcribe.yaml --dry-run",
        "place -f examples/gpus/jobs/transcribe.yaml",
        "get decision sweep",
        "explain sweep",
        "get jobs",
        "get topology",
        "delete job transcribe",
        "get decision sweep",
        "history sweep",
    ];
    insta::assert_snapshot!(timeless(&session(&Berth::start().await, "", &lines).await));
}

#[tokio::test]
async fn tenants_are_spread_over_shards() {
    let lines = [
        "apply -f examples/tenants",
        "get decisions",
        "explain initech --target shard-3",
        "taint node shard-1 retiring:NoExecute --dry-run",
    ];
    insta::assert_snapshot!(session(&Berth::start().await, "", &lines).await);
}

#[tokio::test]
async fn each_slip_on_the_way_to_that_says_what_to_write() {
    let berth = Berth::start().await;
    let tenant = || pod("acme");
    for (slip, advice) in [
        (node("shard").set("status.allocatable", json!({"example.com/iops": 9})), "such as pods: 110"),
        (node("other").allocatable("example.com/iops", "9"), "spec.scoring.resources: {example.com/iops: 1}"),
        (tenant().set("spec.resources.requests", json!({"iops": 1})), "put this on a container"),
        (tenant().request("iops", "1"), "write example.com/iops"),
        (tenant().request("example.com/iops", "1"), "add limits: {example.com/iops: 1}"),
        (tenant().set("spec.containers.0.resources.limits", json!({"example.com/iops": 0.5})), "a smaller unit"),
    ] {
        let said = berth.run(&["apply", "-f", "-"], &slip.text()).await.stderr;
        assert!(said.contains(advice), "{said}");
    }

    let sized = |iops: u32| tenant().set("spec.containers.0.resources.limits", json!({"example.com/iops": iops}));
    berth.place(sized(1)).await;
    let warnings = berth.apply(sized(10).set("spec.nodeName", "other")).await.warnings;
    assert!(warnings.concat().contains("recorded although its node other is 1 example.com/iops short"), "{warnings:?}");
}

#[tokio::test]
async fn groups_sets_and_settings_have_tables() {
    let ocm = |version, kind, name| manifest(&format!("cluster.open-cluster-management.io/{version}"), kind, name);
    let canary =
        json!({"groupName": "canary", "groupClusterSelector": {"labelSelector": {"matchLabels": {"ring": "0"}}}});
    let in_europe = json!({"matchExpressions": [{"key": "region", "operator": "In", "values": ["eu"]}]});
    let objects = [
        cluster("a"),
        cluster("b").label("ring", "0"),
        placement("web").count(3).namespace("shop").push("spec.decisionStrategy.groupStrategy.decisionGroups", canary),
        ocm("v1beta2", "ManagedClusterSet", "edge"),
        ocm("v1beta2", "ManagedClusterSet", "europe")
            .set("spec.clusterSelector", json!({"selectorType": "LabelSelector", "labelSelector": in_europe})),
        ocm("v1beta2", "ManagedClusterSetBinding", "global").namespace("shop").set("spec.clusterSet", "global"),
        ocm("v1alpha1", "AddOnPlacementScore", "usage")
            .namespace("a")
            .push("status.scores", json!({"name": "cpu", "value": 7})),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent").set("value", 1000),
        settings(json!({"heartbeats": {"graceSeconds": 20}, "evictions": {"maxPerMinute": 6}})),
    ];
    let lines = [
        "apply -f - --dry-run",
        "apply -f -",
        "get decision web -n shop",
        "get mclsets",
        "get clustersetbindings -A",
        "get addonplacementscores -A",
        "get pc",
        "get settings",
    ];
    insta::assert_snapshot!(session(&Berth::start().await, &objects.text(), &lines).await);
}

#[tokio::test]
async fn watch_words_each_change_under_its_cause() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), cluster("b"), placement("web").count(1).tolerate_for("drain", 600)]).await;
    let mut watch = Process::spawn(command().args(["watch", "--server", &berth.url()]).stdout(Stdio::piped()));
    let mut lines = BufReader::new(watch.stdout()).lines();
    let mut expect = async |endings: &[&str]| {
        for ending in endings {
            let line = patiently("a line", lines.next_line()).await.unwrap().unwrap();
            assert!(line.ends_with(ending), "{line:?} should end with {ending:?}");
        }
    };
    expect(&["  as things stand", "  web  on a", "Changes follow, with times in UTC."]).await;
    berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
    expect(&["  cluster a was tainted drain:NoSelect", "  web  a expires in 10m"]).await;
    berth.release("web").await;
    expect(&["web was deleted", "  web  ended"]).await;
}

#[tokio::test]
async fn a_namespace_flag_places_and_narrows() {
    let berth = Berth::start().await;
    berth.apply(pod("home")).await;
    assert_eq!(
        berth.run(&["-n", "shop", "apply", "-f", "-"], &pod("away").text()).await.success(),
        "pod/away in shop created\n"
    );
    for (flags, expected) in
        [(&[][..], json!(["home"])), (&["-n", "shop"], json!(["away"])), (&["-A"], json!(["home", "away"]))]
    {
        let list = berth.run(&[&["get", "decisions", "-o", "json"], flags].concat(), "").await.json();
        assert_eq!(
            Value::from_iter(list["decisions"].as_array().unwrap().iter().map(|it| it["name"].clone())),
            expected
        );
    }
}

#[tokio::test]
async fn watch_prints_an_event_a_line_and_outlasts_its_server() {
    let mut berth = Berth::start().await;
    berth.apply(placement("web")).await;
    let mut watch = command();
    watch.args(["watch", "-o", "json"]).env("BERTH_SERVER", format!("{},{}", Port::reserve().address(), berth.url()));
    let mut watch = Process::spawn(watch.stdout(Stdio::piped()).stderr(Stdio::null()));
    let mut lines = BufReader::new(watch.stdout()).lines();
    let mut next = async || loop {
        let event: Value =
            serde_json::from_str(&patiently("an event", lines.next_line()).await.unwrap().unwrap()).unwrap();
        if event["type"] != "Bookmark" {
            return event;
        }
    };
    assert_eq!(next().await["type"], "Snapshot");
    assert_eq!(next().await["type"], "Synced");
    berth.restart().await;
    berth.apply(cluster("a")).await;
    assert_eq!(next().await["added"], json!(["a"]));

    assert!(berth.run(&["watch", "--cursor", "nonsense"], "").await.refusal().contains("cursor"));
}

#[tokio::test]
async fn a_reason_cannot_steer_the_terminal() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), placement("web")]).await;
    berth
        .run(&["taint", "cluster", "a", "k:NoSelect", "--reason", "wipe\x1b[2J\u{9b}2J\u{202e}\nforged"], "")
        .await
        .success();
    for format in ["table", "json", "yaml"] {
        let mut history = command();
        // Colour is on, so that nothing strips what should have been escaped.
        history
            .args(["history", "-o", format, "--server", &berth.url()])
            .env("CLICOLOR_FORCE", "1")
            .env_remove("NO_COLOR");
        let shown = finish(history, "").await.success();
        assert!(shown.contains("wipe") && !shown.contains("\x1b[2J"), "{shown:?}");
        assert!(!shown.contains('\u{9b}') && !shown.contains("\nforged"), "{shown:?}");
        // To YAML's writer, a mark of direction is printable text.
        assert!(format == "yaml" || !shown.contains('\u{202e}'), "{shown:?}");
    }
}

#[tokio::test]
async fn a_new_token_works_from_a_file_and_from_the_environment() {
    let made = run("token", "").await.success();
    let field = |name| made.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (access, token) = (folder.path().join("access.yaml"), folder.path().join("token"));
    fs::write(
        &access,
        json!({"callers": [{"name": "ops", "role": "admin", "tokenHash": field("tokenHash: ")}]}).to_string(),
    )
    .unwrap();
    fs::write(&token, format!("{}\n", field("token: "))).unwrap();
    let berth = Berth::with(&Store::sqlite(), &["--access-file", access.to_str().unwrap()], &[]).await;

    assert!(berth.run(&["get", "clusters"], "").await.refusal().contains("Unauthenticated"));
    berth.run(&["get", "clusters", "--token-file", token.to_str().unwrap()], "").await.success();
    let mut get = command();
    get.args(["get", "clusters", "--server", &berth.url()]).env("BERTH_TOKEN", field("token: "));
    finish(get, "").await.success();
}

#[tokio::test]
async fn health_fails_unless_every_server_serves() {
    let (mut berth, nobody) = (Berth::start().await, Port::reserve());
    assert_eq!(berth.run(&["health"], "").await.success(), format!("{} is serving\n", berth.url()));
    let refusal = berth.run(&["health", "--server", &nobody.address().to_string()], "").await.refusal();
    assert!(refusal.contains(&nobody.address().to_string()), "{refusal}");

    berth.signal(Signal::INT);
    assert!(berth.wait().await.success());
    berth.run(&["health"], "").await.refusal();
}

#[tokio::test]
async fn a_planned_taint_takes_spans_from_now() {
    let berth = Berth::start().await;
    berth.apply(cluster("a")).await;
    let before = std::time::SystemTime::now();
    berth.run(&["taint", "cluster", "a", "upgrade:NoSelect", "--at", "2h", "--until", "1d"], "").await.success();
    let taint = &berth.taints(Kind::ManagedCluster, "a").await[0];
    let hours = |time| crate::support::moment(time).duration_since(before).unwrap().as_secs() / 3600;
    assert_eq!((hours(taint.time_added), hours(taint.until)), (2, 24));
}
