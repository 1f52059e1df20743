//! Small random worlds, and the changes that can be made to them.

use proptest::{collection::vec, option, prelude::*};

/// The clock moves in half seconds. Tolerations run out on whole ones, and taints and scores end between.
pub type Tick = i64;

#[derive(Debug, Clone)]
pub enum Step {
    Cluster(usize, Option<Cluster>),
    Score {
        cluster: usize,
        value: i32,
        seconds: Option<i64>,
    },
    Placement(usize, Option<Placement>),
    /// Whether namespace `team` is bound to the set of production clusters.
    Bind(bool),
    Node(usize, Option<Node>),
    Pod(usize, Option<Pod>),
    Queue(Queue),
    Taint {
        on_node: bool,
        target: usize,
        key: usize,
        severity: Severity,
        starts_in: i64,
        lasts: Option<i64>,
    },
    Untaint {
        on_node: bool,
        target: usize,
        key: usize,
    },
    Wait(i64),
    /// The plain reference knows neither this nor the next.
    Pace(Option<i32>),
    /// A bit for each target that has not been heard for a long time.
    Silence {
        on_node: bool,
        silent: u8,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Cluster {
    pub production: bool,
    pub zone: Option<usize>,
    pub memory: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Placement {
    pub count: Option<usize>,
    pub not_in_zone: Option<usize>,
    pub scoring: Scoring,
    /// Whether it is `DoNotSchedule`.
    pub spread: Option<bool>,
    pub holds: bool,
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scoring {
    Default,
    MemoryAlone,
    DefaultAndAddOn,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub pool: usize,
    pub cpu: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pod {
    pub cpu: i64,
    pub pool: Option<usize>,
    pub priority: i32,
    pub queued: bool,
    pub tolerations: Vec<Toleration>,
}

/// Cpu quota in two flavors, one for each pool.
#[derive(Debug, Clone, PartialEq)]
pub struct Queue {
    pub quota: [i64; 2],
    pub strict: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Evicts,
    Bars,
    Discourages,
}

/// A key, and seconds.
pub type Toleration = (usize, Option<i64>);

pub const TARGETS: usize = 6;

fn mostly<T: std::fmt::Debug>(strategy: impl Strategy<Value = T>) -> impl Strategy<Value = Option<T>> {
    option::weighted(0.85, strategy)
}

fn tolerations() -> impl Strategy<Value = Vec<Toleration>> {
    vec((0..2_usize, mostly(0..5_i64)), 0..3)
}

fn cluster() -> impl Strategy<Value = Cluster> {
    (prop::bool::weighted(0.7), mostly(0..3_usize), mostly(1..5_i64)).prop_map(|(production, zone, memory)| Cluster {
        production,
        zone,
        memory,
    })
}

fn placement() -> impl Strategy<Value = Placement> {
    let scoring = prop::sample::select(vec![Scoring::Default, Scoring::MemoryAlone, Scoring::DefaultAndAddOn]);
    let parts = (
        option::weighted(0.75, 0..4_usize),
        option::of(0..3_usize),
        scoring,
        option::weighted(0.3, any::<bool>()),
        prop::bool::weighted(0.3),
        tolerations(),
    );
    parts.prop_map(|(count, not_in_zone, scoring, spread, holds, tolerations)| Placement {
        count,
        not_in_zone,
        scoring,
        spread,
        holds,
        tolerations,
    })
}

fn pod() -> impl Strategy<Value = Pod> {
    let parts = (1..4_i64, option::weighted(0.3, 0..2_usize), 0..2_i32, any::<bool>(), tolerations());
    parts.prop_map(|(cpu, pool, priority, queued, tolerations)| Pod { cpu, pool, priority, queued, tolerations })
}

fn tainting(on_node: bool) -> impl Strategy<Value = Step> {
    let severity =
        prop::sample::select(vec![Severity::Evicts, Severity::Evicts, Severity::Bars, Severity::Discourages]);
    let starts_in = prop::sample::select(vec![0, 0, 0, -2, 2]);
    prop_oneof![
        3 => (0..TARGETS, 0..2_usize, severity, starts_in, option::weighted(0.3, 2..6_i64))
            .prop_map(move |(target, key, severity, starts_in, lasts)| Step::Taint { on_node, target, key, severity, starts_in, lasts }),
        2 => (0..TARGETS, 0..2_usize).prop_map(move |(target, key)| Step::Untaint { on_node, target, key }),
        2 => (1..4_i64).prop_map(Step::Wait),
    ]
}

pub fn on_clusters() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (0..TARGETS, mostly(cluster())).prop_map(|(index, cluster)| Step::Cluster(index, cluster)),
        4 => (0..6_usize, mostly(placement())).prop_map(|(index, placement)| Step::Placement(index, placement)),
        2 => (0..TARGETS, -100..=100, option::of(0..4_i64)).prop_map(|(cluster, value, seconds)| Step::Score { cluster, value, seconds }),
        1 => prop::bool::weighted(0.8).prop_map(Step::Bind),
        8 => tainting(false),
    ]
}

pub fn on_nodes() -> impl Strategy<Value = Step> {
    let node = (0..2_usize, 1..6_i64).prop_map(|(pool, cpu)| Node { pool, cpu });
    prop_oneof![
        3 => (0..TARGETS, mostly(node)).prop_map(|(index, node)| Step::Node(index, node)),
        8 => (0..10_usize, option::weighted(0.75, pod())).prop_map(|(index, pod)| Step::Pod(index, pod)),
        2 => ([0..6_i64, 0..6_i64], any::<bool>()).prop_map(|(quota, strict)| Step::Queue(Queue { quota, strict })),
        7 => tainting(true),
    ]
}

/// Everything at once, with pacing and silence.
pub fn anything() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => on_clusters(),
        8 => on_nodes(),
        1 => mostly(prop::sample::select(vec![30, 60, 120])).prop_map(Step::Pace),
        2 => (any::<bool>(), any::<u8>()).prop_map(|(on_node, silent)| Step::Silence { on_node, silent }),
    ]
}
