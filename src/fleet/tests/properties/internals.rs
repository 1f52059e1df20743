//! All that these tests read of the engine besides requests and batches.

use std::{ops::Bound, sync::Arc};

use crate::{
    fleet::{Evaluation, Event, Fleet, Restore, Workload},
    model::{Amount, Body, Kind, PodRequirements, Revision, TargetKind, Time, WorkloadKey},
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

/// The stored facts about a pod that has not finished.
pub struct StoredPod {
    pub key: WorkloadKey,
    pub priority: i32,
    pub requirements: Arc<PodRequirements>,
    /// Its local queue, if it needs quota.
    pub queue: Option<String>,
    pub is_waiting: bool,
    pub node: Option<String>,
    /// It was reported on that node, not put there.
    pub is_observed: bool,
    pub admission: Option<pb::Admission>,
}

pub fn pods(fleet: &Fleet) -> Vec<StoredPod> {
    let mut pods = Vec::new();
    for stored in fleet.objects_of(Kind::Pod) {
        let Some(pod) = stored.object.pod().filter(|pod| !pod.is_finished()) else { continue };
        let key = stored.object.key().workload();
        let decision = fleet.decision(&key).map(|decision| decision.to_message(&key)).unwrap_or_default();
        let node = decision.targets.first().map(|node| node.name.clone());
        pods.push(StoredPod {
            priority: fleet.queue_order(stored, pod).priority.0,
            requirements: pod.requirements.clone(),
            queue: pod.queued.then(|| pod.queue_name().unwrap_or_default().to_owned()),
            is_waiting: fleet.is_waiting(&key, pod),
            is_observed: node.is_some() && node.as_deref() == pod.node_name.as_deref(),
            admission: decision.admission,
            node,
            key,
        });
    }
    pods
}

impl StoredPod {
    pub fn demand(&self, resource: &str) -> Amount {
        if resource == "pods" { 1 } else { self.requirements.requests.of(resource) }
    }
}

/// `None` if the node has no limit.
pub fn allocatable(fleet: &Fleet, node: &str, resource: &str) -> Option<Amount> {
    let node = fleet.targets(TargetKind::Node).get(node).expect("a pod is put only on a node that exists");
    (!node.allocatable.is_empty()).then(|| node.room(resource))
}

/// `None` if the queue has no such quota.
pub fn nominal_quota(fleet: &Fleet, cluster_queue: &str, flavor: &str, resource: &str) -> Option<Amount> {
    fleet.cluster_queue(cluster_queue)?.groups.iter().find_map(|group| {
        let position = group.resources.iter().position(|covered| covered == resource)?;
        Some(group.flavors.iter().find(|quota| quota.flavor == flavor)?.quotas[position].nominal)
    })
}

pub fn replay(fleet: &mut Fleet, event: &Event) {
    fleet.apply(event);
}
