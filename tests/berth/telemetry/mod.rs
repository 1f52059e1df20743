//! What the real binary tells a collector, Prometheus and its log.

mod collector;
mod exporters;
pub mod metrics;
mod traces;

use tokio::{net::TcpListener, time::Instant};

use crate::support::{
    Berth, Port, Signal, Store, command, finish,
    objects::{cluster, placement},
    patiently,
};

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_neither_calls_nor_the_exit() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    // Anything that waited for an export would wait an hour, and the calls overflow the queue many times.
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "4"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "10"),
    ];
    let mut berth = Berth::with(&Store::sqlite(), &[], &variables).await;
    berth.apply(cluster("a")).await;
    let _export = patiently("an export", silent.accept()).await.unwrap();

    for number in 0..20 {
        assert!(berth.place(placement(&format!("web-{number}"))).await.satisfied);
    }

    let asked = Instant::now();
    berth.signal(Signal::TERM);
    assert!(berth.wait().await.success());
    // Left to itself, the SDK waits five seconds for each signal.
    assert!(asked.elapsed().as_secs() < 5, "{}", berth.log());
    assert!(berth.log().contains("the collector did not take the last spans"), "{}", berth.log());
}

#[tokio::test]
async fn a_setting_that_cannot_be_honoured_stops_the_server_with_one_sentence() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let unused = Port::reserve();
    let endpoint = format!("http://{}", unused.address());

    for (variable, value, complaint) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "supports only grpc and http/protobuf"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://no spaces", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        ("RUST_LOG", "berth=loud", "RUST_LOG"),
        ("BERTH_METRICS_LISTEN", taken.as_str(), "cannot serve metrics"),
    ] {
        let store = Store::sqlite();
        let mut serve = command();
        serve.args(["serve", "--listen", "127.0.0.1:0"]).args(store.args());
        serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint).env(variable, value);
        let said = finish(serve, "").await.refusal();
        assert!(said.contains(complaint) && said.lines().count() == 1, "{variable}: {said}");
    }
}
