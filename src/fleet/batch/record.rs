//! Turning a ruling into an event, if it differs from what is stored.

use super::Batch;
use crate::{
    fleet::{Event, decide::Ruling},
    model::{Kind, Name, WorkloadKey},
    proto::{
        Cause,
        stored::{Assignment, Control, Delta, Summary, TargetDelta},
    },
};

impl Batch<'_> {
    /// A new message alone is no change, unless the workload was `edited`.
    pub(super) fn record(&mut self, key: &WorkloadKey, ruling: Ruling, cause: &Cause, edited: bool) {
        let Ruling { mut summary, changes, evicts } = ruling;
        let before = self.fleet.decision(key).map(|decision| decision.summary.clone());
        summary.version = before.as_ref().map_or(0, |before| before.version);
        let is_same = |before: &Summary| {
            let message = if edited { &summary.message } else { &before.message };
            changes.is_empty() && *before == Summary { message: message.clone(), ..summary.clone() }
        };
        if before.as_ref().is_some_and(is_same) {
            return self.complete(key);
        }
        summary.version += 1;
        self.emit_delta(key, before, Some(summary), changes, cause);
        if evicts && self.fleet.settings().eviction_interval.is_some() {
            self.emit(Event::Control(Control {
                last_eviction: Some(self.now.micros()),
                ..self.fleet.control().clone()
            }));
        }
    }

    /// Removes a workload's decision.
    pub(super) fn end(&mut self, key: &WorkloadKey, why: &str, cause: &Cause) {
        let Some(decision) = self.fleet.decision(key).cloned() else { return self.complete(key) };
        let removal = |(name, assignment): (&Name, &Assignment)| TargetDelta {
            name: name.to_string(),
            before: Some(*assignment),
            after: None,
            why: why.into(),
        };
        self.emit_delta(
            key,
            Some(decision.summary.clone()),
            None,
            decision.targets.iter().map(removal).collect(),
            cause,
        );
    }

    pub(super) fn emit_delta(
        &mut self,
        key: &WorkloadKey,
        before: Option<Summary>,
        after: Option<Summary>,
        targets: Vec<TargetDelta>,
        cause: &Cause,
    ) {
        if let Some(before) = before.as_ref().filter(|before| before.kind() == Kind::Pod) {
            for left in targets.iter().filter(|target| target.after.is_none()) {
                self.pending.opening.on_node(&Name::from(&left.name), cause);
            }
            if let Some(freed) = before
                .reservation
                .as_ref()
                .filter(|_| after.as_ref().is_none_or(|after| after.reservation != before.reservation))
            {
                self.pending.opening.in_queue(&freed.cluster_queue, cause);
            }
        }
        let (namespace, name) = (key.namespace.to_string(), key.name.to_string());
        self.emit(Event::Decided(Delta { namespace, name, before, after, targets, cause: Some(cause.clone()) }));
        self.complete(key);
    }

    fn complete(&mut self, key: &WorkloadKey) {
        if self.fleet.task(key).is_some() {
            self.pending.completed.push(key.clone());
        }
    }
}
