//! The Kubernetes resources that the bridge reads or writes.

use std::fmt;

use kube::core::ApiResource;
use serde_json::Value;

use super::json::Json;
use crate::{
    model::{Kind, Name},
    proto as pb,
};

macro_rules! resources {
    ($($kind:ident: $api_version:literal, $plural:literal;)*) => {
        /// Each is named as its kind is.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Resource {
            $($kind,)*
        }

        impl Resource {
            /// Its API version, its kind and its name in a path.
            fn names(self) -> [&'static str; 3] {
                match self {
                    $(Self::$kind => [$api_version, stringify!($kind), $plural],)*
                }
            }
        }
    };
}

resources! {
    ManagedCluster: "cluster.open-cluster-management.io/v1", "managedclusters";
    ManagedClusterSet: "cluster.open-cluster-management.io/v1beta2", "managedclustersets";
    ManagedClusterSetBinding: "cluster.open-cluster-management.io/v1beta2", "managedclustersetbindings";
    AddOnPlacementScore: "cluster.open-cluster-management.io/v1alpha1", "addonplacementscores";
    Placement: "cluster.open-cluster-management.io/v1beta1", "placements";
    PlacementDecision: "cluster.open-cluster-management.io/v1beta1", "placementdecisions";
    Node: "v1", "nodes";
    Namespace: "v1", "namespaces";
    RuntimeClass: "node.k8s.io/v1", "runtimeclasses";
    PriorityClass: "scheduling.k8s.io/v1", "priorityclasses";
    PodDisruptionBudget: "policy/v1", "poddisruptionbudgets";
    StorageClass: "storage.k8s.io/v1", "storageclasses";
    PersistentVolume: "v1", "persistentvolumes";
    PersistentVolumeClaim: "v1", "persistentvolumeclaims";
    Pod: "v1", "pods";
    Service: "v1", "services";
    ReplicationController: "v1", "replicationcontrollers";
    ReplicaSet: "apps/v1", "replicasets";
    StatefulSet: "apps/v1", "statefulsets";
    Lease: "coordination.k8s.io/v1", "leases";
    Event: "events.k8s.io/v1", "events";
}

impl Resource {
    pub fn api_version(self) -> &'static str {
        self.names()[0]
    }

    pub fn kind(self) -> &'static str {
        self.names()[1]
    }

    /// Its kind in Berth, if it is mirrored.
    pub fn mirrored_as(self) -> Option<Kind> {
        Kind::from_str_name(self.kind()).filter(|kind| kind.is_stored())
    }

    pub fn to_api_resource(self) -> ApiResource {
        let [api_version, kind, plural] = self.names().map(str::to_owned);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        ApiResource { group: group.into(), version: version.into(), api_version: api_version.clone(), kind, plural }
    }

    pub fn key(self, namespace: &str, name: &str) -> Key {
        Key { resource: self, namespace: namespace.into(), name: name.into() }
    }

    pub fn key_of(self, object: &Value) -> Key {
        self.key(object["metadata"]["namespace"].text(), object["metadata"]["name"].text())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub resource: Resource,
    /// Empty for the resources that have none.
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    /// Where such objects are created.
    pub fn collection(&self) -> String {
        let [api_version, _, plural] = self.resource.names();
        let root = if api_version.contains('/') { "apis" } else { "api" };
        match self.namespace.as_str() {
            "" => format!("/{root}/{api_version}/{plural}"),
            namespace => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        }
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection(), self.name)
    }

    /// The object in Berth, where it has this name.
    pub fn to_reference(&self, name: &str) -> pb::ObjectRef {
        let kind = self.resource.mirrored_as().unwrap_or_default();
        pb::ObjectRef { kind: kind.into(), namespace: self.namespace.to_string(), name: name.into() }
    }
}

/// As `KIND/NAME` or `KIND/NAMESPACE/NAME`.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}/{}{slash}{}", self.resource.kind(), self.namespace, self.name)
    }
}
