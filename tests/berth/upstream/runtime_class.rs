//! Kubernetes' unit tests of the RuntimeClass admission plugin, and its end-to-end tests of RuntimeClass.

use berth::{messages as pb, services::scheduler_service_client::SchedulerServiceClient};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::{Berth, Store, cli, names, objects::*};

fn sandbox() -> Manifest {
    runtime_class("sandbox")
}

fn sandboxed() -> Manifest {
    pod("web").set("spec.runtimeClassName", "sandbox")
}

fn toleration(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "Equal", "value": value, "effect": "NoSchedule"})
}

/// The fields that a class can change, as a manifest has them.
fn shaped_by_class(pod: pb::Pod) -> Value {
    let spec = pod.spec.unwrap_or_default();
    let tolerations = spec.tolerations.iter().map(|t| {
        json!({"key": t.key, "operator": t.operator().as_str_name(), "value": t.value, "effect": t.effect().as_str_name()})
    });
    json!({"overhead": spec.overhead, "nodeSelector": spec.node_selector, "tolerations": Vec::from_iter(tolerations)})
}

async fn admitted(berth: &Berth, class: Manifest, pod: Manifest) -> Result<Value, Code> {
    berth.apply(class).await;
    berth.try_admit(pod).await.map(|answer| shaped_by_class(answer.pod.unwrap())).map_err(|status| status.code())
}

/// Upstream sets the overhead in one step and validates it in another. Admit is both, so a pod that reaches the
/// second step without its class's overhead, which upstream refuses, cannot exist: the first row shows why.
#[tokio::test]
async fn a_pod_has_exactly_the_overhead_of_its_class() {
    let (light, heavy) = (json!({"cpu": "100m", "memory": "1"}), json!({"cpu": "10", "memory": "10G"}));
    let costing = |overhead: &Value| sandbox().set("overhead.podFixed", overhead.clone());
    let stating = |pod: Manifest| pod.set("spec.overhead", light.clone());
    let amounts = json!({"cpu": "1", "memory": "10"});
    let guaranteed =
        |pod: Manifest| pod.set("spec.containers.0.resources", json!({"requests": amounts, "limits": amounts}));
    let forbidden = Err(Code::PermissionDenied);

    let berth = Berth::start().await;
    for (rule, class, pod, expected) in [
        ("a pod with no requests gets it", costing(&light), sandboxed(), Ok(light.clone())),
        ("a guaranteed pod gets it", costing(&light), guaranteed(sandboxed()), Ok(light.clone())),
        ("a pod may state the same", costing(&light), stating(sandboxed()), Ok(light.clone())),
        ("a pod may not state another", costing(&heavy), stating(sandboxed()), forbidden.clone()),
        ("nor any, if its class has none", sandbox(), stating(guaranteed(sandboxed())), forbidden.clone()),
        ("nor any, if it has no class", costing(&light), stating(guaranteed(pod("web"))), forbidden),
    ] {
        assert_eq!(admitted(&berth, class, pod).await.map(|pod| pod["overhead"].clone()), expected, "{rule}");
    }
}

#[tokio::test]
async fn the_node_selectors_of_class_and_pod_are_joined() {
    let selecting = |labels: Value| sandbox().set("scheduling.nodeSelector", labels);
    let on_metal = || sandboxed().select("host", "metal");
    let (metal, both) = (json!({"host": "metal"}), json!({"host": "metal", "arch": "arm"}));

    let berth = Berth::start().await;
    for (rule, class, pod, expected) in [
        ("a class with no scheduling changes nothing", sandbox(), on_metal(), Ok(metal.clone())),
        ("a pod with none takes the class's", selecting(metal.clone()), sandboxed(), Ok(metal.clone())),
        ("the same pair counts once", selecting(metal.clone()), on_metal(), Ok(metal)),
        ("other keys are added", selecting(both.clone()), on_metal(), Ok(both)),
        ("two values for a key conflict", selecting(json!({"host": "vm"})), on_metal(), Err(Code::PermissionDenied)),
    ] {
        let expected = expected.map(|selector| json!({"overhead": {}, "nodeSelector": selector, "tolerations": []}));
        assert_eq!(admitted(&berth, class, pod).await, expected, "{rule}");
    }
}

#[tokio::test]
async fn the_tolerations_of_class_and_pod_merge_without_repeats() {
    let both = json!([toleration("host", "metal"), toleration("arch", "arm")]);
    let class = sandbox().set("scheduling.tolerations", both.clone());
    let pod = sandboxed().select("host", "metal").push("spec.tolerations", toleration("host", "metal"));

    let expected = json!({"overhead": {}, "nodeSelector": {"host": "metal"}, "tolerations": both});
    assert_eq!(admitted(&Berth::start().await, class, pod).await, Ok(expected));
}

#[tokio::test]
async fn a_class_must_exist() {
    let berth = Berth::start().await;
    assert_eq!(berth.try_admit(sandboxed()).await.unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(admitted(&berth, sandbox(), sandboxed()).await.map(drop), Ok(()));
}

/// Upstream asks the API server when its cache lacks a class. Here the cache is a replica that is behind.
#[tokio::test]
async fn a_class_that_another_replica_has_just_stored_is_found() {
    let Some(store) = Store::postgres() else { return };
    let (writer, reader) = (Berth::on(&store).await, Berth::on(&store).await);
    for round in 0..25 {
        let name = format!("class-{round}");
        writer.apply(runtime_class(&name)).await;
        let answer = reader.try_admit(pod("web").set("spec.runtimeClassName", name)).await;
        assert!(answer.is_ok(), "round {round}: {answer:?}");
    }
}

/// Upstream's plugin does not start without its cache.
#[tokio::test]
async fn the_first_answer_after_a_start_comes_from_the_loaded_state() {
    let mut berth = Berth::start().await;
    let stored = berth.apply(sandbox()).await.revision;
    berth.restart().await;

    let workload = Some(pb::admit_request::Workload::Manifest(sandboxed().text()));
    let answer =
        SchedulerServiceClient::new(berth.channel()).admit(pb::AdmitRequest { workload, ..Default::default() }).await;
    assert_eq!(answer.unwrap().into_inner().revision, stored);
}

/// Nor does it start without its client.
#[tokio::test]
async fn a_server_that_cannot_open_its_store_does_not_listen() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let output =
        cli(&["serve", "--listen", "127.0.0.1:0", "--data-dir", not_a_folder.path().to_str().unwrap()], "").await;
    assert_eq!((output.code, output.stdout.as_str()), (1, ""), "{}", output.stderr);
}

#[tokio::test]
async fn a_pod_that_conflicts_with_its_class_is_not_stored() {
    let berth = Berth::start().await;
    berth.apply([node("a"), sandbox().set("scheduling.nodeSelector.host", "vm")]).await;

    let refusal = berth.try_place(sandboxed().select("host", "metal")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::PermissionDenied);
    assert!(!berth.release("web").await.released);
}

#[tokio::test]
async fn a_class_steers_its_pod_to_the_node_that_is_labelled_and_tainted_for_it() {
    let (labels, tolerations) = (json!({"host": "metal", "arch": "arm"}), json!([toleration("host", "metal")]));
    let berth = Berth::start().await;
    berth
        .apply([
            node("half-labelled").label("host", "metal"),
            node("reserved").set("metadata.labels", labels.clone()).taint("host=metal:NoSchedule"),
            sandbox().set("scheduling", json!({"nodeSelector": labels, "tolerations": tolerations})),
        ])
        .await;

    let placed = berth.try_place(sandboxed().select("host", "metal")).await.unwrap();
    assert_eq!(names(&placed.decision.unwrap()), ["reserved"]);
    let expected = json!({"overhead": {}, "nodeSelector": labels, "tolerations": tolerations});
    assert_eq!(shaped_by_class(placed.pod.unwrap()), expected);
}
