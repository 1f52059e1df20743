//! What goes in and out as files.

use std::fs;

use serde_json::Value;

use crate::support::{Berth, objects::*};

fn item_names(list: &Value) -> Vec<&str> {
    list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn files_folders_and_standard_input_are_one_write() {
    let (berth, folder) = (Berth::start().await, tempfile::tempdir().unwrap());
    fs::create_dir(folder.path().join("inner")).unwrap();
    let config_map = manifest("v1", "ConfigMap", "other");
    for (name, text) in [
        ("b.yml", [cluster("b"), config_map.clone(), config_map].text()),
        ("a.json", cluster("a").0.to_string()),
        ("notes.txt", "{".to_owned()),
        ("inner/bad.yaml", [cluster("d"), cluster("Not A Name")].text()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let apply = ["apply", "-f", folder.path().to_str().unwrap(), "-f", "-"];

    let refusal = berth.run(&[&apply[..], &["-R"]].concat(), &cluster("c").text()).await.refusal();
    assert!(refusal.contains("bad.yaml, document 2: metadata.name"), "{refusal}");

    let output = berth.run(&apply, &cluster("c").text()).await;
    assert_eq!(output.stderr, "skipped what is not Berth's: 2 ConfigMap\n");
    assert_eq!(output.success(), "cluster/a created\ncluster/b created\ncluster/c created\n");

    assert_eq!(berth.run(&["apply", "-f", "-"], "").await.refusal(), "error: Invalid: the input holds no object\n");
    for dry_run in ["--dry-run", "--dry-run=server", "--dry-run=client"] {
        let shown = berth.run(&["apply", dry_run, "-f", "-"], &cluster("d").text()).await.success();
        assert!(shown.starts_with("cluster/d created (dry run)"), "{shown}");
    }
}

#[tokio::test]
async fn what_get_prints_apply_takes_back_and_delete_removes() {
    let berth = Berth::start().await;
    berth.run(&["apply", "-Rf", "examples/fleet", "-f", "examples/queues"], "").await.success();
    for kind in ["pods", "lq", "cq", "flavors", "runtimeclasses", "nodes", "placements", "clusters"] {
        let dump = berth.run(&["get", kind, "-o", "yaml"], "").await.success();
        let applied = berth.run(&["apply", "-f", "-"], &dump).await.success();
        assert!(!applied.is_empty() && applied.lines().all(|line| line.ends_with(" unchanged")), "{applied}");
        assert_eq!(berth.run(&["delete", "-f", "-"], &dump).await.success(), applied.replace("unchanged", "deleted"));
        assert_eq!(item_names(&berth.run(&["get", kind, "-o", "json"], "").await.json()), [""; 0]);
    }
}

#[tokio::test]
async fn get_reads_every_page() {
    let berth = Berth::start().await;
    let names = Vec::from_iter((10..35).map(|index| format!("c{index}")));
    let padding = "x".repeat(200_000);
    berth
        .apply(Vec::from_iter(names.iter().map(|name| cluster(name).set("metadata.annotations.padding", &*padding))))
        .await;

    let request =
        berth::messages::ListRequest { kind: crate::support::Kind::ManagedCluster.into(), ..Default::default() };
    assert_ne!(berth.client().list(request).await.unwrap().next_page_token, "", "the list needs several pages");
    assert_eq!(item_names(&berth.run(&["get", "clusters", "-o", "json"], "").await.json()), names);
}
