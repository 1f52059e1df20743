//! Every metric that a server reports. Label values are `&'static str`, so no caller's text can become one.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use opentelemetry::{
    KeyValue,
    metrics::{Counter, Histogram, Meter},
};
use tonic::Code;

const SECONDS: [f64; 17] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const SIZES: [f64; 11] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0];

/// Records nothing until telemetry starts it.
pub struct Metrics(OnceLock<Instruments>);

struct Instruments {
    meter: Meter,
    calls: Histogram<f64>,
    batch_sizes: Histogram<u64>,
    commits: Histogram<f64>,
    lateness: Histogram<f64>,
    evictions: Counter<u64>,
    preemptions: Counter<u64>,
}

pub fn metrics() -> &'static Metrics {
    static METRICS: Metrics = Metrics(OnceLock::new());
    &METRICS
}

impl Metrics {
    pub(super) fn start(&self, meter: Meter) {
        let seconds = |name: &'static str, description: &'static str| {
            let histogram = meter.f64_histogram(name).with_description(description);
            histogram.with_unit("s").with_boundaries(SECONDS.into()).build()
        };
        self.0.get_or_init(|| Instruments {
            calls: seconds("rpc.server.call.duration", "How long calls took."),
            commits: seconds("berth.commit.duration", "How long the store took to commit a batch."),
            lateness: seconds("berth.expiry.lateness", "How long after its deadline an eviction took place."),
            batch_sizes: meter
                .u64_histogram("berth.batch.size")
                .with_description("How many writes were committed together.")
                .with_boundaries(SIZES.into())
                .build(),
            evictions: meter
                .u64_counter("berth.evictions")
                .with_description("Targets that this replica took from workloads.")
                .build(),
            preemptions: meter
                .u64_counter("berth.preemptions")
                .with_description("Pods and Jobs that this replica preempted.")
                .build(),
            meter: meter.clone(),
        });
    }

    #[cfg(feature = "bridge")]
    pub(super) fn meter(&self) -> Option<&Meter> {
        self.0.get().map(|instruments| &instruments.meter)
    }

    pub fn rpc(&self, method: &'static str, code: Code, took: Duration) {
        if let Some(instruments) = self.0.get() {
            let labels = [
                KeyValue::new("rpc.method", method),
                KeyValue::new("rpc.response.status_code", code_name(code)),
                KeyValue::new("rpc.system.name", "grpc"),
            ];
            if let Some(error_type) = error_type(code) {
                let labels = [&labels[..], &[KeyValue::new("error.type", error_type)]].concat();
                instruments.calls.record(took.as_secs_f64(), &labels);
            } else {
                instruments.calls.record(took.as_secs_f64(), &labels);
            }
        }
    }

    pub fn batch(&self, size: usize, commit: Duration) {
        if let Some(instruments) = self.0.get() {
            instruments.batch_sizes.record(size as u64, &[]);
            instruments.commits.record(commit.as_secs_f64(), &[]);
        }
    }

    pub fn expiry_lateness(&self, lateness: Duration) {
        if let Some(instruments) = self.0.get() {
            instruments.lateness.record(lateness.as_secs_f64(), &[]);
        }
    }

    pub fn preemption(&self, reason: &'static str) {
        if let Some(instruments) = self.0.get() {
            instruments.preemptions.add(1, &[KeyValue::new("reason", reason)]);
        }
    }

    pub fn eviction(&self, cause: &'static str) {
        if let Some(instruments) = self.0.get() {
            instruments.evictions.add(1, &[KeyValue::new("cause", cause)]);
        }
    }
}

/// A replica's state at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gauges {
    pub unsatisfied: u64,
    pub lost: u64,
    pub set_aside: u64,
    pub held: u64,
    pub backlog: u64,
    pub waiting_pods: u64,
    pub queued_writes: u64,
    pub watchers: u64,
    /// In revisions.
    pub replica_lag: u64,
    pub cluster_brake: bool,
    pub node_brake: bool,
    pub stale: bool,
}

/// Has `read` called, several times, whenever metrics are collected. It gives `None` once the replica has stopped.
pub fn observe(read: impl Fn() -> Option<Gauges> + Send + Sync + 'static) {
    let Some(Instruments { meter, .. }) = metrics().0.get() else { return };
    let read = Arc::new(read);

    let gauge = |name: &'static str, description: &'static str, value: fn(Gauges) -> u64| {
        let read = Arc::clone(&read);
        let gauge = meter.u64_observable_gauge(name).with_description(description);
        gauge
            .with_callback(move |out| {
                if let Some(now) = read() {
                    out.observe(value(now), &[]);
                }
            })
            .build();
    };
    gauge("berth.decisions.unsatisfied", "Workloads that lack some of what they asked for.", |now| now.unsatisfied);
    gauge("berth.workloads.lost", "Workloads that have lost every target.", |now| now.lost);
    gauge("berth.workloads.set_aside", "Workloads that Berth failed to decide.", |now| now.set_aside);
    gauge("berth.decisions.deferred", "Workloads that wait for a later batch to decide them.", |now| now.backlog);
    gauge("berth.targets.held", "Targets that are kept although they are due to be removed.", |now| now.held);
    gauge("berth.pods.waiting", "Pods that wait for quota or for room.", |now| now.waiting_pods);
    gauge("berth.writes.queued", "Writes that wait for this replica's writer.", |now| now.queued_writes);
    gauge("berth.watchers", "Watches open on this replica.", |now| now.watchers);
    gauge("berth.replica.lag", "Revisions by which this replica trails the store.", |now| now.replica_lag);
    gauge("berth.replica.stale", "1 while this replica cannot reach the store.", |now| now.stale.into());

    meter
        .u64_observable_gauge("berth.brake")
        .with_description("1 while nothing of this kind is evicted for silence.")
        .with_callback(move |out| {
            if let Some(now) = read() {
                out.observe(now.cluster_brake.into(), &[KeyValue::new("kind", "cluster")]);
                out.observe(now.node_brake.into(), &[KeyValue::new("kind", "node")]);
            }
        })
        .build();
}

/// Reports a series for each of `causes`: 1 for the one that `read` gives, and 0 for the others.
pub fn observe_write_fault(causes: Vec<&'static str>, read: impl Fn() -> Option<&'static str> + Send + Sync + 'static) {
    let Some(Instruments { meter, .. }) = metrics().0.get() else { return };
    meter
        .u64_observable_gauge("berth.replica.write_fault")
        .with_description("1 while this replica cannot write to the store, for this cause.")
        .with_callback(move |out| {
            let current = read();
            for &cause in &causes {
                out.observe((current == Some(cause)).into(), &[KeyValue::new("cause", cause)]);
            }
        })
        .build();
}

/// `error.type`, for the codes that OpenTelemetry's conventions count as the server's failures.
pub fn error_type(code: Code) -> Option<&'static str> {
    use Code::{DataLoss, DeadlineExceeded, Internal, Unavailable, Unimplemented, Unknown};

    matches!(code, Unknown | DeadlineExceeded | Unimplemented | Internal | Unavailable | DataLoss)
        .then(|| code_name(code))
}

/// A status code as gRPC's specification and OpenTelemetry's conventions spell it.
pub fn code_name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled => "CANCELLED",
        Code::Unknown => "UNKNOWN",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::NotFound => "NOT_FOUND",
        Code::AlreadyExists => "ALREADY_EXISTS",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::FailedPrecondition => "FAILED_PRECONDITION",
        Code::Aborted => "ABORTED",
        Code::OutOfRange => "OUT_OF_RANGE",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Internal => "INTERNAL",
        Code::Unavailable => "UNAVAILABLE",
        Code::DataLoss => "DATA_LOSS",
        Code::Unauthenticated => "UNAUTHENTICATED",
    }
}
