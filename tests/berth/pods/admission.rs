//! What a new pod gets from its namespace and its cluster. `kubernetes::admission` checks LimitRange's rules.

use super::*;

fn default_request(name: &str, cpu: &str) -> Manifest {
    manifest("v1", "LimitRange", name).push("spec.limits", json!({"type": "Container", "defaultRequest": {"cpu": cpu}}))
}

fn deployment(pod: Manifest) -> String {
    manifest("apps/v1", "Deployment", "web").set("spec.template.spec", pod.0["spec"].clone()).to_string()
}

async fn feasible(berth: &Berth, workload: &str) -> Value {
    berth.run(&["filter", "-f", "-", "-o", "json"], workload).await.json()["feasible"].take()
}

#[tokio::test]
async fn a_default_request_counts_against_quota_in_its_own_namespace() {
    let berth = serving(quota("1")).await;
    let pods = [pod("first").queue("jobs"), pod("second").queue("jobs"), pod("abroad").namespace("other")];
    berth
        .apply([&pods[..], &[machine("a", "1"), default_request("one", "1"), default_request("two", "2")]].concat())
        .await;
    assert_eq!([berth.targets("first").await, berth.targets("other/abroad").await], [["a"], ["a"]]);
    assert_eq!(berth.decision("second").await.reason, "InsufficientQuota");

    berth.run(&["delete", "limitrange", "one"], "").await.success();
    assert_no_change(&berth, &pods, "defaults apply only to a new pod").await;
    assert!(berth.run(&["get", "limits"], "").await.success().contains("cpu=2"));
}

#[tokio::test]
async fn a_template_is_admitted_even_if_it_names_its_node_and_then_fits_no_other() {
    let berth = serving([machine("a", "1"), machine("b", "2"), machine("c", "2"), default_request("two", "2")]).await;
    assert_eq!(feasible(&berth, &deployment(pod("web"))).await, json!(["b", "c"]));
    assert_eq!(feasible(&berth, &deployment(pod("web").on("b"))).await, json!(["b"]));
    assert_eq!(feasible(&berth, &deployment(pod("web").on("a"))).await, json!(null));
    assert_eq!(feasible(&berth, &pod("web").on("a").to_string()).await, json!(["a"]));
}

#[tokio::test]
async fn admit_takes_any_observation_that_place_takes() {
    let berth = serving([node("a"), default_request("one", "1")]).await;
    let classless = |name| pod(name).set("spec.runtimeClassName", "missing");
    for observed in [classless("running").on("a"), classless("finished").phase("Succeeded")] {
        assert_eq!(berth.try_admit(&observed).await.unwrap().patch, "[]");
        berth.place(&observed).await;
    }
    assert_eq!(berth.try_admit(classless("new")).await.unwrap_err().code(), Code::PermissionDenied);

    let admitted = berth.try_admit(pod("bound").on("a")).await.unwrap();
    assert!(admitted.patch.contains("resources/requests"), "{admitted:?}");
    assert_warns(&admitted.warnings, "record it as it is, without these changes");
}

#[tokio::test]
async fn a_dumped_pod_is_not_held_to_rules_that_came_after_it() {
    let berth = serving([machine("a", "1"), default_request("two", "2")]).await;
    let answer = berth.apply(pod("web").set("spec.runtimeClassName", "missing").dumped()).await;
    assert_warns(&answer.warnings, "there is no RuntimeClass named missing");
    assert_eq!(berth.targets("web").await, ["a"]);
}

#[tokio::test]
async fn the_system_priority_classes_are_built_in() {
    let berth = serving([machine("a", "1"), app("first", "1")]).await;
    berth.place(app("high", "1").set("spec.priority", 1_000_000_000)).await;
    for class in ["system-cluster-critical", "system-node-critical"] {
        assert_eq!(berth.apply(app(class, "1").set("spec.priorityClassName", class)).await.warnings, NONE);
    }
    for [done, next] in [["first", "system-node-critical"], ["system-node-critical", "system-cluster-critical"]] {
        berth.release(done).await;
        assert_eq!(berth.targets(next).await, ["a"]);
    }
}

#[tokio::test]
async fn a_request_of_zero_gets_a_flavor_if_the_queue_covers_it() {
    let berth = serving(quota("0")).await;
    let decision = berth.place(app("job", "0").request("memory", "0").queue("jobs")).await;
    assert_eq!(Vec::from_iter(decision.admission.unwrap().flavors), [("cpu".into(), "any".into())]);
}
