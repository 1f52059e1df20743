//! A workload that wants one node.

use std::sync::Arc;

use super::{
    Kind, Labels, Lookup, Name, NodeSelectorTerm, Preference, Refusal, Requests, Selector, TargetKind, Time,
    Toleration, Within, affinity, check_subdomain, limits, metadata,
    refusal::{each, ensure, known},
    syntax::check_key,
};
use crate::proto::{self as pb, pod::status::Phase};

/// The names by which Kueue marks a pod.
pub mod kueue {
    pub const GATE: &str = "kueue.x-k8s.io/admission";
    /// A label, and also a finalizer.
    pub const MANAGED: &str = "kueue.x-k8s.io/managed";
    pub const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
    pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
    pub const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";
}

#[derive(Debug)]
pub struct Pod {
    pub labels: Labels,
    pub created: Option<Time>,
    pub requirements: Arc<PodRequirements>,
    pub preferences: Vec<Preference>,
    pub node_name: Option<Name>,
    /// Whether it needs quota to run.
    pub queued: bool,
    /// Its scheduling gates, other than the queue's.
    pub gates: Vec<Name>,
    pub priority_class: Option<Name>,
    pub priority: Option<i32>,
    pub phase: Phase,
}

/// All that decides whether a pod fits. If one pod does not, no pod with equal needs does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodRequirements {
    pub requests: Requests,
    pub node_selector: Selector,
    /// A node must match one, if there are any.
    pub terms: Vec<NodeSelectorTerm>,
    pub tolerations: Vec<Toleration>,
}

impl Pod {
    pub fn parse(message: &pb::Pod) -> Result<Self, Refusal> {
        let pb::Pod { metadata, spec, status } = message;
        metadata::check(Kind::Pod, metadata.as_ref())?;
        metadata.as_ref().map(check_kueue_marks).transpose().within("metadata")?;
        let labels = metadata::labels(metadata.as_ref());
        let created =
            Time::parse_optional(metadata.as_ref().and_then(|metadata| metadata.creation_timestamp.as_ref()))?;
        let phase = known(status.unwrap_or_default().phase).within("status.phase")?;
        Self::of_spec(labels, created, phase, spec.as_ref().unwrap_or(&Default::default())).within("spec")
    }

    fn of_spec(labels: Labels, created: Option<Time>, phase: Phase, spec: &pb::pod::Spec) -> Result<Self, Refusal> {
        let pb::pod::Spec {
            containers: _,
            init_containers: _,
            overhead: _,
            node_selector,
            affinity,
            tolerations,
            runtime_class_name,
            node_name,
            scheduling_gates,
            priority_class_name,
            priority,
        } = spec;
        let name =
            |text: &str| (!text.is_empty()).then(|| check_subdomain(text).map(|()| Name::from(text))).transpose();
        name(runtime_class_name).within("runtimeClassName")?;
        let node_name = name(node_name).within("nodeName")?;
        let affinity = affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        let (terms, preferences) =
            affinity.map(affinity::parse).transpose().within("affinity.nodeAffinity")?.unwrap_or_default();
        let gate =
            |gate: &pb::pod::SchedulingGate| check_key(&gate.name).map(|()| Name::from(&gate.name)).within("name");
        let (queue_gate, gates): (Vec<Name>, _) = each(scheduling_gates, limits::TERMS, gate)
            .within("schedulingGates")?
            .into_iter()
            .partition(|gate| gate == kueue::GATE);
        let requirements = PodRequirements {
            requests: Requests::parse(spec)?,
            node_selector: Selector::of_labels(node_selector).within("nodeSelector")?,
            terms,
            tolerations: Toleration::parse_all(tolerations, TargetKind::Node).within("tolerations")?,
        };
        Ok(Self {
            // A running pod has lost its gate, and only its label tells that it holds quota.
            queued: !queue_gate.is_empty() || (node_name.is_some() && labels.value(kueue::MANAGED).is_some()),
            labels,
            created,
            requirements: Arc::new(requirements),
            preferences,
            node_name,
            gates,
            priority_class: name(priority_class_name).within("priorityClassName")?,
            priority: *priority,
            phase,
        })
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    pub fn queue_name(&self) -> Option<&str> {
        self.labels.value(kueue::QUEUE_NAME)
    }
}

fn check_kueue_marks(metadata: &pb::ObjectMeta) -> Result<(), Refusal> {
    let queue_name = metadata.labels.value(kueue::QUEUE_NAME);
    queue_name.map(check_subdomain).transpose().within(format_args!("labels[{}]", kueue::QUEUE_NAME))?;
    let managed = metadata.labels.value(kueue::MANAGED).is_none_or(|value| value == "true");
    ensure(managed, "", "can only be \"true\"").within(format_args!("labels[{}]", kueue::MANAGED))
}
