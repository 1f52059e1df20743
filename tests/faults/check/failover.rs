//! What keeps failover from making things worse.

use super::Timeline;
use crate::{
    fleet::{FLOCK, GRACE, HOLDER, LONER, PACE, TOLERATION},
    history::{History, Time, between},
    nemesis::Fault,
};

/// A cluster is tainted only after a whole grace period of silence, during which it could have been heard.
pub fn heartbeats_count(history: &History, timeline: &Timeline) -> Vec<String> {
    let mut violations = Vec::new();
    for step in &timeline.steps {
        let name = step.change.decision.name.as_str();
        let Some(before) = step.before.filter(|_| name == LONER || FLOCK.contains(&name)) else { continue };
        let Some(before) = before.target(name) else { continue };
        let deadline = match step.change.decision.target(name) {
            Some(after) => after.expires.filter(|_| after.expires != before.expires),
            // It showed no deadline. If the silence began earlier than this, it still covers this grace period.
            None => before.is_safe().then_some(step.mark().time),
        };
        let Some(tainted) = deadline.map(|deadline| deadline - TOLERATION) else { continue };
        let in_grace = |time: Time| tainted - GRACE < time && time < tainted;

        let mut heard = history.heartbeats.iter().filter(|beat| beat.targets.contains(&name));
        if let Some(beat) = heard.find(|beat| in_grace(beat.sent) && in_grace(beat.acknowledged)) {
            violations.push(step.blame(format!("was tainted {:?} after a heartbeat", between(beat.sent, tainted))));
        }
        let mut outages = history.faults.iter().filter(|it| it.fault == Fault::BlackHoleAll).map(|it| &it.during);
        if outages.any(|outage| outage.start + GRACE / 2 < tainted && tainted < outage.end + GRACE) {
            violations.push(step.blame("got no fresh grace period after an outage"));
        }
    }
    violations
}

/// The flock only ever falls silent together, so it is never evicted; and a holder never gives up a cluster for none.
pub fn brake_and_hold(_: &History, timeline: &Timeline) -> Vec<String> {
    let violations = timeline.evictions().filter_map(|(step, target)| {
        let after = &step.change.decision;
        if FLOCK.contains(&target.name.as_str()) {
            return Some(step.blame("was evicted although most clusters were silent"));
        }
        let shrank = step.before.is_some_and(|before| after.targets.len() < before.targets.len());
        (after.name.starts_with(HOLDER) && shrank)
            .then(|| step.blame(format!("lost {} with no replacement", target.name)))
    });
    violations.collect()
}

/// Evictions keep their distance, whichever replica makes them and whatever has piled up.
pub fn pace(_: &History, timeline: &Timeline) -> Vec<String> {
    let evictions: Vec<_> = timeline.evictions().map(|(step, _)| step).collect();
    let gaps = evictions.windows(2).map(|pair| (pair[1], between(pair[0].mark().time, pair[1].mark().time)));
    let hasty = gaps.filter(|&(_, gap)| gap < PACE);
    hasty.map(|(step, gap)| step.blame(format!("was evicted {gap:?} after the eviction before"))).collect()
}
