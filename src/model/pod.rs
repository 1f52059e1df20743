//! A workload that wants one node.

use std::sync::Arc;

use super::{
    Kind, Labels, Lookup, Name, NodeSelectorTerm, Preference, Refusal, Requests, Selector, TargetKind, Time,
    Toleration, Within, affinity, check_subdomain, limits, metadata,
    refusal::{each, ensure, known},
    syntax::check_key,
};
use crate::proto::{self as pb, pod::status::Phase, toleration::Operator};

/// The names by which Kueue marks a pod.
pub mod kueue {
    pub const GATE: &str = "kueue.x-k8s.io/admission";
    /// A label, and also a finalizer.
    pub const MANAGED: &str = "kueue.x-k8s.io/managed";
    pub const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
    /// The label of a pod that Kueue has admitted, alone or with its owner.
    pub const CLUSTER_QUEUE_NAME: &str = "kueue.x-k8s.io/cluster-queue-name";
    pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
    pub const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";
}

/// The annotation of a mirror pod: the API server's record of a static pod, which a kubelet runs from a file.
const MIRROR: &str = "kubernetes.io/config.mirror";

/// The value of a priority class that every Kubernetes cluster has.
pub fn built_in_priority(class: &str) -> Option<i32> {
    match class {
        "system-cluster-critical" => Some(2_000_000_000),
        "system-node-critical" => Some(2_000_001_000),
        _ => None,
    }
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
    /// It has a `deletionTimestamp`. It keeps the node that it names, and is given no other.
    pub is_terminating: bool,
    /// The first thing in it that Berth would refuse, had the pod not come from a cluster.
    pub flaw: Option<Box<Refusal>>,
}

/// All that decides whether a pod fits. If one pod does not, no pod with equal requirements does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodRequirements {
    pub requests: Requests,
    pub node_selector: Selector,
    /// A node must match one, if there are any.
    pub terms: Vec<NodeSelectorTerm>,
    pub tolerations: Vec<Toleration>,
}

impl Pod {
    /// A pod that a cluster has taken is not refused for what Kubernetes lets through and Berth does not.
    pub fn parse(message: &pb::Pod) -> Result<Self, Refusal> {
        match Self::parse_strictly(message) {
            Err(flaw) if message.is_observation() || message.is_from_api_server() => Ok(Self {
                labels: metadata::labels(message.metadata.as_ref()),
                flaw: Some(flaw.into()),
                ..Self::parse_strictly(&without_flaws(message.clone()))?
            }),
            parsed => parsed,
        }
    }

    fn parse_strictly(message: &pb::Pod) -> Result<Self, Refusal> {
        let pb::Pod { metadata, spec, status } = message;
        metadata::check(Kind::Pod, metadata.as_ref())?;
        let labels = metadata::labels(metadata.as_ref());
        let absent = pb::ObjectMeta::default();
        let metadata = metadata.as_ref().unwrap_or(&absent);
        for (key, value) in &metadata.labels {
            check_kueue_label(key, value).within(format_args!("metadata.labels[{key}]"))?;
        }
        let created = Time::parse_optional(metadata.creation_timestamp.as_ref())?;
        let phase = known(status.unwrap_or_default().phase).within("status.phase")?;
        let mut pod =
            Self::of_spec(labels, created, phase, spec.as_ref().unwrap_or(&Default::default())).within("spec")?;
        pod.is_terminating = metadata.deletion_timestamp.is_some();
        if pod.node_name.is_some() && metadata.annotations.contains_key(MIRROR) {
            pod.make_static();
        }
        Ok(pod)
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
            is_terminating: false,
            flaw: None,
        })
    }

    /// If it names a node, makes that the only one that it fits.
    pub fn pin_to_its_node(&mut self) {
        let Some(name) = &self.node_name else { return };
        let pin = NodeSelectorTerm::of_node(name);
        let terms = &mut Arc::make_mut(&mut self.requirements).terms;
        if terms.is_empty() {
            terms.push(pin);
            return;
        }
        // An empty term matches nothing, and must stay so.
        for term in terms.iter_mut().filter(|term| !term.is_empty() && !term.fields.ends_with(&pin.fields)) {
            term.fields.extend_from_slice(&pin.fields);
        }
    }

    /// A kubelet runs its static pods whatever the node's taints, and no other node can run them.
    fn make_static(&mut self) {
        self.pin_to_its_node();
        let everything = Toleration {
            key: Name::default(),
            operator: Operator::Exists,
            value: Name::default(),
            effect: None,
            seconds: None,
        };
        Arc::make_mut(&mut self.requirements).tolerations = vec![everything];
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Whether it is never again to be given a node or quota.
    pub fn is_ending(&self) -> bool {
        self.is_finished() || self.is_terminating
    }

    pub fn queue_name(&self) -> Option<&str> {
        self.labels.value(kueue::QUEUE_NAME)
    }
}

impl pb::Pod {
    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.status.unwrap_or_default().phase(), Phase::Succeeded | Phase::Failed)
    }

    /// Whether it says what is so, and asks for nothing: it names its node, or it has finished.
    pub(crate) fn is_observation(&self) -> bool {
        self.is_finished() || self.spec.as_ref().is_some_and(|spec| !spec.node_name.is_empty())
    }

    /// Whether it has the three fields that an API server sets on every pod, as a pod in a dump does.
    pub(crate) fn is_from_api_server(&self) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| !metadata.uid.is_empty() && metadata.creation_timestamp.is_some())
            && self.status.unwrap_or_default().phase() != Phase::Unspecified
    }
}

fn check_kueue_label(key: &str, value: &str) -> Result<(), Refusal> {
    match key {
        kueue::QUEUE_NAME => check_subdomain(value),
        kueue::MANAGED => ensure(value == "true", "", "can only be \"true\""),
        _ => Ok(()),
    }
}

/// Only Kueue's webhook checks its labels, so a cluster without Kueue takes any value.
fn without_flaws(mut pod: pb::Pod) -> pb::Pod {
    if let Some(metadata) = &mut pod.metadata {
        metadata.labels.retain(|key, value| check_kueue_label(key, value).is_ok());
    }
    if let Some(affinity) = pod.spec.as_mut().and_then(|spec| spec.affinity.as_mut()?.node_affinity.as_mut()) {
        affinity::clear_invalid_terms(affinity);
    }
    pod
}
