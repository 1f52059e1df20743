//! Promises 1 and 2.

use std::collections::{HashMap, HashSet};

use berth::messages::object::Kind;

use super::Timeline;
use crate::{
    fleet,
    history::{History, Intent, Outcome},
};

/// Every acknowledged write is there, every other is whole or absent, and none failed without a fault to explain it.
pub fn durable(history: &History, timeline: &Timeline) -> Vec<String> {
    let mut shown_at = HashMap::new();
    let mut lives = HashMap::<_, Vec<_>>::new();
    for change in timeline.steps.iter().map(|step| step.change) {
        shown_at.entry(&change.decision.write).or_insert(change.mark.revision);
        lives.entry(&change.decision.name).or_default().push(change);
    }
    let classes: HashSet<_> = (history.stored.objects.iter())
        .filter_map(|object| match &object.kind {
            Some(Kind::RuntimeClass(class)) => Some(class.metadata.as_ref()?.name.as_str()),
            _ => None,
        })
        .collect();
    let stored_twins = |id| fleet::twins(id).iter().filter(|name| classes.contains(name.as_str())).count();

    let mut violations = Vec::new();
    for (write, ack) in history.binding() {
        let is_there = match &write.intent {
            Intent::Place => shown_at.get(&write.id).is_some_and(|&at| at <= ack.revision),
            Intent::Twins => stored_twins(&write.id) > 0,
            Intent::Release(name) => {
                // The workload must have been absent at some point, though a stray retry may since have put it back.
                let life = lives.get(name).map_or(&[][..], Vec::as_slice);
                let when_sent = life.partition_point(|change| change.mark.time < write.sent).checked_sub(1);
                when_sent.is_none_or(|from| life[from..].iter().any(|it| it.ended && it.mark.revision <= ack.revision))
            }
            // Later writes overwrite these. Other checkers judge their effects.
            Intent::Swap(_) | Intent::Taint | Intent::Typo | Intent::Approve(_) | Intent::Ready(_) => {
                ack.revision <= history.stored.revision
            }
        };
        if !is_there {
            violations.push(format!("revision {}: {} ({:?}) was lost", ack.revision, write.id, write.intent));
        }
    }
    for write in &history.writes {
        match (&write.intent, &write.outcome) {
            (Intent::Twins, _) if stored_twins(&write.id) == 1 => {
                violations.push(format!("{} is half there", write.id))
            }
            (intent, Outcome::Refused(error)) => violations.push(format!("{} ({intent:?}) failed: {error}", write.id)),
            (Intent::Typo, _) => {}
            (intent, Outcome::TooDisruptive) => {
                violations.push(format!("{} ({intent:?}) failed at the guard", write.id))
            }
            _ => {}
        }
    }
    violations
}

/// A request id makes one workload, and a revision lets one conditional write through.
pub fn safe_to_retry(history: &History, timeline: &Timeline) -> Vec<String> {
    let mut violations = Vec::new();
    let mut names = HashMap::new();
    let mut winners = HashMap::new();
    for step in timeline.steps.iter().filter(|step| !step.change.decision.write.is_empty()) {
        let decision = &step.change.decision;
        let first = *names.entry(&decision.write).or_insert(&decision.name);
        if *first != decision.name && step.before.is_none() {
            violations.push(step.blame(format!("is a second workload from {}, after {first}", decision.write)));
        }
    }
    for (write, _) in history.binding() {
        if let Intent::Swap(expected) = write.intent
            && let Some(rival) = winners.insert(expected, &write.id)
        {
            violations.push(format!("{} and {rival} both overwrote revision {expected}", write.id));
        }
    }
    violations
}
