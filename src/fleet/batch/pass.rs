//! One pass over the dirty workloads, for as long as the batch has time.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use prost::Message;

use super::{
    decider::Decider,
    pending::{self, Left},
    scheduler::Scheduler,
};
use crate::{
    fleet::{
        affinity::Depths,
        cause::CauseByTarget,
        cluster_change::{ClusterChange, ClusterChanges},
        command::Deferred,
        dirty::{DirtySet, WorkItem},
        event::Event,
        impact::{ChangedClusters, Scan},
        plan::{Pass, overdue_since},
        state::{Fleet, QueueOrder},
    },
    model::{Name, WorkloadKey},
    proto::stored::{Deferral, ScanPosition, Task},
};

/// What a pass had no time for.
#[derive(Default)]
pub struct Leftovers {
    pub items: Vec<(WorkloadKey, WorkItem)>,
    /// The first placement that was not tested against the cluster changes.
    pub scan_from: Option<WorkloadKey>,
    /// Whether it left waiting pods that might now fit. That is already logged.
    pub requeue: bool,
    /// The namespaces in which it has deferred workloads by itself.
    pub deferred_in: BTreeSet<Name>,
}

/// Follows up every edit so far, and defers what there is no time for.
pub fn settle(scheduler: &mut Scheduler<'_>) -> BTreeSet<Deferred> {
    scheduler.assess();
    let changes = take(&mut scheduler.impact.cluster_changes);
    // There is one scan at a time. Changes that come while one is under way share the next.
    let must_wait = !scheduler.fleet().cluster_changes().is_empty();
    let leftovers = run(scheduler, changes.iter().filter(|_| !must_wait), &WorkloadKey::default());

    let mut deferred: BTreeSet<_> = leftovers.requeue.then_some(Deferred::Requeue).into_iter().collect();
    if !changes.is_empty() && (must_wait || leftovers.scan_from.is_some()) {
        let changes = ClusterChanges(changes.into());
        let position =
            leftovers.scan_from.map(|next| ScanPosition { through: changes.since().0, next: Some((&next).into()) });
        scheduler.emit(Event::ClusterChangesDeferred(changes));
        if position.is_some() {
            scheduler.edit_control(|control| control.scan = position);
        }
        deferred.insert(Deferred::ClusterChanges);
    }
    deferred.extend(leftovers.items.iter().map(|(key, _)| Deferred::Namespace(key.namespace.clone())));
    deferred.extend(leftovers.deferred_in.into_iter().map(Deferred::Namespace));
    defer(scheduler, leftovers.items);
    deferred
}

/// Cluster changes that are all there is to follow up are left for the batch's next [`settle`].
pub fn settle_unless_only_clusters_changed(scheduler: &mut Scheduler<'_>) -> BTreeSet<Deferred> {
    let earlier = scheduler.impact.cluster_changes.len();
    scheduler.assess();
    let impact = &scheduler.impact;
    let changed_clusters = impact.cluster_changes.len() > earlier;
    let mut deferred = if impact.dirty.items.is_empty() && impact.hints.is_empty() {
        scheduler.log_completed();
        BTreeSet::new()
    } else {
        settle(scheduler)
    };
    // The changes that were left by earlier commands are not for this caller to wait for.
    deferred.remove(&Deferred::ClusterChanges);
    deferred.extend(changed_clusters.then_some(Deferred::ClusterChanges));
    deferred
}

/// Decides the dirty workloads, and the placements from `scan_from` on that the changes affect.
///
/// The order is part of the answer, since each decision counts for the next. Placements go first, in name order,
/// but followers after their leaders. Then come the pods that hold a node or quota, and may give it up. Waiting pods come last, so that they get what is freed.
///
/// If pacing allows an eviction now, it goes to whoever is decided first, and belongs to the oldest deadline. So the
/// workloads with an eviction due are then taken out of that order, and decided oldest first, before the waiting pods.
///
/// A decision that frees room makes the placements that want room dirty. They get further rounds, and are deferred here if
/// time is up, since the caller knows only of the work that it gave.
pub fn run<'c>(
    scheduler: &mut Scheduler<'_>,
    changes: impl IntoIterator<Item = &'c ClusterChange>,
    scan_from: &WorkloadKey,
) -> Leftovers {
    let mut leftovers = run_round(scheduler, changes.into_iter().collect(), scan_from);
    while !scheduler.impact.dirty.items.is_empty() {
        let later = match scheduler.is_out_of_time() {
            true => take(&mut scheduler.impact.dirty).items.into_iter().collect(),
            false => {
                let round = run_round(scheduler, vec![], scan_from);
                leftovers.requeue |= round.requeue;
                leftovers.deferred_in.extend(round.deferred_in);
                round.items
            }
        };
        leftovers.deferred_in.extend(later.iter().map(|(key, _)| key.namespace.clone()));
        defer(scheduler, later);
    }
    leftovers
}

fn run_round(scheduler: &mut Scheduler<'_>, changes: Vec<&ClusterChange>, scan_from: &WorkloadKey) -> Leftovers {
    let DirtySet { items, clusters: mut dirty_clusters } = take(&mut scheduler.impact.dirty);
    let (now, out_of_time) = (scheduler.now, scheduler.out_of_time);
    let mut causes = CauseByTarget::new();
    for change in changes.iter().rev() {
        dirty_clusters.insert(change.name.clone());
        causes.insert(change.name.clone(), change.cause.clone());
    }
    let pass = Pass { now, out_of_time, dirty_clusters: &dirty_clusters, nodes: None, causes: &causes };

    let fleet = scheduler.fleet();
    let may_evict_paced = fleet.settings().eviction_interval.is_some() && fleet.next_paced_eviction() <= now;
    let mut in_name_order = BTreeMap::new();
    let mut later = BTreeMap::new();
    let mut arrivals = Vec::<(QueueOrder, WorkItem)>::new();
    let mut later_order = Vec::new();
    let mut depths = Depths::default();
    let mut gangs = BTreeMap::new();
    for (key, item) in by_gang(fleet, items) {
        let pod = fleet.pod(&key);
        let order = pod.map(|(stored, pod)| fleet.queue_order(stored, pod));
        let is_gang = pod.is_some_and(|(_, pod)| pod.is_gang());
        let overdue = may_evict_paced.then(|| overdue_since(fleet, &key, &dirty_clusters, now)).flatten();
        let depth = depths.of(fleet, &key);
        match order {
            Some(order) if !is_gang && fleet.decision(&key).is_none_or(|it| !it.holds_anything()) => {
                arrivals.push((order, item))
            }
            None if overdue.is_none() && depth == 0 => drop(in_name_order.insert(key, item)),
            order => {
                gangs.extend(order.clone().filter(|_| is_gang).map(|order| (key.clone(), (order, item.clone()))));
                later_order.push((overdue, order, depth, key.clone()));
                later.insert(key, item);
            }
        }
    }
    later_order.sort();

    let mut decider = Decider::new(pass);
    let scan_from = if changes.is_empty() {
        None
    } else {
        let fleet = fleet.clone();
        let changed = ChangedClusters::new(&fleet, changes);
        let scan = Scan::new(&fleet, &changed, scan_from, now, out_of_time);
        decider.decide_scanned(scheduler, scan, &mut in_name_order, &mut later)
    };
    let later = later_order.into_iter().filter_map(|(.., key)| later.remove_entry(&key));
    for (key, item) in in_name_order.into_iter().chain(later) {
        decider.decide_or_leave(scheduler, key, item);
    }

    let mut items = decider.leftovers;
    // A gang that has been reviewed may have members that want a place.
    items.iter().for_each(|(key, _)| drop(gangs.remove(key)));
    arrivals.extend(gangs.into_values());
    let Left { arrivals, others, requeue } = pending::schedule(scheduler, arrivals);
    items.extend(arrivals);
    scheduler.log_completed();
    Leftovers { items, scan_from, requeue, deferred_in: defer_new(scheduler, others) }
}

/// A gang is decided whole, and once, under its leader. A task of any of its pods is done with that.
fn by_gang(fleet: &Fleet, items: BTreeMap<WorkloadKey, WorkItem>) -> BTreeMap<WorkloadKey, WorkItem> {
    let mut dirty = DirtySet { items, ..DirtySet::default() };
    let leader = |key: &WorkloadKey| fleet.gang_leader(key, fleet.pod(key)?.1).filter(|leader| leader != key);
    let members: Vec<_> = dirty.items.keys().filter_map(|key| Some((key.clone(), leader(key)?))).collect();
    for (member, leader) in members {
        dirty.items.remove(&member).into_iter().for_each(|item| dirty.add(&leader, item));
    }
    dirty.items
}

/// Defers the items that the backlog does not have as they are. Returns the namespaces of all.
pub fn defer_new(scheduler: &mut Scheduler<'_>, mut items: Vec<(WorkloadKey, WorkItem)>) -> BTreeSet<Name> {
    let namespaces = items.iter().map(|(key, _)| key.namespace.clone()).collect();
    items.retain(|(key, item)| scheduler.fleet().task(key).is_none_or(|task| item.task.afresh && !task.afresh));
    defer(scheduler, items);
    namespaces
}

/// Puts workloads in the backlog, with one event for all those that have the same task.
pub fn defer(scheduler: &mut Scheduler<'_>, items: Vec<(WorkloadKey, WorkItem)>) {
    let since = scheduler.fleet().revision().next().0;
    let mut deferrals = BTreeMap::<Vec<u8>, Deferral>::new();
    for (key, WorkItem { task, .. }) in items {
        let task = Task { since, ..task };
        let new = |task| Deferral { task: Some(task), ..Deferral::default() };
        deferrals.entry(task.encode_to_vec()).or_insert_with(|| new(task)).workloads.push((&key).into());
    }
    deferrals.into_values().for_each(|deferral| scheduler.emit(Event::Deferred(deferral)));
}
