//! Which changes one watch sees, and in what form.

use crate::{
    api::{DecisionFilter, Scope},
    fleet::Fleet,
    model::{Decision, Name, Refusal, Time, WorkloadKey},
    proto::{self as pb, stored::Delta, watch_decisions_response::Type},
    runtime::{cursor, hub::Change, published::Published},
    store::{LoggedChange, Position},
};

#[derive(Clone)]
pub struct WatchFilter {
    pub decisions: DecisionFilter,
    target: Option<Name>,
    has_selector: bool,
    changes_only: bool,
}

impl WatchFilter {
    pub fn new(request: &pb::WatchDecisionsRequest, scope: &Scope) -> Result<WatchFilter, Refusal> {
        let pb::WatchDecisionsRequest { namespace, name, selector, target, changes_only, cursor: _, min_revision: _ } =
            request;
        Ok(WatchFilter {
            decisions: DecisionFilter::new(namespace, name, selector, target, scope)?,
            target: (!target.is_empty()).then(|| target.into()),
            has_selector: !selector.is_empty(),
            changes_only: *changes_only,
        })
    }

    /// Whether a workload's key alone does not say if the watch sees it.
    pub fn reads_decisions(&self) -> bool {
        self.target.is_some() || self.has_selector
    }

    /// Judges a change without the decisions on either side of it. If the watch sees any change of a workload in a part
    /// of the log that ends at `end`, this is true of at least one of that workload's changes there.
    pub fn may_show(&self, delta: &Delta, end: &Fleet) -> bool {
        let key = delta.key();
        if self.target.is_some() {
            // A workload that had the target at some point has either lost it since, or has it at the end.
            return self.decisions.covers(&key) && self.concerns_target(delta, end.decision(&key).map(AsRef::as_ref));
        }
        // A delta holds all the labels of both sides.
        let sides = [Decision::before(None, delta), Decision::after(None, delta)];
        sides.iter().flatten().any(|side| self.decisions.matches(&key, side))
    }

    /// Whether the watch's target, if it has one, is in the change or in the decision.
    fn concerns_target(&self, delta: &Delta, decision: Option<&Decision>) -> bool {
        self.target.as_ref().is_none_or(|target| {
            delta.targets.iter().any(|changed| changed.name == target.as_str())
                || decision.is_some_and(|decision| decision.targets.contains_key(target))
        })
    }

    /// `None` if the decision is outside the filter both before and after.
    pub fn show(
        &self,
        Change { logged: LoggedChange { position, time, delta }, after }: &Change,
    ) -> Option<pb::WatchDecisionsResponse> {
        let after = after.as_deref();
        // Every watch of a target meets every change, so this test comes first and allocates nothing.
        if !self.concerns_target(delta, after) {
            return None;
        }
        let key = delta.key();
        if !self.decisions.covers(&key) {
            return None;
        }
        let seen_before = || Decision::before(after, delta).filter(|before| self.decisions.matches(&key, before));
        let (kind, decision) = match after.filter(|after| self.decisions.matches(&key, after)) {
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
            ended: delta.after.is_none(),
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
