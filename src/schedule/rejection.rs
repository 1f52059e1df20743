//! Why a workload cannot use a target, and what would change that.

use std::{fmt, sync::Arc};

use super::TaintDeadline;
use crate::{
    model::{
        Affinity, Amount, HostPort, Name, PODS, PodTerm, Quantity, Requirement, Taint, TopologySpread, WorkloadKey,
    },
    proto::{self as pb, rejection::Rule},
    text::one_line,
};

#[derive(Debug)]
pub enum Rejection<'a> {
    OutsideSets,
    Deleting,
    Unschedulable,
    /// A requirement on a label, a claim or a name, and the value that the target has.
    Unmet {
        rule: Rule,
        requirement: &'a Requirement,
        found: Option<&'a str>,
    },
    /// A node affinity whose every term is empty.
    EmptyAffinity,
    Cel {
        source: &'a str,
        error: Option<Arc<str>>,
    },
    NoTopologyKey(&'a Name),
    Affinity(&'a Affinity),
    /// The placement that it is to be with has no cluster.
    NoLeader(&'a Affinity),
    Tainted(TaintDeadline<'a>),
    Silent,
    Lacks {
        resource: Name,
        requested: Amount,
        short_by: Amount,
    },
    PortTaken {
        port: &'a HostPort,
        by: Neighbour<'a>,
    },
    Volume {
        claim: &'a Name,
        fault: VolumeFault<'a>,
    },
    /// With the counts of the node's domain and of the emptiest, unless the node lacks the key.
    Skewed {
        spread: &'a TopologySpread,
        counts: Option<(Amount, Amount)>,
    },
    NoPartner(&'a PodTerm),
    Repelled {
        key: Name,
        pod: Neighbour<'a>,
        by: Repulsion,
    },
}

/// Whose anti-affinity it is.
#[derive(Debug, Clone, Copy)]
pub enum Repulsion {
    Own,
    Theirs,
}

#[derive(Debug)]
pub enum VolumeFault<'a> {
    Missing,
    Terminating,
    Unbound,
    NoProvisioner,
    NoVolume(&'a Name),
    OutOfReach(&'a Name),
    OutsideTopologies,
    /// The node that was selected for the claim.
    MadeFor(&'a Name),
}

impl VolumeFault<'_> {
    /// What is so of the claim, and what would mend it.
    fn words(&self) -> (String, &'static str) {
        match self {
            Self::Missing => ("does not exist".into(), "create it"),
            Self::Terminating => ("is being deleted".into(), "make it again"),
            Self::Unbound => (
                "is not bound".into(),
                "apply it with its volumeName and the annotation pv.kubernetes.io/bind-completed, or give it a class \
                 that waits for its first consumer",
            ),
            Self::NoProvisioner => {
                ("needs an existing volume, which Berth does not choose".into(), "bind it to a volume by volumeName")
            }
            Self::NoVolume(volume) => {
                (format!("is bound to volume {}, which does not exist", one_line(volume)), "apply that volume")
            }
            Self::OutOfReach(volume) => (
                format!("is bound to volume {volume}, which the node cannot reach"),
                "use a node that its volume allows",
            ),
            Self::OutsideTopologies => {
                ("has a class whose allowedTopologies leave the node out".into(), "use a node that its class allows")
            }
            Self::MadeFor(node) => (format!("has {} as its selected node", one_line(node)), "use that node"),
        }
    }
}

/// The pod that is in the way.
#[derive(Debug, Clone, Copy)]
pub enum Neighbour<'a> {
    Named(&'a WorkloadKey),
    /// It is in a namespace that the reader may not see.
    Hidden,
    /// It belongs to the workload itself.
    Own,
}

impl fmt::Display for Neighbour<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(key) => write!(f, "pod {key}"),
            Self::Hidden => f.write_str("a pod of another namespace"),
            Self::Own => f.write_str("another of its own pods"),
        }
    }
}

impl Rejection<'_> {
    pub fn rule(&self) -> Rule {
        match self {
            Self::OutsideSets => Rule::ClusterSet,
            Self::Deleting => Rule::Deleting,
            Self::Unschedulable => Rule::Unschedulable,
            Self::Unmet { rule, .. } => *rule,
            Self::EmptyAffinity => Rule::NodeAffinity,
            Self::Cel { .. } => Rule::CelSelector,
            Self::NoTopologyKey(_) => Rule::TopologyKey,
            Self::Affinity(_) | Self::NoLeader(_) => Rule::PlacementAffinity,
            Self::Tainted(deadline) if deadline.tolerated => Rule::TolerationExpired,
            Self::Tainted(_) => Rule::UntoleratedTaint,
            Self::Silent => Rule::Silent,
            Self::Lacks { .. } => Rule::InsufficientResource,
            Self::PortTaken { .. } => Rule::HostPort,
            Self::Volume { .. } => Rule::Volume,
            Self::Skewed { .. } => Rule::TopologySpread,
            Self::NoPartner(_) => Rule::PodAffinity,
            Self::Repelled { .. } => Rule::PodAntiAffinity,
        }
    }

    /// The smallest change that removes this reason.
    pub fn remedy(&self) -> String {
        match self {
            Self::OutsideSets => {
                "bind the namespace to a set that exists and holds it, and list that set in clusterSets if any are"
                    .into()
            }
            Self::Deleting => "apply it without a deletionTimestamp".into(),
            Self::Unschedulable => "apply it without spec.unschedulable".into(),
            Self::Unmet { requirement, .. } => format!("make it meet {requirement}, or drop that from the workload"),
            Self::EmptyAffinity => "give the node affinity a term that is not empty".into(),
            Self::Cel { source, .. } => format!("make it pass {}, or drop that expression", one_line(source)),
            Self::NoTopologyKey(key) => format!("give it a value for {key}, or let that constraint ScheduleAnyway"),
            Self::Affinity(Affinity { leader, .. }) => format!("move placement {leader}, or drop the affinity to it"),
            Self::NoLeader(Affinity { leader, .. }) => {
                format!("give placement {leader} a cluster, or drop the affinity to it")
            }
            // Removing the taint of silence would not help, as it comes back until the target is heard.
            Self::Tainted(TaintDeadline { taint, tolerated, .. }) if taint.is_for_silence() => match tolerated {
                true => format!("have it send a heartbeat, or drop the tolerationSeconds for {}", taint.key),
                false => format!("have it send a heartbeat, or add the toleration {}", toleration_for(taint)),
            },
            Self::Tainted(TaintDeadline { taint, tolerated: true, .. }) => {
                format!("raise or drop the tolerationSeconds for {}, or remove the taint", taint.key)
            }
            Self::Tainted(TaintDeadline { taint, .. }) => {
                format!("add the toleration {}, or remove the taint", toleration_for(taint))
            }
            Self::Silent => "have it send a heartbeat".into(),
            Self::Lacks { resource, short_by, .. } if resource == PODS => {
                format!("free a place on it, or raise status.allocatable.pods by {short_by}")
            }
            Self::Lacks { resource, short_by, .. } => {
                format!("free {} {resource} on it, or ask for that much less", Quantity::of(resource, *short_by))
            }
            Self::PortTaken { port, by } => format!("move {by}, or use another host port than {port}"),
            Self::Volume { claim, fault } => format!("for claim {}, {}", one_line(claim), fault.words().1),
            Self::Skewed { spread, counts: None } => {
                format!("give it a value for {}, or let that constraint ScheduleAnyway", one_line(&spread.key))
            }
            Self::Skewed { spread, counts: Some((count, least)) } => format!(
                "raise maxSkew for {} to {}, or make room in the emptiest domain",
                spread.key,
                count - least + Amount::from(spread.counts_owner)
            ),
            Self::NoPartner(term) => {
                format!("give it a {} in which there is {term}, or make that affinity preferred", term.topology_key)
            }
            Self::Repelled { pod, .. } => format!("move {pod}, or make that anti-affinity preferred"),
        }
    }

    /// The reason without the values of one target, so that it is true of all that fail in the same way.
    pub(super) fn in_general(&self) -> String {
        match self {
            Self::Unmet { requirement, .. } => format!("needs {requirement}"),
            Self::Cel { source, .. } => format!("fails {}", one_line(source)),
            Self::Tainted(TaintDeadline { taint, tolerated: true, .. }) => format!("the toleration of {taint} ran out"),
            Self::Lacks { resource, .. } => format!("needs more {resource}"),
            Self::PortTaken { .. } => "a host port is taken".into(),
            Self::Skewed { .. } => "breaks a topology spread constraint".into(),
            Self::NoPartner(_) | Self::Repelled { .. } => "breaks a pod affinity or anti-affinity".into(),
            Self::OutsideSets
            | Self::Volume { .. }
            | Self::Deleting
            | Self::Unschedulable
            | Self::EmptyAffinity
            | Self::NoTopologyKey(_)
            | Self::Affinity(_)
            | Self::NoLeader(_)
            | Self::Tainted(_)
            | Self::Silent => self.to_string(),
        }
    }

    pub fn to_message(&self) -> pb::Rejection {
        let mut message = pb::Rejection { rule: self.rule().into(), message: self.to_string(), ..Default::default() };
        if let Self::Tainted(deadline) = self {
            message.taint = Some(deadline.taint.to_message());
        }
        if let Self::Lacks { resource, short_by, .. } = self {
            message.resource = resource.to_string();
            message.short_by = Quantity::of(resource, *short_by).to_string();
        }
        message
    }
}

impl fmt::Display for Rejection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutsideSets => f.write_str("is in no cluster set that the placement may use"),
            Self::Deleting => f.write_str("is being deleted"),
            Self::Unschedulable => f.write_str("is unschedulable"),
            Self::Unmet { rule, requirement, found } => {
                let what = if *rule == Rule::ClaimSelector { "claim" } else { "label" };
                match found {
                    Some(value) => write!(f, "needs {requirement} but has {}={}", requirement.key, one_line(value)),
                    None => write!(f, "needs {requirement} but has no such {what}"),
                }
            }
            Self::EmptyAffinity => f.write_str("cannot match a node affinity whose terms are empty"),
            Self::Cel { source, error: None } => write!(f, "fails {}", one_line(source)),
            Self::Cel { source, error: Some(error) } => write!(f, "fails {}: {}", one_line(source), one_line(error)),
            Self::NoTopologyKey(key) => write!(f, "has no {key} to spread by"),
            Self::Tainted(TaintDeadline { taint, tolerated: false, .. }) => write!(f, "taint {taint} is not tolerated"),
            Self::Tainted(TaintDeadline { taint, at, .. }) => {
                write!(f, "the toleration of {taint} ran out at {at}")
            }
            Self::Affinity(Affinity { leader, is_apart, topology_key }) => match (is_apart, topology_key) {
                (true, Some(key)) => write!(f, "shares its {key} with placement {leader}"),
                (true, None) => write!(f, "is a cluster of placement {leader}"),
                (false, Some(key)) => write!(f, "shares no {key} with placement {leader}"),
                (false, None) => write!(f, "is no cluster of placement {leader}"),
            },
            Self::NoLeader(Affinity { leader, .. }) => {
                write!(f, "cannot be with placement {leader}, which has no cluster")
            }
            Self::Silent => f.write_str("is silent, so it takes no new work"),
            Self::Lacks { resource, short_by, .. } => {
                write!(f, "needs {} more {resource}", Quantity::of(resource, *short_by))
            }
            Self::PortTaken { port, by } => write!(f, "host port {port} is taken by {by}"),
            Self::Volume { claim, fault } => write!(f, "claim {} {}", one_line(claim), fault.words().0),
            Self::Skewed { spread, counts: None } => write!(f, "has no {} to spread by", one_line(&spread.key)),
            Self::Skewed { spread: TopologySpread { key, max_skew, .. }, counts: Some((count, least)) } => {
                write!(
                    f,
                    "its {key} has {count} of the pods to spread and the emptiest has {least}, and maxSkew is {max_skew}"
                )
            }
            Self::NoPartner(term) => write!(f, "shares no {} with {term}", term.topology_key),
            Self::Repelled { key, pod, by: Repulsion::Own } => {
                write!(f, "shares its {key} with {pod}, which the pod must keep away from")
            }
            Self::Repelled { key, pod, by: Repulsion::Theirs } => {
                write!(f, "shares its {key} with {pod}, whose anti-affinity keeps the pod away")
            }
        }
    }
}

fn toleration_for(Taint { key, value, effect, .. }: &Taint) -> String {
    let test = if value.is_empty() { "operator: Exists".into() } else { format!("operator: Equal, value: {value:?}") };
    format!("{{key: {key}, {test}, effect: {}}}", effect.as_str_name())
}
