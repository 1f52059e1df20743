//! A namespace limit holds in every answer.

use std::{fmt::Debug, time::SystemTime};

use berth::{client::Client, messages as pb, v1};
use serde_json::json;
use tonic::{Code, Status};

use super::{AccessFile, admin, applying, caller, client, code, token};
use crate::support::{Berth, Kind, Output, Store, Watcher, command, finish, objects::*, on_both_stores, parse_taint};

fn workloads(namespace: &str) -> [Manifest; 3] {
    let binding = manifest("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding", "global");
    [
        binding.namespace(namespace).set("spec.clusterSet", "global"),
        placement(&format!("{namespace}-web")).namespace(namespace),
        pod(&format!("{namespace}-job")).namespace(namespace).request("cpu", "1"),
    ]
}

/// The caller `shop` is limited to its namespace. The namespace `bank` has the same workloads, and one that waits.
async fn server(store: &Store) -> (AccessFile, Berth) {
    let file = AccessFile::new(&[admin(), caller("shop", "scheduler", json!({"namespaces": ["shop"]}))]);
    let berth = file.serve(store).await;
    let targets = [cluster("a"), node("n").allocatable("cpu", "2")];
    let waiting = pod("bank-next").namespace("bank").request("cpu", "1");
    let admin = client(&berth, "admin");
    admin.apply(applying([targets.text(), workloads("bank").text(), workloads("shop").text()])).await.unwrap();
    admin.apply(applying(waiting)).await.unwrap();
    (file, berth)
}

async fn run_as(berth: &Berth, caller: &str, line: &str) -> Output {
    let mut command = command();
    command.args(line.split(' ')).env("BERTH_SERVER", berth.url()).env("BERTH_TOKEN", token(caller));
    finish(command, "").await
}

fn drain() -> pb::AddTaintRequest {
    let (kind, names, taint) = (Kind::ManagedCluster.into(), vec!["a".into()], Some(parse_taint("drain:NoSelect")));
    pb::AddTaintRequest { kind, names, taint, ..Default::default() }
}

fn deletion(kind: Kind, namespace: &str, name: &str) -> pb::DeleteRequest {
    let object = Some(pb::ObjectRef { kind: kind.into(), namespace: namespace.into(), name: name.into() });
    pb::DeleteRequest { deletions: vec![pb::Deletion { object, expected_revision: None }], ..Default::default() }
}

fn text(answer: Result<impl Debug, Status>) -> String {
    format!("{:?}", answer.unwrap())
}

/// Answers that draw on every namespace, each with its RPC's name.
async fn wide_answers(client: &Client) -> Vec<(&'static str, String)> {
    let list = |kind: Kind| client.list(pb::ListRequest { kind: kind.into(), ..Default::default() });
    let preview = pb::PreviewRequest { add_taints: vec![drain()], ..Default::default() };
    let freeing = pb::DeleteRequest { dry_run: true, ..deletion(Kind::Pod, "shop", "shop-job") };
    let on_a = pb::ListHistoryRequest { target: "a".into(), ..Default::default() };
    vec![
        ("List", text(list(Kind::Placement).await)),
        ("List", text(list(Kind::ManagedClusterSetBinding).await)),
        ("ListDecisions", text(client.list_decisions(Default::default()).await)),
        ("ListHistory", text(client.list_history(Default::default()).await)),
        ("ListHistory", text(client.list_history(on_a).await)),
        ("Preview", text(client.preview(preview).await)),
        ("Delete", text(client.delete(freeing).await)),
        ("WatchDecisions", text(Ok(Watcher::open(client, Default::default()).await.snapshot))),
    ]
}

on_both_stores! {
    async fn an_answer_over_all_namespaces_shows_only_the_callers(store: Store) {
        let (_file, berth) = server(&store).await;
        for (rpc, answer) in wide_answers(&client(&berth, "admin")).await {
            assert!(answer.contains("shop") && answer.contains("bank"), "{rpc} has something to hide: {answer}");
        }
        for (rpc, answer) in wide_answers(&client(&berth, "shop")).await {
            assert!(answer.contains("shop") && !answer.contains("bank"), "{rpc}: {answer}");
        }
    }

    async fn status_a_dump_and_the_audit_trail_show_only_the_callers_namespaces(store: Store) {
        let (_file, berth) = server(&store).await;
        let admin = client(&berth, "admin");
        let in_both = |namespace: &str| {
            let named = |name: &str| placement(&format!("{namespace}-{name}")).namespace(namespace).count(1);
            let manual = named("db").set("spec.failover.approval", "Manual");
            [manifest("v1", "Namespace", namespace), named("slow").tolerate_for("drain", 3600), manual].text()
        };
        admin.apply(applying([in_both("bank"), in_both("shop")])).await.unwrap();
        let vault = pb::ApplyRequest { reason: "the bank opens".into(), ..applying(pod("vault").namespace("bank")) };
        admin.apply(vault).await.unwrap();
        admin.add_taint(drain()).await.unwrap();

        for line in ["status", "dump", "history --objects", "get decisions -A --unsatisfied"] {
            let line = format!("{line} -o json");
            let all = run_as(&berth, "admin", &line).await.success();
            let own = run_as(&berth, "shop", &line).await.success();
            assert!(all.contains("shop") && all.contains("bank"), "{line} has something to hide: {all}");
            assert!(own.contains("shop") && !own.contains("bank"), "{line}: {own}");
        }
        for line in ["describe cluster a", "describe node n", "history --summary"] {
            assert!(run_as(&berth, "admin", line).await.success().contains("bank"), "{line} has something to hide");
            let own = run_as(&berth, "shop", line).await.success();
            assert!(!own.contains("bank"), "{line}: {own}");
        }
        let status = run_as(&berth, "shop", "status -o json").await.json();
        assert_eq!(status["workloads"]["total"], 4);
        assert!(!status.to_string().contains("omitted"), "the other edits of a write are not counted: {status}");
        for line in ["status -n bank", "history --objects -n bank", "label pod absent k=v -n bank"] {
            assert!(run_as(&berth, "shop", line).await.refusal().contains("may not use namespace bank"), "{line}");
        }
    }
}

#[tokio::test]
async fn a_target_counts_only_the_callers_workloads_and_hides_its_use() {
    let (_file, berth) = server(&Store::sqlite()).await;
    for (caller, workloads, used) in [("admin", 2, "2"), ("shop", 1, "")] {
        let client = v1::Client::builder([berth.url()]).token(token(caller)).build().unwrap();
        let request = v1::ListTargetsRequest::default().with_kind(v1::object_ref::Kind::Node);
        let node = client.list_targets(request).await.unwrap().targets.remove(0);
        let cpu = node.resources.iter().find(|resource| resource.name == "cpu").unwrap();
        assert_eq!((node.workloads, cpu.used.as_str(), cpu.used_percent > 0), (workloads, used, !used.is_empty()));
    }
}

#[tokio::test]
async fn a_watch_skips_other_namespaces_live_and_when_resumed() {
    let (_file, berth) = server(&Store::sqlite()).await;
    let (admin, shop) = (client(&berth, "admin"), client(&berth, "shop"));
    let live = Watcher::open(&shop, Default::default()).await;
    admin.add_taint(drain()).await.unwrap();
    admin.apply(applying(placement("last").namespace("shop"))).await.unwrap();
    let resumed = Watcher::open(&shop, pb::WatchDecisionsRequest { cursor: live.cursor.clone(), ..Default::default() });

    for mut watch in [resumed.await, live] {
        let seen = [watch.change().await, watch.change().await].map(|event| event.decision.unwrap().name);
        assert_eq!(seen, ["shop-web", "last"]);
    }
}

#[tokio::test]
async fn a_change_set_off_in_another_namespace_does_not_name_its_cause() {
    let (_file, berth) = server(&Store::sqlite()).await;
    let (admin, shop) = (client(&berth, "admin"), client(&berth, "shop"));
    admin.delete(deletion(Kind::Pod, "bank", "bank-next")).await.unwrap();
    shop.apply(applying(pod("next").namespace("shop").request("cpu", "1"))).await.unwrap();
    let explain = pb::ExplainRequest { namespace: "shop".into(), name: "next".into(), ..Default::default() };
    let explanation = text(shop.explain(explain).await);

    let mut watch = Watcher::open(&shop, Default::default()).await;
    let freeing = pb::DeleteRequest { reason: "the bank closes".into(), ..deletion(Kind::Pod, "bank", "bank-job") };
    admin.delete(freeing).await.unwrap();
    let woken = text(Ok(watch.change().await));
    for answer in [explanation, woken, text(shop.list_history(Default::default()).await)] {
        assert!(answer.contains("next") && !answer.contains("bank"), "{answer}");
    }
}

#[tokio::test]
async fn a_victim_a_preemptor_or_a_neighbour_in_another_namespace_is_not_named() {
    let (_file, berth) = server(&Store::sqlite()).await;
    let (admin, shop) = (client(&berth, "admin"), client(&berth, "shop"));
    let urgent = |name: &str, priority: i32| pod(name).request("cpu", "2").set("spec.priority", priority);
    admin.apply(applying(settings(json!({"preemption": {"enabled": true}})))).await.unwrap();
    let as_shop = async |line: &str, stdin: &str| {
        let url = berth.url();
        let mut berth = command();
        berth
            .args(line.split(' '))
            .args(["-n", "shop", "-o", "json", "--server", &url])
            .env("BERTH_TOKEN", token("shop"));
        finish(berth, stdin).await.success()
    };

    let mut answers = vec![as_shop("place -f - --dry-run", &urgent("sale", 5).text()).await];
    answers.push(as_shop("place -f -", &urgent("sale", 5).text()).await);
    let port = json!([{"containerPort": 80, "hostPort": 80}]);
    let audit = urgent("bank-audit", 9).namespace("bank").set("spec.containers.0.ports", port.clone());
    admin.apply(applying(audit)).await.unwrap();
    shop.apply(applying(pod("proxy").namespace("shop").set("spec.containers.0.ports", port))).await.unwrap();
    for line in ["get decisions", "explain sale", "history"] {
        answers.push(as_shop(line, "").await);
    }
    for answer in answers {
        assert!(answer.contains("\"preempt") && !answer.contains("bank"), "{answer}");
    }
    let blocked = as_shop("explain proxy", "").await;
    assert!(blocked.contains("a pod of another namespace") && !blocked.contains("bank"), "{blocked}");
}

#[tokio::test]
async fn naming_another_namespace_is_forbidden_whether_or_not_the_object_exists() {
    let (_file, berth) = server(&Store::sqlite()).await;
    let shop = client(&berth, "shop");
    for name in ["bank-job", "absent"] {
        macro_rules! named {
            ($request:ident $(, $field:ident: $value:expr)*) => {
                pb::$request { namespace: "bank".into(), name: name.into(), $($field: $value,)* ..Default::default() }
            };
        }
        // The request's namespace is only for a workload that states none.
        let stated = pod(name).namespace("bank").text();
        macro_rules! about {
            ($request:ident, $module:ident $(, $field:ident: $value:expr)*) => {{
                let workload = Some(pb::$module::Workload::Manifest(stated.clone()));
                pb::$request { workload, namespace: "shop".into(), $($field: $value,)* ..Default::default() }
            }};
        }
        let delete = deletion(Kind::Pod, "bank", name);
        let get = pb::GetRequest { object: delete.deletions[0].object.clone(), min_revision: 0 };
        let list = pb::ListRequest { kind: Kind::Pod.into(), namespace: "bank".into(), ..Default::default() };
        let decisions = pb::ListDecisionsRequest { namespace: "bank".into(), ..Default::default() };
        let preview_apply = pb::PreviewRequest { apply: Some(applying(&stated)), ..Default::default() };
        let preview_delete = pb::PreviewRequest { delete: Some(delete.clone()), ..Default::default() };
        let past = named!(GetDecisionRequest, at: Some(SystemTime::now().into()));

        for (rpc, code) in [
            ("Admit", code(shop.admit(about!(AdmitRequest, admit_request)).await)),
            ("Filter", code(shop.filter(about!(FilterRequest, filter_request)).await)),
            ("Score", code(shop.score(about!(ScoreRequest, score_request)).await)),
            ("Place", code(shop.place(about!(PlaceRequest, place_request)).await)),
            ("Place, dry", code(shop.place(about!(PlaceRequest, place_request, dry_run: true)).await)),
            ("Release", code(shop.release(named!(ReleaseRequest)).await)),
            ("GetDecision", code(shop.get_decision(named!(GetDecisionRequest)).await)),
            ("GetDecision, at", code(shop.get_decision(past).await)),
            ("ListDecisions", code(shop.list_decisions(decisions).await)),
            ("WatchDecisions", code(shop.watch(named!(WatchDecisionsRequest)).next().await)),
            ("Explain", code(shop.explain(named!(ExplainRequest)).await)),
            ("Preview, apply", code(shop.preview(preview_apply).await)),
            ("Preview, delete", code(shop.preview(preview_delete).await)),
            ("ListHistory", code(shop.list_history(named!(ListHistoryRequest)).await)),
            ("Apply", code(shop.apply(applying(&stated)).await)),
            ("Apply, to default", code(shop.apply(applying(pod(name))).await)),
            ("Get", code(shop.get(get).await)),
            ("List", code(shop.list(list).await)),
            ("Delete", code(shop.delete(delete).await)),
        ] {
            assert_eq!(code, Code::PermissionDenied, "{rpc} of {name}");
        }
    }
}
