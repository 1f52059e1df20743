//! A plan: changes to any number of decisions, to be recorded together or not at all.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use super::proposal::{Proposal, Removal};
use crate::{
    fleet::{
        cause::{self, Verb},
        command::Note,
        event::Event,
        state::Fleet,
    },
    model::{Decision, Name, Time, WorkloadKey},
    proto::{
        Cause,
        change::removal::Reason,
        decision::State,
        stored::{Assignment, Control, Delta, Loss, Summary, TargetDelta},
    },
};

/// A batch records it whole, however little time is left, so the backlog never splits it. Dropping it undoes it.
#[derive(Default)]
#[must_use]
pub struct Plan {
    pub events: Vec<Event>,
    /// The workloads that it decides, whether or not their decisions change.
    pub decided: Vec<WorkloadKey>,
}

/// Builds a plan step by step, each on a copy of the fleet in which the earlier steps have been taken.
pub struct Planner<'a> {
    trial: Cow<'a, Fleet>,
    /// How many of the plan's events `trial` has. It catches up only when it is read, so a plan of one step copies nothing.
    applied: usize,
    /// The workloads that the other events decide.
    unapplied: BTreeSet<WorkloadKey>,
    now: Time,
    plan: Plan,
}

impl<'a> Planner<'a> {
    pub fn new(fleet: &'a Fleet, now: Time) -> Self {
        Self { trial: Cow::Borrowed(fleet), applied: 0, unapplied: BTreeSet::new(), now, plan: Plan::default() }
    }

    /// The fleet as it would be after the steps so far.
    pub fn fleet(&mut self) -> &Fleet {
        for event in &self.plan.events[self.applied..] {
            self.trial.to_mut().apply(event);
        }
        self.applied = self.plan.events.len();
        self.unapplied.clear();
        &self.trial
    }

    /// One decision as it would be after the steps so far. It makes `trial` catch up only if they have changed it.
    pub fn decision(&mut self, key: &WorkloadKey) -> Option<Arc<Decision>> {
        if self.unapplied.contains(key) { self.fleet() } else { &self.trial }.decision(key).cloned()
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// The decision stays as it is, but for the revision that it answers.
    pub fn keep(&mut self, key: &WorkloadKey) {
        let revision = self.workload_revision(key);
        let decision = (revision > 0).then(|| self.decision(key)).flatten();
        match decision.filter(|it| it.summary.workload_revision != revision) {
            Some(decision) => {
                let cause = cause::of_edit(&key.object(decision.summary.kind()), Verb::Changed, &Note::default());
                self.decide(key, Proposal::new(decision.summary.clone(), vec![]), cause);
            }
            None => self.plan.decided.push(key.clone()),
        }
    }

    /// 0 unless the workload has options.
    fn workload_revision(&self, key: &WorkloadKey) -> u64 {
        self.trial.workload(key).filter(|stored| stored.object.has_options()).map_or(0, |stored| stored.revision.0)
    }

    /// Since when a workload has had no target, if this change leaves it so. To be preempted or drained is no loss: the
    /// workload only waits its turn again.
    fn loss(
        &self,
        key: &WorkloadKey,
        before: Option<&Summary>,
        after: &Summary,
        changes: &[TargetDelta],
        cause: &Cause,
    ) -> Option<Box<Loss>> {
        let before = before.filter(|_| after.state() != State::Placed && !after.satisfied)?;
        if self.trial.placement(key).is_some_and(|placement| placement.count == Some(0)) {
            return None;
        }
        let is_lost = |target: &TargetDelta| {
            let is_expected = [Reason::Preempted, Reason::QueueDrained, Reason::WorkloadEnded, Reason::Observed]
                .contains(&target.reason());
            target.after.is_none() && !is_expected
        };
        let new = || Box::new(Loss { time: self.now.micros(), cause: Some(cause.clone()) });
        before.loss.clone().or_else(|| changes.iter().any(is_lost).then(new))
    }

    pub fn decide(&mut self, key: &WorkloadKey, Proposal { summary, changes, uses_pace, .. }: Proposal, cause: Cause) {
        let last_eviction = Some(self.now.micros());
        let before = self.decision(key).map(|decision| decision.summary.clone());
        let version = before.as_ref().map_or(0, |before| before.version) + 1;
        let is_paced = uses_pace && self.trial.settings().eviction_interval.is_some();
        let control = is_paced.then(|| Control { last_eviction, ..self.fleet().control().clone() });
        let workload_revision = self.workload_revision(key);
        let loss = self.loss(key, before.as_ref(), &summary, &changes, &cause);
        self.push(key, before, Some(Summary { version, workload_revision, loss, ..summary }), changes, cause);
        self.plan.events.extend(control.map(Event::Control));
    }

    /// Takes a decision over from a snapshot of another system. It has version 0, which no decision of Berth's has.
    pub fn import(&mut self, key: &WorkloadKey, proposal: Proposal) {
        self.push(key, None, Some(proposal.summary), proposal.changes, Cause::default());
    }

    /// Removes a workload's decision.
    pub fn end(&mut self, key: &WorkloadKey, why: &str, cause: Cause) {
        let Some(decision) = self.decision(key) else { return self.keep(key) };
        let removal = |(name, assignment): (&Name, &Assignment)| {
            TargetDelta::between(name, Some(*assignment), None, || Removal::new(Reason::WorkloadEnded, why))
        };
        self.push(
            key,
            Some(decision.summary.clone()),
            None,
            decision.targets.iter().filter_map(removal).collect(),
            cause,
        );
    }

    pub fn finish(self) -> Plan {
        self.plan
    }

    fn push(
        &mut self,
        key: &WorkloadKey,
        before: Option<Summary>,
        after: Option<Summary>,
        targets: Vec<TargetDelta>,
        cause: Cause,
    ) {
        let (namespace, name) = (key.namespace.to_string(), key.name.to_string());
        self.plan.events.push(Event::Decided(Delta { namespace, name, before, after, targets, cause: Some(cause) }));
        self.unapplied.insert(key.clone());
        self.plan.decided.push(key.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fleet::{
        dirty::WorkItem,
        plan::pods::PodScheduler,
        tests::world::{World, key, node, pod},
    };

    #[test]
    fn each_step_sees_the_earlier_ones_and_the_fleet_sees_none() {
        let world = World::with([node("n", 2), pod("victim", 2000), pod("x", 1000), pod("y", 1000), pod("z", 1000)]);
        let mut planner = Planner::new(&world.fleet, world.now);
        planner.end(&key("victim"), "it makes room", Cause::default());
        for key in ["x", "y", "z"].map(key) {
            let scheduler = PodScheduler::new(planner.fleet(), &key, world.now).unwrap();
            match scheduler.propose(&WorkItem::repair(&Cause::default())) {
                Some(proposal) => planner.decide(&key, proposal, Cause::default()),
                None => planner.keep(&key),
            }
        }
        let states = ["x", "y", "z"].map(|name| planner.fleet().decision(&key(name)).unwrap().summary.state());
        assert_eq!(states, [State::Placed, State::Placed, State::Pending]);
        assert_eq!(planner.finish().events.len(), 3);
        assert_eq!((world.targets("victim"), world.targets("x")), (vec!["n"], vec![]));
    }
}
