//! Working off what earlier batches deferred, in turns, so that nobody's long work holds up another's.

use std::mem::take;

use super::{
    pass::{self, Leftovers},
    pending,
    scheduler::{Scheduler, TASKS_PER_COMPLETION},
};
use crate::{
    fleet::{
        event::Event,
        state::{Fleet, Urgency},
    },
    model::{Name, Revision, WorkloadKey},
    proto::stored::ScanPosition,
};

/// While there are evictions, other work has one batch in this many, so that it is slowed and never starved.
const BATCHES_PER_OTHER_TURN: u64 = 4;

enum Turn {
    Tasks(Urgency, Name),
    Requeue,
    Scan,
}

/// Goes round the namespaces, the waiting pods and the cluster changes until time is up.
///
/// One turn can use up a whole batch, so the next batch must begin with another. Which one is drawn from the batch's
/// time, since a position would have to be stored and shared among replicas.
pub fn drain(scheduler: &mut Scheduler<'_>) {
    if scheduler.out_of_time.is_none() {
        return drain_all(scheduler);
    }
    let draw = scheduler.now.micros().cast_unsigned().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let evictions_only = !draw.is_multiple_of(BATCHES_PER_OTHER_TURN);
    while scheduler.fleet().has_backlog() {
        let mut turns = evictions(scheduler.fleet());
        if turns.is_empty() || !evictions_only {
            turns.extend(others(scheduler.fleet()));
        }
        let first = (draw / BATCHES_PER_OTHER_TURN) as usize % turns.len().max(1);
        turns.rotate_left(first);
        for turn in turns {
            take_turn(scheduler, &turn);
            if scheduler.is_out_of_time() {
                return;
            }
        }
    }
}

/// With no hurry there are no turns: workloads go in the order of one pass, evictions first.
fn drain_all(scheduler: &mut Scheduler<'_>) {
    for urgency in [Urgency::Eviction, Urgency::Other] {
        let namespaces: Vec<Name> = scheduler.fleet().backlog().namespaces(urgency).cloned().collect();
        namespaces.iter().for_each(|namespace| mark_dirty(scheduler, urgency, namespace, usize::MAX));
        pass::run(scheduler, [], &WorkloadKey::default());
    }
    while let Some(turn) = others(scheduler.fleet()).first() {
        take_turn(scheduler, turn);
    }
}

fn evictions(fleet: &Fleet) -> Vec<Turn> {
    fleet.backlog().namespaces(Urgency::Eviction).map(|name| Turn::Tasks(Urgency::Eviction, name.clone())).collect()
}

fn others(fleet: &Fleet) -> Vec<Turn> {
    let tasks = fleet.backlog().namespaces(Urgency::Other).map(|name| Turn::Tasks(Urgency::Other, name.clone()));
    let requeue = fleet.control().requeue.is_some().then_some(Turn::Requeue);
    let scan = (!fleet.cluster_changes().is_empty()).then_some(Turn::Scan);
    requeue.into_iter().chain(tasks).chain(scan).collect()
}

fn take_turn(scheduler: &mut Scheduler<'_>, turn: &Turn) {
    match turn {
        Turn::Tasks(urgency, namespace) => {
            mark_dirty(scheduler, *urgency, namespace, TASKS_PER_COMPLETION);
            // Whatever is left over is in the backlog already.
            pass::run(scheduler, [], &WorkloadKey::default());
        }
        Turn::Requeue => {
            let left = pending::resume(scheduler);
            pass::defer_new(scheduler, left.others);
            // A preemption among the retries leaves its victims dirty.
            let dirty = take(&mut scheduler.impact.dirty);
            pass::defer(scheduler, dirty.items.into_iter().collect());
        }
        Turn::Scan => scan(scheduler),
    }
}

fn mark_dirty(scheduler: &mut Scheduler<'_>, urgency: Urgency, namespace: &Name, most: usize) {
    let (fleet, impact) = scheduler.split();
    for (key, task) in fleet.backlog().tasks(urgency, namespace).take(most) {
        impact.dirty.add(key, task.clone().into());
    }
}

/// Goes on with the scan that is under way, or begins one that covers every change so far.
fn scan(scheduler: &mut Scheduler<'_>) {
    let deferred = scheduler.fleet().cluster_changes().clone();
    let position = scheduler.fleet().control().scan.clone();
    let (through, from) = match position.filter(|position| deferred.contains_key(&Revision(position.through))) {
        Some(ScanPosition { through, next }) => (Revision(through), WorkloadKey::from(&next.unwrap_or_default())),
        None => (deferred.get_max().map(|(since, _)| *since).unwrap_or_default(), WorkloadKey::default()),
    };
    let changes = deferred.range(..=through).flat_map(|(_, changes)| changes.0.iter());
    let Leftovers { scan_from: next, items, .. } = pass::run(scheduler, changes, &from);
    pass::defer(scheduler, items);
    if next.is_none() {
        scheduler.emit(Event::ClusterChangesCompleted(through));
    }
    let position = next.map(|next| ScanPosition { through: through.0, next: Some((&next).into()) });
    scheduler.edit_control(|control| control.scan = position);
}
