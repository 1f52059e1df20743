//! Runs the commands of `docs/migrating.md`, in order. The test plays OCM's controller and kube-scheduler.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::{Bridge, Plane, items, lease, listing, our_pod, page};
use crate::support::{Berth, Port, eventually, finish, objects::*, program};

const GUIDE: &str = include_str!("../../../../docs/migrating.md");
const HUB: &str = include_str!("../../../../examples/migration/hub.yaml");
/// Where the guide has the bridge serve its metrics.
const METRICS: &str = "127.0.0.1:9464";

/// Someone who follows the guide.
struct Reader<'a> {
    hub: &'a Plane,
    server: String,
    /// The shell blocks that are yet to be run. Those for Helm are left out: `scripts/chart-test` tries the chart.
    blocks: VecDeque<&'static str>,
    /// That of the bridge that was started last.
    metrics: String,
}

impl<'a> Reader<'a> {
    fn new(hub: &'a Plane, berth: &Berth) -> Self {
        let blocks = GUIDE.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
        let blocks = blocks.filter(|block| !block.starts_with("helm ")).collect();
        Self { hub, server: berth.url(), blocks, metrics: String::new() }
    }

    /// `words` shows that the test and the guide are at the same step.
    fn next_block(&mut self, words: &str) -> String {
        let block = self.blocks.pop_front().expect("the guide has another step");
        assert!(block.contains(words), "expected a step with {words:?}, but the next is:\n{block}");
        block.replace(METRICS, &self.metrics)
    }

    async fn run(&mut self, words: &str) -> String {
        let mut shell = self.hub.shell(&self.next_block(words));
        shell.env("BERTH_SERVER", &self.server);
        finish(shell, "").await.success()
    }

    async fn start_bridge(&mut self, words: &str) -> Bridge {
        let port = Port::reserve();
        self.metrics = port.address().to_string();
        let mut shell = self.hub.shell(&format!("exec {}", self.next_block(words)));
        shell.env("BERTH_SERVER", &self.server);
        let bridge = Bridge::spawn(shell, port);
        bridge.syncs(1).await;
        bridge
    }
}

fn deployment(namespace: &str, name: &str) -> Manifest {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod(name).0["spec"]});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    manifest("apps/v1", "Deployment", name).namespace(namespace).set("spec", spec)
}

/// OCM's operator, and its placement controller.
fn ocm() -> [Manifest; 2] {
    [
        deployment("open-cluster-management", "cluster-manager"),
        deployment("open-cluster-management-hub", "cluster-manager-placement-controller"),
    ]
}

async fn ocm_replicas(hub: &Plane) -> [Value; 2] {
    let [operator, controller] = ocm();
    [hub.get(&operator).await, hub.get(&controller).await].map(|it| it["spec"]["replicas"].clone())
}

async fn move_a_hub(reader: &mut Reader<'_>, berth: &Berth) {
    let (hub, checkout) = (reader.hub, page("checkout", 1));
    let explained = reader.run("--fleet hub.yaml").await;
    assert!(explained.starts_with("placement/checkout in shop is Placed on lisbon, madrid"), "{explained}");

    let version = hub.version(&placement("checkout")).await;
    let shadow = reader.start_bridge("--placements --shadow").await;
    shadow.reports("agreements_total", &["Placement"], 2).await;
    hub.patch_status(&checkout, listing(&["berlin", "madrid"])).await;
    let shown = GUIDE.lines().find(|line| line.starts_with(r#"{"event":"disagreement""#)).unwrap();
    eventually(async || shadow.printed("disagreement"), [serde_json::from_str::<Value>(shown).unwrap()]).await;
    eventually(async || berth.targets("shop/checkout").await, ["berlin", "madrid"]).await;
    let compared = reader.run("agreements_total").await;
    let count = compared.lines().find(|line| line.starts_with("berth_bridge_disagreements_total"));
    assert!(count.is_some_and(|line| line.ends_with(" 1")) && compared.contains("lisbon"), "{compared}");
    assert_eq!(shadow.metric("writes_total", &[]).await, None);
    assert_eq!(hub.version(&placement("checkout")).await, version);
    assert_eq!(hub.get(&lease("placements")).await, Value::Null);
    shadow.stop().await;

    reader.run("--replicas=0").await;
    assert_eq!(ocm_replicas(hub).await, [0, 0]);
    let bridge = reader.start_bridge("--placements").await;
    for name in ["checkout", "monitoring"] {
        hub.reaches(&placement(name), ["PlacementSatisfied", "True", "AllDecisionsScheduled"]).await;
    }
    assert_eq!(reader.run("diff").await, "");
    hub.patch(&placement("checkout"), json!({"spec": {"numberOfClusters": 3}})).await;
    hub.decides("checkout", &["berlin", "lisbon", "madrid"]).await;

    bridge.stop().await;
    reader.run("--replicas=1").await;
    assert_eq!(ocm_replicas(hub).await, [1, 1]);
    assert_eq!(hub.clusters("checkout").await, ["berlin", "lisbon", "madrid"]);
    for object in [placement("checkout"), checkout] {
        assert_eq!(hub.get(&object).await["metadata"]["finalizers"], Value::Null);
    }
}

async fn move_pods(reader: &mut Reader<'_>) {
    let cluster = reader.hub;
    cluster.create_all([node("n").allocatable("cpu", "2"), pod("stuck"), deployment("shop", "web")]).await;
    let version = cluster.version(&pod("stuck")).await;
    let shadow = reader.start_bridge("--pods --shadow").await;
    let stuck = json!({
        "event": "disagreement", "kind": "Pod", "namespace": "shop", "name": "stuck", "berth": ["n"], "cluster": [],
    });
    eventually(async || shadow.printed("disagreement"), [stuck]).await;
    shadow.stop().await;

    let bridge = reader.start_bridge("--pods").await;
    let template = async || cluster.get(&deployment("shop", "web")).await["spec"]["template"]["spec"].clone();
    reader.run("kubectl patch").await;
    cluster.create(&our_pod("web-1", "0").set("spec", template().await)).await;
    cluster.binds("web-1", "n").await;
    assert_eq!(cluster.version(&pod("stuck")).await, version);

    let left = reader.run("default-scheduler").await;
    assert_eq!(template().await["schedulerName"], "default-scheduler");
    assert!(left.contains("web-1") && !left.contains("stuck"), "{left}");
    bridge.stop().await;
}

#[tokio::test]
async fn the_guide_shadows_switches_and_switches_back() {
    if program("curl").is_none() {
        return;
    }
    let Some(hub) = Plane::empty_hub().await else { return };
    let dump: Value = serde_saphyr::from_str(HUB).unwrap();
    let as_new = |object: &Value| Manifest(object.clone()).set("metadata.resourceVersion", Value::Null);
    hub.create_all(items(&dump["items"]).iter().map(as_new)).await;
    for deployment in ocm() {
        let namespace = manifest("v1", "Namespace", deployment.0["metadata"]["namespace"].as_str().unwrap());
        hub.create_all([namespace, deployment]).await;
    }
    let berth = Berth::start().await;
    let mut reader = Reader::new(&hub, &berth);
    move_a_hub(&mut reader, &berth).await;
    move_pods(&mut reader).await;

    let alone = Berth::start().await;
    reader.server = alone.url();
    reader.run("berth apply -f hub.yaml").await;
    assert_eq!(alone.targets("shop/checkout").await, ["lisbon", "madrid"]);
    reader.run("berth apply -f -").await;
    let forecast = reader.run("berth taint").await;
    assert!(forecast.contains("monitoring"), "{forecast}");
    assert!(reader.blocks.is_empty(), "not run: {:?}", reader.blocks);
}
