//! A commit that is ready to send.

use std::collections::BTreeSet;

use prost::Message;

use super::{
    head::{Head, Uptime},
    tables::{Rows, Table, Verb},
};
use crate::{
    fleet::{Event, Fleet},
    model::{Name, StoreFormat, TargetKind},
};

/// The rows of one commit. Building them takes time in proportion to the events, and needs no connection.
pub struct PendingCommit {
    /// The head once this is committed.
    pub head: Head,
    pub(super) rows: Rows,
}

impl PendingCommit {
    /// `events` lead from `before`, which is the fleet at `head`, to `after`. The `heard` targets are stamped with the
    /// head's `now`.
    pub fn new(
        mut head: Head,
        uptime: Uptime,
        (before, after): (&Fleet, &Fleet),
        events: &[Event],
        heard: &BTreeSet<(TargetKind, Name)>,
    ) -> PendingCommit {
        head.uptime = uptime;
        head.sequence += 1;
        // The format never falls. An object that was deleted is still in the log, where an older replica would read it.
        head.format = events.iter().filter_map(required_format).fold(head.format, StoreFormat::max);

        let mut rows = Rows::default();
        rows.log(&mut head, events);
        rows.change(before, after, events, heard, head.now);
        rows.push(Table::Head, Verb::Upsert, head.to_row(after.control().encode_to_vec().into()));
        PendingCommit { head, rows }
    }

    /// Also removes the heartbeats of some targets, none of which is among those that were heard.
    pub fn forgetting(mut self, targets: &BTreeSet<(TargetKind, Name)>) -> PendingCommit {
        targets.iter().for_each(|target| self.rows.heartbeat(target, None));
        self
    }
}

/// The format that a store must have to hold an event, or `None` if any will do.
fn required_format(event: &Event) -> Option<StoreFormat> {
    match event {
        Event::Put(object, _) => Some(object.store_format()),
        // Any placement can be rebalanced or rolled back, whatever its spec says.
        Event::Decided(delta) if delta.after.iter().any(|after| !after.moves.is_empty()) => Some(StoreFormat::SECOND),
        Event::Deferred(deferral) if deferral.task.iter().any(|task| task.reassignment.is_some()) => {
            Some(StoreFormat::SECOND)
        }
        Event::Deleted(..)
        | Event::Decided(_)
        | Event::Deferred(_)
        | Event::Completed(_)
        | Event::ClusterChangesDeferred(_)
        | Event::ClusterChangesCompleted(_)
        | Event::Control(_) => None,
    }
}
