//! Which waiting pods might fit now, though they did not before. Every hint is raised here.

use std::{collections::BTreeSet, sync::Arc};

use super::{Edit, Edits, pods::is_of_queues};
use crate::{
    fleet::{
        cause::CauseByTarget,
        state::{Fleet, QueueKey},
    },
    model::{Kind, Name, Pod, PodRequirements, TargetKind, WorkloadKey},
    proto::{
        Cause,
        stored::{Assignment, Delta, QuotaReservation, Summary},
    },
    schedule::{Profile, TargetChange},
};

#[derive(Default)]
pub struct RequeueHints {
    /// The nodes that changed. A pod that fitted none before can fit only one of these, unless it is among the next two.
    pub nodes: CauseByTarget,
    node_changes: BTreeSet<TargetChange>,
    /// The waiting pods with terms or constraints that a change elsewhere bears on.
    pub watchers: BTreeSet<(QueueKey, Arc<PodRequirements>)>,
    pub anywhere: Option<Anywhere>,
    /// Those in which quota was freed, or whose first pod went.
    pub cluster_queues: BTreeSet<Name>,
    pub all_queues: bool,
    /// The order of the waiting pods changed, so a search that is under way must begin again.
    pub reordered: bool,
    /// That of the first hint. `None` while there is none.
    pub cause: Option<Arc<Cause>>,
}

/// The waiting pods that might now fit any node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anywhere {
    ThoseWithClaims,
    All,
}

impl RequeueHints {
    pub(super) fn after_edits(&mut self, Edits { before, after, edits }: &Edits<'_>) {
        let has_terms = after.targets(TargetKind::Node).pods.has_terms();
        let mut has_new_domains = false;
        for edit @ Edit { key, cause, diff, .. } in *edits {
            match key.kind {
                Kind::Node if !diff.changes.is_empty() => {
                    if edit.after.is_some() {
                        self.for_node(&key.name, diff.changes.iter().cloned(), cause);
                    }
                    has_new_domains |= diff.changes.iter().any(|change| *change != TargetChange::FreeResources);
                    // The anti-affinity of the pods on it now covers other nodes, and it may have left another's.
                    let is_relabelled = diff.changes.contains(&TargetChange::AnyLabel) || edit.after.is_none();
                    if is_relabelled && has_terms {
                        self.for_any_node(Anywhere::All, cause);
                    }
                }
                Kind::PersistentVolumeClaim | Kind::PersistentVolume | Kind::StorageClass => {
                    self.for_any_node(Anywhere::ThoseWithClaims, cause)
                }
                Kind::PriorityClass | Kind::WorkloadPriorityClass => {
                    self.reordered = true;
                    self.for_all_queues(cause);
                    self.for_any_node(Anywhere::All, cause);
                }
                Kind::Settings => {
                    let [old, new] = [before, after].map(|it| (it.settings().preempts, &it.settings().fair_sharing));
                    if old != new {
                        self.for_all_queues(cause);
                        self.for_any_node(Anywhere::All, cause);
                    }
                }
                _ if is_of_queues(edit) => self.for_all_queues(cause),
                _ => {}
            }
            if key.kind == Kind::Namespace && (has_terms || after.pending().has_watchers()) {
                self.for_any_node(Anywhere::All, cause);
            }
        }
        if let Some(edit) = edits.iter().find(|edit| edit.key.kind == Kind::Node).filter(|_| has_new_domains) {
            self.for_watchers(after, |_| true, &edit.cause);
        }
    }

    /// For what a decision that is about to be recorded frees, and for the pods that watch where its pod is.
    pub fn after_decision(&mut self, fleet: &Fleet, delta: &Delta) {
        let (before, after) = (delta.before.as_ref(), delta.after.as_ref());
        let is_plain_arrival =
            before.is_none() && !fleet.pending().has_watchers() && fleet.deadlines().notices.is_empty();
        if is_plain_arrival || !before.or(after).is_some_and(|summary| summary.kind().runs_on_nodes()) {
            return;
        }
        let Some((_, pod)) = fleet.pod(&delta.key()) else { return };
        let cause = &Arc::new(delta.cause.clone().unwrap_or_default());
        let pods = |assignment: Option<Assignment>| assignment.map_or(0, |it| it.pods());
        let left = delta.targets.iter().filter(|it| pods(it.after) < pods(it.before)).map(|it| Name::from(&it.name));
        let mut left: Vec<Name> = left.collect();
        let mut freed = before.and_then(|it| it.reservation.as_ref()).filter(|it| Some(*it) != reservation(after));

        // Room that was kept is free again, or is now held by a pod that can be preempted. So is a victim's whose notice
        // is called off.
        let [old, new] = [before, after].map(|summary| summary.and_then(|it| it.nomination.as_ref()));
        if let Some(kept) = old.filter(|_| old != new) {
            left.extend(kept.nodes.keys().map(Name::from));
            freed = freed.or(kept.reservation.as_ref());
        }
        let is_under_notice =
            |it: Option<&Summary>| it.and_then(|it| it.preemption.as_ref()).is_some_and(|it| it.at.is_some());
        if is_under_notice(before) && !is_under_notice(after) {
            left.extend(fleet.decision(&delta.key()).iter().flat_map(|decision| decision.targets.keys().cloned()));
            freed = freed.or(reservation(before));
        }
        // A pod that its Job now counts was counted twice.
        if fleet.decision(&delta.key()).is_some_and(|it| !it.is_with_job()) && after.is_some_and(Summary::is_with_job) {
            left.extend(fleet.decision(&delta.key()).and_then(|decision| decision.node().cloned()));
        }

        left.iter().for_each(|node| self.for_leaving(fleet, pod, node, cause));
        if !left.is_empty() || old != new || delta.targets.iter().any(|it| pods(it.after) > pods(it.before)) {
            self.for_watchers(fleet, |watcher| watcher.may_read(&pod.as_seen), cause);
        }
        if let Some(freed) = freed {
            self.for_cluster_queue(&freed.cluster_queue, cause);
        }
    }

    /// A waiting pod that is about to change or go may have been blocking a strict queue.
    pub fn before_pod_edit(&mut self, fleet: &Fleet, key: &WorkloadKey, cause: &Cause) {
        if let Some((_, pod)) = fleet.pod(key).filter(|(_, pod)| pod.queued && fleet.is_waiting(key, pod)) {
            self.for_cluster_queue(&fleet.queue_of(&key.namespace, pod).cluster_queue, &Arc::new(cause.clone()));
        }
    }

    /// A pod that changes where it is can free room and quota, or be seen otherwise, though its decision stays the same.
    pub fn before_change_in_place(&mut self, fleet: &Fleet, key: &WorkloadKey, old: &Pod, new: &Pod, cause: &Cause) {
        let Some(decision) = fleet.decision(key).filter(|decision| decision.holds_anything()) else { return };
        let cause = &Arc::new(cause.clone());
        if old.requirements != new.requirements {
            decision.targets.keys().for_each(|node| self.for_leaving(fleet, old, node, cause));
            if let Some(reservation) = &decision.summary.reservation {
                self.for_cluster_queue(&reservation.cluster_queue, cause);
            }
        }
        if old.as_seen != new.as_seen || old.is_terminating != new.is_terminating {
            self.for_watchers(fleet, |watcher| watcher.may_read(&old.as_seen) || watcher.may_read(&new.as_seen), cause);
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

    fn for_any_node(&mut self, pods: Anywhere, cause: &Arc<Cause>) {
        self.anywhere = self.anywhere.max(Some(pods));
        self.cause.get_or_insert_with(|| cause.clone());
    }

    fn for_node(&mut self, name: &Name, changes: impl IntoIterator<Item = TargetChange>, cause: &Arc<Cause>) {
        self.nodes.entry(name.clone()).or_insert_with(|| cause.clone());
        self.node_changes.extend(changes);
        self.cause.get_or_insert_with(|| cause.clone());
    }

    /// A pod leaves room on its node, and stops repelling others from the domains of its anti-affinity.
    fn for_leaving(&mut self, fleet: &Fleet, pod: &Pod, name: &Name, cause: &Arc<Cause>) {
        self.for_node(name, [TargetChange::FreeResources], cause);
        let nodes = fleet.targets(TargetKind::Node);
        let Some(node) = nodes.get(name).filter(|_| fleet.pending().waiting() > 0) else { return };
        let domains = pod.requirements.anti_affinity.iter().filter_map(|term| nodes.around(node, &term.topology_key));
        domains.flat_map(|slots| slots.iter()).for_each(|slot| self.for_node(nodes.name(slot), [], cause));
    }

    fn for_watchers(&mut self, fleet: &Fleet, is_affected: impl Fn(&PodRequirements) -> bool, cause: &Arc<Cause>) {
        for (queue, requirements) in fleet.pending().watchers().filter(|(_, requirements)| is_affected(requirements)) {
            self.watchers.insert((queue.clone(), requirements.clone()));
            self.cause.get_or_insert_with(|| cause.clone());
        }
        // A preemptor is in no queue. Any hint has those with terms reviewed.
        let mut preemptors =
            fleet.deadlines().notices.iter().filter_map(|(_, key)| Some(&fleet.pod(key)?.1.requirements));
        if preemptors.any(|requirements| requirements.reads_other_pods() && is_affected(requirements)) {
            self.cause.get_or_insert_with(|| cause.clone());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.cause.is_none()
    }

    /// Whether a node changed in a way that one of these pods' filters has listed.
    pub fn may_help(&self, requirements: &PodRequirements) -> bool {
        Profile::is_pod_affected_by(requirements, &self.node_changes)
    }

    /// Whether such pods might now fit a node that has not changed.
    pub fn reaches_all_nodes(&self, requirements: &PodRequirements) -> bool {
        self.anywhere.is_some_and(|pods| pods == Anywhere::All || !requirements.claims.is_empty())
    }
}

fn reservation(summary: Option<&Summary>) -> Option<&QuotaReservation> {
    summary?.reservation.as_ref()
}
