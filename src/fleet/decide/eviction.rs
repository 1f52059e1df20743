//! Whether a workload may stay on a tainted target, and until when.

use std::collections::BTreeSet;

use super::requirements_as_placed;
use crate::{
    fleet::{Fleet, state::Term},
    model::{Name, Severity, Target, TargetKind, Time, Toleration, WorkloadKey},
    proto::{decision::Hold, stored::Assignment},
    schedule::{TaintDeadline, notices},
};

pub enum Fate<'a> {
    Stays(Assignment),
    /// It goes, unless it is held for want of a replacement or of a turn.
    Due(TaintDeadline<'a>),
}

impl<'a> Fate<'a> {
    pub fn of(fleet: &Fleet, target: &'a Target, tolerations: &[Toleration], now: Time) -> Self {
        let is_braked = |notice: &TaintDeadline<'_>| {
            notice.taint.is_for_silence() && notice.is_due(now) && fleet.is_braked(target.kind)
        };
        let evicting = || notices(target, Severity::Evicts, tolerations);
        match evicting().filter(|notice| !is_braked(notice)).min_by_key(|notice| notice.deadline) {
            Some(notice) if notice.is_due(now) => Self::Due(notice),
            notice => {
                let held = if evicting().any(|notice| is_braked(&notice)) { Hold::Brake } else { Hold::Unspecified };
                Self::Stays(assignment(notice, held))
            }
        }
    }

    /// The terms on which it stays if it is not evicted yet, whatever is due.
    pub fn as_it_stands(&self) -> Assignment {
        match self {
            Self::Stays(assignment) => *assignment,
            Self::Due(notice) => assignment(Some(*notice), Hold::Unspecified),
        }
    }
}

pub fn assignment(notice: Option<TaintDeadline<'_>>, held: Hold) -> Assignment {
    Assignment { expires_at: notice.map(|notice| notice.deadline.micros()), held: held.into(), group_index: 0 }
}

/// The taint behind a deadline.
pub fn first_notice<'a>(target: &'a Target, tolerations: &[Toleration], deadline: Time) -> Option<TaintDeadline<'a>> {
    notices(target, Severity::Evicts, tolerations).find(|notice| notice.deadline == deadline)
}

/// The oldest deadline that has come for a workload, on its node or on one of these clusters.
pub fn overdue_since(fleet: &Fleet, workload: &WorkloadKey, clusters: &BTreeSet<Name>, now: Time) -> Option<Time> {
    let (object, decision) = (&fleet.workload(workload)?.object, fleet.decision(workload)?);
    let due = |kind, name: &Name, tolerations: &[Toleration]| match Fate::of(
        fleet,
        fleet.targets(kind).get(name)?,
        tolerations,
        now,
    ) {
        Fate::Due(notice) => Some(notice.deadline),
        Fate::Stays(_) => None,
    };
    if let Some(pod) = object.pod() {
        let requirements = requirements_as_placed(&pod.requirements, decision.summary.reservation.as_ref());
        return due(TargetKind::Node, decision.node()?, &requirements.tolerations);
    }
    let tolerations = &object.placement()?.tolerations;
    let own = clusters.iter().filter(|name| decision.targets.contains_key(*name));
    own.filter_map(|name| due(TargetKind::Cluster, name, tolerations)).min()
}

/// How many of a workload's due evictions may take place now. `oldest` is the first of them.
pub fn turns(fleet: &Fleet, workload: &WorkloadKey, oldest: (&Target, &TaintDeadline<'_>), now: Time) -> usize {
    if fleet.settings().eviction_interval.is_none() {
        return usize::MAX;
    }
    let own = Term { deadline: oldest.1.deadline, workload: workload.clone(), target: oldest.0.name.clone() };
    usize::from(fleet.next_turn() <= now && fleet.clocks.paced.get_min().is_none_or(|first| own <= *first))
}

impl Hold {
    /// Why a target is kept, to follow "held".
    pub(crate) fn why(self) -> &'static str {
        match self {
            Self::Unspecified => "",
            Self::Brake => "by the brake, as too many targets are silent",
            Self::NoReplacement => "until another cluster can take its place",
            Self::Paced => "until its turn to be evicted",
        }
    }
}
