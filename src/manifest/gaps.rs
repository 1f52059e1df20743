//! The constraints that upstream honours and Berth does not, and the slips in a status that would change an answer.
//!
//! One is hard if ignoring it could put a workload where it must not be, and is then refused. Otherwise it is soft, and
//! earns a warning. A field at its default asks for nothing, so a dump is not blamed for what the API server filled in.

use super::{field::Field, scalar, syntax::Node, warnings::Warner};
use crate::{model::Refusal, proto::object_ref::Kind};

struct Gap {
    /// Field names. `*` stands for each item of a list.
    path: &'static [&'static str],
    is_hard: bool,
    /// Whether the field (the second argument) asks for anything, in this object (the first).
    applies: fn(&Field, &Field) -> bool,
    message: &'static str,
}

const fn hard(path: &'static [&'static str], message: &'static str) -> Gap {
    Gap { path, is_hard: true, applies: |_, field| is_stated(field), message }
}

const fn soft(path: &'static [&'static str], message: &'static str) -> Gap {
    Gap { is_hard: false, ..hard(path, message) }
}

impl Gap {
    const fn when(self, applies: fn(&Field, &Field) -> bool) -> Self {
        Self { applies, ..self }
    }
}

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const SPREAD: &[&str] = &["spec", "topologySpreadConstraints", "*", "whenUnsatisfiable"];
const HOST_PORTS: &str = "host ports are not supported";
pub const VOLUMES: &str = "is ignored: Berth does not know which nodes a volume can be attached to";
const PREEMPTION: &str = "is ignored: Berth never preempts, so a pod waits its turn";
const FAIR_SHARING: &str = "is ignored: there is no fair sharing, so pods go by priority, then arrival";

const POD: &[Gap] = &[
    hard(&["spec", "affinity", "podAffinity", REQUIRED], "required pod affinity is not supported"),
    hard(&["spec", "affinity", "podAntiAffinity", REQUIRED], "required pod anti-affinity is not supported"),
    hard(SPREAD, "DoNotSchedule is not supported for pods").when(|_, field| !says(field, "ScheduleAnyway")),
    hard(&["spec", "containers", "*", "ports", "*", "hostPort"], HOST_PORTS).when(is_port),
    hard(&["spec", "initContainers", "*", "ports", "*", "hostPort"], HOST_PORTS).when(is_port),
    hard(&["spec", "hostNetwork"], "makes each container port a host port, and those are not supported")
        .when(|pod, field| is_stated(field) && !matches!(scalar::boolean(field), Ok(false)) && has_ports(pod)),
    hard(&["spec", "resources"], "pod-level resources are not supported: only containers' requests count"),
    hard(&["spec", "resourceClaims"], "dynamic resource allocation is not supported"),
    soft(&["spec", "affinity", "podAffinity", PREFERRED], "is ignored: pod affinity is not scored"),
    soft(&["spec", "affinity", "podAntiAffinity", PREFERRED], "is ignored: pod anti-affinity is not scored"),
    soft(SPREAD, "is ignored: the spread of pods is not scored").when(|_, field| says(field, "ScheduleAnyway")),
    soft(&["spec", "volumes", "*"], VOLUMES).when(|_, volume| ATTACHED.iter().any(|name| !volume.get(name).is_null())),
    soft(&["status", "conditions", "*", "type"], "is ignored: a pod that is being resized counts as its spec says")
        .when(|_, kind| says(kind, "PodResizePending") || says(kind, "PodResizeInProgress")),
    soft(&["spec", "preemptionPolicy"], PREEMPTION)
        .when(|pod, field| preempts(pod, field) && is_stated(&pod.get("spec").get("priorityClassName"))),
];

/// The volume sources that Kubernetes' scheduler looks at.
const ATTACHED: [&str; 10] = [
    "persistentVolumeClaim",
    "ephemeral",
    "awsElasticBlockStore",
    "azureDisk",
    "cinder",
    "gcePersistentDisk",
    "iscsi",
    "portworxVolume",
    "rbd",
    "vsphereVolume",
];

const STRAY_TAINTS: Gap = soft(&["status", "taints"], "is not read; taints go under spec");

const NODE: &[Gap] = &[
    soft(&["status"], "has no allocatable, so the node has no limit")
        .when(|_, status| is_stated(status) && !is_stated(&status.get("allocatable"))),
    STRAY_TAINTS,
];

const CLUSTER: &[Gap] = &[
    soft(&["status", "allocatable"], "is not scored without a capacity beside it, as in OCM")
        .when(|cluster, allocatable| is_stated(allocatable) && !is_stated(&cluster.get("status").get("capacity"))),
    soft(&["status", "claims"], "is not read; did you mean \"clusterClaims\"?"),
    STRAY_TAINTS,
];

const SCORES: &[Gap] =
    &[soft(&["status", "scores", "*"], "has no value, so it counts as 0")
        .when(|_, score| score.get("value").is_null())];

const PRIORITY_CLASS: &[Gap] = &[soft(&["preemptionPolicy"], PREEMPTION).when(preempts)];

const PLACEMENT: &[Gap] = &[soft(
    &["metadata", "annotations", "cluster.open-cluster-management.io/experimental-scheduling-disable"],
    "is ignored: Berth decides every placement that it is given",
)
.when(|_, field| says(field, "true"))];

const RESOURCE_FLAVOR: &[Gap] = &[hard(&["spec", "topologyName"], "topology-aware scheduling is not supported")];

const ADMISSION_CHECKS: &str = "admission checks are not supported, and ignoring them would admit pods too soon";
const COHORTS: &str = "is ignored: there are no cohorts, so the queue has its nominal quota and no more";

const CLUSTER_QUEUE: &[Gap] = &[
    hard(&["spec", "admissionChecks"], ADMISSION_CHECKS),
    hard(&["spec", "admissionChecksStrategy"], ADMISSION_CHECKS),
    soft(&["spec", "cohort"], COHORTS),
    soft(&["spec", "cohortName"], COHORTS),
    soft(
        &["spec", "resourceGroups", "*", "flavors", "*", "resources", "*", "borrowingLimit"],
        "is ignored: no quota is borrowed",
    ),
    soft(
        &["spec", "resourceGroups", "*", "flavors", "*", "resources", "*", "lendingLimit"],
        "is ignored: no quota is lent",
    ),
    soft(&["spec", "preemption", "withinClusterQueue"], PREEMPTION).when(preempts),
    soft(&["spec", "preemption", "reclaimWithinCohort"], PREEMPTION).when(preempts),
    soft(&["spec", "preemption", "borrowWithinCohort", "policy"], PREEMPTION).when(preempts),
    soft(&["spec", "fairSharing"], FAIR_SHARING),
    soft(&["spec", "admissionScope"], FAIR_SHARING)
        .when(|_, scope| says(&scope.get("admissionMode"), "UsageBasedAdmissionFairSharing")),
    soft(&["spec", "concurrentAdmissionPolicy"], "is ignored: an admitted pod keeps its flavor"),
];

const LOCAL_QUEUE: &[Gap] = &[soft(&["spec", "fairSharing"], FAIR_SHARING)];

pub fn review(kind: Kind, object: &Field, warner: &mut Warner) -> Result<(), Refusal> {
    let gaps = match kind {
        Kind::Pod => POD,
        Kind::Node => NODE,
        Kind::ManagedCluster => CLUSTER,
        Kind::AddOnPlacementScore => SCORES,
        Kind::PriorityClass => PRIORITY_CLASS,
        Kind::Placement => PLACEMENT,
        Kind::ResourceFlavor => RESOURCE_FLAVOR,
        Kind::ClusterQueue => CLUSTER_QUEUE,
        Kind::LocalQueue => LOCAL_QUEUE,
        _ => return Ok(()),
    };
    // Berth does not choose this pod's node, and every real cluster runs some pods with host ports. To refuse them
    // would be to refuse every dump, and to leave them out would overstate the nodes' room.
    let is_running = kind == Kind::Pod && is_stated(&object.get("spec").get("nodeName"));
    for gap in gaps {
        visit(object, gap.path, &mut |field| {
            match ((gap.applies)(object, field), gap.is_hard, is_running) {
                (false, _, _) => {}
                (true, false, _) => warner.warn(field, gap.message),
                (true, true, false) => return Err(field.invalid(gap.message)),
                (true, true, true) => {
                    let fate = "the pod is recorded on its node, and if evicted is placed without regard to this";
                    warner.warn(field, &format!("{}; {fate}", gap.message));
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Visits what is at the path, which is null if it is absent.
fn visit(field: &Field, path: &[&str], found: &mut dyn FnMut(&Field) -> Result<(), Refusal>) -> Result<(), Refusal> {
    match path {
        [] => found(field),
        ["*", rest @ ..] => field.items()?.try_for_each(|item| visit(&item, rest, found)),
        [name, rest @ ..] => visit(&field.get(name), rest, found),
    }
}

pub fn is_stated(field: &Field) -> bool {
    fn has_content(node: &Node) -> bool {
        match node {
            Node::Plain(_) => !node.is_null(),
            Node::Quoted(text) => !text.is_empty(),
            Node::List(items) => !items.is_empty(),
            Node::Map(entries) => entries.iter().any(|(_, value)| has_content(value)),
            Node::Unreadable(_) => true,
        }
    }
    has_content(field.node)
}

fn says(field: &Field, word: &str) -> bool {
    field.text().is_ok_and(|text| text == word)
}

fn preempts(_: &Field, policy: &Field) -> bool {
    is_stated(policy) && !says(policy, "Never")
}

fn is_port(_: &Field, port: &Field) -> bool {
    is_stated(port) && !says(port, "0")
}

fn has_ports(pod: &Field) -> bool {
    let spec = pod.get("spec");
    ["containers", "initContainers"].into_iter().any(|name| {
        spec.get(name)
            .items()
            .is_ok_and(|mut containers| containers.any(|container| is_stated(&container.get("ports"))))
    })
}
