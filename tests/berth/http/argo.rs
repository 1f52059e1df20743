//! Argo CD's ApplicationSet plugin generator, called as `applicationset/services/plugin` calls it.

use std::fs;

use http::Method;
use serde_json::{Value, json};

use super::{JSON, Web};
use crate::{
    access::{AccessFile, admin, applying, caller, client, token},
    support::{Kind, Store, eventually, objects::*},
};

/// The sets of parameters, or the status of the error. Argo CD takes any 2xx for an answer.
async fn generate(web: &Web, caller: Option<&str>, parameters: Value) -> Result<Vec<Value>, u16> {
    let bearer = caller.map(|name| format!("Bearer {}", token(name)));
    let mut headers = vec![("content-type", JSON)];
    headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
    let body = json!({"applicationSetName": "shop", "input": {"parameters": parameters}});
    let reply = web.send(Method::POST, "/api/v1/getparams.execute", &headers, format!("{body}\n").into()).await;
    let (status, answer) = (reply.status, reply.json().await);
    if status == 200 {
        return Ok(answer["output"]["parameters"].as_array().unwrap().clone());
    }
    assert!(answer["message"].is_string() && answer.get("output").is_none(), "{answer}");
    Err(status)
}

/// Fills in each `{{.a.b}}`, and like `missingkey=error` fails on one that the parameters lack.
fn render(template: &Value, parameters: &Value) -> Value {
    let text = template.to_string();
    let mut pieces = text.split("{{.");
    let mut rendered = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (path, rest) = piece.split_once("}}").unwrap();
        let value = parameters.pointer(&format!("/{}", path.replace('.', "/"))).expect(path);
        rendered += value.to_string().trim_matches('"');
        rendered += rest;
    }
    serde_json::from_str(&rendered).unwrap()
}

#[tokio::test]
async fn the_example_makes_an_application_for_each_cluster_and_follows_a_failover() {
    let example = fs::read_to_string("examples/gitops/argocd.yaml").unwrap();
    let [plugin, set] = [0, 1].map(|index| example.split("\n---\n").nth(index).unwrap());
    let [plugin, set] = [plugin, set].map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    let generator = &set["spec"]["generators"][0]["plugin"];
    assert_eq!(generator["configMapRef"]["name"], plugin["metadata"]["name"]);

    let web = Web::start().await;
    web.run(&["apply", "--prune", "-l", "owner=git", "-f", "examples/gitops/fleet"], "").await.success();
    let applications = async || {
        let all = generate(&web, None, generator["input"]["parameters"].clone()).await.unwrap();
        Vec::from_iter(all.iter().map(|parameters| {
            let spec = &render(&set["spec"]["template"], parameters)["spec"];
            let values = &spec["source"]["helm"]["parameters"];
            format!("{} {} {}", spec["destination"]["name"], values[0]["value"], values[1]["value"]).replace('"', "")
        }))
    };
    assert_eq!(applications().await, ["frankfurt 3 eu", "oregon 3 us"]);
    web.taint(Kind::ManagedCluster, "frankfurt", "outage:NoSelect").await;
    assert_eq!(applications().await, ["oregon 3 us", "paris 3 eu"]);
    web.taint(Kind::ManagedCluster, "oregon", "outage:NoSelect").await;
    assert_eq!(applications().await, ["oregon 3 us", "paris 3 eu"], "a held cluster keeps its Application");
}

#[tokio::test]
async fn each_cluster_has_every_parameter() {
    let web = Web::start().await;
    let canary =
        json!({"groupName": "canary", "groupClusterSelector": {"labelSelector": {"matchLabels": {"ring": "0"}}}});
    let grouped = placement("web").push("spec.decisionStrategy.groupStrategy.decisionGroups", canary);
    let moving = placement("db").count(1).set("spec.failover.handoverSeconds", 600);
    web.apply([cluster("a"), cluster("b").label("ring", "0"), grouped]).await;
    let ring = json!({"ring": "0"});
    assert_eq!(
        generate(&web, None, json!({"placement": "web"})).await.unwrap(),
        [
            json!({"cluster": "a", "group": "", "groupIndex": 1, "replicas": 0, "phase": "", "labels": {}}),
            json!({"cluster": "b", "group": "canary", "groupIndex": 0, "replicas": 0, "phase": "", "labels": ring}),
        ]
    );

    web.apply(&moving).await;
    web.apply(moving.select("ring", "0")).await;
    let both = generate(&web, None, json!({"placement": "db"})).await.unwrap();
    assert_eq!(Vec::from_iter(both.iter().map(|it| &it["phase"])), ["Leaving", "Joining"]);
}

#[tokio::test]
async fn only_a_placement_that_chose_nothing_gives_an_empty_list() {
    let file = AccessFile::new(&[admin(), caller("argo", "viewer", json!({"namespaces": ["default"]}))]);
    let web = Web::with(&Store::sqlite(), &["--access-file", &file.path()], &[]).await;
    let fleet =
        [cluster("a"), placement("web"), placement("off").count(0), placement("db").namespace("bank"), pod("job")];
    client(&web, "admin").apply(applying(fleet)).await.unwrap();

    for (rule, caller, parameters, expected) in [
        ("a placement", Some("argo"), json!({"placement": "web"}), Ok(1)),
        ("one that wants no cluster", Some("argo"), json!({"placement": "off"}), Ok(0)),
        ("a misspelt name", Some("argo"), json!({"placement": "wbe"}), Err(404)),
        ("a pod", Some("argo"), json!({"placement": "job"}), Err(404)),
        ("no name", Some("argo"), json!({"namespace": "default"}), Err(400)),
        ("a misspelt parameter", Some("argo"), json!({"namspace": "bank", "placement": "web"}), Err(400)),
        ("another namespace", Some("argo"), json!({"namespace": "bank", "placement": "db"}), Err(403)),
        ("an unknown token", Some("stranger"), json!({"placement": "web"}), Err(401)),
        ("no token", None, json!({"placement": "web"}), Err(401)),
    ] {
        assert_eq!(generate(&web, caller, parameters).await.map(|all| all.len()), expected, "{rule}");
    }
}

#[tokio::test]
async fn a_stale_replica_gives_an_error() {
    let Some(store) = Store::postgres() else { return };
    let (proxied, proxy) = store.proxied().await;
    let web = Web::with(&proxied, &[], &[]).await;
    web.apply([cluster("a"), placement("web")]).await;
    let ask = async || generate(&web, None, json!({"placement": "web"})).await.map(|all| all.len());
    assert_eq!(ask().await, Ok(1));
    drop(proxy);
    eventually(ask, Err::<usize, u16>(503)).await;
}
