//! Which workloads lose a target, read from the changes to their decisions.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Fleet;
use crate::{
    model::{Time, WorkloadKey},
    proto::{
        self as pb,
        cause::Type,
        change::removal::Reason,
        decision::{Hold, Phase, State},
        stored::{Assignment, Delta, TargetDelta},
    },
};

#[derive(Debug, Clone, Default)]
pub struct Losses {
    /// When each target was lost, or began to leave, or to wait for pacing.
    targets: BTreeMap<(WorkloadKey, String), Time>,
    /// When each workload was left with no target.
    emptied: BTreeMap<WorkloadKey, Time>,
    /// The workloads that lost a target when their paced turn came.
    in_turn: BTreeSet<WorkloadKey>,
    /// The workloads that got a deadline, or an earlier one.
    with_deadline: BTreeSet<WorkloadKey>,
}

#[derive(Debug, Default)]
pub struct Disruption {
    pub moved: BTreeSet<WorkloadKey>,
    pub emptied: BTreeSet<WorkloadKey>,
}

impl Losses {
    pub fn add(&mut self, delta: &Delta, time: Time) {
        // Nobody named a pruned workload, so its end counts as its being left with no target.
        if delta.after.is_none()
            && !delta.targets.is_empty()
            && delta.cause.iter().any(|it| it.r#type() == Type::Pruned)
        {
            self.emptied.entry(delta.key()).or_insert(time);
        }
        let (Some(before), Some(after)) = (&delta.before, &delta.after) else { return };
        let key = delta.key();
        if let Some(eviction) = after.eviction.as_ref().filter(|_| before.eviction.is_none()) {
            self.targets.entry((key.clone(), eviction.target.clone())).or_insert(time);
        }
        let is_failback = |name: &str| after.moves.iter().any(|it| it.from == name && it.reason() == Reason::Failback);
        let mut has_removal = false;
        for target @ TargetDelta { name, before, after, .. } in &delta.targets {
            // A cluster that is joining is not yet the placement's to lose.
            let Some(before) = before.filter(|before| before.phase() != Phase::Joining) else { continue };
            let is_lost = match after {
                None if matches!(target.reason(), Reason::Failback | Reason::WorkloadEnded | Reason::Observed) => false,
                None => {
                    has_removal = true;
                    if before.held() == Hold::Paced && target.reason() == Reason::Taint {
                        self.in_turn.insert(key.clone());
                    }
                    true
                }
                Some(after) => is_going(after) && !is_failback(name),
            };
            if is_lost && !is_going(&before) {
                self.targets.entry((key.clone(), name.clone())).or_insert(time);
            } else if after.is_some_and(|after| has_earlier_deadline(&after, &before)) {
                self.with_deadline.insert(key.clone());
            }
        }
        if after.state() != State::Placed && has_removal {
            self.emptied.entry(key).or_insert(time);
        } else if after.state() == State::Placed && self.emptied.get(&key) == Some(&time) {
            self.emptied.remove(&key);
        }
    }

    /// For a write that was not measured beforehand. A deadline that it set counts as a loss unless approval would hold
    /// it, but whether a replacement will be found then is not known.
    pub fn so_far(&self, fleet: &Fleet) -> Disruption {
        let Disruption { mut moved, emptied } = self.beyond(&Self::default());
        let needs_approval = |key: &WorkloadKey| fleet.placement(key).is_some_and(|it| it.failover.needs_approval);
        moved.extend(self.with_deadline.iter().filter(|key| !needs_approval(key)).cloned());
        Disruption { moved, emptied }
    }

    /// For a write that changes the pace. It is to blame for the turns that it is seen to bring forward, which a
    /// simulation shows when the limit is lifted, and not when it is only raised.
    pub fn count_earlier_turns(&mut self) {
        self.in_turn.clear();
    }

    /// The losses that would not happen `anyway`, or not as soon. A write that calls off one paced eviction brings the
    /// turns of all behind it forward, which is no fault of that write.
    pub fn beyond(&self, anyway: &Self) -> Disruption {
        let lost =
            self.targets.iter().filter(|(target, time)| anyway.targets.get(*target).is_none_or(|other| other > *time));
        let lost: BTreeSet<_> = lost.map(|((key, _), _)| key.clone()).collect();
        let is_only_its_turn = |key| self.in_turn.contains(key) && !lost.contains(key);
        let emptied = self.emptied.iter().filter(|(key, time)| {
            anyway.emptied.get(*key).is_none_or(|other| other > *time && !is_only_its_turn(*key))
        });
        let emptied: BTreeSet<_> = emptied.map(|(key, _)| key.clone()).collect();
        Disruption { moved: &lost | &emptied, emptied }
    }
}

fn is_going(assignment: &Assignment) -> bool {
    assignment.held() == Hold::Paced || assignment.phase() == Phase::Leaving
}

fn has_earlier_deadline(after: &Assignment, before: &Assignment) -> bool {
    let is_eviction = after.held() == Hold::Unspecified && after.phase() == Phase::Unspecified;
    is_eviction && after.expires_at.is_some_and(|new| before.expires_at.is_none_or(|old| new < old))
}

impl Disruption {
    pub fn to_message(&self) -> pb::Disruption {
        pb::Disruption { moved: self.moved.len() as u32, emptied: self.emptied.len() as u32 }
    }
}
