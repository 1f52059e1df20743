//! Which targets have fallen silent, and whether so many have that the fault is probably on Berth's side.

use super::state::Fleet;
use crate::{
    model::{Name, Taint, Target, TargetKind, Time},
    proto::stored::Brake,
};

/// Fewer silent targets than this never trip the brake, however small the fleet.
const FEWEST_TO_BRAKE: usize = 3;

/// What the store knows of heartbeats. They are kept outside the log.
#[derive(Debug, Clone, Default)]
pub struct Liveness {
    /// The end of the last time when no replica reached the store. Silence before it says nothing about a target.
    pub resumed: Time,
    /// Every watched target, and when it was last heard.
    pub heard: Vec<(TargetKind, Name, Time)>,
}

/// What the heartbeats of one kind of target call for.
pub(super) struct Findings {
    /// With the time at which each one's grace ended.
    pub newly_silent: Vec<(Name, Time)>,
    pub returned: Vec<Name>,
    /// The silent targets whose recovery begins, with when it ends, and with `None` those that lapsed during it.
    pub recovering: Vec<(Name, Option<Time>)>,
    pub brake: Option<Brake>,
    /// When there is next something to do, if nobody is heard before.
    next: Option<Time>,
}

impl Liveness {
    /// When `Batch::judge` next has something to do, if nobody is heard before.
    pub fn next_check(&self, fleet: &Fleet, now: Time) -> Option<Time> {
        let next = |kind| {
            let Findings { newly_silent, returned, recovering, brake, next } = self.check(fleet, kind, now);
            if newly_silent.is_empty() && returned.is_empty() && recovering.is_empty() && brake == fleet.brake(kind) {
                next
            } else {
                Some(now)
            }
        };
        TargetKind::ALL.into_iter().filter_map(next).min()
    }

    pub(super) fn check(&self, fleet: &Fleet, kind: TargetKind, now: Time) -> Findings {
        let grace = fleet.grace();
        let mut findings =
            Findings { newly_silent: vec![], returned: vec![], recovering: vec![], brake: None, next: None };
        let [mut watched, mut silent, mut half_silent] = [0; 3];
        for (_, name, heard) in self.heard.iter().filter(|(other, ..)| *other == kind) {
            let Some(target) = fleet.targets(kind).get(name) else { continue };
            watched += 1;
            // A fresh or a longer grace period spares a target the taint, but only a real heartbeat lifts one.
            if target.taints.iter().any(|taint| taint.is_for_silence() && *heard < taint.time_added) {
                silent += 1;
                continue;
            }
            let quiet_since = self.resumed.max(*heard);
            let grace_ends = quiet_since.plus(grace);
            match (target.taints.iter().find(|taint| taint.is_for_silence()), fleet.settings().recovery) {
                (None, _) => {}
                (Some(_), None) => findings.returned.push(name.clone()),
                // Recovery is the taint's own `until`, so its end is a timer like any other. Till then the target counts as
                // silent: if the brake let go, it would be evicted while it is being heard.
                (Some(taint), Some(recovery)) => {
                    silent += 1;
                    match taint.until {
                        None if heard.plus(grace) > now => {
                            findings.recovering.push((name.clone(), Some(now.plus(recovery))))
                        }
                        None => {}
                        Some(_) if grace_ends <= now => findings.recovering.push((name.clone(), None)),
                        Some(until) => findings.next = earlier(findings.next, until.max(now).min(grace_ends)),
                    }
                    continue;
                }
            }
            half_silent += usize::from(quiet_since.plus(grace / 2) <= now);
            if grace_ends > now {
                findings.next = earlier(findings.next, grace_ends);
            } else if !has_own_unreachable_taint(target) {
                findings.newly_silent.push((name.clone(), grace_ends));
            }
        }

        // Targets fall one by one, so those that are halfway there count: the first must not be evicted unbraked.
        let suspects = silent + half_silent;
        let too_many = suspects >= FEWEST_TO_BRAKE && suspects * 100 > watched * fleet.settings().max_silent_percent;
        findings.brake = match fleet.brake(kind) {
            None => (too_many && !findings.newly_silent.is_empty()).then(Brake::default),
            Some(_) if silent == 0 && findings.newly_silent.is_empty() => None,
            Some(_) if too_many => Some(Brake::default()),
            Some(Brake { calm_since }) => {
                let calm_since = calm_since.map_or(now, Time::from_micros);
                let release = fleet.release_after(calm_since);
                findings.next = earlier(findings.next, release);
                (release > now).then_some(Brake { calm_since: Some(calm_since.micros()) })
            }
        };
        findings
    }
}

fn earlier(known: Option<Time>, other: Time) -> Option<Time> {
    Some(known.map_or(other, |known| known.min(other)))
}

/// One that a person or a manifest set. A heartbeat neither replaces nor removes it.
fn has_own_unreachable_taint(target: &Target) -> bool {
    let unreachable = Taint::for_silence(target.kind, Time::FIRST);
    target.taints.iter().any(|taint| taint.same_key_and_effect(&unreachable))
}
