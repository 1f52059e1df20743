//! All that decides whether a pod fits, and what it prefers among the nodes that it fits.

use std::sync::Arc;

use super::{
    HostPort, Name, NodeSelectorTerm, PodLabels, PodTerm, Preference, Priority, Refusal, Requests, Selector,
    TargetKind, Toleration, TopologyRequest, TopologySpread, Within, affinity, check_subdomain, kueue, limits,
    pod_affinity::{Owner, PodTerms},
    refusal::{each, known},
};
use crate::proto::{self as pb, pod::PreemptionPolicy};

/// If one pod does not fit, no pod with equal requirements does, unless a running pod's anti-affinity kept it out.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodRequirements {
    pub requests: Requests,
    pub node_selector: Selector,
    /// A node must match one, if there are any.
    pub terms: Vec<NodeSelectorTerm>,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Box<[HostPort]>,
    pub claims: Box<[Name]>,
    /// A claim that Berth lacks keeps it off every node.
    pub waits_for_claims: bool,
    pub affinity: Box<[Arc<PodTerm>]>,
    pub anti_affinity: Box<[Arc<PodTerm>]>,
    /// The `DoNotSchedule` constraints.
    pub spreads: Box<[TopologySpread]>,
    /// Empty unless it has claims, terms or constraints, so that like pods of many namespaces are tried as one.
    pub namespace: Name,
    pub priority: Priority,
    /// How many pods it stands for, which is one unless it is a Job.
    pub count: u32,
    pub group: Option<Name>,
    pub topology: Option<Box<TopologyRequest>>,
}

#[derive(Debug, Default)]
pub struct PodPreferences {
    pub nodes: Box<[Preference]>,
    /// With their weights, which are negative for anti-affinity.
    pub pods: Box<[(i32, Arc<PodTerm>)]>,
    pub spreads: Box<[TopologySpread]>,
    /// They are kube-scheduler's defaults, by which a node that lacks one of their keys is still scored.
    pub has_default_spreads: bool,
    /// One for each container, with its tag.
    pub images: Box<[Name]>,
}

pub(super) fn parse(spec: &pb::pod::Spec, owner: Owner<'_>) -> Result<(PodRequirements, PodPreferences), Refusal> {
    let pb::pod::Spec {
        containers,
        init_containers,
        overhead: _,
        resources: _,
        host_network: _,
        runtime_class_name: _,
        node_name: _,
        scheduling_gates: _,
        node_selector,
        affinity,
        tolerations,
        priority_class_name,
        priority,
        preemption_policy,
        topology_spread_constraints,
        volumes,
    } = spec;
    let absent = pb::Affinity::default();
    let pb::Affinity { node_affinity, pod_affinity, pod_anti_affinity } = affinity.as_ref().unwrap_or(&absent);
    let (terms, nodes) =
        node_affinity.as_ref().map(affinity::parse).transpose().within("affinity.nodeAffinity")?.unwrap_or_default();
    let near = PodTerms::parse(pod_affinity.as_ref(), owner).within("affinity.podAffinity")?;
    let apart = PodTerms::parse(pod_anti_affinity.as_ref(), owner).within("affinity.podAntiAffinity")?;
    let spreads = TopologySpread::parse_all(topology_spread_constraints, owner).within("topologySpreadConstraints")?;
    let (hard, soft): (Vec<_>, Vec<_>) = spreads.into_iter().partition(|spread| spread.is_hard);
    let claims = each(volumes, limits::VOLUMES, parse_claim).within("volumes")?;
    let policy: PreemptionPolicy = known(*preemption_policy).within("preemptionPolicy")?;

    let mut requirements = PodRequirements {
        requests: Requests::parse(spec)?,
        node_selector: Selector::of_labels(node_selector).within("nodeSelector")?,
        terms,
        tolerations: Toleration::parse_all(tolerations, TargetKind::Node).within("tolerations")?,
        host_ports: HostPort::parse_all(spec)?.into(),
        claims: claims.into_iter().flatten().collect(),
        waits_for_claims: false,
        affinity: near.required.into(),
        anti_affinity: apart.required.into(),
        spreads: hard.into(),
        namespace: Name::default(),
        priority: Priority {
            class: optional_name(priority_class_name).within("priorityClassName")?,
            value: *priority,
            never_preempts: policy == PreemptionPolicy::Never,
            preempts_by_default: false,
            workload_class: owner.pod.labels.get(kueue::PRIORITY_CLASS).cloned(),
        },
        count: 1,
        group: None,
        topology: None,
    };
    if requirements.reads_other_pods() || !requirements.claims.is_empty() {
        requirements.namespace = owner.pod.namespace.clone();
    }
    let preferences = PodPreferences {
        nodes: nodes.into(),
        pods: near.preferred.into_iter().chain(apart.preferred.into_iter().map(|(weight, it)| (-weight, it))).collect(),
        spreads: soft.into(),
        has_default_spreads: false,
        images: containers.iter().chain(init_containers).map(|container| with_tag(&container.image)).collect(),
    };
    Ok((requirements, preferences))
}

impl PodRequirements {
    /// Whether pods on other nodes can make a node fit, or cease to.
    pub fn reads_other_pods(&self) -> bool {
        !(self.affinity.is_empty() && self.anti_affinity.is_empty() && self.spreads.is_empty())
    }

    /// Whether such a pod's coming or going might matter to one of its terms or constraints.
    pub fn may_read(&self, pod: &PodLabels) -> bool {
        let selects = |term: &Arc<PodTerm>| term.selector.as_ref().is_some_and(|it| it.matches(&pod.labels));
        self.affinity.iter().chain(&self.anti_affinity).any(selects)
            || (self.namespace == pod.namespace && self.spreads.iter().any(|spread| spread.counts(&pod.labels)))
    }
}

pub(super) fn optional_name(text: &str) -> Result<Option<Name>, Refusal> {
    (!text.is_empty()).then(|| check_subdomain(text).map(|()| Name::from(text))).transpose()
}

fn parse_claim(pb::Volume { name: _, persistent_volume_claim }: &pb::Volume) -> Result<Option<Name>, Refusal> {
    let name = |claim: &pb::volume::Claim| match claim.claim_name.as_str() {
        "" => Err(Refusal::required().within("persistentVolumeClaim.claimName")),
        name => super::check_text(name).map(|()| name.into()).within("persistentVolumeClaim.claimName"),
    };
    persistent_volume_claim.as_ref().map(name).transpose()
}

/// Nodes list an image with its tag or digest. A colon before the last slash is that of a registry's port.
fn with_tag(image: &str) -> Name {
    if image.rfind(':') > image.rfind('/') { image.into() } else { smol_str::format_smolstr!("{image}:latest") }
}
