//! Berth and the API server, given the same LimitRanges and the same pods.

use serde_json::{Value, json};

use super::{ApiServer, containers};
use crate::support::{Berth, objects::*};

fn cpu(quantity: &str) -> Value {
    json!({"cpu": quantity})
}

fn container(name: &str, resources: Value) -> Value {
    json!({"name": name, "image": "app:1", "resources": resources})
}

fn ranges() -> Vec<(&'static str, Value)> {
    vec![
        ("defaults", json!({"type": "Container", "default": cpu("1"), "defaultRequest": cpu("0.25")})),
        ("max", json!({"type": "Container", "max": {"cpu": "1", "memory": "1Gi"}})),
        ("min", json!({"type": "Container", "min": cpu("600m")})),
        ("ratio", json!({"type": "Container", "maxLimitRequestRatio": cpu("2")})),
        ("pod-max", json!({"type": "Pod", "max": cpu("2")})),
        ("pod-min", json!({"type": "Pod", "min": cpu("1")})),
        ("volumes", json!({"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}})),
        ("min-above-max", json!({"type": "Container", "min": cpu("2"), "max": cpu("1")})),
        ("request-above-limit", json!({"type": "Container", "defaultRequest": cpu("2"), "default": cpu("1")})),
        ("ratio-below-one", json!({"type": "Container", "maxLimitRequestRatio": cpu("500m")})),
        (
            "ratio-unreachable",
            json!({"type": "Pod", "min": cpu("1"), "max": cpu("2"), "maxLimitRequestRatio": cpu("3")}),
        ),
        ("pod-default", json!({"type": "Pod", "default": cpu("1")})),
        ("volumes-unbounded", json!({"type": "PersistentVolumeClaim"})),
        ("unknown-type", json!({"type": "Node"})),
        ("unknown-resource", json!({"type": "Container", "max": {"gpu": "1"}})),
        (
            "overcommitted",
            json!({"type": "Container", "default": {"a.io/gpu": "2"}, "defaultRequest": {"a.io/gpu": "1"}}),
        ),
    ]
}

fn pods() -> Vec<Manifest> {
    let with = |name, resources| pod(name).set("spec.containers.0.resources", resources);
    let init = container("init", json!({"limits": cpu("1500m")}));
    let mut sidecar = init.clone();
    sidecar["restartPolicy"] = "Always".into();
    vec![
        pod("bare"),
        with("limit", json!({"limits": cpu("500m")})),
        with("large-request", json!({"requests": cpu("3")})),
        with("double", json!({"requests": cpu("500m"), "limits": cpu("1")})),
        with("quadruple", json!({"requests": cpu("250m"), "limits": cpu("1")})),
        with("one-of-two", json!({"limits": cpu("1")})).push("spec.containers", container("other", json!({}))),
        with("init", json!({"limits": cpu("1")})).push("spec.initContainers", init),
        with("sidecar", json!({"limits": cpu("1")})).push("spec.initContainers", sidecar),
        with("overhead", json!({"limits": cpu("2")})).set("spec.runtimeClassName", "sandbox"),
    ]
}

/// The objects that kubectl printed, one after another.
fn printed(text: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(text).into_iter().map(Result::unwrap).collect()
}

#[tokio::test]
async fn limit_ranges_are_validated_and_applied_as_the_api_server_does() {
    let Some(cluster) = ApiServer::start().await else { return };
    let berth = Berth::start().await;
    let sandbox = runtime_class("sandbox").set("overhead.podFixed.cpu", "500m");
    cluster.create(&sandbox).await;
    berth.apply(&sandbox).await;
    cluster.create(Vec::from_iter(ranges().iter().map(|(name, _)| manifest("v1", "Namespace", name)))).await;

    let range = |(name, item)| (name, manifest("v1", "LimitRange", name).namespace(name).push("spec.limits", item));
    let (names, ranges): (Vec<_>, Vec<_>) = ranges().into_iter().map(range).unzip();
    let taken = printed(&cluster.try_create(&["--output=json"], &ranges).await.stdout);
    let mut namespaces = Vec::new();
    for (name, range) in names.into_iter().zip(ranges) {
        let is_valid = taken.iter().any(|taken| taken["metadata"]["name"] == name);
        let answer = berth.try_apply(range).await;
        assert_eq!(answer.is_ok(), is_valid, "{name}: {answer:?}");
        namespaces.extend(is_valid.then_some(name));
    }
    assert_eq!(namespaces.len(), 7);

    let in_namespace =
        |namespace: &&'static str| pods().into_iter().map(|pod| pod.namespace(namespace)).collect::<Vec<_>>();
    let pods: Vec<_> = namespaces.iter().flat_map(in_namespace).collect();
    let taken = printed(&cluster.try_create(&["--output=json", "--dry-run=server"], &pods).await.stdout);
    assert!((1..pods.len()).contains(&taken.len()), "the API server took {} pods", taken.len());
    for pod in pods {
        let metadata = &pod.0["metadata"];
        let is_it =
            |other: &&Value| ["namespace", "name"].iter().all(|field| other["metadata"][field] == metadata[field]);
        let ours = berth.run(&["admit", "-f", "-", "-o", "json"], &pod.to_string()).await;
        match taken.iter().find(is_it) {
            Some(theirs) => assert_eq!(containers(&ours.json()), containers(theirs), "{metadata}"),
            None => assert!(ours.code == 1 && ours.stderr.contains("ontainers"), "{metadata}: {ours:?}"),
        }
    }
}
