//! Until when a workload may stay on a target, and the guards that keep it there longer.

use std::collections::BTreeSet;

use super::{
    Reference,
    taints::{Source, Tolerations},
};
use crate::fleet::tests::properties::steps::{Effect, Key, Name, SECOND, TargetKind, Tick};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stay {
    pub expires: Option<Tick>,
    pub held: Option<Hold>,
    pub handover: Option<Handover>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Handover {
    Joining,
    Leaving,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hold {
    Brake,
    NoReplacement,
    Approval,
    Paced,
}

impl Stay {
    pub(super) fn until(tick: Tick) -> Self {
        Self { expires: Some(tick), ..Self::default() }
    }

    pub(super) fn is_over(self, now: Tick) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    pub(super) fn held_by(self, hold: Hold) -> Self {
        Self { held: Some(hold), ..self }
    }
}

impl Reference {
    /// A stay ends at the earliest deadline of the target's evicting taints. While the brake is on, a deadline of
    /// silence that has come does not count, and the target is held.
    pub(super) fn stay_on(&self, target: Name, tolerations: &Tolerations) -> Stay {
        let kind = tolerations.0;
        let taints = self.targets.get(&(kind, target)).into_iter().flat_map(|target| &target.taints);
        let mut stay = Stay::default();
        for taint in taints.filter(|taint| taint.effect == Effect::Evicts) {
            let Some(deadline) = tolerations.deadline(taint) else { continue };
            if taint.source == Source::Silence && deadline <= self.now && self.brakes.contains_key(&kind) {
                stay.held = Some(Hold::Brake);
            } else {
                stay.expires = Some(stay.expires.map_or(deadline, |earlier| earlier.min(deadline)));
            }
        }
        if stay.is_over(self.now) { Stay { held: None, ..stay } } else { stay }
    }

    /// The oldest deadline that has come for a workload.
    pub(super) fn overdue_since(&self, workload: Key) -> Option<Tick> {
        let tolerations = match self.placements.get(&workload) {
            Some(placement) => Tolerations(TargetKind::Cluster, placement.spec.tolerations.clone()),
            None => self.pods[&workload].tolerations_with(self.reservations.get(&workload)),
        };
        let stays = self.targets_assigned_to(workload).map(|(target, _)| self.stay_on(target, &tolerations));
        stays.filter(|stay| stay.is_over(self.now)).filter_map(|stay| stay.expires).min()
    }

    /// A known fault: when a turn is free, the engine orders the workloads by their deadlines on the clusters that changed
    /// alone, and overlooks an older deadline on a cluster that has been kept past it.
    pub(super) fn orders_evictions_differently(&self, workloads: &[Key]) -> bool {
        let is_kept_past_deadline = |key: &Key| {
            let is_kept = |stay: Stay| {
                matches!(stay.held, Some(Hold::NoReplacement | Hold::Approval))
                    || stay.handover == Some(Handover::Leaving)
            };
            self.overdue_since(*key).is_some() && self.targets_assigned_to(*key).any(|(_, stay)| is_kept(stay))
        };
        workloads.len() > 1 && workloads.iter().any(is_kept_past_deadline)
    }

    /// The workloads whose stay somewhere has just ended, the one whose turn it is, and those that may fail back.
    pub(super) fn due_workloads(&self) -> BTreeSet<Key> {
        let has_ended = |stay: Stay| stay.is_over(self.now) && matches!(stay.held, None | Some(Hold::Brake));
        let ended = self.stays().filter(|(.., stay)| has_ended(*stay)).map(|(workload, ..)| workload);
        let turn = self.next_in_turn().filter(|_| self.turn_is_free()).map(|(_, workload, _)| workload);
        let has_come = |tick: Option<Tick>| tick.is_some_and(|tick| tick <= self.now);
        let failing_back = self.lost.iter().filter(|(_, lost)| lost.0.iter().any(|it| has_come(it.next_check)));
        ended.chain(turn).chain(failing_back.map(|(key, _)| *key)).collect()
    }

    /// Evictions are spaced evenly across the fleet.
    pub(super) fn turn_is_free(&self) -> bool {
        let paced = self.last_eviction.zip(self.settings.evictions_per_minute);
        paced.is_none_or(|(last, rate)| last + 60 * SECOND / rate <= self.now)
    }

    /// Says whether pacing lets a workload be evicted from a target now, and if so uses up the turn. The oldest
    /// deadline goes first.
    pub(super) fn take_turn(&mut self, workload: Key, target: Name, stay: Stay) -> bool {
        if self.settings.evictions_per_minute.is_none() {
            return true;
        }
        let is_next = self.next_in_turn().is_none_or(|next| (stay.expires, workload, target) <= next);
        let may_go = is_next && self.turn_is_free();
        if may_go {
            self.last_eviction = Some(self.now);
        }
        may_go
    }

    pub(super) fn is_paced(&self, workload: Key) -> bool {
        self.targets_assigned_to(workload).any(|(_, stay)| stay.held == Some(Hold::Paced))
    }

    fn next_in_turn(&self) -> Option<(Option<Tick>, Key, Name)> {
        let paced = self.stays().filter(|(.., stay)| stay.held == Some(Hold::Paced));
        paced.map(|(workload, target, stay)| (stay.expires, workload, target)).min()
    }

    fn stays(&self) -> impl Iterator<Item = (Key, Name, Stay)> {
        self.assigned.keys().flat_map(|key| self.targets_assigned_to(*key).map(|(target, stay)| (*key, target, stay)))
    }
}
