//! A place to run: a cluster or a node.

use std::{collections::BTreeMap, sync::OnceLock};

use bytes::Bytes;
use prost::Message;
use sha2::{Digest, Sha256};

use super::{
    Amount, CPU, Labels, MEMORY, Name, Refusal, Resources, ScoredResource, Severity, Taint, TargetKind, Time, Within,
    cel, limits, metadata, refusal::each,
};
use crate::proto as pb;

#[derive(Debug)]
pub struct Target {
    pub kind: TargetKind,
    pub name: Name,
    pub labels: Labels,
    pub claims: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// A node's images by name, with their sizes in bytes.
    pub images: BTreeMap<Name, i64>,
    /// A cluster's allocatable cpu and memory, each only if it is also in its capacity, as OCM scores them.
    scored: [Option<f64>; 2],
    /// A cluster that is being deleted, or a node that is unschedulable.
    pub closed: bool,
    /// The encoded `pb::Object`. Few fleets use CEL, so its view of a cluster is built from this on first use.
    encoded: Bytes,
    subject: OnceLock<cel::Subject>,
    digest: OnceLock<[u8; 16]>,
    digest_without_reports: OnceLock<[u8; 16]>,
}

impl Target {
    pub(super) fn of_cluster(name: Name, message: &pb::ManagedCluster, encoded: Bytes) -> Result<Self, Refusal> {
        let pb::ManagedCluster { metadata, spec, status } = message;
        let taints = spec.as_ref().map_or(&[][..], |spec| &spec.taints);
        let absent = pb::managed_cluster::Status::default();
        let pb::managed_cluster::Status { capacity, allocatable, cluster_claims, version: _, conditions } =
            status.as_ref().unwrap_or(&absent);
        let capacity = Resources::parse(capacity).within("status.capacity")?;
        let allocatable = Resources::parse(allocatable).within("status.allocatable")?;
        let claims =
            each(cluster_claims, limits::LABELS, |claim| Ok((Name::from(&claim.name), Name::from(&claim.value))));
        each(conditions, limits::LABELS, |condition| {
            Time::parse_optional(condition.last_transition_time.as_ref()).within("lastTransitionTime")
        })
        .within("status.conditions")?;
        Ok(Self {
            kind: TargetKind::Cluster,
            name,
            labels: metadata::labels(metadata.as_ref()),
            claims: claims.within("status.clusterClaims")?.into_iter().collect(),
            taints: Taint::parse_all(taints, TargetKind::Cluster).within("spec.taints")?,
            scored: [CPU, MEMORY]
                .map(|name| capacity.get(name).and(allocatable.get(name)).map(|found| found.approximate())),
            allocatable,
            images: BTreeMap::new(),
            closed: metadata.as_ref().is_some_and(|metadata| metadata.deletion_timestamp.is_some()),
            encoded,
            subject: OnceLock::new(),
            digest: OnceLock::new(),
            digest_without_reports: OnceLock::new(),
        })
    }

    pub(super) fn of_node(name: Name, message: &pb::Node, encoded: Bytes) -> Result<Self, Refusal> {
        let pb::Node { metadata, spec, status } = message;
        let no_spec = pb::node::Spec::default();
        let no_status = pb::node::Status::default();
        let pb::node::Spec { taints, unschedulable } = spec.as_ref().unwrap_or(&no_spec);
        let pb::node::Status { capacity, allocatable, images } = status.as_ref().unwrap_or(&no_status);
        Resources::parse(capacity).within("status.capacity")?;
        Ok(Self {
            kind: TargetKind::Node,
            name,
            labels: metadata::labels(metadata.as_ref()),
            claims: Labels::default(),
            taints: Taint::parse_all(taints, TargetKind::Node).within("spec.taints")?,
            allocatable: Resources::parse(allocatable).within("status.allocatable")?,
            images: images
                .iter()
                .flat_map(|image| image.names.iter().map(|name| (name.into(), image.size_bytes.max(0))))
                .collect(),
            scored: [None; 2],
            closed: *unschedulable,
            encoded,
            subject: OnceLock::new(),
            digest: OnceLock::new(),
            digest_without_reports: OnceLock::new(),
        })
    }

    pub fn taints_that(&self, severity: Severity) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(move |taint| taint.severity() == severity)
    }

    pub fn is_silent(&self) -> bool {
        self.taints.iter().any(Taint::is_for_silence)
    }

    /// What it has to allocate. An unlisted resource has no room.
    pub fn room(&self, resource: &str) -> Amount {
        self.allocatable.get(resource).map_or(0, |quantity| quantity.amount(resource))
    }

    pub fn scored(&self, resource: ScoredResource) -> Option<f64> {
        self.scored[resource as usize]
    }

    /// Tells this version of the target from every other.
    pub fn digest(&self) -> [u8; 16] {
        *self.digest.get_or_init(|| digest(&self.encoded))
    }

    /// The same for versions of a cluster that differ only in their resources and conditions.
    pub fn digest_without_reports(&self) -> [u8; 16] {
        *self.digest_without_reports.get_or_init(|| {
            let mut cluster = self.to_cluster();
            if let Some(pb::managed_cluster::Status { capacity, allocatable, conditions, .. }) = &mut cluster.status {
                capacity.clear();
                allocatable.clear();
                conditions.clear();
            }
            digest(&cluster.encode_to_vec())
        })
    }

    pub fn subject(&self) -> &cel::Subject {
        self.subject.get_or_init(|| cel::Subject::new(&self.to_cluster()))
    }

    fn to_cluster(&self) -> pb::ManagedCluster {
        match pb::Object::decode(self.encoded.clone()).ok().and_then(|object| object.kind) {
            Some(pb::object::Kind::ManagedCluster(cluster)) => cluster,
            _ => pb::ManagedCluster::default(),
        }
    }
}

fn digest(bytes: &[u8]) -> [u8; 16] {
    let hash = Sha256::digest(bytes);
    std::array::from_fn(|index| hash[index])
}
