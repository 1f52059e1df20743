//! A fleet to which something is always happening, for the console to show.

use std::{cell::Cell, net::SocketAddr, time::Duration};

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::cli::output::Page;
use crate::cli::{Error, time};
use crate::proto::{self as pb, object_ref::Kind, taint::Effect};
use crate::v1::Client;

const OCM: &str = "cluster.open-cluster-management.io";
const REGIONS: [(&str, [&str; 4]); 4] = [
    ("europe", ["dublin", "frankfurt", "paris", "stockholm"]),
    ("americas", ["montreal", "ohio", "oregon", "virginia"]),
    ("asia", ["mumbai", "seoul", "singapore", "tokyo"]),
    ("oceania", ["auckland", "melbourne", "perth", "sydney"]),
];
const CLUSTERS_IN_A_CITY: usize = 4;
const TEAMS: [(&str, [&str; 5]); 4] = [
    ("shop", ["cart", "catalog", "checkout", "reviews", "storefront"]),
    ("payments", ["billing", "fraud", "gateway", "ledger", "payouts"]),
    ("search", ["crawler", "indexer", "query", "ranking", "suggest"]),
    ("media", ["images", "live", "thumbnails", "uploads", "video"]),
];
const GPUS: [&str; 5] = [
    include_str!("../../../../examples/gpus/nodes.yaml"),
    include_str!("../../../../examples/gpus/quota.yaml"),
    include_str!("../../../../examples/gpus/jobs/pretrain.yaml"),
    include_str!("../../../../examples/gpus/jobs/sweep.yaml"),
    include_str!("../../../../examples/gpus/jobs/transcribe.yaml"),
];
/// Between one incident and the next.
const BEAT: Duration = Duration::from_secs(8);

pub async fn run(client: Client, server: SocketAddr, console: SocketAddr) -> Result<(), Error> {
    let files = GPUS
        .map(str::to_owned)
        .into_iter()
        .chain([fleet().to_string()])
        .map(|text| pb::File::default().with_text(text));
    client.apply(pb::ApplyRequest::default().with_files(files).with_reason("the example fleet")).await?;
    let mut page = Page::default();
    page.line(format!("The console is at http://{console}/"));
    page.line(format!("To look from a terminal: berth status --server {server}"));
    page.line("Press Ctrl-C to stop. Nothing is kept.");
    page.print()?;

    let silent = Cell::new(None);
    let heartbeats = async {
        loop {
            let heard =
                clusters().enumerate().filter(|(index, _)| Some(*index) != silent.get()).map(|(_, (.., name))| name);
            client.heartbeat(pb::HeartbeatRequest::default().with_clusters(heard)).await?;
            sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        failure = heartbeats => failure,
        failure = incidents(&client, &silent) => failure,
    }
}

/// Each with its region and its city.
fn clusters() -> impl Iterator<Item = (&'static str, &'static str, String)> {
    let cities = REGIONS.into_iter().flat_map(|(region, cities)| cities.map(|city| (region, city)));
    cities.flat_map(|(region, city)| {
        (1..=CLUSTERS_IN_A_CITY).map(move |number| (region, city, format!("{city}-{number}")))
    })
}

fn fleet() -> Value {
    let object = |version: &str, kind: &str, metadata: Value, spec: Value| json!({"apiVersion": format!("{OCM}/{version}"), "kind": kind, "metadata": metadata, "spec": spec});
    let settings = json!({"stability": "Sticky", "heartbeats": {"graceSeconds": 5}});
    let mut items =
        vec![json!({"apiVersion": "berth/v1", "kind": "Settings", "metadata": {"name": "default"}, "spec": settings})];
    for (index, (region, city, name)) in clusters().enumerate() {
        let labels = json!({"region": region, "city": city, "cloud": (["aws", "azure", "gcp"][index % 3])});
        let room = json!({"cpu": ([64, 96, 128, 256][index * 7 % 4]).to_string()});
        let mut cluster = object("v1", "ManagedCluster", json!({"name": name, "labels": labels}), json!({}));
        cluster["status"] = json!({"allocatable": room, "capacity": room});
        items.push(cluster);
    }
    for (team, services) in TEAMS {
        items.push(object(
            "v1beta2",
            "ManagedClusterSetBinding",
            json!({"namespace": team, "name": "global"}),
            json!({"clusterSet": "global"}),
        ));
        for (index, (service, (region, _))) in
            services.into_iter().flat_map(|it| REGIONS.map(|region| (it, region))).enumerate()
        {
            let count = 2 + index % 4;
            let failover = match service {
                "ledger" => json!({"approval": "Manual"}),
                "checkout" => json!({"handoverSeconds": 20, "failbackSeconds": 45}),
                _ => json!({"failbackSeconds": 30 + 5 * index}),
            };
            let spec = json!({
                "numberOfClusters": count,
                "predicates": [{"requiredClusterSelector": {"labelSelector": {"matchLabels": {"region": region}}}}],
                "tolerations": [{"key": "outage", "operator": "Exists", "tolerationSeconds": 15 * (index % 7)}],
                "replicas": {"count": count * (1 + index % 5), "requests": {"cpu": "2"}},
                "failover": failover,
            });
            items.push(object(
                "v1beta1",
                "Placement",
                json!({"namespace": team, "name": format!("{service}-{region}")}),
                spec,
            ));
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// Every taint has an end, so the fleet never gets worse for long.
async fn incidents(client: &Client, silent: &Cell<Option<usize>>) -> Result<(), Error> {
    let all: Vec<_> = clusters().collect();
    for round in 0.. {
        let pick = |offset: usize| (5 + 13 * round + offset) % all.len();
        let taint = async |selector: String, key: &str, effect: Effect, [start, end]: [i64; 2], reason: &str| {
            let at = |seconds| time::now().plus_seconds(seconds).to_message();
            let taint =
                pb::Taint::default().with_key(key).with_effect(effect).with_time_added(at(start)).with_until(at(end));
            let request = pb::AddTaintRequest::default().with_kind(Kind::ManagedCluster).with_selector(selector);
            client.add_taint(request.with_taint(taint).with_reason(reason)).await
        };
        let city = |offset| format!("city={}", all[pick(offset)].1);
        taint(city(0), "outage", Effect::NoSelect, [0, 100], "power failure").await?;
        taint(city(22), "upgrade", Effect::NoSelect, [150, 210], "planned upgrade").await?;
        silent.set(Some(pick(37)));
        sleep(BEAT).await;
        taint(format!("{},cloud=aws", city(45)), "berth/cordon", Effect::NoSelectIfNew, [0, 90], "disk replacement")
            .await?;
        sleep(6 * BEAT).await;
        silent.set(None);
        sleep(5 * BEAT).await;
    }
    Ok(())
}
