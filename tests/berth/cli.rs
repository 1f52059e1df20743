//! The `berth` command, as people and scripts use it.

mod charts;
mod files;
mod live;
mod offline;

use std::process::Stdio;

use crate::support::{Output, Port, Process, cli, command, finish};

/// Runs a command line that has no quoted words, from the root of the repository.
async fn run(line: &str, stdin: &str) -> Output {
    cli(&Vec::from_iter(line.split(' ')), stdin).await
}

/// What a terminal would show of these commands. `flags` goes with each, unseen, and so does `stdin`.
async fn transcript(flags: &str, stdin: &str, lines: &[&str]) -> String {
    let mut shown = String::new();
    for line in lines {
        let Output { code, stdout, stderr } = run(&format!("{line} {flags}"), stdin).await;
        let exit = if code == 0 { String::new() } else { format!("[exit {code}]\n") };
        shown += &format!("$ berth {line}\n{stdout}{stderr}{exit}\n");
    }
    shown
}

/// Zeroes the time of each heading. A heading goes if it repeats, as when a busy server takes two batches for a write.
fn timeless(text: &str) -> String {
    let (mut shown, mut last_cause) = (String::new(), "");
    for line in text.lines() {
        match line.split_once("  ").filter(|(time, _)| time.starts_with(|first: char| first.is_ascii_digit())) {
            Some((_, cause)) if cause == last_cause => {}
            Some((time, cause)) => {
                shown += &format!("{}  {cause}\n", time.replace(|digit: char| digit.is_ascii_digit(), "0"));
                last_cause = cause;
            }
            None => shown += &format!("{line}\n"),
        }
    }
    shown
}

#[tokio::test]
async fn the_demo_fails_over_anywhere_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo = command();
    demo.arg("demo").current_dir(&folder).env("TMPDIR", folder.path());
    demo.env("DATABASE_URL", format!("postgres://{}/unused", Port::reserve().address()));
    let shown = finish(demo, "").await.success();

    let failover = shown.lines().find_map(|line| line.split_once("s  the toleration")).expect(&shown);
    assert!(failover.0.parse::<f64>().unwrap() >= 3.0, "{shown}");
    insta::assert_snapshot!(timeless(&shown));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn help_lists_the_commands_and_each_has_examples() {
    let help = run("--help", "").await.success();
    insta::assert_snapshot!(help);
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in commands.filter_map(|line| line.split_whitespace().next()) {
        if !["demo", "token", "help"].contains(&name) {
            assert!(run(&format!("{name} --help"), "").await.success().contains("Examples:\n"), "{name}");
        }
    }
    assert_eq!(run("--version", "").await.success(), concat!("berth ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[tokio::test]
async fn mistakes_are_refused_before_any_server_is_asked() {
    let nobody = Port::reserve();
    let lines = [
        "get clustr",
        "get pod web --at 10m",
        "get pod web -A",
        "get saveddecisions",
        "get decision web --at yesterday",
        "delete pod",
        "delete decision web",
        "taint pod web k:NoSelect",
        "taint cluster k:NoSelect",
        "taint cluster a k:NoSelect b",
        "taint cluster a k:NoSelekt --overwrite",
        "explain shop/checkout",
        "taint cluster a k- --until 1h",
        "apply -f missing.yaml",
        "apply -f proto",
        "place -f - --fleet -",
        "get clusters --token-file missing",
    ];
    insta::assert_snapshot!(transcript(&format!("--server {}", nobody.address()), "", &lines).await);
}

#[tokio::test]
async fn a_command_gives_up_on_a_server_that_is_not_there() {
    let nobody = Port::reserve();
    let refusal = run(&format!("get clusters --server {}", nobody.address()), "").await.refusal();
    assert!(
        refusal.starts_with(&format!("error: cannot reach http://{}: Connection refused", nobody.address())),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_closed_pipe_ends_a_command_quietly() {
    for line in ["completions bash", "explain checkout --fleet examples/fleet"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let errors = tempfile::NamedTempFile::new().unwrap();
        let mut berth = command();
        berth.args(line.split(' ')).stdin(Stdio::null()).stdout(writer).stderr(errors.reopen().unwrap());
        assert!(Process::spawn(&mut berth).wait().await.success(), "{line}");
        assert_eq!(std::fs::read_to_string(&errors).unwrap(), "", "{line}");
    }
}

#[tokio::test]
async fn no_color_wins_where_there_would_be_colour() {
    for (no_color, coloured) in [("", true), ("1", false)] {
        let mut berth = command();
        berth
            .args(["explain", "checkout", "--fleet", "examples/fleet"])
            .env("CLICOLOR_FORCE", "1")
            .env("NO_COLOR", no_color);
        assert_eq!(finish(berth, "").await.success().contains('\x1b'), coloured);
    }
}
