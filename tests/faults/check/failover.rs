//! What keeps failover from making things worse.

use std::time::Duration;

use super::Timeline;
use crate::{
    deck::Fault,
    fleet::{FLOCK, GRACE, HOLDER, PACE, sends_heartbeats, toleration},
    history::{History, Time, between},
};

/// No target that kept sending heartbeats was evicted, whether or not Berth managed to hear them.
///
/// An eviction for silence takes a grace period and then a toleration. A target kept sending if it never paused for
/// half a grace period in that time.
pub fn live_targets_stay(history: &History, timeline: &Timeline) -> Vec<String> {
    let evictions = timeline.evictions().filter(|(_, target)| sends_heartbeats(&target.name));
    let violations = evictions.filter_map(|(step, target)| {
        let name = target.name.as_str();
        let evicted = step.mark().time;
        let since = evicted - toleration(name) - GRACE;
        // A dump may hold a silence that has since ended, and its restore brings the deadline back.
        if history.restores.iter().any(|restore| restore.dumped < evicted && since < restore.restored) {
            return None;
        }
        let beats = history.heartbeats.iter().filter(|beat| (since..evicted).contains(&beat.sent));
        let sent = beats.filter(|beat| beat.targets.contains(&name)).map(|beat| beat.sent);
        let times: Vec<_> = [since].into_iter().chain(sent).chain([evicted]).collect();
        let longest_pause = times.windows(2).map(|pair| between(pair[0], pair[1])).max()?;
        let meanwhile = history.faults.iter().filter(|it| it.during.start < evicted && since < it.with_recovery.end);
        let faults: Vec<_> = meanwhile.map(|it| it.fault).collect();
        let what =
            format!("was evicted during {faults:?}, although its target sent a heartbeat every {longest_pause:?}");
        (longest_pause < GRACE / 2).then(|| step.blame(what))
    });
    violations.collect()
}

/// A target is tainted only after a whole grace period of silence, during which it could have been heard.
pub fn heartbeats_count(history: &History, timeline: &Timeline) -> Vec<String> {
    let mut violations = Vec::new();
    for step in &timeline.steps {
        let name = step.change.decision.name.as_str();
        let Some(before) = step.before.filter(|_| sends_heartbeats(name)) else { continue };
        let Some(before) = before.target(name) else { continue };
        let deadline = match step.change.decision.target(name) {
            Some(after) => after.expires.filter(|_| after.expires != before.expires),
            // It showed no deadline. If the silence began earlier than this, it still covers this grace period.
            None => before.is_safe().then_some(step.mark().time),
        };
        let Some(tainted) = deadline.map(|deadline| deadline - toleration(name)) else { continue };
        let in_grace = |time: Time| tainted - GRACE < time && time < tainted;

        let mut heard = history.heartbeats.iter().filter(|beat| beat.targets.contains(&name));
        if let Some(beat) = heard.find(|beat| in_grace(beat.sent) && beat.acknowledged.is_some_and(in_grace)) {
            violations.push(step.blame(format!("was tainted {:?} after a heartbeat", between(beat.sent, tainted))));
        }
        for outage in history.faults.iter().filter(|it| it.fault == Fault::BlackHoleAll).map(|it| &it.during) {
            let fresh_grace = if is_first_outage(history, name, outage.start) { GRACE } else { Duration::ZERO };
            if outage.start + GRACE / 2 < tainted && tainted < outage.end + fresh_grace {
                violations.push(step.blame("got no fresh grace period after an outage"));
            }
        }
    }
    violations
}

/// Whether the target has been heard since the last fault that may have stopped every replica. Only the first outage of
/// a silence starts its grace period again; a later one just lengthens it.
fn is_first_outage(history: &History, target: &str, start: Time) -> bool {
    let earlier = history.faults.iter().filter(|it| it.during.start < start && it.fault.can_stop_every_replica());
    let Some(recovered) = earlier.map(|it| it.with_recovery.end).max() else { return true };
    let mut beats = history.heartbeats.iter().filter(|beat| recovered < beat.sent && beat.targets.contains(&target));
    beats.any(|beat| beat.acknowledged.is_some_and(|time| time < start))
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
