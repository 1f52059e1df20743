//! The fields that upstream has and Berth's messages lack. Anything else is a mistake.
//!
//! Being listed here only makes a field known. `gaps` says which of them bear on scheduling.

use k8s_openapi::{
    api::{batch::v1 as batch, core::v1 as core, policy::v1 as policy, storage::v1 as storage},
    apimachinery::pkg::apis::meta::v1 as meta,
};
use prost_reflect::MessageDescriptor;

use super::{
    field::Field,
    kubernetes::{self, IsRead},
    syntax::Node,
};
use crate::model::Refusal;

/// A field, and the fields that it or its items may have. With none listed, its value is not looked into.
struct Known(&'static str, &'static [Known]);

const fn any(name: &'static str) -> Known {
    Known(name, &[])
}

/// Kueue's v1beta1 and v1beta2 together.
const CLUSTER_QUEUE_SPEC: &[Known] = &[
    any("admissionChecks"),
    Known("admissionChecksStrategy", &[any("admissionChecks")]),
    Known("admissionScope", &[any("admissionMode")]),
    any("concurrentAdmissionPolicy"),
];

/// Refuses the fields of `source` that are neither read nor upstream's.
pub fn check(source: &Field, message: &MessageDescriptor, is_read: IsRead) -> Result<(), Refusal> {
    let known: &[Known] = match message.full_name().trim_start_matches("berth.v1.") {
        "ObjectMeta" => return kubernetes::check::<meta::ObjectMeta>(source, is_read),
        "OwnerReference" => return kubernetes::check::<meta::OwnerReference>(source, is_read),
        "Node.Spec" => return kubernetes::check::<core::NodeSpec>(source, is_read),
        "Pod.Spec" => return kubernetes::check::<core::PodSpec>(source, is_read),
        "Container" => return kubernetes::check::<core::Container>(source, is_read),
        "Container.Resources" => return kubernetes::check::<core::ResourceRequirements>(source, is_read),
        "ContainerPort" => return kubernetes::check::<core::ContainerPort>(source, is_read),
        "Volume" => return kubernetes::check::<core::Volume>(source, is_read),
        "Volume.Claim" => return kubernetes::check::<core::PersistentVolumeClaimVolumeSource>(source, is_read),
        "PersistentVolume.Spec" => return kubernetes::check::<core::PersistentVolumeSpec>(source, is_read),
        "PersistentVolumeClaim.Spec" => return kubernetes::check::<core::PersistentVolumeClaimSpec>(source, is_read),
        "StorageClass" => return kubernetes::check::<storage::StorageClass>(source, is_read),
        "PodDisruptionBudget.Spec" => return kubernetes::check::<policy::PodDisruptionBudgetSpec>(source, is_read),
        "Job.Spec" => return kubernetes::check::<batch::JobSpec>(source, is_read),
        "Namespace" => const { &[Known("spec", &[Known("finalizers", &[])])] },
        "ManagedCluster.ClientConfig" => const { &[any("caBundle")] },
        "ManagedClusterSet.Spec" => const { &[Known("managedNamespaces", &[Known("name", &[])])] },
        "Placement.Spec" => const { &[any("sortBy"), any("scoreRateLimit")] },
        "ClusterQueue.Spec" => CLUSTER_QUEUE_SPEC,
        "LocalQueue.Spec" => const { &[Known("fairSharing", &[Known("weight", &[])])] },
        _ => &[],
    };
    let members: Vec<_> = message.fields().collect();
    let read: Vec<_> = members.iter().map(|member| member.json_name()).collect();
    source
        .fields()?
        .filter(|(name, _)| !is_read(name))
        .try_for_each(|(name, field)| check_field(name, &field, known, &read))
}

fn check_field(name: &str, field: &Field, known: &[Known], read: &[&str]) -> Result<(), Refusal> {
    match known.iter().find(|Known(known, _)| *known == name) {
        None => Err(field.unknown(name, read.iter().copied().chain(known.iter().map(|Known(name, _)| *name)))),
        Some(Known(_, [])) => Ok(()),
        Some(Known(_, inner)) if matches!(field.node, Node::List(_)) => {
            field.items()?.try_for_each(|item| check_all(&item, inner))
        }
        Some(Known(_, inner)) => check_all(field, inner),
    }
}

fn check_all(source: &Field, known: &[Known]) -> Result<(), Refusal> {
    source.fields()?.try_for_each(|(name, field)| check_field(name, &field, known, &[]))
}
