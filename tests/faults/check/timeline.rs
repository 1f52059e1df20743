//! The one sequence of changes that all watchers should have seen.

use std::collections::{BTreeMap, HashMap};

use crate::{
    fleet::{Gang, MOVERS},
    history::{Change, Decision, History, Mark, Target, Time},
};

/// Every change that some watcher saw and no restore undid, by revision. Where watchers disagree the first is taken,
/// and `gapless_watch` reports the others.
pub struct Timeline<'h> {
    pub steps: Vec<Step<'h>>,
}

pub struct Step<'h> {
    pub before: Option<&'h Decision>,
    pub change: &'h Change,
    /// When it first reached a watcher.
    pub arrived: Time,
}

impl<'h> Timeline<'h> {
    pub fn of(history: &'h History) -> Self {
        let mut seen = BTreeMap::new();
        for (change, arrived) in history.watches.iter().flat_map(|watch| &watch.changes) {
            if !history.is_lost(change.mark) {
                let (_, first) = seen.entry(change.mark.revision).or_insert((change, *arrived));
                *first = *arrived.min(first);
            }
        }
        let mut latest = HashMap::new();
        let step = |(change, arrived): (&'h Change, Time)| {
            let before = latest.insert(&change.decision.name, change.after()).flatten();
            Step { before, change, arrived }
        };
        Self { steps: seen.into_values().map(step).collect() }
    }

    /// The steps up to and including a revision, and those after it.
    pub fn split_at(&self, revision: u64) -> (&[Step<'h>], &[Step<'h>]) {
        self.steps.split_at(self.steps.partition_point(|step| step.change.mark.revision <= revision))
    }

    /// Calls `judge` with each observation and the decisions, in name order, that stood at its revision.
    pub fn replay<T>(
        &self,
        observations: impl Iterator<Item = (u64, T)>,
        mut judge: impl FnMut(T, Vec<&Decision>) -> Option<String>,
    ) -> Vec<String> {
        let mut observations: Vec<_> = observations.collect();
        observations.sort_by_key(|&(revision, _)| revision);
        let mut steps = self.steps.iter().peekable();
        let mut standing = BTreeMap::new();
        let verdict = |(revision, observation)| {
            while let Some(Step { change, .. }) = steps.next_if(|step| step.change.mark.revision <= revision) {
                match change.after() {
                    Some(decision) => standing.insert(&decision.name, decision),
                    None => standing.remove(&change.decision.name),
                };
            }
            judge(observation, standing.values().copied().collect()).map(|what| format!("revision {revision}: {what}"))
        };
        observations.into_iter().filter_map(verdict).collect()
    }

    /// The steps of a workload that is never released, each with the decision before it.
    pub fn changes_of(&self, name: &str) -> impl Iterator<Item = (&Step<'h>, &'h Decision)> {
        self.steps.iter().filter_map(move |step| Some((step, step.before.filter(|before| before.name == name)?)))
    }

    /// Every target that a living workload lost to a taint. The movers and the gangs lose theirs for other reasons.
    pub fn evictions(&self) -> impl Iterator<Item = (&Step<'h>, &'h Target)> {
        let counts = |step: &&Step<'h>| !step.change.ended && !step.is_of_a_mover() && step.gang().is_none();
        self.steps.iter().filter(counts).flat_map(|step| {
            let had = step.before.into_iter().flat_map(|before| &before.targets);
            had.filter(|target| step.change.decision.target(&target.name).is_none()).map(move |target| (step, target))
        })
    }
}

impl Step<'_> {
    pub fn mark(&self) -> Mark {
        self.change.mark
    }

    pub fn is_of_a_mover(&self) -> bool {
        MOVERS.contains(&self.change.decision.name.as_str())
    }

    pub fn gang(&self) -> Option<Gang> {
        Gang::of(&self.change.decision.name)
    }

    pub fn loses_quota(&self) -> bool {
        self.before.zip(self.change.after()).is_some_and(|(before, after)| before.has_quota && !after.has_quota)
    }

    /// A violation at this step.
    pub fn blame(&self, what: impl std::fmt::Display) -> String {
        format!("revision {}: {} {what}", self.change.mark.revision, self.change.decision.name)
    }
}

impl Change {
    pub fn after(&self) -> Option<&Decision> {
        (!self.ended).then_some(&self.decision)
    }
}

/// The first difference between what a client was told and what the timeline says. Both are in name order.
pub fn difference(told: &[Decision], standing: &[&Decision]) -> Option<String> {
    let mut pairs = (0..told.len().max(standing.len())).map(|index| (told.get(index), standing.get(index).copied()));
    pairs.find(|(told, standing)| told != standing).map(|(told, standing)| format!("has {told:?} for {standing:?}"))
}
