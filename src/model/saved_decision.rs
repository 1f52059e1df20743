//! Where a workload runs, as a dump or a bridge states it.

use std::collections::BTreeMap;

use super::{
    Decision, Name, Refusal, Time, Within, check_subdomain, limits,
    pod_requirements::optional_name,
    refusal::{each, known},
};
use crate::proto::{
    self as pb,
    decision::Phase,
    saved_decision::{Lost, Target},
    stored::{Assignment, LostCluster},
};

#[derive(Debug)]
pub struct SavedDecision {
    /// Only a target that is leaving has a deadline here. Taints give the others theirs.
    pub targets: BTreeMap<Name, Assignment>,
    pub admission: Option<pb::Admission>,
    pub lost: Vec<LostCluster>,
}

impl SavedDecision {
    pub(super) fn parse(message: &pb::SavedDecision) -> Result<Self, Refusal> {
        let pb::SavedDecision { metadata: _, targets, admission, lost } = message;
        if let Some(pb::Admission { cluster_queue, flavors }) = admission {
            check_subdomain(cluster_queue).within("admission.clusterQueue")?;
            Refusal::past_limit(flavors.len(), limits::RESOURCES).within("admission.flavors")?;
            flavors.values().try_for_each(|flavor| check_subdomain(flavor)).within("admission.flavors")?;
        }
        Ok(Self {
            targets: each(targets, limits::OBJECTS_PER_WRITE, parse_target).within("targets")?.into_iter().collect(),
            admission: admission.clone(),
            lost: each(lost, limits::VALUES, parse_lost).within("lost")?,
        })
    }
}

fn parse_target(Target { name, phase, replicas, leaves_at }: &Target) -> Result<(Name, Assignment), Refusal> {
    check_subdomain(name).within("name")?;
    let phase: Phase = known(*phase).within("phase")?;
    let assignment = Assignment {
        phase: phase.into(),
        replicas: parse_replicas(*replicas)?,
        expires_at: Time::parse_optional(leaves_at.as_ref()).within("leavesAt")?.map(Time::micros),
        ..Assignment::default()
    };
    Ok((name.into(), assignment))
}

fn parse_lost(Lost { name, stand_in, replicas, fails_back, feasible_since }: &Lost) -> Result<LostCluster, Refusal> {
    check_subdomain(name).within("name")?;
    optional_name(stand_in).within("standIn")?;
    Ok(LostCluster {
        name: name.clone(),
        stand_in: stand_in.clone(),
        replicas: parse_replicas(*replicas)?,
        fails_back: *fails_back,
        feasible_since: Time::parse_optional(feasible_since.as_ref()).within("feasibleSince")?.map(Time::micros),
        ..LostCluster::default()
    })
}

fn parse_replicas(count: i32) -> Result<u32, Refusal> {
    let count = u32::try_from(count).ok().filter(|count| *count <= limits::REPLICAS);
    count.ok_or_else(|| Refusal::invalid(format!("must be from 0 to {}", limits::REPLICAS)).within("replicas"))
}

impl Decision {
    /// Without its metadata.
    pub fn to_saved(&self) -> pb::SavedDecision {
        let to_message = |micros| Time::from_micros(micros).to_message();
        let target = |(name, assignment): (&Name, &Assignment)| Target {
            name: name.to_string(),
            phase: assignment.phase,
            replicas: assignment.replicas.cast_signed(),
            leaves_at: assignment.expires_at.filter(|_| assignment.phase() == Phase::Leaving).map(to_message),
        };
        let lost = |lost: &LostCluster| Lost {
            name: lost.name.clone(),
            stand_in: lost.stand_in.clone(),
            replicas: lost.replicas.cast_signed(),
            fails_back: lost.fails_back,
            feasible_since: lost.feasible_since.map(to_message),
        };
        pb::SavedDecision {
            metadata: None,
            targets: self.targets.iter().map(target).collect(),
            admission: self.summary.admission(),
            lost: self.summary.lost.iter().map(lost).collect(),
        }
    }
}
