//! What a case is made of: objects as a caller states them, and the steps that change a fleet.
//!
//! These are plain data. The driver turns them into requests and the reference reads them directly.

use std::collections::BTreeMap;

/// The clock moves in half seconds. Callers act and tolerations run out on whole seconds, while taints and scores end
/// on the halves between, so the two kinds of deadline never compete.
pub type Tick = i64;
pub const SECOND: Tick = 2;

pub type Name = &'static str;
/// A namespace, which is empty for a kind that has none, and a name.
pub type Key = (Name, Name);
pub type Labels = BTreeMap<Name, Name>;
/// Cpu is in millicores and memory in mebibytes.
pub type Resources = BTreeMap<Name, i64>;

pub const CPU: Name = "cpu";
pub const MEMORY: Name = "memory";
pub const PODS: Name = "pods";
pub const GPU: Name = "example.com/gpu";
pub const SET_LABEL: Name = "cluster.open-cluster-management.io/clusterset";
pub const CORDON: Name = "node.kubernetes.io/unschedulable";

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a case has few steps")]
pub enum Step {
    Apply(Vec<Object>),
    /// An apply with `status_only`.
    Report(Vec<Object>),
    Place(Object),
    Delete(Vec<(Kind, Key)>),
    Release(Key),
    Approve(Key),
    ReportReady(Key, Name),
    AddTaint(TargetKind, Selection, Taint),
    RemoveTaint(TargetKind, Selection, Name, Option<Effect>),
    /// These targets are heard, and then silence is judged.
    Heartbeats(Vec<(TargetKind, Name)>),
    /// A time in which no replica could reach the store ends.
    Reconnect,
    /// In seconds.
    Wait(i64),
}

#[derive(Debug, Clone)]
pub enum Selection {
    Named(Vec<Name>),
    Labelled(Name, Name),
}

#[derive(Debug, Clone)]
pub struct Object {
    pub key: Key,
    pub body: Body,
}

/// In the order in which one write applies them, and spelled as in manifests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Settings,
    Namespace,
    LimitRange,
    RuntimeClass,
    PriorityClass,
    WorkloadPriorityClass,
    ResourceFlavor,
    ClusterQueue,
    LocalQueue,
    ManagedClusterSet,
    ManagedClusterSetBinding,
    ManagedCluster,
    AddOnPlacementScore,
    Node,
    Placement,
    Pod,
}

#[derive(Debug, Clone)]
pub enum Body {
    Settings(Settings),
    Namespace(Labels),
    LimitRange(LimitRange),
    RuntimeClass(RuntimeClass),
    PriorityClass(PriorityClass),
    WorkloadPriorityClass(i32),
    Flavor(Flavor),
    ClusterQueue(ClusterQueue),
    LocalQueue(LocalQueue),
    /// With no selector, it has the clusters whose [`SET_LABEL`] names it.
    ClusterSet(Option<Selector>),
    Binding,
    Target(TargetKind, Target),
    Scores(Scores),
    Placement(Placement),
    Pod(Pod),
}

impl Object {
    pub fn id(&self) -> (Kind, Key) {
        let kind = match self.body {
            Body::Settings(_) => Kind::Settings,
            Body::Namespace(_) => Kind::Namespace,
            Body::LimitRange(_) => Kind::LimitRange,
            Body::RuntimeClass(_) => Kind::RuntimeClass,
            Body::PriorityClass(_) => Kind::PriorityClass,
            Body::WorkloadPriorityClass(_) => Kind::WorkloadPriorityClass,
            Body::Flavor(_) => Kind::ResourceFlavor,
            Body::ClusterQueue(_) => Kind::ClusterQueue,
            Body::LocalQueue(_) => Kind::LocalQueue,
            Body::ClusterSet(_) => Kind::ManagedClusterSet,
            Body::Binding => Kind::ManagedClusterSetBinding,
            Body::Target(kind, _) => kind.kind(),
            Body::Scores(_) => Kind::AddOnPlacementScore,
            Body::Placement(_) => Kind::Placement,
            Body::Pod(_) => Kind::Pod,
        };
        (kind, self.key)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub default_toleration_seconds: Option<i64>,
    pub manage_jobs_without_queue_name: bool,
    pub namespace_selector: Option<Selector>,
    pub pod_selector: Selector,
    pub grace_seconds: Option<i64>,
    pub max_silent_percent: Option<usize>,
    pub evictions_per_minute: Option<i64>,
    pub stability: Option<Stability>,
}

pub type Selector = Vec<Requirement>;

#[derive(Debug, Clone, PartialEq)]
pub enum Requirement {
    In(Name, Vec<Name>),
    NotIn(Name, Vec<Name>),
    Exists(Name),
    DoesNotExist(Name),
    Gt(Name, i64),
    Lt(Name, i64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TargetKind {
    Cluster,
    Node,
}

impl TargetKind {
    pub fn kind(self) -> Kind {
        match self {
            Self::Cluster => Kind::ManagedCluster,
            Self::Node => Kind::Node,
        }
    }

    /// The key of the taint that silence sets.
    pub fn unreachable(self) -> Name {
        match self {
            Self::Cluster => "cluster.open-cluster-management.io/unreachable",
            Self::Node => "node.kubernetes.io/unreachable",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Target {
    pub labels: Labels,
    /// A cluster has a `deletionTimestamp`, or a node is cordoned.
    pub closed: bool,
    pub taints: Vec<Taint>,
    pub status: Option<Status>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Status {
    pub allocatable: Resources,
    /// Whether `capacity` repeats `allocatable`, or is left out.
    pub has_capacity: bool,
    pub claims: Labels,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Evicts,
    Bars,
    Discourages,
}

#[derive(Debug, Clone, Copy)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
    /// Its `timeAdded`, counted from the step that states it. So is `ends_in`.
    pub starts_in: Option<Tick>,
    pub ends_in: Option<Tick>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Toleration {
    pub key: Option<Name>,
    /// `None` is `operator: Exists`.
    pub value: Option<Name>,
    pub effect: Option<Effect>,
    pub seconds: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct Scores {
    pub values: BTreeMap<Name, i32>,
    /// The first tick at which they no longer count, from the step that states them.
    pub ends_in: Option<Tick>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    pub labels: Labels,
    pub spec: PlacementSpec,
    /// The clusters of a PlacementDecision that is applied with it.
    pub adopted: Vec<Name>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlacementSpec {
    pub cluster_sets: Vec<Name>,
    pub count: Option<usize>,
    pub predicates: Vec<Predicate>,
    /// The prioritizers' mode is `Exact`, not `Additive`.
    pub exact: bool,
    pub weights: Vec<(Prioritizer, i32)>,
    pub spreads: Vec<Spread>,
    pub tolerations: Vec<Toleration>,
    pub groups: Vec<(Name, Predicate)>,
    pub group_size: Option<GroupSize>,
    pub hold_when_no_replacement: bool,
    pub preferences: Vec<(i32, Selector)>,
    pub stability: Option<Stability>,
    pub failback_seconds: Option<i64>,
    pub handover_seconds: Option<i64>,
    pub needs_approval: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stability {
    Upstream,
    Sticky,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Predicate {
    pub labels: Selector,
    pub claims: Selector,
    pub cel: Option<Cel>,
}

/// One expression for each part of a cluster that CEL can read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cel {
    /// An error on a cluster that lacks the label.
    LabelIsNot(Name, Name),
    HasClaim(Name),
    HasNoTaint(Name),
    HasPositiveScore(Name, Name),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prioritizer {
    Steady,
    Balance,
    TaintToleration,
    Allocatable(Name),
    /// The name of an AddOnPlacementScore, and of a score in it.
    AddOn(Name, Name),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub key: Name,
    pub by_claim: bool,
    pub max_skew: usize,
    pub do_not_schedule: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GroupSize {
    Clusters(usize),
    Percent(usize),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pod {
    pub uid: Option<Name>,
    pub labels: Labels,
    pub queue: Option<Name>,
    pub workload_priority_class: Option<Name>,
    /// It has the label by which Kueue marks its pods.
    pub managed: bool,
    pub owned_by_job: bool,
    pub created: Option<Tick>,
    /// It has a `deletionTimestamp`.
    pub terminating: bool,
    /// It has the annotation of a static pod.
    pub mirror: bool,
    pub spec: PodSpec,
    pub tolerations: Vec<Toleration>,
    /// It has a scheduling gate other than the queue's.
    pub gated: bool,
    pub node_name: Option<Name>,
    pub phase: Option<Phase>,
}

/// The part of a pod that is fixed once it is placed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub node_selector: Labels,
    pub required: Vec<NodeTerm>,
    pub preferred: Vec<(i64, NodeTerm)>,
    pub runtime_class: Option<Name>,
    pub priority_class: Option<Name>,
    pub priority: Option<i32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Container {
    pub requests: Resources,
    pub limits: Resources,
    pub sidecar: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NodeTerm {
    pub labels: Selector,
    /// Requirements of `metadata.name`.
    pub fields: Selector,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

/// Every figure is of cpu, and all but `pod_max` are for each container.
#[derive(Debug, Clone, Copy)]
pub struct LimitRange {
    pub min: Option<i64>,
    pub default_request: Option<i64>,
    pub default_limit: Option<i64>,
    pub max: Option<i64>,
    pub pod_max: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct RuntimeClass {
    pub overhead: Resources,
    pub node_selector: Labels,
    pub toleration: Option<Toleration>,
}

#[derive(Debug, Clone, Copy)]
pub struct PriorityClass {
    pub value: i32,
    pub global_default: bool,
}

#[derive(Debug, Clone)]
pub struct Flavor {
    pub node_labels: Labels,
    pub taints: Vec<Taint>,
    pub tolerations: Vec<Toleration>,
}

#[derive(Debug, Clone)]
pub struct ClusterQueue {
    pub namespace_selector: Option<Selector>,
    pub groups: Vec<ResourceGroup>,
    pub strict: bool,
    pub stop: Option<StopPolicy>,
}

/// Flavors in order, each with a quota for every resource that the group covers.
pub type ResourceGroup = Vec<(Name, Resources)>;

#[derive(Debug, Clone, Copy)]
pub struct LocalQueue {
    pub cluster_queue: Name,
    pub stop: Option<StopPolicy>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StopPolicy {
    Hold,
    HoldAndDrain,
}
