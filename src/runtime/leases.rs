//! The heartbeats that this replica has acknowledged.
//!
//! Each is a lease: no replica can taint the target for silence until a grace period after it.

use std::{collections::HashMap, time::Duration};

use super::published::Published;
use crate::model::{Name, TargetKind, Time};

/// A lease counts as over this early, which covers the error in a replica's estimate of the store's clock.
const MARGIN: Duration = Duration::from_millis(100);

pub type TargetKey = (TargetKind, Name);

/// When each target's lease began.
#[derive(Default)]
pub struct Leases(HashMap<TargetKey, Time>);

impl Leases {
    pub fn began(&self, target: &TargetKey) -> Option<Time> {
        self.0.get(target).copied()
    }

    /// When a target's lease began, if it still runs at `now`.
    ///
    /// One from before the replica was last stale does not count, since the store may have been restored. Nor does that
    /// of a silent target, which a longer grace period could otherwise revive.
    pub fn running(&self, target: &TargetKey, state: &Published, now: Time) -> Option<Time> {
        let (kind, name) = target;
        let Published { fleet, fresh_since, .. } = state;
        self.began(target)
            .filter(|began| began >= fresh_since && now.plus(MARGIN) < began.plus(fleet.grace()))
            .filter(|_| fleet.has_target(*kind, name) && !fleet.is_silent(*kind, name))
    }

    pub fn grant(&mut self, target: TargetKey, at: Time) {
        let began = self.0.entry(target).or_insert(at);
        *began = at.max(*began);
    }

    pub fn forget_deleted(&mut self, state: &Published) {
        self.0.retain(|(kind, name), _| state.fleet.has_target(*kind, name));
    }
}
