//! Claims, volumes and storage classes, as far as they bear on where a pod can run.

use super::{
    Name, NodeSelectorTerm, Refusal, Requirement, Selector, Within, limits,
    refusal::{each, known},
    syntax::check_value,
};
use crate::proto::{
    self as pb,
    requirement::Operator,
    storage_class::{TopologyRequirement, TopologyTerm, VolumeBindingMode},
};

pub const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
/// It is older than `storageClassName`, and still overrides it.
const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
const IS_DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
const NO_PROVISIONER: &str = "kubernetes.io/no-provisioner";

#[derive(Debug)]
pub struct Claim {
    pub volume: Option<Name>,
    /// Whether the binding to `volume` is complete.
    pub is_bound: bool,
    /// `None` stands for the default class.
    pub class: Option<Name>,
    /// The node for which its volume is being made.
    pub selected_node: Option<Name>,
    pub is_terminating: bool,
}

/// The nodes that can reach some storage: those that match one selector, or with `None`, all.
#[derive(Debug)]
pub struct Reach(pub Option<Vec<Selector>>);

#[derive(Debug)]
pub struct StorageClass {
    pub waits_for_consumer: bool,
    pub has_provisioner: bool,
    pub is_default: bool,
    pub reach: Reach,
}

impl Claim {
    pub(super) fn new(metadata: &pb::ObjectMeta, spec: &pb::persistent_volume_claim::Spec) -> Self {
        let pb::persistent_volume_claim::Spec { volume_name, storage_class_name } = spec;
        let annotation = |key| metadata.annotations.get(key);
        Self {
            volume: (!volume_name.is_empty()).then(|| volume_name.into()),
            is_bound: annotation(BIND_COMPLETED).is_some(),
            class: annotation(CLASS_ANNOTATION).or(storage_class_name.as_ref()).map(Name::from),
            selected_node: annotation(SELECTED_NODE).map(Name::from),
            is_terminating: metadata.deletion_timestamp.is_some(),
        }
    }
}

impl Reach {
    /// Upstream tests a volume's terms against a node's labels alone, so `matchFields` always hold.
    pub(super) fn of_volume(spec: &pb::persistent_volume::Spec) -> Result<Self, Refusal> {
        let pb::persistent_volume::Spec { node_affinity } = spec;
        let Some(required) = node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref()) else {
            return Ok(Self(None));
        };
        let terms = each(&required.node_selector_terms, limits::TERMS, NodeSelectorTerm::parse)
            .within("nodeAffinity.required.nodeSelectorTerms")?;
        Ok(Self(Some(terms.into_iter().filter(|term| !term.is_empty()).map(|term| term.labels).collect())))
    }

    fn of_topologies(terms: &[TopologyTerm]) -> Result<Self, Refusal> {
        let requirement = |TopologyRequirement { key, values }: &TopologyRequirement| {
            let message = pb::Requirement { key: key.clone(), operator: Operator::In.into(), values: values.clone() };
            Requirement::parse(&message, check_value)
        };
        let term = |TopologyTerm { match_label_expressions }: &TopologyTerm| {
            each(match_label_expressions, limits::TERMS, requirement).map(Selector).within("matchLabelExpressions")
        };
        let selectors = each(terms, limits::TERMS, term)?.into_iter().filter(|selector| !selector.0.is_empty());
        Ok(Self((!terms.is_empty()).then(|| selectors.collect())))
    }
}

impl StorageClass {
    pub(super) fn parse(metadata: &pb::ObjectMeta, message: &pb::StorageClass) -> Result<Self, Refusal> {
        let pb::StorageClass { metadata: _, provisioner, volume_binding_mode, allowed_topologies } = message;
        let mode: VolumeBindingMode = known(*volume_binding_mode).within("volumeBindingMode")?;
        Ok(Self {
            waits_for_consumer: mode == VolumeBindingMode::WaitForFirstConsumer,
            has_provisioner: provisioner != NO_PROVISIONER,
            is_default: metadata.annotations.get(IS_DEFAULT_CLASS).is_some_and(|value| value == "true"),
            reach: Reach::of_topologies(allowed_topologies).within("allowedTopologies")?,
        })
    }
}
