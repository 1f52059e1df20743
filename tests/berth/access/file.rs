//! The access file, at start and as it changes.

use std::fs;

use berth::client::Client;
use serde_json::json;
use tonic::{Code, Status};

use super::{AccessFile, admin, applying, caller, client, code, token};
use crate::support::{Store, Watcher, cli, command, eventually, finish, objects::*};

async fn read(client: &Client) -> Code {
    code(client.list_decisions(Default::default()).await)
}

async fn end_of(mut watch: Watcher) -> Status {
    loop {
        if let Err(status) = watch.next().await {
            return status;
        }
    }
}

#[tokio::test]
async fn a_change_to_the_file_ends_the_streams_that_lost_something_and_no_others() {
    let viewer = |name, namespaces: &[&str]| caller(name, "viewer", json!({"namespaces": namespaces}));
    let names = ["revoked", "narrowed", "demoted", "kept"];
    let file = AccessFile::new(&names.map(|name| viewer(name, &["default", "shop"])));
    let berth = file.serve(&Store::sqlite()).await;
    let watch = async |name| Watcher::open(&client(&berth, name), Default::default()).await;
    let (revoked, narrowed, demoted) = (watch("revoked").await, watch("narrowed").await, watch("demoted").await);
    let mut kept = watch("kept").await;
    assert_eq!(read(&client(&berth, "admin")).await, Code::Unauthenticated);

    file.list(&[
        admin(),
        viewer("narrowed", &["default"]),
        caller("demoted", "agent", json!({"nodes": ["n1"]})),
        viewer("kept", &["default", "shop", "more"]),
    ]);

    assert_eq!(end_of(revoked).await.code(), Code::Unauthenticated);
    assert_eq!(end_of(narrowed).await.code(), Code::PermissionDenied);
    assert_eq!(end_of(demoted).await.code(), Code::PermissionDenied);
    assert_eq!(read(&client(&berth, "revoked")).await, Code::Unauthenticated);
    assert_eq!(read(&client(&berth, "narrowed")).await, Code::Ok);
    client(&berth, "admin").apply(applying(placement("web"))).await.unwrap();
    assert_eq!(kept.change().await.decision.unwrap().name, "web");
}

#[tokio::test]
async fn a_bad_file_is_logged_and_leaves_the_rules_as_they_were() {
    let file = AccessFile::new(&[admin()]);
    let berth = file.serve(&Store::sqlite()).await;
    let (admin, newcomer) = (client(&berth, "admin"), client(&berth, "new"));
    let complaints = async || berth.log().matches("the previous rules stand").count();

    file.write(&format!("callers: [{{name: new, role: admin, tokenHash: {}}}]", token("new")));
    eventually(complaints, 1).await;
    file.write("");
    eventually(complaints, 2).await;
    fs::remove_file(file.path()).unwrap();
    eventually(complaints, 3).await;
    assert_eq!((read(&admin).await, read(&newcomer).await), (Code::Ok, Code::Unauthenticated));
    assert!(berth.log().contains("callers[0].tokenHash") && !berth.log().contains(&token("new")));

    file.write("callers: []");
    eventually(async || read(&admin).await, Code::Unauthenticated).await;
}

#[tokio::test]
async fn a_token_from_the_command_line_opens_the_server() {
    let issued = cli(&["token"], "").await.success();
    let field = |name| issued.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim_matches([' ', '"']);
    let file = AccessFile::new(&[json!({"name": "ops", "role": "admin", "tokenHash": field("tokenHash:")})]);
    let berth = file.serve(&Store::sqlite()).await;

    let mut get = command();
    get.args(["get", "cluster", "--server", &berth.url()]).env("BERTH_TOKEN", field("token:"));
    finish(get, "").await.success();
    assert!(berth.run(&["get", "cluster"], "").await.refusal().contains("Unauthenticated"));
    berth.run(&["health"], "").await.success();
}

#[tokio::test]
async fn a_server_does_not_start_on_a_bad_file() {
    let (file, store) = (AccessFile::new(&[caller("ci", "scheduler", json!({}))]), Store::sqlite());
    let [flag, folder] = store.args();
    let refusal =
        cli(&["serve", "--listen", "127.0.0.1:0", "--access-file", &file.path(), flag, folder], "").await.refusal();
    assert!(refusal.contains(&file.path()) && refusal.contains("callers[0].namespaces"), "{refusal}");
}

#[tokio::test]
async fn listening_beyond_loopback_needs_authentication_or_a_flag() {
    let store = Store::sqlite();
    let [flag, folder] = store.args();
    let refusal = cli(&["serve", "--listen", "0.0.0.0:0", flag, folder], "").await.refusal();
    assert!(refusal.contains("--insecure"), "{refusal}");
}

#[tokio::test]
async fn help_does_not_show_the_database_password() {
    let mut help = command();
    help.args(["serve", "--help"]).env("DATABASE_URL", "postgres://berth:hunter2@127.0.0.1/berth");
    let help = finish(help, "").await.success();
    assert!(help.contains("DATABASE_URL") && !help.contains("hunter2"), "{help}");
}
