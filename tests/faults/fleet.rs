//! The fleet under test. It is small, so that everybody fights over the same room.
//!
//! A workload's labels say what it asks for and which write made it. Decisions carry those labels, which lets the
//! checkers judge a stream of decisions without trusting anything else that Berth says.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::objects::{
    Manifest, cluster, cluster_queue, flavor, local_queue, manifest, node, placement, pod, settings,
};

/// How long a workload tolerates any evicting taint, unless it is on [`STEADY`] or [`BALANCED`].
pub const TOLERATION: Duration = Duration::from_secs(1);
pub const GRACE: Duration = Duration::from_secs(2);
/// The least time between evictions.
pub const PACE: Duration = Duration::from_millis(5);

/// For the pods that use no queue.
pub const NODES: [&str; 4] = ["node-a", "node-b", "node-c", "node-d"];
pub const NODE_CPU: u32 = 6;
/// For queued pods. They have no limit, so only quota keeps such a pod waiting.
pub const BATCH_NODES: [&str; 2] = ["batch-a", "batch-b"];
pub const CLUSTERS: [&str; 4] = ["cluster-a", "cluster-b", "cluster-c", "cluster-d"];

pub const TEAM_QUEUE: &str = "team";
/// Has one unit, for which the replicas race.
pub const NARROW_QUEUE: &str = "narrow";
pub const QUOTAS: [(&str, u32); 2] = [(TEAM_QUEUE, 8), (NARROW_QUEUE, 1)];

/// The clusters that send heartbeats, each with a placement of the same name. The loner falls silent alone, and must
/// be evicted. The flock falls silent together, which must trip the brake.
pub const LONER: &str = "loner";
pub const FLOCK: [&str; 4] = ["flock-a", "flock-b", "flock-c", "flock-d"];

/// The nodes that never stop sending heartbeats, each with a pod of the same name. The first reports to every replica.
/// The second has one connection, through the balancer. Two are too few to trip the brake, which would hide an
/// eviction.
pub const STEADY: &str = "steady";
pub const BALANCED: &str = "balanced";
/// Berth makes up only for a stall of over 2 seconds, so a shorter one can use up all of [`GRACE`]. A debug build on a
/// busy machine can then take seconds more to lift the taint.
const STEADY_TOLERATION: Duration = Duration::from_secs(if cfg!(debug_assertions) { 10 } else { 2 });
/// [`GRACE`] is shorter than a replica needs to find that it is cut off, so this makes up the difference.
pub const BALANCED_TOLERATION: Duration = Duration::from_secs(20);

/// The heavy neighbour's namespace, its placement, and the pool of the clusters that only it uses.
pub const NEIGHBOUR: &str = "neighbour";
const NEIGHBOUR_CLUSTERS: usize = if cfg!(debug_assertions) { 4 } else { 100 };

/// A cluster, and the start of the names of more placements on it than the guard lets one write empty.
pub const GUARDED: &str = "guarded";
const MAX_EMPTIED: usize = 2;
/// Placements that each want one of two clusters of their own, and tolerate nothing.
pub const MANUAL: &str = "manual";
pub const HANDOVER: &str = "handover";
pub const FAILBACK: &str = "failback";
pub const MOVERS: [&str; 3] = [MANUAL, HANDOVER, FAILBACK];
/// The first by name, so it is chosen first.
pub const FAILBACK_HOME: &str = "failback-a";
pub const HANDOVER_TIME: Duration = Duration::from_secs(3);
pub const FAILBACK_TIME: Duration = Duration::from_secs(1);

/// Two queues of one cohort, with nodes of their own. The owner reclaims what the guest borrows.
pub const OWNER_QUEUE: &str = "owner";
pub const GUEST_QUEUE: &str = "guest";
pub const COHORT_QUOTAS: [(&str, u32); 2] = [(OWNER_QUEUE, 6), (GUEST_QUEUE, 2)];
pub const GANG_NODES: [&str; 3] = ["gang-a", "gang-b", "gang-c"];
pub const GANG_NODE_CPU: u32 = 3;
pub const GANGS: [Gang; 5] = [
    Gang { name: "owner-job", queue: OWNER_QUEUE, is_job: true, pods: 3, cpu: 2 },
    Gang { name: "owner-group", queue: OWNER_QUEUE, is_job: false, pods: 2, cpu: 1 },
    Gang { name: "guest-job", queue: GUEST_QUEUE, is_job: true, pods: 3, cpu: 1 },
    Gang { name: "guest-pair", queue: GUEST_QUEUE, is_job: true, pods: 2, cpu: 1 },
    Gang { name: "guest-group", queue: GUEST_QUEUE, is_job: false, pods: 2, cpu: 2 },
];

/// A Job or a pod group.
#[derive(Clone, Copy)]
pub struct Gang {
    pub name: &'static str,
    pub queue: &'static str,
    pub is_job: bool,
    pub pods: u32,
    /// Of each pod.
    pub cpu: u32,
}

impl Gang {
    pub fn of(workload: &str) -> Option<Self> {
        GANGS.into_iter().find(|gang| workload.starts_with(gang.name))
    }

    pub fn manifests(&self) -> Vec<Manifest> {
        let member = |name: &str| sized_pod(name, self.cpu).select("pool", "gangs").queue(self.queue);
        if self.is_job {
            let job = manifest("batch/v1", "Job", self.name).set("spec.parallelism", self.pods).queue(self.queue);
            return vec![job.set("spec.template.spec", member(self.name).0["spec"].clone())];
        }
        let total = json!({"kueue.x-k8s.io/pod-group-total-count": self.pods.to_string()});
        let members = (0..self.pods).map(|i| member(&format!("{}-{i}", self.name)));
        members
            .map(|it| it.label("kueue.x-k8s.io/pod-group-name", self.name).set("metadata.annotations", total.clone()))
            .collect()
    }
}

/// Begins the names of the placements that hold a cluster until it has a replacement.
pub const HOLDER: &str = "holder";
/// The object that writers swap by `expected_revision`.
pub const REGISTER: &str = "register";

pub const WRITE_LABEL: &str = "write";
pub const CPU_LABEL: &str = "cpu";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// What is there from the start. Its workloads live long enough to meet their deadlines.
pub fn initial() -> Vec<Manifest> {
    let mut objects = vec![
        settings(json!({
            "heartbeats": {"graceSeconds": GRACE.as_secs()},
            "guard": {"maxEmptied": MAX_EMPTIED},
            "evictions": {"maxPerMinute": 60_000 / PACE.as_millis() as u64},
        })),
        manifest("v1", "Namespace", REGISTER),
        flavor("plain"),
    ];
    objects.extend(NODES.map(|name| node(name).label("pool", "nodes").allocatable("cpu", &NODE_CPU.to_string())));
    objects.extend(BATCH_NODES.map(|name| node(name).label("pool", "batch")));
    objects.extend(CLUSTERS.map(|name| cluster(name).label("pool", "clusters")));
    for (queue, quota) in QUOTAS {
        objects.extend([cluster_queue(queue, &[("plain", &quota.to_string())]), local_queue(queue, queue)]);
    }
    objects.extend(
        GANG_NODES.map(|name| node(name).label("pool", "gangs").allocatable("cpu", &GANG_NODE_CPU.to_string())),
    );
    for (queue, quota) in COHORT_QUOTAS {
        let member = cluster_queue(queue, &[("plain", &quota.to_string())]).set("spec.cohort", "shared");
        let reclaim = if queue == OWNER_QUEUE { "Any" } else { "Never" };
        objects.extend([member.set("spec.preemption.reclaimWithinCohort", reclaim), local_queue(queue, queue)]);
    }
    for name in FLOCK.into_iter().chain([LONER]) {
        objects.extend([cluster(name).label("pool", name), steady_placement(name, name)]);
    }
    for name in [STEADY, BALANCED] {
        let pod = pod(name).select("pool", name).tolerate_for("", toleration(name).as_secs() as i64);
        objects.extend([node(name).label("pool", name), pod]);
    }
    let binding = manifest("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding", "global");
    objects.push(binding.namespace(NEIGHBOUR).set("spec.clusterSet", "global"));
    objects.extend((0..NEIGHBOUR_CLUSTERS).map(|i| cluster(&format!("{NEIGHBOUR}-{i}")).label("pool", NEIGHBOUR)));
    objects.push(cluster(GUARDED).label("pool", GUARDED));
    objects.extend((0..=MAX_EMPTIED).map(|i| steady_placement(&format!("{GUARDED}-{i}"), GUARDED)));
    for (name, failover) in [
        (MANUAL, json!({"approval": "Manual"})),
        (HANDOVER, json!({"handoverSeconds": HANDOVER_TIME.as_secs()})),
        (FAILBACK, json!({"failbackSeconds": FAILBACK_TIME.as_secs()})),
    ] {
        objects.extend(["a", "b"].map(|twin| cluster(&format!("{name}-{twin}")).label("pool", name)));
        let mover = placement(name).select("pool", name).count(1);
        objects.push(mover.set("spec.stability", "Sticky").set("spec.failover", failover));
    }
    objects.extend(residents());
    objects
}

/// The workloads that share their targets with the callers', and are never released.
pub fn residents() -> Vec<Manifest> {
    let four = |count| {
        let holder = pool_placement(&format!("{HOLDER}-{count}"), count);
        [
            holder.set("spec.failover.holdWhenNoReplacement", true),
            pool_placement(&format!("resident-placement-{count}"), count),
            plain_pod(&format!("resident-pod-{count}"), 1),
            queued_pod(&format!("resident-job-{count}"), TEAM_QUEUE, 1),
        ]
    };
    (1..=4).flat_map(four).collect()
}

pub fn sends_heartbeats(target: &str) -> bool {
    [LONER, STEADY, BALANCED].contains(&target) || FLOCK.contains(&target)
}

/// That of the workloads on this target.
pub fn toleration(target: &str) -> Duration {
    match target {
        STEADY => STEADY_TOLERATION,
        BALANCED => BALANCED_TOLERATION,
        _ => TOLERATION,
    }
}

pub fn plain_pod(name: &str, cpu: u32) -> Manifest {
    sized_pod(name, cpu).select("pool", "nodes")
}

pub fn queued_pod(name: &str, queue: &str, cpu: u32) -> Manifest {
    sized_pod(name, cpu).select("pool", "batch").queue(queue)
}

pub fn pool_placement(name: &str, count: i32) -> Manifest {
    steady_placement(name, "clusters").count(count)
}

/// A tainted cluster and a placement of the same name that can go nowhere else: one deadline, and nothing to hide it.
pub fn fuse(name: &str, lit: SystemTime) -> [Manifest; 2] {
    [cluster(name).label("pool", name).taint_added("fuse:NoSelect", lit), steady_placement(name, name)]
}

/// The names of the two runtime classes that one write creates.
pub fn twins(write: &str) -> [String; 2] {
    ["a", "b"].map(|twin| format!("{write}-{twin}"))
}

fn sized_pod(name: &str, cpu: u32) -> Manifest {
    let cpu = cpu.to_string();
    pod(name).request("cpu", &cpu).label(CPU_LABEL, &cpu).tolerate_for("", TOLERATION.as_secs() as i64)
}

/// Scored by `Steady` alone, so that it never gives up a cluster of its own accord.
fn steady_placement(name: &str, pool: &str) -> Manifest {
    let steady = json!({"scoreCoordinate": {"builtIn": "Steady"}, "weight": 1});
    placement(name)
        .select("pool", pool)
        .tolerate_for("", TOLERATION.as_secs() as i64)
        .set("spec.prioritizerPolicy", json!({"mode": "Exact", "configurations": [steady]}))
}
