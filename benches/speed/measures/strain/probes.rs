//! Small calls and deadlines that come at a steady rate, however slowly the server deals with them.

use std::time::{Duration, Instant, SystemTime};

use berth::messages::{
    self as pb, cause, managed_cluster_set_binding, object::Kind, place_request::Workload, placement, taint::Effect,
};
use futures_util::future::try_join_all;

use crate::{
    Result,
    api::{Api, Watcher},
    load::{Samples, paced},
    server::Berth,
    workload::{self, clusters, map, metadata, metadata_in, nodes, number},
};

/// Of each of the three probes.
const PER_SECOND: usize = 50;
const PERIOD: Duration = Duration::from_millis(1000 / PER_SECOND as u64);
/// To spare between setting the deadlines and the first of them.
const MARGIN: Duration = Duration::from_secs(3);

const PLACE_NAMESPACE: &str = "bystander";
const DEADLINE_NAMESPACE: &str = "deadlines";
/// The cluster that sends the heartbeats, and takes the small placements.
const HOME: &str = "home";
const DRAIN: &str = "drain";

/// What the bystander places.
#[derive(Clone, Copy)]
pub enum Small {
    Placement,
    Pod,
}

/// Each has a connection of its own.
///
/// A toleration lasts whole seconds, so the deadlines within a second come from as many clusters, whose taints begin
/// [`PERIOD`] apart. Deadline number `j` is that of a placement on cluster `j % PER_SECOND`, which can go nowhere else.
pub struct Probes {
    api: Api,
    small: Small,
    /// The clusters that two heartbeats a second name as well.
    gateway: Vec<String>,
    placed: usize,
}

pub struct Latencies {
    pub heartbeats: Samples,
    pub deadlines: Samples,
    pub places: Samples,
}

impl Probes {
    /// Comes before the load's workloads are made, which would all have to look at the new clusters.
    pub async fn new(berth: &Berth, small: Small) -> Result<Self> {
        let cluster = |name: String| {
            let metadata = metadata(&name, [("probe", &name)]);
            Kind::ManagedCluster(pb::ManagedCluster { metadata, ..Default::default() })
        };
        let binding = |namespace| {
            let spec = Some(managed_cluster_set_binding::Spec { cluster_set: "global".into() });
            Kind::ManagedClusterSetBinding(pb::ManagedClusterSetBinding {
                metadata: metadata_in(namespace, "global"),
                spec,
            })
        };
        let clusters = (0..PER_SECOND).map(drained_cluster).chain([HOME.into()]).map(cluster);
        berth.api.apply(clusters.chain([PLACE_NAMESPACE, DEADLINE_NAMESPACE].map(binding)).collect()).await?;
        Ok(Self { api: berth.connect(3).await?, small, gateway: Vec::new(), placed: 0 })
    }

    /// Makes some of the heartbeats large, as those of an agent that reports for many clusters.
    pub fn with_gateway(self, gateway: Vec<String>) -> Self {
        Self { gateway, ..self }
    }

    /// Sets the deadlines of a round, and returns when the first is due. No round may be shorter than the one before.
    pub async fn prepare(&mut self, seconds: usize) -> Result<Round<'_>> {
        let count = seconds * PER_SECOND;
        // This brings back what the last round evicted, and shows about how long the rest will take.
        let began = Instant::now();
        self.drain_from(SystemTime::now() + Duration::from_secs(24 * 3600)).await?;
        self.api.apply((0..count).map(|j| Kind::Placement(drained_placement(j))).collect()).await?;
        let lead = MARGIN + 3 * began.elapsed();

        // Berth keeps times to the microsecond, so this has nothing finer.
        let micros = (SystemTime::UNIX_EPOCH.elapsed()? + lead).as_micros().try_into()?;
        let start = SystemTime::UNIX_EPOCH + Duration::from_micros(micros);
        self.drain_from(start).await?;
        let decisions = self.api.decisions_in(DEADLINE_NAMESPACE).await?;
        let pending = decisions.iter().flat_map(|it| &it.targets).filter(|it| it.expires_at.is_some()).count();
        ensure!(pending == count, "{pending} of {count} deadlines are pending");
        let request = pb::WatchDecisionsRequest { namespace: DEADLINE_NAMESPACE.into(), ..Default::default() };
        let watcher = self.api.nth(2).watch(request).await?;

        let wait = start.duration_since(SystemTime::now()).map_err(|_| "a deadline came before the last was set")?;
        tokio::time::sleep(wait).await;
        let first_place = self.placed;
        self.placed += count;
        Ok(Round { probes: self, watcher, start, count, first_place })
    }

    async fn drain_from(&self, start: SystemTime) -> Result<()> {
        let drain = |i: usize| {
            let time_added = Some((start + PERIOD * i as u32).into());
            let taint = pb::Taint { time_added, ..workload::taint(DRAIN, "", Effect::NoSelect) };
            self.api.taint(vec![drained_cluster(i)], taint)
        };
        try_join_all((0..PER_SECOND).map(drain)).await.map(drop)
    }
}

pub struct Round<'p> {
    probes: &'p Probes,
    watcher: Watcher,
    start: SystemTime,
    count: usize,
    first_place: usize,
}

impl Round<'_> {
    pub async fn run(self) -> Result<Latencies> {
        let Self { probes, watcher, start, count, first_place } = self;
        let heartbeat = |k: usize| {
            let mut clusters = vec![HOME.to_owned()];
            if k.is_multiple_of(PER_SECOND / 2) {
                clusters.extend_from_slice(&probes.gateway);
            }
            let api = probes.api.nth(0);
            async move { api.heartbeat(clusters).await.map(drop) }
        };
        let place = |k| place(probes.api.nth(1), probes.small, first_place + k);
        let (heartbeats, places, deadlines) = tokio::try_join!(
            paced(PERIOD, |k| k < count, heartbeat),
            paced(PERIOD, |k| k < count, place),
            lateness(watcher, start, count),
        )?;
        Ok(Latencies { heartbeats, deadlines, places })
    }
}

async fn place(api: Api, small: Small, j: usize) -> Result<()> {
    match small {
        Small::Placement => {
            let metadata = metadata_in(PLACE_NAMESPACE, clusters::placement_name(j));
            let placement = pb::Placement { metadata, spec: Some(only_on(HOME)) };
            let decision = api.place(Workload::Placement(placement), false).await?;
            ensure!(decision.satisfied, "{} is not placed: {}", decision.name, decision.message);
            Ok(())
        }
        Small::Pod => {
            let pod = pb::Pod { metadata: metadata_in(PLACE_NAMESPACE, nodes::pod_name(j)), ..nodes::pod(j) };
            nodes::check(&api.place(Workload::Pod(pod), false).await?).map(drop)
        }
    }
}

/// From each deadline until the watcher has its eviction.
async fn lateness(mut watcher: Watcher, start: SystemTime, count: usize) -> Result<Samples> {
    let mut seconds = Samples::default();
    while seconds.count() < count {
        let event = watcher.change().await?;
        let now = SystemTime::now();
        if event.removed.is_empty() {
            continue;
        }
        let name = event.decision.unwrap_or_default().name;
        let deadline = start + PERIOD * u32::try_from(number(&name)?)?;
        seconds.push(now.duration_since(deadline).map_err(|_| format!("{name} was evicted early"))?.as_secs_f64());
        let cause = event.cause.as_ref().map(pb::Cause::r#type);
        ensure!(cause == Some(cause::Type::Deadline), "{name} was evicted for {cause:?}");
    }
    Ok(seconds)
}

fn drained_cluster(i: usize) -> String {
    format!("drained-{i:02}")
}

fn drained_placement(j: usize) -> pb::Placement {
    let toleration = pb::Toleration { toleration_seconds: Some((j / PER_SECOND) as i64), ..clusters::tolerate(DRAIN) };
    let spec = placement::Spec { tolerations: vec![toleration], ..only_on(&drained_cluster(j % PER_SECOND)) };
    pb::Placement { metadata: metadata_in(DEADLINE_NAMESPACE, clusters::placement_name(j)), spec: Some(spec) }
}

fn only_on(cluster: &str) -> placement::Spec {
    let selector = pb::LabelSelector { match_labels: map([("probe", cluster)]), ..Default::default() };
    placement::Spec { number_of_clusters: Some(1), ..clusters::wanting(selector) }
}
