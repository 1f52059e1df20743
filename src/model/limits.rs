//! The sizes past which input is refused. `docs/limits.md` lists them for users.

/// One encoded object. etcd allows 1.5 MiB, nearly all of it in fields that Berth does not keep.
pub const OBJECT_BYTES: usize = 1 << 20;
pub const OBJECTS_PER_WRITE: usize = 200_000;
/// Labels on an object, claims on a cluster, and entries of a node selector.
pub const LABELS: usize = 1024;
/// The labels that one `Label` call sets, times its objects.
pub const LABEL_BYTES_PER_WRITE: usize = 64 << 20;
pub const TAINTS: usize = 128;
pub const TOLERATIONS: usize = 128;
/// Predicates, affinity terms, decision groups, prioritizers, preferences, and the requirements of each.
pub const TERMS: usize = 128;
/// In all of a placement's predicates together, since each may spend its whole budget on every cluster.
pub const CEL_EXPRESSIONS: usize = 16;
/// The values of one requirement, and the sets that one placement names.
pub const VALUES: usize = 10_000;
pub const SPREAD_CONSTRAINTS: usize = 8;
/// A pod's affinity terms, required or preferred, its anti-affinity terms, and its spread constraints, each.
pub const POD_TERMS: usize = 32;
/// Of one container. A media server may list a range of ports one by one.
pub const PORTS: usize = 4096;
pub const VOLUMES: usize = 256;
/// A Job's pods and a pod group's are placed in one commit, so these bound that commit's time.
pub const JOB_PODS: u32 = 10_000;
pub const GROUP_PODS: u32 = 2048;
/// As in Kueue.
pub const POD_SETS: usize = 18;
pub const TOPOLOGY_LEVELS: usize = 16;
/// The cohorts from a queue to its root.
pub const COHORT_DEPTH: usize = 16;
pub const REPLICAS: u32 = 1_000_000;
pub const AFFINITIES: usize = 16;
/// A leader and its followers are decided in one commit, so the size of such a group bounds that commit's time.
pub const PLACEMENTS_TIED_BY_AFFINITY: usize = 256;
pub const REBALANCE_PASSES: u32 = 100;
pub const CONTAINERS: usize = 256;
/// The names in one list of resources, and the scores in one AddOnPlacementScore.
pub const RESOURCES: usize = 256;
pub const RESOURCE_GROUPS: usize = 16;
pub const FLAVORS_PER_GROUP: usize = 64;
/// A flavor's node labels, taints and tolerations, each.
pub const FLAVOR_ENTRIES: usize = 8;
/// A reason, a request id, a cluster taint's value, and other free text.
pub const TEXT_BYTES: usize = 1024;
pub const SELECTOR_TEXT_BYTES: usize = 64 << 10;
