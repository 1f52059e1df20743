//! Promise 7, and its converse: room that is free is given out.

use std::collections::HashMap;

use super::Timeline;
use crate::{
    fleet::{NODE_CPU, NODES, QUOTAS},
    history::{Answer, Decision, History},
};

/// At no revision is a node or a queue over its limit, and a queued pod has a node exactly when it has quota.
pub fn within_capacity(_: &History, timeline: &Timeline) -> Vec<String> {
    let mut used = HashMap::<_, u32>::new();
    let mut violations = Vec::new();
    for step in &timeline.steps {
        for (before, (place, _)) in step.before.iter().flat_map(|&it| holdings(it).map(move |held| (it, held))) {
            *used.entry(place).or_default() -= before.cpu;
        }
        let Some(after) = step.change.after() else { continue };
        for (place, limit) in holdings(after) {
            let used = used.entry(place).or_default();
            *used += after.cpu;
            if *used > limit {
                violations.push(step.blame(format!("brings {place} to {used} of {limit}")));
            }
        }
        if !after.queue.is_empty() && after.has_quota == after.targets.is_empty() {
            violations.push(step.blame("has one of quota and node without the other"));
        }
    }
    violations
}

/// A queue counts only what its pods hold, and in the end no pod waits for room that is free.
pub fn nothing_leaked(history: &History, timeline: &Timeline) -> Vec<String> {
    let usages = history.trusted_reads().filter_map(|read| match read.answer {
        Answer::Usage { queue, cpu } => Some((read.mark.revision, (queue, cpu))),
        _ => None,
    });
    let mut violations = timeline.replay(usages, |(queue, counted), standing| {
        let held = used(queue, standing);
        (counted != held).then(|| format!("{queue} counts {counted} in use, and its pods hold {held}"))
    });

    let decisions = &history.stored.decisions;
    for pod in decisions.iter().filter(|decision| decision.cpu > 0 && decision.targets.is_empty()) {
        let is_for_it = |place: &str| if pod.queue.is_empty() { NODES.contains(&place) } else { pod.queue == place };
        let room = limits().find(|&(place, limit)| is_for_it(place) && used(place, decisions) + pod.cpu <= limit);
        violations.extend(room.map(|(place, _)| format!("{} still waits, although {place} has room", pod.name)));
    }
    violations
}

/// Every node and queue that has a limit, with that limit.
fn limits() -> impl Iterator<Item = (&'static str, u32)> {
    NODES.into_iter().map(|node| (node, NODE_CPU)).chain(QUOTAS)
}

/// Those of them that count this decision's CPU.
fn holdings(decision: &Decision) -> impl Iterator<Item = (&'static str, u32)> {
    limits().filter(|&(place, _)| decision.target(place).is_some() || (decision.has_quota && decision.queue == place))
}

fn used<'d>(place: &str, decisions: impl IntoIterator<Item = &'d Decision>) -> u32 {
    let holders = decisions.into_iter().filter(|decision| holdings(decision).any(|(held, _)| held == place));
    holders.map(|decision| decision.cpu).sum()
}
