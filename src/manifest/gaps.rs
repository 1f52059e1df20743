//! The constraints that upstream honours and Berth does not, and the slips in a status that would change an answer.
//!
//! One is hard if ignoring it could put a workload where it must not be, and is then refused. Otherwise it is soft, and
//! earns a warning. A field at its default asks for nothing, so a dump is not blamed for what the API server filled in.

use super::{field::Field, warnings::Warner};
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

pub const VOLUMES: &str = "is ignored: Berth knows where a volume can be attached only from a claim that it is given";
const FAIR_SHARING: &str = "is ignored: within a cluster queue, pods go by priority, then arrival";

const POD: &[Gap] = &[
    hard("spec.resourceClaims", "dynamic resource allocation is not supported"),
    soft("spec.volumes.*", VOLUMES).when(|_, volume| ATTACHED.iter().any(|name| !volume.get(name).is_null())),
    soft("status.conditions.*.type", "is ignored: a pod that is being resized counts as its spec says")
        .when(|_, kind| kind.says("PodResizePending") || kind.says("PodResizeInProgress")),
];

/// The volume sources that Kubernetes' scheduler looks at, other than claims.
const ATTACHED: [&str; 9] = [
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

const JOB: &[Gap] = &[soft("metadata.annotations", "job-min-parallelism is ignored: a Job is admitted whole")
    .when(|_, annotations| annotations.get("kueue.x-k8s.io/job-min-parallelism").is_stated())];

const BUDGET: &[Gap] =
    &[soft("status", "is missing, so the budget allows no disruption").when(|_, status| status.is_null())];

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

const PLACEMENT: &[Gap] = &[soft(
    "metadata.annotations",
    "experimental-scheduling-disable is ignored: Berth decides every placement that it is given",
)
.when(|_, annotations| {
    annotations.get("cluster.open-cluster-management.io/experimental-scheduling-disable").says("true")
})];

const WORKLOAD_PRIORITY_CLASS: &[Gap] =
    &[soft("value", "is missing, so it counts as 0").when(|_, value| value.is_null())];

const ADMISSION_CHECKS: &str = "admission checks are not supported, and ignoring them would admit pods too soon";

const CLUSTER_QUEUE: &[Gap] = &[
    hard("spec.admissionChecks", ADMISSION_CHECKS),
    hard("spec.admissionChecksStrategy", ADMISSION_CHECKS),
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
        Kind::PodDisruptionBudget => BUDGET,
        Kind::WorkloadPriorityClass => WORKLOAD_PRIORITY_CLASS,
        Kind::Placement => PLACEMENT,
        Kind::Job => JOB,
        Kind::ClusterQueue => CLUSTER_QUEUE,
        Kind::LocalQueue => LOCAL_QUEUE,
        _ => return Ok(()),
    };
    if kind == Kind::Job {
        review(Kind::Pod, &object.get("spec").get("template"), warner)?;
    }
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

/// Why Berth only records a pod, and chooses no node for it. No constraint refuses such a pod: that would refuse its
/// whole dump, and to leave it out would overstate its node's room.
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
