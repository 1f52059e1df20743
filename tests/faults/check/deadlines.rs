//! Promises 3 and 6.

use std::collections::{HashMap, HashSet};

use super::Timeline;
use crate::{
    fleet::{TOLERATION, sends_heartbeats},
    history::{History, Taint, Time, between},
};

/// Each deadline follows from a taint that was sent, and fires neither early, nor twice, nor never.
pub fn on_time(history: &History, timeline: &Timeline) -> Vec<String> {
    let taints = Taints::of(history);
    let mut violations = Vec::new();
    for step in timeline.steps.iter().filter(|step| !step.change.ended && !step.is_of_a_mover()) {
        // `heartbeats_count` judges the deadlines of silence.
        let targets = step.change.decision.targets.iter();
        for target in targets.filter(|target| !sends_heartbeats(&target.name)) {
            let mut sent = taints.on(&target.name);
            let is_founded = match target.expires {
                Some(expires) => sent.any(|taint| taint.added + TOLERATION == expires),
                None => sent.all(|taint| taint.until.is_some()),
            };
            if !is_founded {
                violations.push(step.blame(format!("has a deadline that no taint accounts for: {target:?}")));
            }
        }
    }

    let mut fired = HashSet::new();
    for (step, target) in timeline.evictions() {
        let Some(expires) = target.expires else { continue };
        // By the clients' clock too, in case the event's own time is wrong.
        let time = step.mark().time.min(step.arrived);
        if time < expires && !taints.evict(&target.name, time) {
            violations.push(step.blame(format!("lost {} {:?} early", target.name, between(time, expires))));
        }
        if !fired.insert((&step.change.decision.name, &target.name, expires)) {
            violations.push(step.blame(format!("lost {} to the same deadline twice", target.name)));
        }
    }

    for decision in &history.stored.decisions {
        let waiting = decision.targets.iter().filter(|target| !target.is_safe());
        violations.extend(waiting.map(|target| format!("{} never lost {target:?}", decision.name)));
    }
    violations
}

/// Nothing moves without a taint, whatever restarts, and no event says nothing.
pub fn stable(history: &History, timeline: &Timeline) -> Vec<String> {
    let taints = Taints::of(history);
    let moves = (timeline.evictions())
        .filter(|(step, target)| target.expires.is_none() && !taints.evict(&target.name, step.mark().time))
        // A silence that began long ago evicts with no deadline shown. `heartbeats_count` judges it.
        .filter(|(_, target)| !sends_heartbeats(&target.name))
        .map(|(step, target)| step.blame(format!("lost {} for no reason", target.name)));
    let repeats = (timeline.steps.iter())
        .filter(|step| {
            step.before.zip(step.change.after()).is_some_and(|(before, after)| before.digest == after.digest)
        })
        .map(|step| step.blame("changed in nothing but its version"));
    moves.chain(repeats).collect()
}

struct Taints<'h>(HashMap<&'h str, Vec<&'h Taint>>);

impl<'h> Taints<'h> {
    fn of(history: &'h History) -> Self {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        history.taints.iter().for_each(|taint| by_target.entry(taint.target.as_str()).or_default().push(taint));
        Self(by_target)
    }

    fn on(&self, target: &str) -> impl Iterator<Item = &'h Taint> {
        self.0.get(target).into_iter().flatten().copied()
    }

    /// Whether a taint was past its deadline at this time. One that lands so late evicts with no warning.
    fn evict(&self, target: &str, time: Time) -> bool {
        self.on(target).any(|taint| taint.added + TOLERATION <= time && taint.until.is_none_or(|until| time < until))
    }
}
