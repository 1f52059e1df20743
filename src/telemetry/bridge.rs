//! The bridge's metrics.

use std::sync::LazyLock;

use opentelemetry::{
    KeyValue,
    metrics::{Counter, Gauge, Meter},
};

use super::metrics;

/// Records nothing unless telemetry was started before its first use.
pub struct BridgeMetrics(Option<Instruments>);

struct Instruments {
    reachable: Gauge<u64>,
    leading: Gauge<u64>,
    refused: Gauge<u64>,
    held: Gauge<u64>,
    syncs: Counter<u64>,
    mirrored: Counter<u64>,
    guard_refusals: Counter<u64>,
    writes: Counter<u64>,
    reviews: Counter<u64>,
    agreements: Counter<u64>,
    disagreements: Counter<u64>,
}

pub fn bridge() -> &'static BridgeMetrics {
    static METRICS: LazyLock<BridgeMetrics> = LazyLock::new(|| BridgeMetrics(metrics().meter().map(Instruments::new)));
    &METRICS
}

impl Instruments {
    fn new(meter: &Meter) -> Self {
        let gauge = |name: &str, what: &'static str| {
            meter.u64_gauge(format!("berth.bridge.{name}")).with_description(what).build()
        };
        let counter = |name: &str, what: &'static str| {
            meter.u64_counter(format!("berth.bridge.{name}")).with_description(what).build()
        };
        Self {
            reachable: gauge("reachable", "1 while the bridge reaches this side."),
            leading: gauge("leading", "1 while this bridge holds the role's lease."),
            refused: gauge("objects.refused", "Objects of the cluster that Berth refuses."),
            held: gauge("changes.held", "Changes on the hub that the guard holds back."),
            syncs: counter("syncs", "Full syncs."),
            mirrored: counter("objects.mirrored", "Objects that were stated to Berth, or deleted from it."),
            guard_refusals: counter("guard.refusals", "Changes on the hub that the guard has refused."),
            writes: counter("writes", "Writes to the API server."),
            reviews: counter("reviews", "Answers of the webhook."),
            agreements: counter("agreements", "In shadow, choices of the incumbent that Berth agrees with."),
            disagreements: counter("disagreements", "In shadow, lasting differences from the incumbent."),
        }
    }
}

impl BridgeMetrics {
    fn record(&self, labels: &[(&'static str, &'static str)], record: impl FnOnce(&Instruments, &[KeyValue])) {
        if let Some(instruments) = &self.0 {
            record(instruments, &Vec::from_iter(labels.iter().map(|(key, value)| KeyValue::new(*key, *value))));
        }
    }

    pub fn reachable(&self, side: &'static str, is_reachable: bool) {
        self.record(&[("side", side)], |it, labels| it.reachable.record(is_reachable.into(), labels));
    }

    pub fn leading(&self, role: &'static str, is_leading: bool) {
        self.record(&[("role", role)], |it, labels| it.leading.record(is_leading.into(), labels));
        // What a bridge had set aside is its successor's to report.
        self.set_aside(role, 0, 0);
    }

    pub fn set_aside(&self, role: &'static str, refused: usize, held: usize) {
        self.record(&[("role", role)], |it, labels| {
            it.refused.record(refused as u64, labels);
            it.held.record(held as u64, labels);
        });
    }

    pub fn synced(&self, role: &'static str) {
        self.record(&[("role", role)], |it, labels| it.syncs.add(1, labels));
    }

    pub fn mirrored(&self, role: &'static str, objects: usize) {
        self.record(&[("role", role)], |it, labels| it.mirrored.add(objects as u64, labels));
    }

    pub fn guard_refusal(&self) {
        self.record(&[], |it, labels| it.guard_refusals.add(1, labels));
    }

    pub fn write(&self, verb: &'static str, result: &'static str) {
        self.record(&[("verb", verb), ("result", result)], |it, labels| it.writes.add(1, labels));
    }

    pub fn review(&self, result: &'static str) {
        self.record(&[("result", result)], |it, labels| it.reviews.add(1, labels));
    }

    /// Both series exist from the first comparison, so that a ratio of them does.
    pub fn comparison(&self, kind: &'static str, agrees: bool) {
        self.record(&[("kind", kind)], |it, labels| {
            it.agreements.add(agrees.into(), labels);
            it.disagreements.add((!agrees).into(), labels);
        });
    }
}
