//! The state that a replica shows to readers.

use super::error::WriteFault;
use crate::{
    fleet::Fleet,
    model::{Kind, ObjectKey, Revision, Time},
    store::{Head, Position},
};

/// The fleet at the end of a commit, and the replica's health.
#[derive(Clone)]
pub struct Published {
    pub fleet: Fleet,
    /// The replica cannot follow its store, so this may be behind.
    pub stale: bool,
    /// Why the replica cannot write. It clears by itself, whether or not anybody calls.
    pub write_fault: Option<WriteFault>,
    pub(super) position: Position,
    pub(super) time: Time,
    /// When the replica started, or last became or ceased to be stale. Two states that share it are of one history,
    /// since a replica is stale while it reloads.
    pub(super) fresh_since: Time,
}

impl Published {
    pub(super) fn new(head: &Head, fleet: Fleet, now: Time) -> Published {
        Published { fleet, stale: false, write_fault: None, position: head.position, time: head.time, fresh_since: now }
    }

    /// Whether the replica has followed its store without a break since it published a state with this `fresh_since`.
    pub(super) fn is_fresh_since(&self, fresh_since: Time) -> bool {
        !self.stale && self.fresh_since == fresh_since
    }

    /// It changes whenever the grace period may have.
    pub(super) fn settings_revision(&self) -> Option<Revision> {
        self.fleet.object(&ObjectKey::global(Kind::Settings, "default")).map(|stored| stored.revision)
    }
}
