//! The eviction gate: whether a workload may stay on a target that it must leave, and until when.
//!
//! Every removal that anything can delay passes the gate, which lets it through or holds it. The holds are, in order of
//! precedence: the brake, no replacement, approval, pacing and handover. The first two are only for taints, and pacing is
//! for taints, failbacks and rebalances. No other code reads them in order to decide.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    fleet::{
        as_placed::requirements_as_placed,
        state::{Fleet, PendingEviction},
    },
    model::{Failover, Name, Severity, Taint, Target, TargetKind, Time, Toleration, WorkloadKey},
    proto::{
        change::removal::Reason,
        decision::Hold,
        stored::{Assignment, Move, Task},
    },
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
    pub evicted: Vec<(Slot, &'t Target, TaintDeadline<'t>)>,
}

/// How far the gate lets a move go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Held(Hold),
    HandingOver,
    Done,
}

impl Review<'_> {
    pub fn first_eviction(&self) -> Option<(Name, Taint)> {
        self.evicted.first().map(|(_, target, deadline)| (target.name.clone(), deadline.taint.clone()))
    }
}

impl EvictionGate<'_> {
    /// For the tainted targets of a workload that has neither approval nor handover. Under pacing at most one goes: the
    /// oldest, if the fleet may evict now and holds no older eviction.
    pub fn review<'t>(
        &self,
        targets: impl IntoIterator<Item = (Slot, &'t Target)>,
        lacking_replacement: impl FnOnce(&BTreeMap<Slot, Assignment>) -> usize,
    ) -> Review<'t> {
        let mut review = self.review_unpaced(targets, lacking_replacement);
        let allowed =
            review.evicted.first().map_or(0, |(_, target, deadline)| self.allowed_by_pacing(&target.name, deadline.at));
        let paced = review.evicted.split_off(allowed.min(review.evicted.len()));
        review
            .kept
            .extend(paced.into_iter().map(|(slot, _, deadline)| (slot, assignment(Some(deadline), Hold::Paced))));
        review
    }

    /// The first two holds, which decide whether a tainted target is to be left at all:
    ///
    /// 1. The brake keeps a target whose only due taint is that of silence.
    /// 2. `lacking_replacement` is told which targets stay so far, and says how many more the workload cannot replace.
    ///    That many are kept, the latest deadlines first.
    pub fn review_unpaced<'t>(
        &self,
        targets: impl IntoIterator<Item = (Slot, &'t Target)>,
        lacking_replacement: impl FnOnce(&BTreeMap<Slot, Assignment>) -> usize,
    ) -> Review<'t> {
        let Review { mut kept, mut evicted } = Review::default();
        for (slot, target) in targets {
            match self.status(target) {
                EvictionStatus::Stays(assignment) => drop(kept.insert(slot, assignment)),
                EvictionStatus::Due(deadline) => evicted.push((slot, target, deadline)),
            }
        }
        if !evicted.is_empty() {
            evicted.sort_by_key(|(.., deadline)| deadline.at);
            let irreplaceable = evicted.split_off(evicted.len().saturating_sub(lacking_replacement(&kept)));
            kept.extend(
                irreplaceable.into_iter().map(|(slot, _, it)| (slot, assignment(Some(it), Hold::NoReplacement))),
            );
        }
        Review { kept, evicted }
    }

    /// The other three holds, which decide when a move takes place. A move that has passed one is not put to it again, so
    /// one that is handing over waits only for its replacement. Also says whether a move uses up the fleet's pace.
    pub fn review_moves(&self, failover: &Failover, task: &Task, moves: Vec<Move>) -> (Vec<(Move, Stage)>, bool) {
        let is_approved =
            |it: &Move| it.approved || task.approved.iter().any(|seen| seen.from == it.from && seen.to == it.to);
        let awaits_approval = |it: &Move| failover.needs_approval && it.ends_at.is_none() && !is_approved(it);
        let is_paced = |it: &Move| {
            matches!(it.reason(), Reason::Taint | Reason::Failback | Reason::Rebalance)
                && self.fleet.settings().eviction_interval.is_some()
                && it.ends_at.is_none()
                && !awaits_approval(it)
        };
        let oldest = moves.iter().filter(|it| is_paced(it)).min_by_key(|it| it.since);
        let has_turn = oldest.filter(|it| self.allowed_by_pacing(&it.from, Time::from_micros(it.since)) > 0);
        let has_turn = has_turn.map(|it| it.from.clone());

        let stage = |mut it: Move| {
            it.approved = is_approved(&it);
            let stage = if awaits_approval(&it) {
                Stage::Held(Hold::Approval)
            } else if is_paced(&it) && has_turn.as_ref() != Some(&it.from) {
                Stage::Held(Hold::Paced)
            } else {
                let longest = failover.handover.filter(|_| !it.to.is_empty() && !task.ready.contains(&it.to));
                it.ends_at = longest.map(|longest| it.ends_at.unwrap_or(self.now.plus(longest).micros()));
                if it.ends_at.is_some_and(|end| end > self.now.micros()) { Stage::HandingOver } else { Stage::Done }
            };
            (it, stage)
        };
        (moves.into_iter().map(stage).collect(), has_turn.is_some())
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
    fn allowed_by_pacing(&self, target: &str, deadline: Time) -> usize {
        if self.fleet.settings().eviction_interval.is_none() {
            return usize::MAX;
        }
        let own = PendingEviction { deadline, workload: self.workload.clone(), target: target.into() };
        let is_first = self.fleet.deadlines().paced.get_min().is_none_or(|first| own <= *first);
        usize::from(is_first && self.fleet.next_paced_eviction() <= self.now)
    }
}

fn assignment(deadline: Option<TaintDeadline<'_>>, held: Hold) -> Assignment {
    Assignment { expires_at: deadline.map(|deadline| deadline.at.micros()), held: held.into(), ..Assignment::default() }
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
        return decision.targets.keys().filter_map(|node| due(TargetKind::Node, node, &requirements.tolerations)).min();
    }
    let tolerations = &object.placement()?.tolerations;
    let own = clusters.iter().filter(|name| decision.targets.contains_key(name));
    own.filter_map(|name| due(TargetKind::Cluster, name, tolerations)).min()
}

impl Hold {
    /// Why a target is kept, to follow "held".
    pub(crate) fn why(self) -> &'static str {
        match self {
            Self::Unspecified => "",
            Self::Brake => "by the brake, as too many targets are silent",
            Self::NoReplacement => "until another cluster can take its place",
            Self::Approval => "until its move is approved",
            Self::Paced => "until its turn to be evicted",
        }
    }
}
