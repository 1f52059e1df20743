//! The constraints that upstream honours and Berth does not, and the slips in a status that would change an answer.
//!
//! One is hard if ignoring it could put a workload where it must not be, and is then refused. Otherwise it is soft, and
//! earns a warning. A field at its default asks for nothing, so a dump is not blamed for what the API server filled in.

use super::{field::Field, scalar, warnings::Warner};
use crate::{model::Refusal, proto::object_ref::Kind};

struct Gap {
    /// As for [`Field::visit`].
    path: &'static str,
    severity: Severity,
    /// Whether the field (the second argument) asks for anything, in this object (the first).
    applies: fn(&Field, &Field) -> bool,
    message: &'static str,
}

#[derive(Clone, Copy)]
enum Severity {
    Hard,
    Soft,
}

const fn hard(path: &'static str, message: &'static str) -> Gap {
    Gap { path, severity: Severity::Hard, applies: |_, field| field.is_stated(), message }
}

const fn soft(path: &'static str, message: &'static str) -> Gap {
    Gap { severity: Severity::Soft, ..hard(path, message) }
}

impl Gap {
    const fn when(self, applies: fn(&Field, &Field) -> bool) -> Self {
        Self { applies, ..self }
    }
}

const SPREAD: &str = "spec.topologySpreadConstraints.*.whenUnsatisfiable";
const HOST_PORTS: &str = "host ports are not supported";
pub const VOLUMES: &str = "is ignored: Berth does not know which nodes a volume can be attached to";
const PREEMPTION: &str = "is ignored: Berth never preempts, so a pod waits its turn";
const FAIR_SHARING: &str = "is ignored: there is no fair sharing, so pods go by priority, then arrival";

const POD: &[Gap] = &[
    hard(
        "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
        "required pod affinity is not supported",
    ),
    hard(
        "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
        "required pod anti-affinity is not supported",
    ),
    hard(SPREAD, "DoNotSchedule is not supported for pods").when(|_, field| !field.says("ScheduleAnyway")),
    hard("spec.containers.*.ports.*.hostPort", HOST_PORTS).when(is_port),
    hard("spec.initContainers.*.ports.*.hostPort", HOST_PORTS).when(is_port),
    hard("spec.hostNetwork", "makes each container port a host port, and those are not supported")
        .when(|pod, field| field.is_stated() && !matches!(scalar::boolean(field), Ok(false)) && has_ports(pod)),
    hard("spec.resources", "pod-level resources are not supported: only containers' requests count"),
    hard("spec.resourceClaims", "dynamic resource allocation is not supported"),
    soft(
        "spec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution",
        "is ignored: pod affinity is not scored",
    ),
    soft(
        "spec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution",
        "is ignored: pod anti-affinity is not scored",
    ),
    soft(SPREAD, "is ignored: the spread of pods is not scored").when(|_, field| field.says("ScheduleAnyway")),
    soft("spec.volumes.*", VOLUMES).when(|_, volume| ATTACHED.iter().any(|name| !volume.get(name).is_null())),
    soft("status.conditions.*.type", "is ignored: a pod that is being resized counts as its spec says")
        .when(|_, kind| kind.says("PodResizePending") || kind.says("PodResizeInProgress")),
    soft("spec.preemptionPolicy", PREEMPTION)
        .when(|pod, field| preempts(pod, field) && pod.get("spec").get("priorityClassName").is_stated()),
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

const STRAY_TAINTS: Gap = soft("status.taints", "is not read; taints go under spec");

const NODE: &[Gap] = &[
    soft("status", "has neither allocatable nor capacity, so it sets no limit").when(|_, status| {
        status.is_stated() && !status.get("allocatable").is_stated() && !status.get("capacity").is_stated()
    }),
    STRAY_TAINTS,
];

const CLUSTER: &[Gap] = &[
    soft("status.allocatable", "is not scored without a capacity beside it, as in OCM")
        .when(|cluster, allocatable| allocatable.is_stated() && !cluster.get("status").get("capacity").is_stated()),
    soft("status.claims", "is not read; did you mean \"clusterClaims\"?"),
    STRAY_TAINTS,
];

const SCORES: &[Gap] =
    &[soft("status.scores.*", "has no value, so it counts as 0").when(|_, score| score.get("value").is_null())];

const PRIORITY_CLASS: &[Gap] = &[soft("preemptionPolicy", PREEMPTION).when(preempts)];

const PLACEMENT: &[Gap] = &[soft(
    "metadata.annotations",
    "experimental-scheduling-disable is ignored: Berth decides every placement that it is given",
)
.when(|_, annotations| {
    annotations.get("cluster.open-cluster-management.io/experimental-scheduling-disable").says("true")
})];

const WORKLOAD_PRIORITY_CLASS: &[Gap] =
    &[soft("value", "is missing, so it counts as 0").when(|_, value| value.is_null())];

const RESOURCE_FLAVOR: &[Gap] = &[hard("spec.topologyName", "topology-aware scheduling is not supported")];

const ADMISSION_CHECKS: &str = "admission checks are not supported, and ignoring them would admit pods too soon";
const COHORTS: &str = "is ignored: there are no cohorts, so the queue has its nominal quota and no more";

const CLUSTER_QUEUE: &[Gap] = &[
    hard("spec.admissionChecks", ADMISSION_CHECKS),
    hard("spec.admissionChecksStrategy", ADMISSION_CHECKS),
    soft("spec.cohort", COHORTS),
    soft("spec.cohortName", COHORTS),
    soft("spec.resourceGroups.*.flavors.*.resources.*.borrowingLimit", "is ignored: no quota is borrowed"),
    soft("spec.resourceGroups.*.flavors.*.resources.*.lendingLimit", "is ignored: no quota is lent"),
    soft("spec.preemption.withinClusterQueue", PREEMPTION).when(preempts),
    soft("spec.preemption.reclaimWithinCohort", PREEMPTION).when(preempts),
    soft("spec.preemption.borrowWithinCohort.policy", PREEMPTION).when(preempts),
    soft("spec.fairSharing", FAIR_SHARING),
    soft("spec.admissionScope", FAIR_SHARING)
        .when(|_, scope| scope.get("admissionMode").says("UsageBasedAdmissionFairSharing")),
    soft("spec.concurrentAdmissionPolicy", "is ignored: an admitted pod keeps its flavor"),
];

const LOCAL_QUEUE: &[Gap] = &[soft("spec.fairSharing", FAIR_SHARING)];

pub fn review(kind: Kind, object: &Field, warner: &mut Warner) -> Result<(), Refusal> {
    let gaps = match kind {
        Kind::Pod => POD,
        Kind::Node => NODE,
        Kind::ManagedCluster => CLUSTER,
        Kind::AddOnPlacementScore => SCORES,
        Kind::PriorityClass => PRIORITY_CLASS,
        Kind::WorkloadPriorityClass => WORKLOAD_PRIORITY_CLASS,
        Kind::Placement => PLACEMENT,
        Kind::ResourceFlavor => RESOURCE_FLAVOR,
        Kind::ClusterQueue => CLUSTER_QUEUE,
        Kind::LocalQueue => LOCAL_QUEUE,
        _ => return Ok(()),
    };
    let recorded = if kind == Kind::Pod { Recorded::of(object) } else { None };
    for gap in gaps {
        object.visit(gap.path, &mut |field| {
            match (gap.severity, recorded) {
                _ if !(gap.applies)(object, field) => {}
                (Severity::Soft, _) => warner.warn(field, gap.message),
                (Severity::Hard, None) => return Err(field.invalid(gap.message)),
                (Severity::Hard, Some(recorded)) => {
                    warner.warn(field, &format!("{}; {}", gap.message, recorded.effect()))
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Why Berth only records a pod, and chooses no node for it. No constraint refuses such a pod: every real cluster runs
/// some with host ports, so that would refuse every dump, and to leave them out would overstate the nodes' room.
#[derive(Clone, Copy)]
pub enum Recorded {
    OnNode,
    /// It has finished, or is being deleted before it was scheduled.
    Ended,
}

impl Recorded {
    pub fn of(pod: &Field) -> Option<Self> {
        let status = pod.get("status");
        if status.get("phase").says("Succeeded") || status.get("phase").says("Failed") {
            Some(Self::Ended)
        } else if pod.get("spec").get("nodeName").is_stated() {
            Some(Self::OnNode)
        } else {
            pod.get("metadata").get("deletionTimestamp").is_stated().then_some(Self::Ended)
        }
    }

    fn effect(self) -> &'static str {
        match self {
            Self::OnNode => "the pod is recorded on its node, and if evicted is placed without regard to this",
            Self::Ended => "the pod has ended, so it is only recorded",
        }
    }
}

fn preempts(_: &Field, policy: &Field) -> bool {
    policy.is_stated() && !policy.says("Never")
}

fn is_port(_: &Field, port: &Field) -> bool {
    port.is_stated() && !port.says("0")
}

fn has_ports(pod: &Field) -> bool {
    let spec = pod.get("spec");
    ["containers", "initContainers"].into_iter().any(|name| {
        spec.get(name)
            .items()
            .is_ok_and(|mut containers| containers.any(|container| container.get("ports").is_stated()))
    })
}
