//! All that these tests read of the engine besides requests and batches.

use std::ops::Bound;

use crate::{
    fleet::{Evaluation, Event, Fleet, Restore, Workload},
    model::{Body, Kind, Revision, TargetKind, Time, WorkloadKey},
    proto::{self as pb, rejection::Rule},
};

/// Whether a batch at this time would find work of its own.
pub fn has_work(fleet: &Fleet, now: Time) -> bool {
    fleet.has_backlog() || fleet.next_deadline().is_some_and(|deadline| deadline <= now)
}

pub fn is_releasing_a_brake(fleet: &Fleet) -> bool {
    TargetKind::ALL.into_iter().any(|kind| fleet.brake_release(kind).is_some())
}

/// The figure that the metrics report.
pub fn held_count(fleet: &Fleet) -> usize {
    fleet.census().held
}

/// An event as a forecast shows it, if it changes a decision.
pub fn as_change(event: &Event, time: Time) -> Option<pb::Change> {
    if let Event::Decided(delta) = event { Some(delta.to_change(Revision(0), time)) } else { None }
}

/// The same stored facts with every index built anew, and in another order.
pub fn restored(fleet: &Fleet) -> Fleet {
    let mut restore = Restore::default();
    for (key, decision) in fleet.decisions(Bound::Unbounded) {
        restore.decision(key.clone(), (**decision).clone());
    }
    for stored in Kind::ALL.into_iter().rev().flat_map(|kind| fleet.objects_of(kind)) {
        restore.object(stored.clone());
        let key = stored.object.key();
        if let Some(task) = fleet.task(&key.workload()).filter(|_| key.kind.is_workload()) {
            restore.task(key.workload(), task.clone());
        }
    }
    fleet.cluster_changes().values().for_each(|changes| restore.cluster_changes(changes.clone()));
    restore.control(fleet.control().clone());
    restore.finish(fleet.revision())
}

/// What the two forms of the filters say of one target.
pub struct Verdict {
    pub target: String,
    /// By the form that uses the index.
    pub is_feasible: bool,
    /// By the form that reads the target.
    pub broken_rules: Vec<Rule>,
}

/// One for each target of the kind that a stored workload runs on.
pub fn verdicts(fleet: &Fleet, namespace: &str, name: &str, now: Time) -> Vec<Verdict> {
    let key = WorkloadKey::new(namespace, name);
    let workload = match fleet.workload(&key).map(|stored| stored.object.body()) {
        Some(Body::Placement(placement)) => Workload::Placement(placement),
        Some(Body::Pod(pod)) => Workload::Pod(pod),
        _ => panic!("{key} is not stored"),
    };
    let evaluation = Evaluation::new(fleet, &key, workload, "", now);
    let query = evaluation.query();
    let filtered = query.filter(&evaluation.among);
    let mut verdicts = Vec::new();
    for (slot, target) in query.context.targets.each(&evaluation.among) {
        verdicts.push(Verdict {
            target: target.name.to_string(),
            is_feasible: filtered.feasible().contains(slot),
            broken_rules: query.reasons(slot, target).iter().map(|reason| reason.rule()).collect(),
        });
    }
    verdicts
}
