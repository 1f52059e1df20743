//! Files as people have them, through the command line and a real server.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Berth, Kind, cli, objects::*};

const HUB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/migration/hub.yaml");

const WEB: &str = "\
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: web
spec:
  tolerations:
    - key: drain
      operator: Exists
      tolerationSeconds: 600
";

#[tokio::test]
async fn a_dump_of_a_hub_is_adopted_with_no_workload_moved() {
    let berth = Berth::start().await;
    berth.run(&["apply", "-f", HUB], "").await.success();
    // Decided afresh, the tie would go to berlin.
    assert_eq!(berth.targets("shop/checkout").await, ["lisbon", "madrid"]);
    assert_eq!(berth.targets("shop/monitoring").await, ["berlin", "lisbon", "madrid"]);

    let again = berth.apply(fs::read_to_string(HUB).unwrap()).await;
    assert_eq!((again.created, again.configured), (0, 0));
    assert_eq!(berth.targets("shop/checkout").await, ["lisbon", "madrid"]);
}

#[tokio::test]
async fn a_folder_saved_on_windows_is_applied_and_foreign_kinds_are_counted_aloud() {
    let folder = tempfile::tempdir().unwrap();
    let windows = |text: &str| format!("\u{feff}# Zürich\n---\n{text}---\n").replace('\n', "\r\n");
    let utf_16: Vec<u8> = windows(WEB).encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("web.yaml"), utf_16).unwrap();
    fs::write(folder.path().join("other.yml"), windows("apiVersion: v1\nkind: ConfigMap\n")).unwrap();
    fs::write(folder.path().join("fleet.yaml"), cluster("a").taint("drain=yes:NoSelect").text()).unwrap();

    let berth = Berth::start().await;
    let applied = berth.run(&["apply", "-f", folder.path().to_str().unwrap()], "").await;
    assert!(format!("{}{}", applied.stdout, applied.stderr).contains("1 ConfigMap"), "{}", applied.stderr);
    applied.success();
    assert_eq!(berth.targets("web").await, ["a"]);
}

#[tokio::test]
async fn a_misspelt_field_refuses_the_whole_file_and_the_decision_stands() {
    let berth = Berth::start().await;
    berth.apply(format!("{}\n---\n{WEB}", cluster("a").taint("drain=yes:NoSelect").text())).await;

    let edited = format!("{}\n---\n{}", cluster("b").text(), WEB.replace("tolerationSeconds", "tolerationSecond"));
    let refusal = berth.run(&["apply", "-f", "-"], &edited).await.refusal();
    let blame = "Invalid: standard input, document 2: spec.tolerations[0].tolerationSecond";
    assert!(refusal.contains(blame) && refusal.contains("\"tolerationSeconds\""), "{refusal}");
    assert_eq!(berth.targets("web").await, ["a"]);
    assert!(berth.get(Kind::ManagedCluster, "b").await.is_err());
}

#[tokio::test]
async fn a_bad_value_is_blamed_on_its_document_too() {
    let berth = Berth::start().await;
    let text = [node("a"), node("b").allocatable("cpu", "four")].text();
    let refusal = berth.run(&["apply", "-f", "-"], &text).await.refusal();
    assert!(refusal.contains("standard input, document 2") && refusal.contains("status.allocatable[cpu]"), "{refusal}");
}

#[tokio::test]
async fn what_get_prints_another_server_takes() {
    let (first, second) = tokio::join!(Berth::start(), Berth::start());
    first.apply(cluster("a").label("build", "1.10").label("on", "no").taint("drain=yes:NoSelect")).await;
    first.apply(WEB).await;
    first.apply([node("n").allocatable("cpu", "4").allocatable("pods", "9"), pod("job").request("cpu", "0.5")]).await;
    first.apply([flavor("spot"), cluster_queue("shared", &[("spot", "4")]), local_queue("team", "shared")]).await;

    for kind in ["cluster", "placement", "node", "pod", "resourceflavor", "clusterqueue", "localqueue"] {
        let printed = first.run(&["get", kind, "-o", "yaml"], "").await.success();
        second.run(&["apply", "-f", "-"], &printed).await.success();
        assert_eq!(second.run(&["get", kind, "-o", "yaml"], "").await.success(), printed);
        assert_eq!(first.apply(printed).await.unchanged, 1, "{kind}");
    }
    assert_eq!(second.decision("web").await.targets, first.decision("web").await.targets);
    let labels = &second.run(&["get", "cluster", "a", "-o", "json"], "").await.json()["metadata"]["labels"];
    assert_eq!(labels, &json!({"build": "1.10", "on": "no"}));
}

#[tokio::test]
async fn a_running_pod_with_a_resource_claim_takes_its_room_but_a_new_one_is_refused() {
    let claiming = |name| pod(name).request("cpu", "3").push("spec.resourceClaims", json!({"name": "gpu"}));
    let berth = Berth::start().await;
    let nodes = node("a").allocatable("cpu", "4").allocatable("pods", "9");
    let applied = berth.apply([nodes, claiming("running").set("spec.nodeName", json!("a"))]).await;
    assert!(applied.warnings.iter().any(|warning| warning.contains("resourceClaims")), "{:?}", applied.warnings);
    assert!(berth.place(pod("large").request("cpu", "2")).await.targets.is_empty());

    let refusal = berth.try_place(claiming("new")).await.unwrap_err();
    assert!(refusal.message().contains("spec.resourceClaims"), "{refusal}");
}

#[tokio::test]
async fn a_deployment_is_admitted_as_its_template_and_printed_whole() {
    let fleet = tempfile::NamedTempFile::new().unwrap();
    let class = runtime_class("gvisor").set("scheduling.nodeSelector", json!({"sandbox": "yes"}));
    fs::write(&fleet, class.text()).unwrap();
    let admit = async |pod_spec: &Value| {
        let spec = json!({"replicas": 3, "template": {"spec": pod_spec}});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec}).to_string();
        cli(&["admit", "-f", "-", "--fleet", fleet.path().to_str().unwrap(), "-o", "json"], &deployment).await
    };

    let mut pod_spec = json!({"runtimeClassName": "gvisor", "containers": [{"name": "web", "args": ["--port", "80"]}]});
    let admitted = admit(&pod_spec).await.json();
    pod_spec["nodeSelector"] = json!({"sandbox": "yes"});
    assert_eq!(admitted["spec"], json!({"replicas": 3, "template": {"spec": pod_spec}}));

    let refusal = admit(&json!({"runtimeClassName": "kata"})).await.refusal();
    assert!(refusal.contains("Forbidden") && refusal.contains("spec.template.spec.runtimeClassName"), "{refusal}");
}
