//! The guard, approval, handover and failback.

use std::collections::HashSet;

use berth::{
    messages::object::Kind,
    v1::decision::{Hold, Phase},
};

use super::Timeline;
use crate::{
    fleet::{self, FAILBACK, FAILBACK_HOME, FAILBACK_TIME, GUARDED, HANDOVER, HANDOVER_TIME, MANUAL},
    history::{History, Intent, Outcome, between},
};

/// Every typo is refused, and leaves no trace.
pub fn guard(history: &History, timeline: &Timeline) -> Vec<String> {
    let classes: HashSet<_> = (history.stored.objects.iter())
        .filter_map(|object| match &object.kind {
            Some(Kind::RuntimeClass(class)) => Some(class.metadata.as_ref()?.name.as_str()),
            _ => None,
        })
        .collect();
    let mut violations = Vec::new();
    for write in history.writes.iter().filter(|write| matches!(write.intent, Intent::Typo)) {
        if let Outcome::Acknowledged(_) = write.outcome {
            violations.push(format!("the typo {} got past the guard", write.id));
        } else if fleet::twins(&write.id).iter().any(|twin| classes.contains(twin.as_str())) {
            violations.push(format!("the typo {} was refused, and yet stored", write.id));
        }
    }
    let changes = timeline.steps.iter().filter(|step| step.before.is_some_and(|it| it.name.starts_with(GUARDED)));
    violations.extend(changes.map(|step| step.blame("changed, although every write to it was to be refused")));
    violations
}

/// No cluster leaves the manual placement unless the version that proposed it was approved.
pub fn approval(history: &History, timeline: &Timeline) -> Vec<String> {
    let approvals: Vec<_> = (history.writes.iter())
        .filter_map(|write| match write.intent {
            Intent::Approve(version) => Some((version, write.sent)),
            _ => None,
        })
        .collect();
    let mut violations = Vec::new();
    // An approved move may still wait for its turn.
    let mut is_approved = false;
    for (step, before) in timeline.changes_of(MANUAL) {
        is_approved |= before.holds(Hold::Approval)
            && approvals.iter().any(|&(version, sent)| version == before.version && sent <= step.mark().time);
        if !step.change.removed.is_empty() && !is_approved {
            violations.push(step.blame(format!("lost {:?} unapproved", step.change.removed)));
        }
        is_approved &= step.change.decision.holds(Hold::Paced);
    }
    violations
}

/// A cluster that has a replacement first becomes `Leaving`. It then goes once: when the new one is reported ready, or
/// at a time that never changes.
pub fn handover(history: &History, timeline: &Timeline) -> Vec<String> {
    let reports: Vec<_> = (history.writes.iter())
        .filter_map(|write| match &write.intent {
            Intent::Ready(target) => Some((target, write.sent)),
            _ => None,
        })
        .collect();
    let mut violations = Vec::new();
    let mut ended = HashSet::new();
    for (step, before) in timeline.changes_of(HANDOVER) {
        let after = &step.change.decision;
        let time = step.mark().time;
        for target in &before.targets {
            let name = &target.name;
            let flaw = match (target.phase, target.expires, after.target(name)) {
                (Phase::Leaving, None, _) => Some("is leaving with no end".into()),
                (Phase::Leaving, Some(end), Some(still)) => (still.phase == Phase::Leaving
                    && still.expires != Some(end))
                .then(|| "got a new time to leave".into()),
                (Phase::Leaving, Some(end), None) => {
                    let is_ready = reports.iter().any(|&(joiner, sent)| {
                        (end - HANDOVER_TIME..=time).contains(&sent) && after.target(joiner).is_some()
                    });
                    if !ended.insert((name, end)) {
                        Some("left twice".into())
                    } else {
                        (time < end && !is_ready).then(|| format!("left {:?} early", between(time, end)))
                    }
                }
                (Phase::Unspecified, _, None) if !after.targets.is_empty() => Some("left with no handover".into()),
                _ => None,
            };
            violations.extend(flaw.map(|flaw: String| step.blame(format!("had {name}, which {flaw}"))));
        }
    }
    // `on_time` reports a cluster that is still leaving in the end.
    violations
}

/// The placement goes back to its first cluster, but only once the taint that drove it away has been over for
/// `failbackSeconds`.
pub fn failback(history: &History, timeline: &Timeline) -> Vec<String> {
    let mut violations = Vec::new();
    let mut due = None;
    for (step, _) in timeline.changes_of(FAILBACK) {
        let time = step.mark().time;
        if step.change.removed.iter().any(|name| name == FAILBACK_HOME) {
            let drains = history.taints.iter().filter(|taint| taint.target == FAILBACK_HOME && taint.added <= time);
            due =
                drains.filter_map(|taint| taint.until).filter(|&until| time < until).min().map(|it| it + FAILBACK_TIME);
            if due.is_none() {
                violations.push(step.blame("left its first cluster for no reason"));
            }
        } else if step.change.added.iter().any(|name| name == FAILBACK_HOME)
            && let Some(due) = due.take().filter(|&due| time < due)
        {
            violations.push(step.blame(format!("failed back {:?} early", between(time, due))));
        }
    }
    let last = history.stored.decisions.iter().find(|decision| decision.name == FAILBACK);
    violations
        .extend(last.filter(|it| it.target(FAILBACK_HOME).is_none()).map(|it| format!("{it:?} never failed back")));
    violations
}
