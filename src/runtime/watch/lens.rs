//! How changes look to one watch.

use super::hub::Change;
use crate::{
    api::DecisionFilter,
    model::{Decision, Time, WorkloadKey},
    proto::{self as pb, watch_decisions_response::Type},
    runtime::{Published, cursor},
    store::{LoggedChange, Position},
};

pub struct Lens {
    pub filter: DecisionFilter,
    pub changes_only: bool,
}

impl Lens {
    /// `None` if the decision is outside the filter both before and after.
    pub fn show(
        &self,
        Change { logged: LoggedChange { position, time, delta }, after }: &Change,
    ) -> Option<pb::WatchDecisionsResponse> {
        let key = delta.key();
        if !self.filter.covers(&key) {
            return None;
        }
        let after = after.as_deref();
        let seen_before = || Decision::before(after, delta).filter(|before| self.filter.matches(&key, before));
        let (kind, decision) = match after.filter(|after| self.filter.matches(&key, after)) {
            // A decision that is new to this watch comes whole, or there would be nothing to apply its changes to.
            Some(_) if self.changes_only && seen_before().is_some() => (Type::Changed, delta.to_brief_message()),
            Some(after) => (Type::Changed, after.to_message(&key)),
            None => match seen_before()? {
                _ if self.changes_only => (Type::Removed, delta.to_brief_message()),
                before => (Type::Removed, after.unwrap_or(&before).to_message(&key)),
            },
        };
        Some(pb::WatchDecisionsResponse {
            decision: Some(decision),
            added: delta.added(),
            removed: delta.removed(),
            cause: delta.cause.clone(),
            ..marker(kind, *position, *time)
        })
    }
}

pub fn snapshot(state: &Published, key: &WorkloadKey, decision: &Decision) -> pb::WatchDecisionsResponse {
    pb::WatchDecisionsResponse {
        r#type: Type::Snapshot.into(),
        revision: state.position.revision.0,
        time: Some(state.time.to_message()),
        decision: Some(decision.to_message(key)),
        stale: state.stale,
        ..Default::default()
    }
}

/// An event that says only where the watch is, and whether its replica is stale.
pub fn status(kind: Type, position: Position, state: &Published) -> pb::WatchDecisionsResponse {
    pb::WatchDecisionsResponse { stale: state.stale, ..marker(kind, position, state.time) }
}

fn marker(kind: Type, position: Position, time: Time) -> pb::WatchDecisionsResponse {
    pb::WatchDecisionsResponse {
        r#type: kind.into(),
        cursor: cursor::encode(position),
        revision: position.revision.0,
        time: Some(time.to_message()),
        ..Default::default()
    }
}
