//! The eviction gate: whether a workload may stay on a tainted target, and until when.
//!
//! Every eviction by a taint, of a placement or of a pod, passes [`EvictionGate::review`], which lets it through or
//! holds it. No other code reads the brake or the pace in order to decide.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    fleet::{
        as_placed::requirements_as_placed,
        state::{Fleet, PendingEviction},
    },
    model::{Name, Severity, Taint, Target, TargetKind, Time, Toleration, WorkloadKey},
    proto::{decision::Hold, stored::Assignment},
    schedule::{Slot, TaintDeadline, deadlines},
};

pub struct EvictionGate<'a> {
    pub fleet: &'a Fleet,
    pub workload: &'a WorkloadKey,
    pub tolerations: &'a [Toleration],
    pub now: Time,
}

enum EvictionStatus<'t> {
    /// No deadline has come, or the brake holds the one that has.
    Stays(Assignment),
    Due(TaintDeadline<'t>),
}

/// What becomes of the targets that were put to the gate.
#[derive(Default)]
pub struct Review<'t> {
    pub kept: BTreeMap<Slot, Assignment>,
    /// Oldest deadline first.
    pub evicted: Vec<(&'t Target, TaintDeadline<'t>)>,
}

impl Review<'_> {
    pub fn first_eviction(&self) -> Option<(Name, Taint)> {
        self.evicted.first().map(|(target, deadline)| (target.name.clone(), deadline.taint.clone()))
    }
}

impl EvictionGate<'_> {
    /// Applies the holds in their order of precedence:
    ///
    /// 1. The brake keeps a target whose only due taint is that of silence.
    /// 2. `lacking_replacement` is told which targets stay so far, and says how many more the workload cannot replace.
    ///    That many are kept, the latest deadlines first.
    /// 3. Under pacing at most one of the rest goes: the oldest, if the fleet may evict now and holds no older eviction.
    pub fn review<'t>(
        &self,
        targets: impl IntoIterator<Item = (Slot, &'t Target)>,
        lacking_replacement: impl FnOnce(&BTreeMap<Slot, Assignment>) -> usize,
    ) -> Review<'t> {
        let mut kept = BTreeMap::new();
        let mut due = Vec::new();
        for (slot, target) in targets {
            match self.status(target) {
                EvictionStatus::Stays(assignment) => drop(kept.insert(slot, assignment)),
                EvictionStatus::Due(deadline) => due.push((slot, target, deadline)),
            }
        }
        if due.is_empty() {
            return Review { kept, evicted: vec![] };
        }
        due.sort_by_key(|(.., deadline)| deadline.at);

        let irreplaceable = due.split_off(due.len().saturating_sub(lacking_replacement(&kept)));
        let allowed = due.first().map_or(0, |(_, target, deadline)| self.allowed_by_pacing(target, deadline.at));
        let paced = due.split_off(allowed.min(due.len()));
        for (hold, targets) in [(Hold::NoReplacement, irreplaceable), (Hold::Paced, paced)] {
            kept.extend(targets.into_iter().map(|(slot, _, deadline)| (slot, assignment(Some(deadline), hold))));
        }
        Review { kept, evicted: due.into_iter().map(|(_, target, deadline)| (target, deadline)).collect() }
    }

    /// The assignment of a target that the workload gets or keeps. Its deadline may already have come.
    pub fn assignment(&self, target: &Target) -> Assignment {
        match self.status(target) {
            EvictionStatus::Stays(assignment) => assignment,
            EvictionStatus::Due(deadline) => assignment(Some(deadline), Hold::Unspecified),
        }
    }

    fn status<'t>(&self, target: &'t Target) -> EvictionStatus<'t> {
        let is_braked = |deadline: &TaintDeadline<'_>| {
            deadline.taint.is_for_silence() && deadline.is_due(self.now) && self.fleet.is_braked(target.kind)
        };
        let evicting = || deadlines(target, Severity::Evicts, self.tolerations);
        match evicting().filter(|deadline| !is_braked(deadline)).min_by_key(|deadline| deadline.at) {
            Some(deadline) if deadline.is_due(self.now) => EvictionStatus::Due(deadline),
            next if evicting().any(|deadline| is_braked(&deadline)) => {
                EvictionStatus::Stays(assignment(next, Hold::Brake))
            }
            next => EvictionStatus::Stays(assignment(next, Hold::Unspecified)),
        }
    }

    /// How many of the workload's due evictions may take place now, given the oldest of them.
    fn allowed_by_pacing(&self, target: &Target, deadline: Time) -> usize {
        if self.fleet.settings().eviction_interval.is_none() {
            return usize::MAX;
        }
        let own = PendingEviction { deadline, workload: self.workload.clone(), target: target.name.clone() };
        let is_first = self.fleet.deadlines().paced.get_min().is_none_or(|first| own <= *first);
        usize::from(is_first && self.fleet.next_paced_eviction() <= self.now)
    }
}

fn assignment(deadline: Option<TaintDeadline<'_>>, held: Hold) -> Assignment {
    Assignment { expires_at: deadline.map(|deadline| deadline.at.micros()), held: held.into(), group_index: 0 }
}

/// The taint behind a stored deadline.
pub fn deadline_at<'a>(target: &'a Target, tolerations: &[Toleration], at: Time) -> Option<TaintDeadline<'a>> {
    deadlines(target, Severity::Evicts, tolerations).find(|deadline| deadline.at == at)
}

/// The oldest deadline that has come for a workload, on its node or on one of these clusters.
pub fn overdue_since(fleet: &Fleet, workload: &WorkloadKey, clusters: &BTreeSet<Name>, now: Time) -> Option<Time> {
    let object = &fleet.workload(workload)?.object;
    let decision = fleet.decision(workload)?;
    let due = |kind, name: &Name, tolerations: &[Toleration]| {
        let gate = EvictionGate { fleet, workload, tolerations, now };
        match gate.status(fleet.targets(kind).get(name)?) {
            EvictionStatus::Due(deadline) => Some(deadline.at),
            EvictionStatus::Stays(_) => None,
        }
    };
    if let Some(pod) = object.pod() {
        let requirements = requirements_as_placed(&pod.requirements, decision.summary.reservation.as_ref());
        return due(TargetKind::Node, decision.node()?, &requirements.tolerations);
    }
    let tolerations = &object.placement()?.tolerations;
    let own = clusters.iter().filter(|name| decision.targets.contains_key(*name));
    own.filter_map(|name| due(TargetKind::Cluster, name, tolerations)).min()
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
