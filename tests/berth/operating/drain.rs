//! `drain` and `wait`.

use std::process::Stdio;

use serde_json::json;

use super::{Running, assert_refusals, lines, run};
use crate::support::{Berth, Kind, Output, Process, command, finish, objects::*};

/// Each of three clusters has a placement.
async fn server() -> Berth {
    let berth = Berth::start().await;
    berth.apply(["a", "b", "c"].map(|name| cluster(name).label("env", "prod"))).await;
    berth.apply(["x", "y", "z"].map(|name| placement(name).count(1))).await;
    berth
}

/// The script finds the binary in `$BERTH`, and its target in `$1`.
async fn drain(berth: &Berth, flags: &str, script: &str) -> Output {
    let mut command = command();
    command.arg("drain").args(flags.split(' ')).args(["--", "sh", "-c", script, "sh", "{}"]);
    command.env("BERTH_SERVER", berth.url()).env("BERTH", env!("CARGO_BIN_EXE_berth"));
    finish(command, "").await
}

/// What the scripts printed after "ran".
fn ran(output: &Output) -> Vec<&str> {
    output.stdout.lines().filter_map(|line| line.strip_prefix("ran ")).collect()
}

async fn tainted(berth: &Berth) -> Vec<String> {
    let rows = lines(berth, "get clusters,nodes").await;
    rows.iter().filter(|row| row.contains("berth/drain")).map(|row| row.split(' ').next().unwrap().into()).collect()
}

#[tokio::test]
async fn each_command_finds_its_target_empty_and_only_its_wave_tainted() {
    let berth = server().await;
    berth.apply(placement("slow").count(1).tolerate_for("berth/drain", 1)).await;
    let script = r#"work=$("$BERTH" get decisions --target $1 -o name); down=$("$BERTH" get clusters | grep -c drain)
        echo "ran $BERTH_TARGET [$work] $down""#;
    let output = drain(&berth, "cluster -l env=prod --max-unavailable 2", script).await;
    let mut seen = ran(&output);
    seen.sort();
    assert_eq!((output.code, seen), (0, vec!["a [] 2", "b [] 2", "c [] 1"]), "{output:?}");
    assert!(tainted(&berth).await.is_empty());
    assert_eq!(lines(&berth, "status").await[0], "4 workloads: all satisfied");
}

#[tokio::test]
async fn a_drain_stops_at_a_failure_and_the_next_run_begins_there() {
    let berth = server().await;
    let failed = drain(&berth, "cluster -l env=prod --reason upgrade", "echo ran $1; test $1 != b").await;
    assert_eq!(ran(&failed), ["a", "b"]);
    assert_eq!(failed.refusal(), "Not begun: c.\nerror: sh failed for b (exit status: 1), which stays tainted\n");
    assert_eq!(tainted(&berth).await, ["cluster/b"]);

    let resumed = drain(&berth, "cluster -l env=prod", "echo ran $1").await;
    assert_eq!((resumed.code, ran(&resumed)), (0, vec!["b", "c"]), "{resumed:?}");
    assert!(tainted(&berth).await.is_empty());
}

#[tokio::test]
async fn nothing_is_left_out_after_a_restart_or_for_the_taint_of_another_drain() {
    let berth = server().await;
    for (earlier, flags) in
        [("cluster -l env=prod", "cluster -l env=prod --restart"), ("cluster c", "cluster -l env=prod")]
    {
        drain(&berth, earlier, "test $1 != c").await.refusal();
        assert_eq!(ran(&drain(&berth, flags, "echo ran $1").await), ["c", "a", "b"], "{flags}");
    }
}

#[tokio::test]
async fn no_command_runs_while_work_remains() {
    let berth = Berth::start().await;
    berth.apply([node("n"), pod("agent").tolerate("berth/drain")]).await;
    berth.apply([cluster("a"), placement("slow").tolerate_for("berth/drain", 3600)]).await;
    for (flags, words) in [
        ("node n", "agent will never leave n"),
        ("cluster a --timeout 1s", "timed out waiting for a to be empty"),
        ("cluster a absent", "there is no cluster named absent"),
        ("cluster -l env=absent", "no cluster matches"),
    ] {
        let output = drain(&berth, flags, "echo ran $1").await;
        assert!(ran(&output).is_empty() && output.code == 1 && output.stderr.contains(words), "{output:?}");
    }
    assert_eq!(ran(&drain(&berth, "node n --ignore-daemonsets", "echo ran $1").await), ["n"]);
}

#[tokio::test]
async fn a_dry_run_and_a_drain_that_the_guard_refuses_leave_no_taint() {
    let berth = server().await;
    berth.apply(settings(json!({"guard": {"maxEmptied": 0}}))).await;
    for (flags, code) in [("cluster -l env=prod --dry-run", 0), ("cluster -l env=prod --max-unavailable 3", 1)] {
        let output = drain(&berth, flags, "echo ran $1").await;
        assert!(output.code == code && ran(&output).is_empty() && tainted(&berth).await.is_empty(), "{output:?}");
    }
    run(&berth, "drain cluster a").await.success();
    assert_eq!(tainted(&berth).await, ["cluster/a"], "with no command it stays drained");
}

#[tokio::test]
async fn a_drain_that_loses_its_reader_does_not_claim_success() {
    let berth = server().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut drain = command();
    drain.args(["drain", "cluster", "a", "--server", &berth.url()]).stdout(writer).stderr(Stdio::null());
    assert_eq!(Process::spawn(&mut drain).wait().await.code(), Some(1));
}

#[tokio::test]
async fn wait_ends_when_its_condition_holds() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), placement("ready"), placement("wide").count(2), node("a"), node("idle")]).await;
    berth.apply(pod("job").set("spec.nodeName", "a")).await;

    let mut wait = Running::start(&berth, "wait decision ready wide --for satisfied --timeout 1m");
    assert_eq!(wait.line().await, "decision/ready is satisfied");
    berth.apply(cluster("b")).await;
    assert_eq!(wait.line().await, "decision/wide is satisfied");
    assert!(wait.process.wait().await.success());

    // The cluster of the same name keeps its workloads.
    let mut wait = Running::start(&berth, "wait node/idle node/a --for=condition=drained --timeout 1m");
    assert_eq!(wait.line().await, "node/idle is drained");
    berth.taint(Kind::Node, "a", "outage:NoExecute").await;
    assert_eq!(wait.line().await, "node/a is drained");
}

#[tokio::test]
async fn wait_says_what_it_lacks() {
    let berth = Berth::start().await;
    berth.apply([cluster("a"), placement("wide").count(2)]).await;
    let cases = [
        ("wait decision wide --for satisfied --timeout 1s", "timed out waiting for decision/wide to be satisfied"),
        ("wait decision absent --for satisfied", "there is no decision for default/absent"),
        ("wait cluster absent --for drained", "there is no ManagedCluster absent"),
        ("wait cluster a --for satisfied", "a decision can be satisfied"),
    ];
    assert_refusals(&berth, &cases).await;
}
