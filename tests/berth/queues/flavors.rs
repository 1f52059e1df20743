//! Which flavor a pod gets, and what the flavor does to it.

use serde_json::{Value, json};

use super::*;
use crate::support::names;

/// A resource group: its resources, then each flavor with its quotas in the same order.
fn group(resources: &[&str], flavors: &[(&str, &[&str])]) -> Value {
    let quotas = |(name, amounts): &(&str, &[&str])| {
        let quotas = resources.iter().zip(*amounts).map(|(name, quota)| json!({"name": name, "nominalQuota": quota}));
        json!({"name": name, "resources": Vec::from_iter(quotas)})
    };
    json!({"coveredResources": resources, "flavors": Vec::from_iter(flavors.iter().map(quotas))})
}

fn grouped(groups: &[Value]) -> Manifest {
    pool("0").set("spec.resourceGroups", groups)
}

fn labelled(name: &str) -> Manifest {
    flavor(name).set("spec.nodeLabels.type", name)
}

fn one_then_two() -> Manifest {
    cluster_queue("pool", &[("one", "4"), ("two", "4")])
}

/// As `cpu=one memory=two`.
fn flavors(decision: &pb::Decision) -> String {
    let flavors = decision.admission.iter().flat_map(|admission| &admission.flavors);
    Vec::from_iter(flavors.map(|(resource, flavor)| format!("{resource}={flavor}"))).join(" ")
}

#[tokio::test]
async fn a_pod_takes_the_first_flavor_that_suits_it_in_each_group() {
    let plain = || vec![flavor("one"), flavor("two"), flavor("small"), flavor("large")];
    let spot =
        || flavor("one").set("spec.nodeTaints", json!([{"key": "instance", "value": "spot", "effect": "NoSchedule"}]));
    let tolerant_spot = spot().tolerate("instance");
    let typed = || vec![labelled("one"), labelled("two")];
    let three = || job("j", "3");
    let requiring = |key: &str| {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["two"]}]});
        three()
            .push("spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", term)
    };
    let two_groups = grouped(&[
        group(&["cpu"], &[("one", &["2"]), ("two", &["4"])]),
        group(&["memory"], &[("small", &["1Gi"]), ("large", &["5Gi"])]),
    ]);
    let one_group = grouped(&[group(&["cpu", "memory"], &[("one", &["2", "1Gi"]), ("two", &["4", "5Mi"])])]);

    let berth = Berth::start().await;
    for (rule, objects, queue, pod, expected) in [
        ("groups choose apart", plain(), two_groups.clone(), three().request("memory", "10Mi"), "cpu=two memory=small"),
        ("a group that it asks nothing of is skipped", plain(), two_groups.clone(), three(), "cpu=two"),
        ("every group must have room", plain(), two_groups, three().request("memory", "6Gi"), ""),
        ("flavors do not mix in a group", plain(), one_group, three().request("memory", "10Mi"), ""),
        ("a tainted flavor is passed over", vec![spot()], one_then_two(), three(), "cpu=two"),
        ("unless the pod tolerates it", vec![spot()], one_then_two(), three().tolerate("instance"), "cpu=one"),
        ("or the flavor does", vec![tolerant_spot], one_then_two(), three(), "cpu=one"),
        (
            "the selector decides",
            typed(),
            one_then_two(),
            three().select("type", "two").select("other", "x"),
            "cpu=two",
        ),
        ("so does required affinity", typed(), one_then_two(), requiring("type"), "cpu=two"),
        ("but not on a key that the flavor lacks", typed(), one_then_two(), requiring("other"), "cpu=one"),
    ] {
        berth.apply([objects, vec![queue, local_queue("jobs", "pool")]]).await;
        let decision = berth.place(pod).await;
        assert_eq!(flavors(&decision), expected, "{rule}");
        // With no nodes at all, quota alone decides.
        assert_eq!(decision.state(), if expected.is_empty() { State::Queued } else { State::Pending }, "{rule}");
        berth.release("j").await;
    }
}

#[tokio::test]
async fn admission_lifts_the_gate_and_adds_the_flavors_labels_and_tolerations() {
    let berth = serving(cluster_queue("pool", &[("spot", "4")])).await;
    let spot_node = node("b").label("type", "spot").taint("spot:NoSchedule");
    berth.apply([spot_node, labelled("spot").tolerate("spot").tolerate("shared")]).await;

    let placed = berth.try_place(job("j", "1").tolerate("shared")).await.unwrap();
    let spec = placed.pod.unwrap().spec.unwrap();
    assert_eq!((spec.node_name.as_str(), spec.scheduling_gates), ("b", vec![]));
    assert_eq!(json!(spec.node_selector), json!({"type": "spot"}));
    assert_eq!(Vec::from_iter(spec.tolerations.into_iter().map(|toleration| toleration.key)), ["shared", "spot"]);

    let again = berth.try_place(job("j", "1").tolerate("shared")).await.unwrap();
    assert_eq!(again.revision, placed.revision, "placing it again changes nothing");
}

#[tokio::test]
async fn a_flavor_with_quota_but_no_node_is_passed_over() {
    let berth = serving(one_then_two()).await;
    let sized = |name, cpu| node(name).label("type", name).allocatable("cpu", cpu);
    berth.apply([labelled("one"), labelled("two"), sized("one", "1"), sized("two", "8")]).await;

    let decision = berth.place(job("j", "2")).await;
    assert_eq!((flavors(&decision), names(&decision)), ("cpu=two".into(), vec!["two".into()]));
    assert_eq!(used(&berth).await, ["0", "2"]);
}

#[tokio::test]
async fn an_evicted_pod_may_come_back_in_another_flavor() {
    let berth = serving(one_then_two()).await;
    let typed = |name| node(name).label("type", name);
    berth.apply([labelled("one"), labelled("two"), typed("one"), typed("two"), job("j", "2")]).await;
    assert_eq!(used(&berth).await, ["2", "0"]);

    berth.taint(Kind::Node, "one", "drain:NoExecute").await;
    assert_eq!(berth.targets("j").await, ["two"]);
    assert_eq!(used(&berth).await, ["0", "2"]);
}

#[tokio::test]
async fn a_queue_that_covers_pods_counts_them() {
    let berth = serving(grouped(&[group(&["cpu", "pods"], &[("any", &["8", "1"])])])).await;
    assert_eq!(berth.place(job("first", "1")).await.state(), State::Placed);
    assert_queued(&berth.place(job("second", "1")).await, "pods");
}

#[tokio::test]
async fn filter_judges_nodes_with_the_flavor_that_place_would_give() {
    let berth = serving(cluster_queue("pool", &[("spot", "4")])).await;
    berth.apply([node("b").label("type", "spot").taint("spot:NoSchedule"), labelled("spot").tolerate("spot")]).await;

    let workload = Some(pb::filter_request::Workload::Manifest(job("j", "1").text()));
    let filtered = berth.client().filter(pb::FilterRequest { workload, ..Default::default() }).await.unwrap();
    assert_eq!(filtered.feasible, ["b"]);
    assert_eq!(names(&berth.place(job("j", "1")).await), ["b"]);
}

#[tokio::test]
async fn flavors_whose_labels_disagree_do_not_use_up_the_search() {
    let zones = Vec::from_iter((10..40).map(|zone| format!("z{zone}")));
    let group = |resource: &str| {
        let quota =
            |zone| json!({"name": format!("{resource}-{zone}"), "resources": [{"name": resource, "nominalQuota": 9}]});
        json!({"coveredResources": [resource], "flavors": Vec::from_iter(zones.iter().map(quota))})
    };
    let berth = serving(pool("1").set("spec.resourceGroups", json!([group("cpu"), group("memory")]))).await;
    let flavors = |zone: &String| {
        ["cpu", "memory"].map(|resource| flavor(&format!("{resource}-{zone}")).set("spec.nodeLabels.zone", &**zone))
    };
    berth.apply([zones.iter().flat_map(flavors).collect(), vec![node("last").label("zone", "z39")]]).await;
    assert_eq!(names(&berth.place(job("j", "1").request("memory", "1")).await), ["last"]);
}

#[tokio::test]
async fn explain_judges_each_node_with_its_own_flavor_though_none_has_quota() {
    let berth = Berth::start().await;
    berth.run(&["apply", "-f", "examples/queues"], "").await.success();
    berth.apply(cluster_queue("research", &[("spot", "0"), ("steady", "0")])).await;
    berth.place(pod("late").queue("experiments").request("cpu", "1")).await;
    for target in ["spot-1", "steady-1"] {
        let answer = berth.explain("late", pb::ExplainRequest { target: target.into(), ..Default::default() }).await;
        assert!(answer.verdicts[0].message.ends_with("but the pod is Queued"), "{:?}", answer.verdicts);
    }
}
