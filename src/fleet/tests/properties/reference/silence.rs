//! Heartbeats, the taint of silence and the brake.

use super::{
    Reference, StoredTarget,
    taints::{self, Source},
};
use crate::fleet::tests::properties::steps::{Effect, Name, SECOND, Taint, TargetKind, Tick};

/// A brake that is on.
#[derive(Clone, Copy)]
pub struct Brake {
    /// Since when the number of silent targets has been back within the limits.
    calm_since: Option<Tick>,
}

impl StoredTarget {
    pub(super) fn is_silent(&self) -> bool {
        self.taints.iter().any(|taint| taint.source == Source::Silence)
    }
}

impl Reference {
    pub(super) fn hear(&mut self, targets: &[(TargetKind, Name)]) {
        for target in targets {
            self.heard.insert(*target, self.now);
            if let Some(target) = self.targets.get_mut(target) {
                target.taints.retain(|taint| taint.source != Source::Silence);
            }
        }
        self.judge_silence(TargetKind::Cluster);
        self.judge_silence(TargetKind::Node);
    }

    fn judge_silence(&mut self, kind: TargetKind) {
        let now = self.now;
        let grace = self.settings.grace_seconds.unwrap_or(40) * SECOND;
        let (mut watched, mut suspects, mut any_fell) = (0, 0, false);
        for (id, target) in self.targets.iter_mut().filter(|((other, _), _)| *other == kind) {
            // A target is watched from its first heartbeat, and an outage of the store gives it a fresh grace period.
            let Some(quiet_since) = self.heard.get(id).map(|heard| self.reconnected.max(*heard)) else { continue };
            let (key, effect) = (kind.unreachable(), Effect::Evicts);
            if quiet_since + grace <= now && !target.taints.iter().any(|it| (it.key, it.effect) == (key, effect)) {
                let taint = Taint { key, value: "", effect, starts_in: Some(quiet_since + grace - now), ends_in: None };
                taints::add(&mut target.taints, &taint, Source::Silence, now);
                any_fell = true;
            }
            watched += 1;
            suspects += usize::from(target.is_silent() || quiet_since + grace / 2 <= now);
        }

        let too_many = suspects >= 3 && 100 * suspects > self.settings.max_silent_percent.unwrap_or(55) * watched;
        let any_is_silent = self.targets_of(kind).any(|(_, target)| target.is_silent());
        let brake = match self.brakes.remove(&kind) {
            None => (too_many && any_fell).then_some(Brake { calm_since: None }),
            Some(_) if !any_is_silent => None,
            Some(_) if too_many => Some(Brake { calm_since: None }),
            Some(Brake { calm_since }) => {
                let since = calm_since.unwrap_or(now);
                (now < since + grace / 2).then_some(Brake { calm_since: Some(since) })
            }
        };
        self.brakes.extend(brake.map(|brake| (kind, brake)));
    }
}
