//! Small fleets in which every feature of safe moves meets every other.

use proptest::{bool::weighted, collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::fleet::tests::world::{cluster, placement, with};

pub const CLUSTERS: [&str; 4] = ["a", "b", "c", "d"];
pub const PLACEMENTS: [&str; 3] = ["p", "q", "r"];
pub const TAINT: &str = "outage";

#[derive(Debug, Clone)]
pub enum Step {
    PutCluster(&'static str, Cluster),
    DeleteCluster(&'static str),
    Taint(&'static str),
    Untaint(&'static str),
    PutPlacement(&'static str, Spec),
    DeletePlacement(&'static str),
    Pace(Option<u32>),
    Approve(&'static str),
    /// Reports the first cluster that is joining.
    Ready(&'static str),
    Rebalance,
    /// Goes back this many steps.
    Rollback(usize),
    Wait(u64),
}

#[derive(Debug, Clone, Copy)]
pub struct Cluster {
    pub is_european: bool,
    pub region: u8,
    pub cpu: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spec {
    pub count: Option<usize>,
    pub sticky: bool,
    pub failback: Option<u32>,
    pub handover: Option<u32>,
    pub manual: bool,
    pub hold: bool,
    pub toleration: Option<u32>,
    /// The count and the division. Each asks for one processor.
    pub replicas: Option<(u32, &'static str)>,
    pub affinity: Option<Affinity>,
    pub preferred_region: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Affinity {
    pub leader: &'static str,
    pub is_apart: bool,
    pub by_region: bool,
}

impl Cluster {
    pub fn manifest(self, name: &str) -> Value {
        let labels = json!({"geo": if self.is_european { "eu" } else { "us" }, "region": format!("r{}", self.region)});
        with(cluster(name, labels), "status.allocatable", json!({"cpu": self.cpu}))
    }
}

impl Spec {
    pub fn is_sticky(self) -> bool {
        self.sticky || self.replicas.is_some()
    }

    pub fn manifest(self, name: &str) -> Value {
        let affinity = |it: Affinity| {
            let (kind, key) = (if it.is_apart { "Apart" } else { "With" }, it.by_region.then_some("region"));
            json!([{"placement": it.leader, "type": kind, "topologyKey": key}])
        };
        let preference =
            |region| json!([{"weight": 50, "labelSelector": {"matchLabels": {"region": format!("r{region}")}}}]);
        let spec = json!({
            "numberOfClusters": self.count,
            "predicates": [{"requiredClusterSelector": {"labelSelector": {"matchLabels": {"geo": "eu"}}}}],
            "tolerations": self.toleration.map(|seconds| json!([{"key": TAINT, "operator": "Exists", "tolerationSeconds": seconds}])),
            "stability": self.sticky.then_some("Sticky"),
            "failover": {
                "failbackSeconds": self.failback,
                "handoverSeconds": self.handover,
                "approval": self.manual.then_some("Manual"),
                "holdWhenNoReplacement": self.hold,
            },
            "replicas": self.replicas.map(|(count, division)| json!({"count": count, "division": division, "requests": {"cpu": 1}})),
            "affinity": self.affinity.map(affinity),
            "preferences": self.preferred_region.map(preference),
        });
        placement(name, spec)
    }
}

/// A fleet, and then what happens to it.
pub fn case() -> impl Strategy<Value = Vec<Step>> {
    (vec(any_cluster(), CLUSTERS.len()), vec(any_spec(), PLACEMENTS.len()), vec(any_step(), 0..24)).prop_map(
        |(clusters, specs, steps)| {
            let clusters = CLUSTERS.into_iter().zip(clusters).map(|(name, it)| Step::PutCluster(name, it));
            let placements = PLACEMENTS.into_iter().zip(specs).map(|(name, it)| Step::PutPlacement(name, it));
            clusters.chain(placements).chain(steps).collect()
        },
    )
}

fn any_step() -> impl Strategy<Value = Step> {
    let (cluster, placement) = (|| select(&CLUSTERS[..]), || select(&PLACEMENTS[..]));
    prop_oneof![
        5 => (1..8_u64).prop_map(Step::Wait),
        5 => cluster().prop_map(Step::Taint),
        5 => cluster().prop_map(Step::Untaint),
        4 => (cluster(), any_cluster()).prop_map(|(name, it)| Step::PutCluster(name, it)),
        1 => cluster().prop_map(Step::DeleteCluster),
        2 => (placement(), any_spec()).prop_map(|(name, it)| Step::PutPlacement(name, it)),
        1 => placement().prop_map(Step::DeletePlacement),
        1 => option::of(10..60_u32).prop_map(Step::Pace),
        4 => placement().prop_map(Step::Approve),
        3 => placement().prop_map(Step::Ready),
        1 => Just(Step::Rebalance),
        1 => (1..8_usize).prop_map(Step::Rollback),
    ]
}

fn any_cluster() -> impl Strategy<Value = Cluster> {
    (weighted(0.8), 0..2_u8, 0..10_u32).prop_map(|(is_european, region, cpu)| Cluster { is_european, region, cpu })
}

fn any_spec() -> impl Strategy<Value = Spec> {
    let seconds = || option::weighted(0.5, 0..6_u32);
    let failover = (seconds(), seconds(), weighted(0.3), weighted(0.2), option::weighted(0.2, 1..6_u32));
    let replicas = option::weighted(0.4, (0..9_u32, select(&["Duplicated", "Even", "ByFreeCapacity"][..])));
    let affinity = (select(&PLACEMENTS[..]), any::<bool>(), any::<bool>())
        .prop_map(|(leader, is_apart, by_region)| Affinity { leader, is_apart, by_region });
    let rest = (replicas, option::weighted(0.3, affinity), option::weighted(0.3, 0..2_u8));
    (option::weighted(0.8, 1..3_usize), weighted(0.7), failover, rest).prop_map(
        |(count, sticky, (failback, handover, manual, hold, toleration), (replicas, affinity, preferred_region))| {
            Spec { count, sticky, failback, handover, manual, hold, toleration, replicas, affinity, preferred_region }
        },
    )
}
