//! `diff` and `apply --prune`.

use serde_json::json;

use super::{binding, lines, pipe, run};
use crate::support::{Berth, Port, Store, cli, objects::*, on_both_stores};

const PRUNE: &str = "apply --prune -l owner=git -f -";

fn owned(manifest: Manifest) -> Manifest {
    manifest.label("owner", "git")
}

async fn inventory(berth: &Berth) -> Vec<String> {
    lines(berth, "get clusters,nodes,placements,pods -A -o name").await
}

on_both_stores! {
    async fn a_prune_deletes_only_what_matches_in_the_namespaces_and_kinds_that_are_named(store: Store) {
        let berth = Berth::on(&store).await;
        let elsewhere = placement("elsewhere").namespace("shop");
        let ours = [cluster("a"), cluster("b"), node("n"), placement("kept"), placement("old"), pod("job"), elsewhere];
        berth.apply(ours.map(owned)).await;
        berth.apply([cluster("bare"), placement("bare"), placement("other").label("owner", "helm")]).await;

        let pruned = async |line: &str, manifests: Vec<Manifest>| {
            let shown = pipe(&berth, line, manifests).await.success();
            Vec::from_iter(shown.lines().filter_map(|line| line.strip_suffix(" pruned")).map(str::to_owned))
        };
        let kept = || owned(placement("kept"));
        assert_eq!(pruned(PRUNE, vec![kept()]).await, ["placement/old", "pod/job"]);
        assert_eq!(pruned(PRUNE, vec![kept(), owned(cluster("a"))]).await, ["cluster/b"]);
        let in_shop = pruned(&format!("{PRUNE} -n shop"), vec![kept().namespace("default")]).await;
        assert_eq!(in_shop, ["placement/elsewhere in shop"]);
        assert_eq!(
            inventory(&berth).await,
            ["cluster/a", "cluster/bare", "node/n", "placement/bare", "placement/kept", "placement/other"]
        );
    }
}

#[tokio::test]
async fn a_refused_prune_stores_nothing_and_deletes_nothing() {
    let berth = Berth::start().await;
    berth.apply([owned(cluster("a")), owned(placement("old")), owned(binding("shop"))]).await;
    let before = run(&berth, "dump").await.success();
    let (new, empty) = (owned(placement("new")), tempfile::NamedTempFile::new().unwrap());
    let with_empty_file = format!("{PRUNE} -f {}", empty.path().display());
    let empty_list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&empty_list, "---\napiVersion: v1\nkind: List\nitems: []\n").unwrap();
    let with_empty_list = format!("{PRUNE} -f {}", empty_list.path().display());
    for (line, manifests, words) in [
        (&*with_empty_list, new.text(), "the file is empty"),
        ("apply --prune -f -", new.text(), "needs a selector"),
        ("apply --prune --selector= -f -", new.text(), "needs a selector"),
        ("apply --prune -l owner=(git -f -", new.text(), "prune"),
        (PRUNE, String::new(), "holds no object"),
        (PRUNE, manifest("v1", "ConfigMap", "other").text(), "holds no object"),
        (&*with_empty_file, new.text(), "the file is empty"),
        (PRUNE, [new.clone(), placement("bad").count(-1)].text(), "numberOfClusters"),
        (PRUNE, [new.clone(), pod("bad").set("spec.runtimeClassName", "absent")].text(), "runtimeClassName"),
    ] {
        let refusal = pipe(&berth, line, manifests).await.refusal();
        assert!(refusal.contains(words), "{line}: {refusal}");
    }
    let dry = pipe(&berth, &format!("{PRUNE} --dry-run"), new).await.success();
    assert!(dry.contains("placement/old pruned (dry run)"), "{dry}");
    assert_eq!(run(&berth, "dump").await.success(), before);
}

#[tokio::test]
async fn the_guard_counts_what_a_prune_empties_or_deletes() {
    let berth = Berth::start().await;
    let (a, b) = (owned(cluster("a").label("name", "a")), owned(cluster("b")));
    let web = owned(placement("web").select("name", "a"));
    berth.apply([a.clone(), b.clone(), web.clone(), settings(json!({"guard": {"maxEmptied": 0}}))]).await;
    let before = inventory(&berth).await;

    let new = owned(placement("new"));
    for files in [vec![b.clone(), web.clone(), new.clone()], vec![a, b.clone(), new]] {
        let refusal = pipe(&berth, PRUNE, files).await.refusal();
        assert!(refusal.contains("guard"), "{refusal}");
        assert_eq!(inventory(&berth).await, before);
    }
    pipe(&berth, &format!("{PRUNE} --force"), [b, web]).await.success();
    assert_eq!(inventory(&berth).await, ["cluster/b", "placement/web"]);
}

#[tokio::test]
async fn diff_exits_as_kubectls_does_with_a_server_and_with_a_dump() {
    let berth = Berth::start().await;
    let web = |count| owned(placement("web").count(count));
    berth.apply([cluster("east"), cluster("west"), web(1), owned(placement("old"))]).await;
    let (dump, file) = (run(&berth, "dump").await.success(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, &dump).unwrap();

    for source in [String::new(), format!(" --fleet {}", file.path().display())] {
        for (flags, manifest, code, words) in [
            ("", web(1), 0, &[][..]),
            ("", web(2), 1, &["~ placement/web\n    spec.numberOfClusters: 1 → 2\n", "web  + west"]),
            ("", web(1).label("tier", "gold"), 1, &["metadata.labels.tier: (none) → \"gold\""]),
            ("", cluster("west").label("tier", "gold"), 1, &["~ cluster/west", "No decision would change."]),
            ("", placement("api"), 1, &["+ placement/api"]),
            (" --prune -l owner=git", web(1), 1, &["- placement/old"]),
            ("", web(-1), 2, &[]),
            (" --prune", web(1), 2, &[]),
            (" -f missing.yaml", web(1), 2, &[]),
        ] {
            let output = pipe(&berth, &format!("diff -f -{flags}{source}"), manifest).await;
            assert_eq!(
                (output.code, output.stdout.is_empty()),
                (code, words.is_empty()),
                "{flags}{source}: {output:?}"
            );
            assert!(words.iter().all(|it| output.stdout.contains(it)), "{output:?}");
        }
    }
    assert_eq!(run(&berth, "dump").await.success(), dump);
    let nobody = Port::reserve();
    assert_eq!(cli(&["diff", "-f", "-", "--server", &nobody.address().to_string()], &web(1).text()).await.code, 2);
}

#[tokio::test]
async fn the_example_has_no_difference_once_applied_whatever_an_operator_has_tainted() {
    let berth = Berth::start().await;
    let files = "-f examples/gitops/fleet --prune -l owner=git";
    assert_eq!(run(&berth, &format!("diff {files}")).await.code, 1);
    run(&berth, &format!("apply {files}")).await.success();
    run(&berth, "cordon cluster paris").await.success();
    assert_eq!(run(&berth, &format!("diff {files}")).await.success(), "");
}
