//! Whether a write is a repeat is judged by value, on what the caller sent.

use super::*;

fn sandbox(overhead: &str, pool: &str) -> Manifest {
    let tolerations = json!([{"key": pool, "operator": "Exists"}]);
    runtime_class("sandbox")
        .set("overhead.podFixed.cpu", overhead)
        .set("scheduling", json!({"nodeSelector": {"pool": pool}, "tolerations": tolerations}))
}

fn sandboxed(name: &str, cpu: &str) -> Manifest {
    app(name, cpu).set("spec.runtimeClassName", "sandbox")
}

fn sandbox_node() -> Manifest {
    machine("a", "2").label("pool", "old").label("disk", "ssd").taint("old:NoExecute")
}

#[tokio::test]
async fn a_pod_can_be_sent_again_whatever_became_of_its_runtime_class() {
    let pods = [sandboxed("placed", "1"), sandboxed("waiting", "9")];
    let mut berth = serving([sandbox_node(), sandbox("250m", "old")]).await;
    berth.apply(&pods).await;
    berth.apply(sandbox("500m", "new")).await;
    assert_no_change(&berth, &pods, "the class was edited").await;

    berth.delete(Kind::RuntimeClass, "sandbox").await;
    berth.restart().await;
    assert_no_change(&berth, &pods, "the class was deleted").await;
    berth.apply(sandboxed("placed", "1").tolerate("more")).await;
    assert_eq!(berth.targets("placed").await, ["a"], "it keeps the tolerations that its class gave it");
    assert_eq!(berth.try_apply(sandboxed("waiting", "1")).await.unwrap_err().code(), Code::PermissionDenied);
}

#[tokio::test]
async fn a_pod_that_was_stored_without_its_submitted_spec_can_be_sent_again() {
    let admitted = sandboxed("web", "1").select("pool", "old").tolerate("old").set("spec.overhead.cpu", "250m");
    let berth = serving([sandbox_node(), sandbox("250m", "old"), admitted.on("a")]).await;
    assert_no_change(&berth, sandboxed("web", "1"), "the class is the same").await;
    berth.delete(Kind::RuntimeClass, "sandbox").await;
    assert_no_change(&berth, sandboxed("web", "1"), "the class was deleted").await;
}

#[tokio::test]
async fn another_spelling_or_a_filled_in_default_is_no_change_to_a_pod() {
    let tolerating = |pod: Manifest| pod.push("spec.tolerations", json!({"key": "k", "value": "v"}));
    let standard = manifest("scheduling.k8s.io/v1", "PriorityClass", "standard").set("value", 7);
    let berth = serving([machine("a", "1"), standard.set("globalDefault", true)]).await;
    berth.apply(tolerating(app("placed", "0.5"))).await;
    berth.apply(tolerating(app("waiting", "1.5"))).await;

    for (name, cpu) in [("placed", "500m"), ("waiting", "1500m")] {
        let same = || tolerating(app(name, cpu));
        for (rule, pod) in [
            ("a quantity", same()),
            ("the default priority", same().set("spec.priority", 7).set("spec.priorityClassName", "standard")),
            ("the default operator", same().set("spec.tolerations.0.operator", "Equal")),
            ("an empty affinity", same().set("spec.affinity", json!({}))),
            ("as it is shown", Manifest(shown(&berth, "pod", name).await)),
        ] {
            assert_no_change(&berth, pod, &format!("{name}: {rule}")).await;
        }
    }
}

#[tokio::test]
async fn a_real_change_to_a_placed_pod_is_refused_by_field() {
    let web = || sandboxed("web", "1").select("disk", "ssd");
    let berth = serving([sandbox_node(), sandbox("250m", "old"), web()]).await;
    for (field, pod) in [
        ("spec.containers", web().push("spec.containers", json!({"name": "second"}))),
        ("spec.nodeSelector", sandboxed("web", "1")),
        ("spec.overhead", web().set("spec.overhead.cpu", "1")),
        ("spec.priority", web().set("spec.priority", 1)),
        ("spec.schedulingGates", web().push("spec.schedulingGates", json!({"name": "review"}))),
    ] {
        let refusal = berth.try_apply(pod).await.expect_err(field);
        assert!(refusal.message().contains(&format!("{field}: cannot change")), "{field}: {refusal}");
    }
    berth.apply(web().set("spec.containers.0.image", "app:2")).await;
    assert_eq!(shown(&berth, "pod", "web").await["spec"]["containers"][0]["image"], "app:2");
}

#[tokio::test]
async fn a_toleration_that_is_added_to_a_placed_pod_can_be_taken_off_again() {
    let berth = serving([sandbox_node(), sandbox("250m", "old"), sandboxed("web", "1")]).await;
    let before = shown(&berth, "pod", "web").await;
    for edited in [sandboxed("web", "1").tolerate("more"), Manifest(before.clone()).tolerate("more")] {
        assert_eq!(berth.apply(edited).await.configured, 1);
        berth.apply(sandboxed("web", "1")).await;
        assert_eq!(shown(&berth, "pod", "web").await, before);
    }
}

#[tokio::test]
async fn another_spelling_or_a_filled_in_default_is_no_change_to_other_kinds() {
    let steady = json!({"scoreCoordinate": {"builtIn": "Steady"}});
    let steady_in_full = json!({"scoreCoordinate": {"type": "BuiltIn", "builtIn": "Steady"}, "weight": 1});
    let range = |item| manifest("v1", "LimitRange", "range").push("spec.limits", item);
    let cpu = json!({"cpu": "1"});
    let berth = Berth::start().await;
    for (plain, in_full) in [
        (machine("a", "0.5"), machine("a", "500m")),
        (cluster("c").allocatable("memory", "1024Mi"), cluster("c").allocatable("memory", "1Gi")),
        (sandbox("0.25", "old"), sandbox("250m", "old")),
        (
            cluster_queue("pool", &[("any", "1")]),
            cluster_queue("pool", &[("any", "1000m")]).set("spec.queueingStrategy", "BestEffortFIFO"),
        ),
        (local_queue("jobs", "pool"), local_queue("jobs", "pool").set("spec.stopPolicy", "None")),
        (
            placement("web").push("spec.prioritizerPolicy.configurations", steady),
            placement("web")
                .set("spec.prioritizerPolicy", json!({"mode": "Additive", "configurations": [steady_in_full]}))
                .set("spec.decisionStrategy.groupStrategy.clustersPerDecisionGroup", "100%"),
        ),
        (
            range(json!({"type": "Container", "max": cpu})),
            range(json!({"type": "Container", "max": cpu, "default": cpu, "defaultRequest": cpu})),
        ),
    ] {
        berth.apply(&plain).await;
        assert_no_change(&berth, in_full, &plain.0["kind"].to_string()).await;
    }
}
