use std::collections::{BTreeMap, BTreeSet};

use berth::messages::{GetDecisionRequest, GetDecisionResponse};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::{Request, client::Grpc};
use tonic_prost::ProstCodec;

use super::collector::{Collector, attribute};
use crate::support::{
    Berth, Kind, Port, Store, eventually,
    objects::{cluster, node, placement, pod, settings},
};

const MANUAL: &str = include_str!("../../../docs/operations.md");
const ALERTS: &str = include_str!("../../../deploy/prometheus/alerts.yml");

/// A server with its Prometheus endpoint open.
pub struct Scraped {
    pub berth: Berth,
    pub port: Port,
}

impl Scraped {
    pub async fn start(store: &Store, variables: &[(&str, &str)]) -> Self {
        let port = Port::reserve();
        let berth = Berth::with(store, &["--metrics-listen", &port.address().to_string()], variables).await;
        Self { berth, port }
    }

    /// Values by series, such as `berth_brake{kind="node"}`.
    pub async fn scrape(&self) -> BTreeMap<String, f64> {
        let mut connection = TcpStream::connect(self.port.address()).await.unwrap();
        connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).await.unwrap();
        let (_, page) = answer.split_once("\r\n\r\n").unwrap();
        let samples = page.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    pub async fn reaches(&self, series: &str, value: f64) {
        eventually(async || (series, self.scrape().await.remove(series)), (series, Some(value))).await;
    }

    /// Fails one placement over at a deadline, and leaves another holding its tainted cluster.
    async fn fail_over(&self) {
        let Self { berth, .. } = self;
        berth.apply([cluster("a").label("name", "a"), cluster("b")]).await;
        berth
            .place(
                placement("held")
                    .count(1)
                    .select("name", "a")
                    .set("spec.failover", json!({"holdWhenNoReplacement": true})),
            )
            .await;
        berth.place(placement("web").count(2).tolerate_for("drain", 1)).await;
        berth.taint(Kind::ManagedCluster, "a", "drain:NoSelect").await;
        eventually(async || berth.targets("web").await, ["b"]).await;
    }

    async fn preempt(&self) {
        let enabled = settings(json!({"preemption": {"enabled": true}}));
        self.berth.apply([enabled, node("n").allocatable("cpu", "1"), pod("low").request("cpu", "1")]).await;
        self.berth.place(pod("high").request("cpu", "1").set("spec.priority", 9)).await;
    }
}

fn calls(method: &str, code: &str) -> String {
    let labels = format!(r#"rpc_method="{method}",rpc_response_status_code="{code}",rpc_system_name="grpc""#);
    format!("rpc_server_call_duration_seconds_count{{{labels}}}")
}

/// As [`calls`], for a code that counts as the server's failure.
pub fn failed_calls(method: &str, code: &str) -> String {
    calls(method, code).replace('{', &format!(r#"{{error_type="{code}","#))
}

/// The first two columns of the manual's table of metrics: OpenTelemetry's name and Prometheus's.
fn documented() -> Vec<(&'static str, &'static str)> {
    let rows = MANUAL.lines().filter(|line| line.starts_with("| `berth.") || line.starts_with("| `rpc."));
    rows.map(|row| (row.split('`').nth(1).unwrap(), row.split('`').nth(3).unwrap())).collect()
}

fn family(series: &str) -> &str {
    let name = series.split('{').next().unwrap();
    ["_bucket", "_sum", "_count"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

#[tokio::test]
async fn the_metrics_tell_what_happened() {
    let server = Scraped::start(&Store::sqlite(), &[]).await;
    let watcher = server.berth.watch().await;
    server.fail_over().await;
    server.berth.place(pod("nowhere")).await;
    server.berth.try_place(placement("negative").count(-1)).await.unwrap_err();

    for (series, value) in [
        (calls("berth.v1.SchedulerService/Place", "OK").as_str(), 3.0),
        (&calls("berth.v1.SchedulerService/Place", "INVALID_ARGUMENT"), 1.0),
        ("berth_batch_size_sum", 5.0),
        (r#"berth_evictions_total{cause="deadline"}"#, 1.0),
        ("berth_expiry_lateness_seconds_count", 1.0),
        ("berth_targets_held", 1.0),
        ("berth_pods_waiting", 1.0),
        ("berth_decisions_unsatisfied", 2.0),
        ("berth_decisions_deferred", 0.0),
        ("berth_writes_queued", 0.0),
        ("berth_watchers", 1.0),
        (r#"berth_brake{kind="cluster"}"#, 0.0),
    ] {
        server.reaches(series, value).await;
    }
    drop(watcher);
    server.reaches("berth_watchers", 0.0).await;
}

#[tokio::test]
async fn a_preemption_is_counted_once_with_its_reason() {
    let server = Scraped::start(&Store::sqlite(), &[]).await;
    server.preempt().await;
    server.reaches(r#"berth_preemptions_total{reason="OnNode"}"#, 1.0).await;
    server.reaches(r#"berth_evictions_total{cause="preempted"}"#, 1.0).await;
}

#[tokio::test]
async fn a_replica_reports_that_it_is_cut_off_from_its_store() {
    let Some(store) = Store::postgres() else { return };
    let (store, proxy) = store.proxied().await;
    let server = Scraped::start(&store, &[]).await;
    server.reaches("berth_replica_stale", 0.0).await;

    proxy.black_hole();
    server.reaches("berth_replica_stale", 1.0).await;
    proxy.heal();
    server.reaches("berth_replica_stale", 0.0).await;
}

#[tokio::test]
async fn both_exporters_carry_the_metrics_that_the_manual_lists_and_the_alerts_use() {
    let collector = Collector::start().await;
    let variables = [
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", collector.url.as_str()),
        ("OTEL_METRIC_EXPORT_INTERVAL", "100"),
        ("OTEL_SERVICE_NAME", "berth-eu"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=ignored,deployment.environment.name=test"),
    ];
    let server = Scraped::start(&Store::sqlite(), &variables).await;
    server.fail_over().await;
    server.preempt().await;
    let (otlp, mut prometheus): (BTreeSet<_>, BTreeSet<_>) =
        documented().into_iter().map(|(otlp, prometheus)| (otlp.to_owned(), prometheus.to_owned())).unzip();

    let pushed = async || {
        let metrics = collector.metrics().scope_metrics.into_iter().flat_map(|scope| scope.metrics);
        metrics.map(|metric| metric.name).collect::<BTreeSet<_>>()
    };
    eventually(pushed, otlp).await;
    let resource = collector.metrics().resource.unwrap().attributes;
    assert_eq!(attribute(&resource, "service.name"), Some("berth-eu"));
    assert_eq!(attribute(&resource, "service.version"), Some(env!("CARGO_PKG_VERSION")));
    assert_eq!(attribute(&resource, "deployment.environment.name"), Some("test"));
    assert!(collector.spans().is_empty(), "only metrics were asked for");

    prometheus.insert("target_info".into());
    assert_eq!(
        server.scrape().await.keys().map(|series| family(series).to_owned()).collect::<BTreeSet<_>>(),
        prometheus
    );

    let words = ALERTS.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for series in words.filter(|word| word.starts_with("berth_") || word.starts_with("rpc_server_")) {
        assert!(prometheus.contains(family(series)), "an alert reads {series}");
    }
}

#[tokio::test]
async fn a_caller_cannot_mint_a_label() {
    let server = Scraped::start(&Store::sqlite(), &[]).await;
    server.berth.place(placement("minted").namespace("minted")).await;
    let mut raw = Grpc::new(server.berth.channel());
    for path in ["/berth.v1.SchedulerService/minted", "/minted/Place"] {
        raw.ready().await.unwrap();
        let codec = ProstCodec::<GetDecisionRequest, GetDecisionResponse>::default();
        raw.unary(Request::new(GetDecisionRequest::default()), path.parse().unwrap(), codec).await.unwrap_err();
    }

    server.reaches(&failed_calls("_OTHER", "UNIMPLEMENTED"), 2.0).await;
    assert_eq!(server.scrape().await.keys().find(|series| series.contains("minted")), None);
}
