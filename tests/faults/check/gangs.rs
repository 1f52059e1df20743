//! Gangs, and the cohort whose quota they borrow and reclaim.

use std::collections::BTreeMap;

use super::Timeline;
use crate::{
    fleet::{COHORT_QUOTAS, GANG_NODE_CPU, GANG_NODES, GUEST_QUEUE, Gang},
    history::{Decision, History, Name},
};

/// After every commit a gang has a node for each of its pods, or for none. A commit's changes share a time.
pub fn whole(_: &History, timeline: &Timeline) -> Vec<String> {
    let mut placed = BTreeMap::<&str, u32>::new();
    let mut violations = Vec::new();
    for commit in timeline.steps.chunk_by(|one, next| one.mark().time == next.mark().time) {
        let steps = || commit.iter().filter_map(|step| Some((step, step.gang()?)));
        for (step, gang) in steps() {
            let count = placed.entry(gang.name).or_default();
            *count = *count + step.change.after().map_or(0, pods) - step.before.map_or(0, pods);
        }
        let split = steps().filter(|(_, gang)| ![0, gang.pods].contains(&placed[gang.name]));
        violations
            .extend(split.map(|(step, gang)| step.blame(format!("is split: {} of {}", placed[gang.name], gang.pods))));
    }
    violations
}

/// At no revision has the cohort or a node given out more than it has, and only a guest that borrows is preempted.
pub fn shared_quota(_: &History, timeline: &Timeline) -> Vec<String> {
    let [(_, owned), (_, guests_own)] = COHORT_QUOTAS;
    let mut standing = BTreeMap::<&Name, (Gang, &Decision)>::new();
    let mut guest_borrowed_at = None;
    let mut violations = Vec::new();
    for (step, gang) in timeline.steps.iter().filter_map(|step| Some((step, step.gang()?))) {
        let guests = standing.values().filter(|(gang, _)| gang.queue == GUEST_QUEUE);
        if guests.map(|(gang, decision)| gang.cpu * pods(decision)).sum::<u32>() > guests_own {
            guest_borrowed_at = Some(step.mark().time);
        }
        if step.loses_quota() && (gang.queue != GUEST_QUEUE || guest_borrowed_at != Some(step.mark().time)) {
            violations.push(step.blame("lost quota that it had not borrowed"));
        }

        match step.change.after() {
            Some(decision) => standing.insert(&decision.name, (gang, decision)),
            None => standing.remove(&step.change.decision.name),
        };
        let used_on = |node| standing.values().filter_map(|(gang, it)| Some(gang.cpu * it.target(node)?.pods)).sum();
        let on_nodes: [u32; 3] = GANG_NODES.map(used_on);
        if on_nodes.iter().sum::<u32>() > owned + guests_own || on_nodes.iter().any(|used| *used > GANG_NODE_CPU) {
            violations.push(step.blame(format!("brings the nodes of the cohort to {on_nodes:?}")));
        }
    }
    violations
}

fn pods(decision: &Decision) -> u32 {
    decision.targets.iter().map(|target| target.pods).sum()
}
