//! The one table of kinds.

use super::{Refusal, refusal::known};
pub use crate::proto::object_ref::Kind;
use crate::proto::{self as pb, object::Kind as Stated};

pub const BERTH_GROUP: &str = "berth";
const CORE: &str = "";
const KUEUE: &str = "kueue.x-k8s.io";
const OCM: &str = "cluster.open-cluster-management.io";

/// What Berth knows of a kind apart from its fields.
pub struct KindInfo {
    scope: Scope,
    pub group: &'static str,
    /// The API version that Berth writes, and then the older ones of the same shape that it also reads.
    pub versions: &'static [&'static str],
    /// What the command line calls it: the name that it prints, and then kubectl's other singulars and short names.
    pub names: &'static [&'static str],
}

#[derive(PartialEq)]
enum Scope {
    Cluster,
    Namespaced,
}

/// A macro, because each row also names a variant of `pb::Object`.
macro_rules! kinds {
    ($($kind:ident: $scope:ident, $group:expr, $versions:expr, $names:expr;)*) => {
        impl Kind {
            /// In apply order.
            pub(crate) const ALL: [Self; [$(Self::$kind),*].len()] = [$(Self::$kind),*];

            pub(crate) fn info(self) -> &'static KindInfo {
                match self {
                    $(Self::$kind => &KindInfo { scope: Scope::$scope, group: $group, versions: &$versions, names: &$names },)*
                    Self::Unspecified => &KindInfo { scope: Scope::Cluster, group: BERTH_GROUP, versions: &["v1"], names: &["object"] },
                }
            }
        }

        impl pb::Object {
            pub(crate) fn kind(&self) -> Kind {
                match &self.kind {
                    $(Some(Stated::$kind(_)) => Kind::$kind,)*
                    None => Kind::Unspecified,
                }
            }

            pub(crate) fn metadata(&self) -> Option<&pb::ObjectMeta> {
                match self.kind.as_ref()? {
                    $(Stated::$kind(object) => object.metadata.as_ref(),)*
                }
            }

            /// `None` only if the object has no kind.
            pub(crate) fn metadata_mut(&mut self) -> Option<&mut pb::ObjectMeta> {
                match self.kind.as_mut()? {
                    $(Stated::$kind(object) => Some(object.metadata.get_or_insert_default()),)*
                }
            }
        }
    };
}

// The rows are in apply order, whatever the kinds' numbers on the wire: each kind comes after those that it reads.
kinds! {
    Settings: Cluster, BERTH_GROUP, ["v1"], ["settings", "setting"];
    Namespace: Cluster, CORE, ["v1"], ["namespace", "ns"];
    LimitRange: Namespaced, CORE, ["v1"], ["limitrange", "limits"];
    RuntimeClass: Cluster, "node.k8s.io", ["v1", "v1beta1"], ["runtimeclass"];
    PriorityClass: Cluster, "scheduling.k8s.io", ["v1", "v1beta1", "v1alpha1"], ["priorityclass", "pc"];
    WorkloadPriorityClass: Cluster, KUEUE, ["v1beta2", "v1beta1"], ["workloadpriorityclass"];
    Topology: Cluster, KUEUE, ["v1beta2", "v1beta1", "v1alpha1"], ["topology"];
    ResourceFlavor: Cluster, KUEUE, ["v1beta2", "v1beta1"], ["resourceflavor", "flavor", "rf"];
    Cohort: Cluster, KUEUE, ["v1beta2", "v1beta1", "v1alpha1"], ["cohort"];
    ClusterQueue: Cluster, KUEUE, ["v1beta2", "v1beta1"], ["clusterqueue", "cq"];
    LocalQueue: Namespaced, KUEUE, ["v1beta2", "v1beta1"], ["localqueue", "queue", "lq"];
    ManagedClusterSet: Cluster, OCM, ["v1beta2", "v1beta1", "v1alpha1"], ["clusterset", "managedclusterset", "mclset"];
    ManagedClusterSetBinding: Namespaced, OCM, ["v1beta2", "v1beta1", "v1alpha1"],
        ["clustersetbinding", "managedclustersetbinding", "mclsetbinding"];
    ManagedCluster: Cluster, OCM, ["v1"], ["cluster", "managedcluster", "mcl"];
    AddOnPlacementScore: Namespaced, OCM, ["v1alpha1"], ["addonplacementscore"];
    Node: Cluster, CORE, ["v1"], ["node", "no"];
    StorageClass: Cluster, "storage.k8s.io", ["v1", "v1beta1"], ["storageclass", "sc"];
    PersistentVolume: Cluster, CORE, ["v1"], ["persistentvolume", "pv"];
    PersistentVolumeClaim: Namespaced, CORE, ["v1"], ["persistentvolumeclaim", "pvc"];
    PodDisruptionBudget: Namespaced, "policy", ["v1", "v1beta1"], ["poddisruptionbudget", "pdb"];
    Placement: Namespaced, OCM, ["v1beta1", "v1alpha1"], ["placement"];
    PlacementDecision: Namespaced, OCM, ["v1beta1", "v1alpha1"], ["decision", "placementdecision"];
    Job: Namespaced, "batch", ["v1"], ["job"];
    Pod: Namespaced, CORE, ["v1"], ["pod", "po"];
    SavedDecision: Namespaced, BERTH_GROUP, ["v1"], ["saveddecision"];
}

impl Kind {
    pub(crate) fn parse(number: i32) -> Result<Self, Refusal> {
        Some(known(number)?).filter(|kind| *kind != Self::Unspecified).ok_or_else(Refusal::required)
    }

    /// One write stores its objects in order of this.
    pub(crate) fn apply_rank(self) -> usize {
        Self::ALL.iter().take_while(|earlier| **earlier != self).count()
    }

    pub(crate) fn is_namespaced(self) -> bool {
        self.info().scope == Scope::Namespaced
    }

    /// The other kinds state a decision, which a workload adopts.
    pub(crate) fn is_stored(self) -> bool {
        !matches!(self, Self::PlacementDecision | Self::SavedDecision)
    }

    pub(crate) fn is_workload(self) -> bool {
        self == Self::Placement || self.runs_on_nodes()
    }

    pub(crate) fn runs_on_nodes(self) -> bool {
        matches!(self, Self::Pod | Self::Job)
    }
}
