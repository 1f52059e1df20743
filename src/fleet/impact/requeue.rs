//! Which waiting pods might fit now, though they did not before. Every hint is raised here.

use std::{collections::BTreeSet, sync::Arc};

use super::{Edits, pods::is_of_queues};
use crate::{
    fleet::{
        cause::CauseByTarget,
        state::{Fleet, QueueKey},
    },
    model::{Kind, Name, PodRequirements, WorkloadKey},
    proto::{Cause, stored::Delta},
    schedule::{Profile, TargetChange},
};

#[derive(Default)]
pub struct RequeueHints {
    /// The nodes that changed. A pod that fitted none before can fit only one of these.
    pub nodes: CauseByTarget,
    node_changes: BTreeSet<TargetChange>,
    /// Those in which quota was freed, or whose first pod went.
    cluster_queues: BTreeSet<Name>,
    all_queues: bool,
    /// The order of the waiting pods changed, so a search that is under way must begin again.
    pub reordered: bool,
    /// That of the first hint. `None` while there is none.
    pub cause: Option<Arc<Cause>>,
}

impl RequeueHints {
    pub(super) fn after_edits(&mut self, edits: &Edits<'_>) {
        for edit in edits.edits {
            match edit.key.kind {
                Kind::Node if edit.after.is_some() && !edit.diff.changes.is_empty() => {
                    self.for_node(&edit.key.name, edit.diff.changes.iter().cloned(), &edit.cause);
                }
                Kind::PriorityClass | Kind::WorkloadPriorityClass => {
                    self.reordered = true;
                    self.for_all_queues(&edit.cause);
                }
                _ if is_of_queues(edit) => self.for_all_queues(&edit.cause),
                _ => {}
            }
        }
    }

    /// For the node and the quota that a pod gives up.
    pub fn after_decision(&mut self, delta: &Delta) {
        let Some(before) = delta.before.as_ref().filter(|before| before.kind() == Kind::Pod) else { return };
        let cause = || Arc::new(delta.cause.clone().unwrap_or_default());
        for left in delta.targets.iter().filter(|target| target.after.is_none()) {
            self.for_node(&Name::from(&left.name), [TargetChange::FreeResources], &cause());
        }
        let is_kept = delta.after.as_ref().is_some_and(|after| after.reservation == before.reservation);
        if let Some(freed) = before.reservation.as_ref().filter(|_| !is_kept) {
            self.for_cluster_queue(&freed.cluster_queue, &cause());
        }
    }

    /// A waiting pod that is about to change or go may have been blocking a strict queue.
    pub fn before_pod_edit(&mut self, fleet: &Fleet, key: &WorkloadKey, cause: &Cause) {
        if let Some((_, pod)) = fleet.pod(key).filter(|(_, pod)| pod.queued && fleet.is_waiting(key, pod)) {
            self.for_cluster_queue(&fleet.queue_of(&key.namespace, pod).cluster_queue, &Arc::new(cause.clone()));
        }
    }

    /// A pod that shrinks frees room and quota, though its decision stays the same.
    pub fn before_pod_resize(&mut self, fleet: &Fleet, key: &WorkloadKey, cause: &Cause) {
        let Some(decision) = fleet.decision(key) else { return };
        let cause = Arc::new(cause.clone());
        if let Some(node) = decision.node() {
            self.for_node(node, [TargetChange::FreeResources], &cause);
        }
        if let Some(reservation) = &decision.summary.reservation {
            self.for_cluster_queue(&reservation.cluster_queue, &cause);
        }
    }

    pub fn for_cluster_queue(&mut self, name: &str, cause: &Arc<Cause>) {
        self.cluster_queues.insert(name.into());
        self.cause.get_or_insert_with(|| cause.clone());
    }

    fn for_all_queues(&mut self, cause: &Arc<Cause>) {
        self.all_queues = true;
        self.cause.get_or_insert_with(|| cause.clone());
    }

    fn for_node(&mut self, name: &Name, changes: impl IntoIterator<Item = TargetChange>, cause: &Arc<Cause>) {
        self.nodes.entry(name.clone()).or_insert_with(|| cause.clone());
        self.node_changes.extend(changes);
        self.cause.get_or_insert_with(|| cause.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.cause.is_none()
    }

    /// The pending queues that the hints bear on. A queued pod's flavors add to its selector, so any change to a node
    /// may matter to it.
    pub fn queues<'a>(&'a self, fleet: &'a Fleet) -> Vec<&'a QueueKey> {
        let keys = fleet.pending().iter().map(|(key, _)| key);
        if !self.nodes.is_empty() {
            return keys.collect();
        }
        if self.all_queues {
            return keys.filter(|key| key.is_queued()).collect();
        }
        let named = self.cluster_queues.iter().flat_map(|name| fleet.pending().of_cluster_queue(name));
        named.map(|(key, _)| key).filter(|key| key.is_queued()).collect()
    }

    /// Whether a node changed in a way that one of these pods' filters has listed.
    pub fn may_help(&self, requirements: &PodRequirements) -> bool {
        Profile::for_pod(requirements, &[]).filters_affected_by().any(|change| self.node_changes.contains(&change))
    }
}
