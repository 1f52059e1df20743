//! A workload that wants one node.

use std::sync::Arc;

use super::{
    DEFAULT_NAMESPACE, HostPort, Kind, Labels, Lookup, Name, NodeSelectorTerm, PodGroup, PodLabels, PodPreferences,
    PodRequirements, Refusal, Requests, Time, Toleration, TopologyRequest, TopologySpread, Within, affinity,
    check_subdomain, kueue, limits, metadata,
    pod_affinity::{Owner, PodTerms},
    pod_requirements::{self, optional_name},
    refusal::{each, ensure, known},
    syntax::check_key,
};
use crate::proto::{self as pb, pod::status::Phase, toleration::Operator};

/// A pod, or a Job, which stands for as many pods as its requirements count.
#[derive(Debug)]
pub struct Pod {
    pub labels: Labels,
    /// What other pods' terms see of it. For a Job these are the labels of its template.
    pub as_seen: PodLabels,
    pub created: Option<Time>,
    pub started: Option<Time>,
    pub requirements: Arc<PodRequirements>,
    pub preferences: PodPreferences,
    pub node_name: Option<Name>,
    /// Whether it needs quota to run.
    pub queued: bool,
    /// Its scheduling gates, other than the queue's.
    pub gates: Vec<Name>,
    pub phase: Phase,
    /// It has a `deletionTimestamp`. It keeps the node that it names, and is given no other.
    pub is_terminating: bool,
    pub is_job: bool,
    pub has_options: bool,
    /// It is marked for eviction instead of losing its node.
    pub stays_put: bool,
    /// The Job that controls it, which Berth may not have. A pod of a group has none.
    pub job: Option<Name>,
    pub group: Option<Box<PodGroup>>,
    /// The first release would put it where it must not be, or miscount it.
    pub(super) needs_second_format: bool,
    /// The first thing in it that Berth would refuse, had the pod not come from a cluster.
    pub flaw: Option<Box<Refusal>>,
}

impl Pod {
    /// The annotation of a mirror pod: the API server's record of a static pod, which a kubelet runs from a file.
    pub const MIRROR: &str = "kubernetes.io/config.mirror";

    /// A pod that a cluster has taken is not refused for what Kubernetes lets through and Berth does not.
    pub fn parse(message: &pb::Pod) -> Result<Self, Refusal> {
        match Self::parse_strictly(message) {
            Err(flaw) if message.is_observation() || message.is_from_api_server() => Ok(Self {
                labels: metadata::labels(message.metadata.as_ref()),
                flaw: Some(flaw.into()),
                needs_second_format: true,
                ..Self::parse_strictly(&without_flaws(message.clone()))?
            }),
            parsed => parsed,
        }
    }

    fn parse_strictly(message: &pb::Pod) -> Result<Self, Refusal> {
        let pb::Pod { metadata, spec, status, options } = message;
        metadata::check(Kind::Pod, metadata.as_ref())?;
        let labels = metadata::labels(metadata.as_ref());
        let absent = Default::default();
        let (no_metadata, no_spec): &(pb::ObjectMeta, pb::pod::Spec) = &absent;
        let (metadata, spec) = (metadata.as_ref().unwrap_or(no_metadata), spec.as_ref().unwrap_or(no_spec));
        for (key, value) in &metadata.labels {
            check_kueue_label(key, value).within(format_args!("metadata.labels[{key}]"))?;
        }
        let pb::pod::Status { phase, start_time } = status.unwrap_or_default();
        optional_name(&spec.runtime_class_name).within("spec.runtimeClassName")?;
        let node_name = optional_name(&spec.node_name).within("spec.nodeName")?;
        let (has_queue_gate, gates) = parse_gates(&spec.scheduling_gates).within("spec.schedulingGates")?;
        // A running pod has lost its gate, and only its label tells that it holds quota.
        let queued = has_queue_gate || (node_name.is_some() && labels.value(kueue::MANAGED).is_some());

        let namespace = if metadata.namespace.is_empty() { DEFAULT_NAMESPACE } else { &metadata.namespace };
        let as_seen = PodLabels { namespace: namespace.into(), labels: labels.clone() };
        let owner = Owner { pod: &as_seen, is_merged: !metadata.uid.is_empty() || node_name.is_some() };
        let (mut requirements, mut preferences) = pod_requirements::parse(spec, owner).within("spec")?;
        let pb::pod::Options {
            stays_put,
            ignores_taints,
            preempts_by_default,
            waits_for_claims,
            default_spread_selector,
        } = options.clone().unwrap_or_default();
        requirements.priority.preempts_by_default = preempts_by_default;
        requirements.waits_for_claims = waits_for_claims && !requirements.claims.is_empty();
        if let Some(selector) = default_spread_selector.filter(|_| spec.topology_spread_constraints.is_empty()) {
            preferences.spreads =
                TopologySpread::defaults(&selector, owner).within("options.defaultSpreadSelector")?.into();
            preferences.has_default_spreads = true;
        }
        // Admission refuses bad marks. The first release stored some pods with them, and those must still load.
        let group = PodGroup::parse(metadata).ok().flatten().filter(|_| queued);
        requirements.group = group.as_ref().map(|group| group.name.clone());
        requirements.topology = TopologyRequest::parse(metadata).ok().flatten().map(Box::new);

        let is_constrained = requirements.reads_other_pods() || !requirements.host_ports.is_empty() || group.is_some();
        let mut pod = Self {
            needs_second_format: (is_constrained && node_name.is_none()) || requirements.requests.is_pod_level,
            labels,
            as_seen,
            created: Time::parse_optional(metadata.creation_timestamp.as_ref())?,
            started: Time::parse_optional(start_time.as_ref()).within("status.startTime")?,
            requirements: Arc::new(requirements),
            preferences,
            node_name,
            queued,
            gates,
            phase: known(phase).within("status.phase")?,
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_job: false,
            has_options: options.is_some(),
            stays_put,
            job: metadata.job().filter(|_| group.is_none()).map(Name::from),
            group: group.map(Box::new),
            flaw: None,
        };
        if pod.node_name.is_some() && metadata.annotations.contains_key(Self::MIRROR) {
            // A kubelet runs its static pods whatever the node's taints, and no other node can run them.
            pod.pin_to_its_node();
            pod.tolerate_everything();
        } else if pod.node_name.is_some() && ignores_taints {
            pod.tolerate_everything();
        }
        Ok(pod)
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

    fn tolerate_everything(&mut self) {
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
        self.is_finished() || self.is_terminating || self.requirements.count == 0
    }

    pub fn kind(&self) -> Kind {
        if self.is_job { Kind::Job } else { Kind::Pod }
    }

    /// Whether it is a Job or in a pod group, whose pods are admitted and evicted together.
    pub fn is_gang(&self) -> bool {
        self.is_job || self.group.is_some()
    }

    /// Whether it has any pod affinity, anti-affinity or spread, required or preferred.
    pub fn has_terms(&self) -> bool {
        self.requirements.reads_other_pods()
            || !self.preferences.pods.is_empty()
            || !self.preferences.spreads.is_empty()
    }

    pub fn queue_name(&self) -> Option<&str> {
        self.labels.value(kueue::QUEUE_NAME)
    }
}

impl pb::ObjectMeta {
    /// The name of the Job that controls the pod.
    pub(crate) fn job(&self) -> Option<&str> {
        let is_job = |owner: &&pb::OwnerReference| owner.kind == "Job" && owner.api_version.starts_with("batch/");
        self.owner_references.iter().filter(|owner| owner.controller).find(is_job).map(|owner| owner.name.as_str())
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

/// Whether the queue's gate is among them, and the others.
fn parse_gates(gates: &[pb::pod::SchedulingGate]) -> Result<(bool, Vec<Name>), Refusal> {
    let name = |gate: &pb::pod::SchedulingGate| check_key(&gate.name).map(|()| Name::from(&gate.name)).within("name");
    let (of_queue, others): (Vec<_>, _) =
        each(gates, limits::TERMS, name)?.into_iter().partition(|it| it == kueue::GATE);
    Ok((!of_queue.is_empty(), others))
}

fn check_kueue_label(key: &str, value: &str) -> Result<(), Refusal> {
    match key {
        kueue::QUEUE_NAME => check_subdomain(value),
        kueue::MANAGED => ensure(value == "true", "", "can only be \"true\""),
        _ => Ok(()),
    }
}

/// Only Kueue's webhook checks its labels, so a cluster without Kueue takes any value. An older or a newer Kubernetes
/// may take terms, ports and resources that are invalid here. Those are dropped from a pod that only needs recording.
fn without_flaws(mut pod: pb::Pod) -> pb::Pod {
    let is_observation = pod.is_observation();
    if let Some(metadata) = &mut pod.metadata {
        metadata.labels.retain(|key, value| check_kueue_label(key, value).is_ok());
    }
    let spec = pod.spec.get_or_insert_default();
    let pb::Affinity { node_affinity, pod_affinity, pod_anti_affinity } = spec.affinity.get_or_insert_default();
    node_affinity.iter_mut().for_each(affinity::clear_invalid_terms);
    if !is_observation {
        return pod;
    }
    let owner = Owner { pod: &PodLabels::default(), is_merged: true };
    for terms in [pod_affinity, pod_anti_affinity] {
        terms.take_if(|terms| PodTerms::parse(Some(terms), owner).is_err());
    }
    if TopologySpread::parse_all(&spec.topology_spread_constraints, owner).is_err() {
        spec.topology_spread_constraints.clear();
    }
    if HostPort::parse_all(spec).is_err() {
        spec.containers.iter_mut().chain(&mut spec.init_containers).for_each(|container| container.ports.clear());
    }
    if Requests::parse(spec).is_err() {
        spec.resources = None;
    }
    spec.volumes.clear();
    pod
}
