//! Which node a pod gets, and which quota with it.

use std::collections::BTreeSet;

use super::{
    eviction::EvictionGate,
    flavors::FlavorAssigner,
    pod_status::{NoNode, PodOutcome, QueueWait},
    proposal::{Proposal, Removal},
};
use crate::{
    fleet::{
        as_placed::requirements_as_placed,
        dirty::WorkItem,
        route::{head_of, is_draining, route},
        state::{Fleet, QueueKey, Stored},
    },
    model::{ClusterQueue, Decision, Kind, Name, Pod, Target, TargetKind, Time, WorkloadKey},
    proto::{
        change::removal::Reason,
        decision::State,
        stored::{Assignment, QuotaReservation, Summary, TargetDelta},
    },
    schedule::{CelEvaluator, Context, Profile, Query, Rejection, Slots, Targets, summarize},
};

pub struct PodScheduler<'a> {
    fleet: &'a Fleet,
    key: &'a WorkloadKey,
    stored: &'a Stored,
    pod: &'a Pod,
    queue: QueueKey,
    decision: Option<&'a Decision>,
    now: Time,
}

impl<'a> PodScheduler<'a> {
    /// `None` if there is no such pod.
    pub fn new(fleet: &'a Fleet, key: &'a WorkloadKey, now: Time) -> Option<Self> {
        let (stored, pod) = fleet.pod(key)?;
        let queue = fleet.queue_of(&key.namespace, pod);
        Some(Self { fleet, key, stored, pod, queue, decision: fleet.decision(key).map(AsRef::as_ref), now })
    }

    /// A pod that has a node keeps it, however the node has changed, until it finishes, its queue is drained, the node
    /// is deleted or a taint evicts it. It then looks for another at once, as a pod that has none does.
    ///
    /// `among` has the only nodes that could take the pod, if that is known. `None` if the decision stays as it is.
    pub fn propose(&self, item: &WorkItem, among: Option<&Slots>) -> Option<Proposal> {
        let among = among.unwrap_or(self.nodes().all());
        let propose = |outcome, removal| self.proposal(outcome, removal, item.refreshes_message);
        if self.pod.is_finished() {
            return propose(PodOutcome::Finished, Some(Removal::new(Reason::WorkloadEnded, "the pod finished")));
        }
        if self.pod.is_terminating && self.pod.node_name.is_none() {
            let removal = Removal::new(Reason::WorkloadEnded, "the pod is being deleted");
            return propose(PodOutcome::Terminating, Some(removal));
        }
        let node = self.decision.and_then(Decision::node);
        let reservation = node.map_or_else(|| self.reservation().cloned(), |node| self.reservation_on(node));
        if reservation.as_ref().is_some_and(|held| is_draining(self.fleet, &self.queue, &held.cluster_queue)) {
            return propose(
                self.schedule(among),
                Some(Removal::new(Reason::QueueDrained, "its queue is being drained")),
            );
        }
        let Some(name) = node else { return propose(self.schedule(among), None) };
        let stay = |assignment| {
            propose(PodOutcome::Placed { node: name.clone(), assignment, reservation: reservation.clone() }, None)
        };
        let Some((slot, node)) = self.nodes().slot(name).zip(self.nodes().get(name)) else {
            // A pod may be recorded on a node before that node is applied. It leaves only when one is deleted.
            return match item.task.afresh {
                true => propose(self.schedule(among), Some(Removal::new(Reason::TargetDeleted, "the node is gone"))),
                false => stay(Assignment::default()),
            };
        };
        let review = self.with_gate(self.reservation(), |gate| gate.review([(slot, node)], |_| 0));
        let Some((.., deadline)) = review.evicted.first() else { return stay(*review.kept.get(&slot)?) };
        let removal = Removal::new(Reason::Taint, Rejection::Tainted(*deadline).to_string());
        let proposal = propose(self.schedule(among), Some(removal))?;
        Some(Proposal { eviction: review.first_eviction(), uses_pace: true, ..proposal })
    }

    /// Records the pod as running on a node, whether or not it fits.
    pub fn observe(&self, node: &Name) -> Option<Proposal> {
        let reservation = self.observed_reservation(node);
        let assignment = self.nodes().get(node).map(|node| self.assignment(node, reservation.as_ref()));
        let outcome =
            PodOutcome::Placed { node: node.clone(), assignment: assignment.unwrap_or_default(), reservation };
        self.proposal(outcome, Some(Removal::new(Reason::Observed, "the pod runs on another node")), true)
    }

    /// Whether the pod names a node that it was evicted from, and would not be evicted from again at once.
    pub fn can_return(&self) -> bool {
        let named = self.pod.node_name.as_ref().filter(|name| self.decision.and_then(Decision::node) != Some(name));
        let Some(node) = named.filter(|_| !self.pod.is_finished()).and_then(|name| self.nodes().get(name)) else {
            return false;
        };
        let reservation = self.observed_reservation(&node.name);
        !reservation.as_ref().is_some_and(|held| is_draining(self.fleet, &self.queue, &held.cluster_queue))
            && self.assignment(node, reservation.as_ref()).deadline().is_none_or(|deadline| deadline > self.now)
    }

    /// What a pod that has no node waits for now.
    pub fn waiting_message(&self) -> String {
        self.schedule(self.nodes().all()).message(self.pod, |no_node| self.describe(no_node))
    }

    fn nodes(&self) -> &'a Targets {
        self.fleet.targets(TargetKind::Node)
    }

    fn reservation(&self) -> Option<&'a QuotaReservation> {
        self.decision?.summary.reservation.as_ref()
    }

    /// The quota that the pod holds, or else that which it uses by running on the node, once its queue exists.
    fn reservation_on(&self, node: &Name) -> Option<QuotaReservation> {
        self.reservation().cloned().or_else(|| self.reservation_implied_by(node))
    }

    fn reservation_implied_by(&self, node: &Name) -> Option<QuotaReservation> {
        let queue = self.fleet.cluster_queue(&self.queue.cluster_queue)?;
        Some(self.flavor_assigner(queue).reservation_on(self.nodes().get(node).map(|node| &node.labels)))
    }

    /// A pod that is reported on another node, or in another queue, uses the quota that goes with them. Otherwise it
    /// keeps its flavors, and gets one for any resource that a resize has added.
    fn observed_reservation(&self, node: &Name) -> Option<QuotaReservation> {
        let Some(mut implied) = self.reservation_implied_by(node) else { return self.reservation().cloned() };
        let has_moved = self.decision.and_then(Decision::node).is_some_and(|own| own != node);
        match self.reservation() {
            Some(held) if !has_moved && held.cluster_queue == implied.cluster_queue => {
                implied.flavors.extend(held.flavors.clone());
                Some(QuotaReservation { flavors: implied.flavors, ..held.clone() })
            }
            _ => Some(implied),
        }
    }

    fn flavor_assigner<'s>(&'s self, queue: &'s ClusterQueue) -> FlavorAssigner<'s> {
        let Self { fleet, pod, .. } = self;
        let queue_name = &self.queue.cluster_queue;
        FlavorAssigner { fleet, queue_name, queue, requirements: &pod.requirements, held: self.reservation() }
    }

    /// A pod's flavors add to its tolerations, so its gate depends on them.
    fn with_gate<T>(&self, reservation: Option<&QuotaReservation>, ask: impl FnOnce(&EvictionGate<'_>) -> T) -> T {
        let requirements = requirements_as_placed(&self.pod.requirements, reservation);
        ask(&EvictionGate {
            fleet: self.fleet,
            workload: self.key,
            tolerations: &requirements.tolerations,
            now: self.now,
        })
    }

    /// They add to its node selector too.
    fn with_query<T>(&self, reservation: Option<&QuotaReservation>, ask: impl FnOnce(&Query<'_>) -> T) -> T {
        let requirements = requirements_as_placed(&self.pod.requirements, reservation);
        let cel = CelEvaluator::unlimited(self.fleet.cel_caches());
        let context = Context::new(self.nodes(), self.fleet.add_ons(), &cel, self.now);
        ask(&Query { context, profile: Profile::for_pod(&requirements, &self.pod.preferences) })
    }

    fn assignment(&self, node: &Target, reservation: Option<&QuotaReservation>) -> Assignment {
        self.with_gate(reservation, |gate| gate.assignment(node))
    }

    /// Finds a place for a pod that has none, or must leave the one that it has.
    fn schedule(&self, among: &Slots) -> PodOutcome<'_> {
        if self.pod.is_terminating {
            PodOutcome::Terminating
        } else if !self.pod.gates.is_empty() {
            PodOutcome::Gated
        } else if self.pod.queued {
            self.schedule_with_quota(among)
        } else {
            self.best_node(None, among).unwrap_or_else(|no_node| PodOutcome::Unschedulable(*no_node))
        }
    }

    /// Quota and node are taken together or not at all.
    fn schedule_with_quota(&self, among: &Slots) -> PodOutcome<'_> {
        let fleet = self.fleet;
        let waiting = |wait| PodOutcome::Waiting { cluster_queue: self.queue.cluster_queue.clone(), wait };
        let with_node = |reservation: QuotaReservation| match self.nodes().all().is_empty() {
            true => Ok(PodOutcome::QuotaOnly(reservation)),
            false => self.best_node(Some(reservation), among),
        };

        // A pod admitted while the fleet had no nodes keeps its quota, if one of the first nodes takes it.
        let awaits_node = self.decision.is_some_and(|decision| decision.node().is_none());
        let kept =
            self.reservation().filter(|held| awaits_node && !is_draining(fleet, &self.queue, &held.cluster_queue));
        if let Some(Ok(outcome)) = kept.cloned().map(with_node) {
            return outcome;
        }
        let queue = match route(fleet, &self.queue) {
            Ok(queue) => queue,
            Err(blocked) => return PodOutcome::Blocked(blocked),
        };
        // An evicted pod's quota is offered first to those that are ahead of it.
        if (queue.strict || self.reservation().is_some())
            && head_of(fleet, &self.queue.cluster_queue)
                .is_some_and(|head| head < fleet.queue_order(self.stored, self.pod))
        {
            return waiting(QueueWait::BehindOthers);
        }
        let assigner = self.flavor_assigner(queue);
        let reservations = match assigner.reservations() {
            Ok(reservations) => reservations,
            Err(shortage) => return waiting(QueueWait::Quota(shortage)),
        };
        let mut first_failure = None;
        for reservation in reservations {
            match with_node(reservation) {
                Ok(outcome) => return outcome,
                Err(no_node) => first_failure = first_failure.or(Some(*no_node)),
            }
        }
        waiting(first_failure.map_or(QueueWait::ConflictingFlavors, QueueWait::Node))
    }

    fn best_node(&self, reservation: Option<QuotaReservation>, among: &Slots) -> Result<PodOutcome<'a>, Box<NoNode>> {
        let best = self.with_query(reservation.as_ref(), |query| {
            let filtered = query.filter(among);
            let best = query.rank(filtered.feasible()).best(1, &Slots::new());
            best.first().and_then(|slot| self.nodes().at(*slot)).ok_or(filtered)
        });
        match best {
            Ok(node) => {
                let assignment = self.assignment(node, reservation.as_ref());
                Ok(PodOutcome::Placed { node: node.name.clone(), assignment, reservation })
            }
            Err(filtered) => Err(Box::new(NoNode { reservation, filtered })),
        }
    }

    fn describe(&self, NoNode { reservation, filtered }: &NoNode) -> String {
        if self.nodes().all().is_empty() {
            return "the fleet has no nodes".into();
        }
        let ruled_out = self.with_query(reservation.as_ref(), |query| summarize(query, filtered));
        format!("no node fits; ruled out: {}", ruled_out.join(", "))
    }

    /// `removal` is given if the pod loses the node that it has.
    fn proposal(&self, outcome: PodOutcome<'_>, removal: Option<Removal>, refreshes_message: bool) -> Option<Proposal> {
        let old = self.decision.and_then(|decision| decision.targets.get_min()).map(|(name, it)| (name, *it));
        let new = outcome.node();
        let change = |name: &Name| {
            let side = |node: Option<(&Name, Assignment)>| node.filter(|(node, _)| *node == name).map(|(_, it)| it);
            let removal = || removal.clone().unwrap_or(Removal::new(Reason::Unspecified, ""));
            TargetDelta::between(name, side(old), side(new), removal)
        };
        let names: BTreeSet<&Name> = old.into_iter().chain(new).map(|(name, _)| name).collect();
        let (state, reason) = outcome.state_and_reason(self.pod);
        let summary = Summary {
            kind: Kind::Pod.into(),
            state: state.into(),
            satisfied: state == State::Placed || self.pod.is_finished(),
            reason: reason.into(),
            labels: self.pod.labels.to_map(),
            reservation: outcome.reservation().cloned(),
            ..Summary::default()
        };
        let proposal = Proposal::new(summary, names.into_iter().filter_map(change).collect());
        proposal.if_changed(self.decision, refreshes_message, || outcome.message(self.pod, |it| self.describe(it)))
    }
}
