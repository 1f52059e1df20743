//! The fields that upstream has and Berth's messages lack. Anything else is a mistake.
//!
//! Being listed here only makes a field known. `gaps` says which of them bear on scheduling.

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1 as meta};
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

const FAIR_SHARING: Known = Known("fairSharing", &[any("weight")]);

/// Kueue's v1beta1 and v1beta2 together.
const CLUSTER_QUEUE_SPEC: &[Known] = &[
    any("cohort"),
    any("cohortName"),
    any("admissionChecks"),
    Known("admissionChecksStrategy", &[any("admissionChecks")]),
    Known("admissionScope", &[any("admissionMode")]),
    any("concurrentAdmissionPolicy"),
    FAIR_SHARING,
    Known("flavorFungibility", &[any("whenCanBorrow"), any("whenCanPreempt"), any("preference")]),
    Known(
        "preemption",
        &[
            any("withinClusterQueue"),
            any("reclaimWithinCohort"),
            Known("borrowWithinCohort", &[any("policy"), any("maxPriorityThreshold")]),
        ],
    ),
];

/// Refuses the fields of `source` that are neither read nor upstream's.
pub fn check(source: &Field, message: &MessageDescriptor, is_read: IsRead) -> Result<(), Refusal> {
    let known: &[Known] = match message.full_name().trim_start_matches("berth.v1.") {
        "ObjectMeta" => return kubernetes::check::<meta::ObjectMeta>(source, is_read),
        "OwnerReference" => return kubernetes::check::<meta::OwnerReference>(source, is_read),
        "Node.Spec" => return kubernetes::check::<core::NodeSpec>(source, is_read),
        "Pod.Spec" => return kubernetes::check::<core::PodSpec>(source, is_read),
        "Affinity" => return kubernetes::check::<core::Affinity>(source, is_read),
        "Container" => return kubernetes::check::<core::Container>(source, is_read),
        "Container.Resources" => return kubernetes::check::<core::ResourceRequirements>(source, is_read),
        "Namespace" => const { &[Known("spec", &[Known("finalizers", &[])])] },
        "PriorityClass" => const { &[any("preemptionPolicy")] },
        "ManagedCluster.ClientConfig" => const { &[any("caBundle")] },
        "ManagedClusterSet.Spec" => const { &[Known("managedNamespaces", &[Known("name", &[])])] },
        "Placement.Spec" => const { &[any("sortBy"), any("scoreRateLimit")] },
        "ResourceFlavor.Spec" => const { &[any("topologyName")] },
        "ClusterQueue.Spec" => CLUSTER_QUEUE_SPEC,
        "ClusterQueue.ResourceQuota" => const { &[any("borrowingLimit"), any("lendingLimit")] },
        "LocalQueue.Spec" => &[FAIR_SHARING],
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
