//! What objects and workloads are known by.

use std::{cmp::Ordering, fmt};

use super::{
    Kind, Name, Refusal, Within,
    syntax::{check_namespace, check_subdomain},
};
use crate::proto as pb;

pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TargetKind {
    Cluster,
    Node,
}

impl TargetKind {
    pub const ALL: [Self; 2] = [Self::Cluster, Self::Node];

    pub fn of(kind: Kind) -> Option<Self> {
        Self::ALL.into_iter().find(|target| target.kind() == kind)
    }

    pub fn parse(kind: i32) -> Result<Self, Refusal> {
        Kind::parse(kind).ok().and_then(Self::of).ok_or_else(|| Refusal::invalid("must be ManagedCluster or Node"))
    }

    /// What a workload of this kind runs on.
    pub fn hosting(workload: Kind) -> Self {
        if workload.runs_on_nodes() { Self::Node } else { Self::Cluster }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Cluster => Kind::ManagedCluster,
            Self::Node => Kind::Node,
        }
    }
}

impl fmt::Display for TargetKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cluster => "cluster",
            Self::Node => "node",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ObjectKey {
    pub kind: Kind,
    /// Empty for the kinds that have none.
    pub namespace: Name,
    pub name: Name,
}

impl ObjectKey {
    pub fn new(kind: Kind, namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// For the kinds that have no namespace.
    pub fn global(kind: Kind, name: impl Into<Name>) -> Self {
        Self::new(kind, "", name)
    }

    pub fn parse(reference: &pb::ObjectRef) -> Result<Self, Refusal> {
        let pb::ObjectRef { kind, namespace, name } = reference;
        Self::checked(Kind::parse(*kind).within("kind")?, namespace, name)
    }

    pub fn checked(kind: Kind, namespace: &str, name: &str) -> Result<Self, Refusal> {
        let check_name = if kind == Kind::Namespace { check_namespace } else { check_subdomain };
        check_name(name).within("name")?;
        Ok(Self::new(kind, Self::namespace_of(kind, namespace).within("namespace")?, name))
    }

    /// As in kubectl, a kind that has no namespace ignores one.
    pub fn namespace_of(kind: Kind, stated: &str) -> Result<&str, Refusal> {
        match (kind, stated) {
            _ if !kind.is_namespaced() => Ok(""),
            (_, "") => Ok(DEFAULT_NAMESPACE),
            // This namespace is a cluster's name.
            (Kind::AddOnPlacementScore, _) => check_subdomain(stated).map(|()| stated),
            _ => check_namespace(stated).map(|()| stated),
        }
    }

    pub fn to_message(&self) -> pb::ObjectRef {
        pb::ObjectRef { kind: self.kind.into(), namespace: self.namespace.to_string(), name: self.name.to_string() }
    }

    pub fn workload(&self) -> WorkloadKey {
        WorkloadKey { namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// A placement, a pod or a Job. They share one space of names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct WorkloadKey {
    pub namespace: Name,
    pub name: Name,
}

impl WorkloadKey {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn parse(namespace: &str, name: &str) -> Result<Self, Refusal> {
        ObjectKey::checked(Kind::Pod, namespace, name).map(|key| key.workload())
    }

    pub fn object(&self, kind: Kind) -> ObjectKey {
        ObjectKey::new(kind, self.namespace.clone(), self.name.clone())
    }
}

impl fmt::Display for WorkloadKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Ord for ObjectKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_names = || compare([&self.namespace, &other.namespace], [&self.name, &other.name]);
        self.kind.cmp(&other.kind).then_with(by_names)
    }
}

impl PartialOrd for ObjectKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for WorkloadKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        compare([&self.namespace, &other.namespace], [&self.name, &other.name])
    }
}

impl PartialOrd for WorkloadKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The order that would be derived. Most steps of a search stay within one namespace, and to find two names equal is
/// far cheaper than to order them.
#[inline]
fn compare(namespaces: [&Name; 2], names: [&Name; 2]) -> Ordering {
    let [one, other] = if namespaces[0] == namespaces[1] { names } else { namespaces };
    one.cmp(other)
}
