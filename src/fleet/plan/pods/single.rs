//! Which node a pod that stands by itself gets, and which quota with it.

use std::{borrow::Cow, collections::BTreeMap};

use super::{
    allocation::Allocation,
    gang::Gang,
    member::Member,
    preempt,
    trial::Trial,
    wait::{NoNode, QueueWait, Wait},
};
use crate::{
    fleet::{
        dirty::WorkItem,
        plan::{
            eviction::EvictionGate,
            proposal::{Proposal, Removal},
            queues::{FlavorAssigner, goes_by_cycles},
        },
        route::{head_of, is_draining, route},
        state::{Fleet, QueueKey},
    },
    model::{ClusterQueue, Decision, Name, Pod, SavedDecision, Target, TargetKind, Time, WorkloadKey},
    proto::{
        Admission,
        change::removal::Reason,
        stored::{Assignment, QuotaReservation},
    },
    schedule::{Presence, Query, Rejection, Slots, Targets, Update, summarize},
};

pub type Attempt<'a> = Result<Allocation, Wait<'a>>;

pub struct PodScheduler<'a> {
    fleet: &'a Fleet,
    member: Member<'a>,
    pod: &'a Pod,
    queue: QueueKey,
    decision: Option<&'a Decision>,
    /// What it has now.
    own: Allocation,
    now: Time,
}

impl<'a> PodScheduler<'a> {
    /// `None` if there is no such pod.
    pub fn new(fleet: &'a Fleet, key: &WorkloadKey, now: Time) -> Option<Self> {
        let member = Member::find(fleet, key)?;
        let pod = member.pod;
        let has_job = fleet.job_of(&key.namespace, pod.job.as_ref()).is_some();
        let queue = if has_job { QueueKey::default() } else { fleet.queue_of(&key.namespace, pod) };
        let decision = fleet.decision(key).map(AsRef::as_ref);
        let own = decision.map(Allocation::of).unwrap_or_default().without_stale_notice(fleet, key);
        Some(Self { fleet, member, pod, queue, decision, own, now })
    }

    /// A pod that has a node keeps it, however the node has changed, until it finishes, its queue is drained, the node
    /// is deleted or a taint evicts it. It then looks for another at once, as a pod that has none does. One that
    /// stays put is only marked, for as long as the cause is there.
    ///
    /// `None` if the decision stays as it is.
    pub fn propose(&self, item: &WorkItem) -> Option<Proposal> {
        let schedule = || self.schedule(self.nodes().all());
        let propose = |attempt, removal| self.proposal(attempt, removal, item.refreshes_message);
        if let Some(removal) = Removal::of_end(self.pod) {
            return propose(schedule(), Some(removal));
        }
        let node = self.decision.and_then(Decision::node);
        let reservation = node.map_or_else(|| self.reservation().cloned(), |node| self.reservation_on(node));
        let stay = |name, assignment| self.staying(name, assignment, reservation.clone());
        let evict = |removal: Removal| match node.filter(|_| self.pod.stays_put) {
            Some(name) => {
                let eviction = Some(removal.to_eviction(name));
                propose(Ok(Allocation { eviction, ..stay(name, Assignment::default()) }), None)
            }
            None => propose(schedule(), Some(removal)),
        };
        if self.is_drained(reservation.as_ref()) {
            return evict(Removal::of_drain());
        }
        let Some(name) = node else { return propose(schedule(), None) };
        let Some((slot, node)) = self.nodes().slot(name).zip(self.nodes().get(name)) else {
            // A pod may be recorded on a node before that node is applied. It leaves only when one is deleted.
            return match item.task.afresh || self.own.is_marked_for(Reason::TargetDeleted) {
                true => evict(Removal::of_deleted_node()),
                false => propose(Ok(stay(name, Assignment::default())), None),
            };
        };
        // A pod that is marked has had its turn.
        let uses_pace = !self.own.is_marked_for(Reason::Taint);
        let review = self.with_gate(self.reservation(), |gate| match uses_pace {
            true => gate.review([(slot, node)], |_| 0),
            false => gate.review_unpaced([(slot, node)], |_| 0),
        });
        let Some((.., deadline)) = review.evicted.first() else {
            return propose(Ok(stay(name, *review.kept.get(&slot)?)), None);
        };
        let proposal = evict(Removal::new(Reason::Taint, Rejection::Tainted(*deadline).to_string()))?;
        Some(Proposal { eviction: review.first_eviction(), uses_pace, ..proposal })
    }

    /// Records the pod or the Job as having the nodes and the quota of a saved decision, whether or not they fit.
    pub fn adopt(&self, SavedDecision { targets, admission, lost: _ }: &SavedDecision) -> Option<Proposal> {
        let reservation = admission.clone().map(|Admission { cluster_queue, flavors }| {
            let held = QuotaReservation { cluster_queue, flavors, ..QuotaReservation::default() };
            let queue = self.fleet.cluster_queue(&self.queue.cluster_queue);
            queue.map_or(held.clone(), |queue| self.flavor_assigner(queue).with_constraints(held))
        });
        let assign = |(name, stated): (&Name, &Assignment)| {
            let assignment = self.nodes().get(name).map(|node| self.assignment(node, reservation.as_ref()));
            let replicas = if self.pod.is_job { stated.pods() } else { 0 };
            (name.clone(), Assignment { replicas, ..assignment.unwrap_or_default() })
        };
        let allocation = Allocation {
            nodes: targets.iter().take(self.pod.requirements.count as usize).map(assign).collect(),
            is_with_job: self.fleet.job_of(&self.member.key.namespace, self.pod.job.as_ref()).is_some(),
            admission_order: if reservation.is_some() { self.fleet.revision().0 } else { 0 },
            reservation,
            ..Allocation::default()
        };
        let removal = Removal::new(Reason::Observed, "the adopted decision does not have it");
        self.proposal(Ok(Some(allocation).filter(Allocation::is_held)?), Some(removal), true)
    }

    /// Records the pod as running on a node, whether or not it fits.
    pub fn observe(&self, node: &Name) -> Option<Proposal> {
        let reservation = self.observed_reservation(node);
        let assignment = self.nodes().get(node).map(|node| self.assignment(node, reservation.as_ref()));
        let allocation = match self.decision.and_then(Decision::node) == Some(node) {
            true if self.own.is_with_job => self.own.clone(),
            true if self.own.eviction.is_some() => Allocation { reservation, ..self.own.clone() },
            true => self.staying(node, assignment.unwrap_or_default(), reservation),
            false => Allocation {
                nodes: [(node.clone(), assignment.unwrap_or_default())].into(),
                reservation,
                ..Default::default()
            },
        };
        self.proposal(Ok(allocation), Some(Removal::new(Reason::Observed, "the pod runs on another node")), true)
    }

    /// Charges a pod that has been resized for any resource that it did not ask for before.
    pub fn resized(&self) -> Option<Proposal> {
        let queue = self.fleet.cluster_queue(&self.queue.cluster_queue)?;
        let node = self.decision?.node().and_then(|name| self.nodes().get(name));
        let reservation = Some(self.flavor_assigner(queue).extended(self.reservation()?, node.map(|it| &it.labels)));
        self.proposal(Ok(Allocation { reservation, ..self.own.clone() }), None, false)
    }

    /// Whether the pod names a node that it was evicted from, and the cause of that has gone.
    pub fn can_return(&self) -> bool {
        let named = self.pod.node_name.as_ref().filter(|name| self.decision.and_then(Decision::node) != Some(name));
        let Some(node) = named.filter(|_| !self.pod.is_finished()).and_then(|name| self.nodes().get(name)) else {
            return false;
        };
        let reservation = self.observed_reservation(&node.name);
        let preemptor = self.own.preemption.as_ref().and_then(|it| self.fleet.decision(&it.preemptor.as_ref()?.into()));
        let job = self.fleet.job_of(&self.member.key.namespace, self.pod.job.as_ref());
        !self.is_drained(reservation.as_ref())
            && job.is_none_or(|job| self.fleet.decision(&job).is_some_and(|job| job.holds_anything()))
            && !preemptor.is_some_and(|preemptor| preemptor.holds_anything())
            && self.assignment(node, reservation.as_ref()).deadline().is_none_or(|deadline| deadline > self.now)
    }

    /// What a pod that has no node waits for now.
    pub fn waiting_message(&self) -> Option<String> {
        Some(self.schedule(self.nodes().all()).map_or_else(|wait| self.message(&wait), |found| found.message(self.pod)))
    }

    fn nodes(&self) -> &'a Targets {
        self.fleet.targets(TargetKind::Node)
    }

    fn reservation(&self) -> Option<&'a QuotaReservation> {
        self.decision?.summary.reservation.as_ref()
    }

    fn is_drained(&self, reservation: Option<&QuotaReservation>) -> bool {
        reservation.is_some_and(|held| is_draining(self.fleet, &self.queue, &held.cluster_queue))
    }

    fn staying(&self, node: &Name, assignment: Assignment, reservation: Option<QuotaReservation>) -> Allocation {
        Allocation {
            nodes: [(node.clone(), assignment)].into(),
            reservation,
            is_with_job: false,
            eviction: None,
            ..self.own.clone()
        }
    }

    /// The quota that the pod holds, or else that which it uses by running on the node, once its queue exists.
    pub(super) fn reservation_on(&self, node: &Name) -> Option<QuotaReservation> {
        self.reservation().cloned().or_else(|| self.reservation_implied_by(node))
    }

    fn reservation_implied_by(&self, node: &Name) -> Option<QuotaReservation> {
        let queue = self.fleet.cluster_queue(&self.queue.cluster_queue)?;
        let assigner = self.flavor_assigner(queue);
        let implied = assigner.reservation_on(self.nodes().get(node).map(|node| &node.labels));
        // A gang keeps its quota when one of its pods needs another node, so that node must suit its flavors.
        Some(if self.pod.is_gang() { assigner.with_constraints(implied) } else { implied })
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

    fn with_gate<T>(&self, reservation: Option<&QuotaReservation>, ask: impl FnOnce(&EvictionGate<'_>) -> T) -> T {
        self.member.with_gate(self.fleet, reservation, self.now, ask)
    }

    fn with_query<T>(&self, reservation: Option<&QuotaReservation>, ask: impl FnOnce(&Query<'_>) -> T) -> T {
        // On the node that it is leaving, it would count as its own neighbour.
        let mut nodes = Cow::Borrowed(self.nodes());
        if let Some(node) = self.decision.and_then(Decision::node).filter(|_| self.pod.has_terms()) {
            nodes.to_mut().update_pods(node, Update::Remove, self.pod, 1, Presence::of(self.pod));
        }
        self.member.with_query((self.fleet, self.fleet), &nodes, reservation, self.now, ask)
    }

    fn assignment(&self, node: &Target, reservation: Option<&QuotaReservation>) -> Assignment {
        self.with_gate(reservation, |gate| gate.assignment(node))
    }

    /// Finds a place for a pod that has none, or must leave the one that it has. `among` has the only nodes that could
    /// take it.
    pub(super) fn schedule(&self, among: &Slots) -> Attempt<'_> {
        match Wait::of_itself(self.pod) {
            Some(wait) => Err(wait),
            // The end of a Job must not start the pods that waited for it.
            None if self.pod.job.is_some()
                && self.decision.is_some_and(|it| it.summary.reason == Decision::WAITING_FOR_JOB) =>
            {
                Err(Wait::Job)
            }
            None if self.pod.queued => self.schedule_with_quota(among),
            None => self.best_node(None, among).map_err(Wait::Unschedulable),
        }
    }

    /// Quota and node are taken together or not at all.
    fn schedule_with_quota(&self, among: &Slots) -> Attempt<'_> {
        let fleet = self.fleet;
        let waiting = |wait| Wait::InQueue(self.queue.cluster_queue.clone(), wait);
        let with_node = |reservation: QuotaReservation| match self.nodes().all().is_empty() {
            true => Ok(self.own.granted(self.pod, BTreeMap::new(), Some(reservation))),
            false => self.best_node(Some(reservation), among),
        };

        // A pod admitted while the fleet had no nodes keeps its quota, if one of the first nodes takes it. So does a pod
        // that must leave its node and whose queue shares, if another node takes it.
        let by_cycles = goes_by_cycles(fleet, &self.queue.cluster_queue);
        let may_keep = by_cycles || self.decision.is_some_and(|decision| decision.node().is_none());
        let kept = self.reservation().filter(|held| may_keep && !self.is_drained(Some(held)));
        if let Some(Ok(Allocation { nodes, .. })) = kept.cloned().map(with_node) {
            return Ok(Allocation { nodes, ..self.own.clone() });
        }
        let queue = route(fleet, &self.queue).map_err(Wait::Blocked)?;
        // An evicted pod's quota is offered first to those that are ahead of it.
        let is_behind = || head_of(fleet, &self.queue.cluster_queue).is_some_and(|it| it < self.member.order(fleet));
        if by_cycles || ((queue.strict || self.reservation().is_some()) && is_behind()) {
            return Err(waiting(QueueWait::BehindOthers));
        }
        let assigner = self.flavor_assigner(queue);
        let mut first_failure = None;
        for reservation in assigner.reservations().map_err(|shortage| waiting(QueueWait::Quota(shortage)))? {
            match with_node(reservation) {
                Ok(allocation) => return Ok(allocation),
                Err(no_node) => first_failure = first_failure.or(Some(no_node)),
            }
        }
        Err(waiting(first_failure.map_or(QueueWait::ConflictingFlavors, QueueWait::Node)))
    }

    /// For a pod that found no node: the first of its flavors in which evicting others would make room.
    pub(super) fn preempt(&self, among: &Slots) -> Option<Trial<'a>> {
        if !self.fleet.may_preempt(&self.pod.requirements.priority) {
            return None;
        }
        let reservations = match self.fleet.cluster_queue(&self.queue.cluster_queue) {
            Some(queue) => self.flavor_assigner(queue).reservations().into_iter().flatten().map(Some).collect(),
            None => vec![None],
        };
        let mut trial = Trial::new(self.fleet, self.now);
        let grant =
            reservations.iter().find_map(|it| preempt::on_node(&trial, &self.member, it.as_ref(), among).ok())?;
        trial.take(&Gang::of(self.fleet, &self.member.key)?, &grant).ok().map(|()| trial)
    }

    fn best_node(&self, reservation: Option<QuotaReservation>, among: &Slots) -> Result<Allocation, Box<NoNode>> {
        let best = self.with_query(reservation.as_ref(), |query| {
            let filtered = query.filter(among);
            let best = query.rank(filtered.feasible()).best(1, &Slots::new());
            best.first().and_then(|slot| self.nodes().at(*slot)).ok_or(filtered)
        });
        match best {
            Ok(node) => {
                let assignment = self.assignment(node, reservation.as_ref());
                Ok(self.own.granted(self.pod, [(node.name.clone(), assignment)].into(), reservation))
            }
            Err(filtered) => Err(Box::new(NoNode { reservation, filtered })),
        }
    }

    fn message(&self, wait: &Wait<'_>) -> String {
        let describe = |NoNode { reservation, filtered }: &NoNode| {
            if self.nodes().all().is_empty() {
                return "the fleet has no nodes".into();
            }
            let ruled_out = self.with_query(reservation.as_ref(), |query| summarize(query, filtered));
            let trial = || Trial::new(self.fleet, self.now);
            let futile = self.own.is_empty().then(|| preempt::why_not(&trial(), &self.member, reservation.as_ref()));
            format!("no node fits; ruled out: {}{}", ruled_out.join(", "), futile.unwrap_or_default())
        };
        wait.message(self.pod, &wait.no_node().map(describe).unwrap_or_default())
    }

    /// `removal` is given if the pod loses the node that it has.
    pub(super) fn proposal(&self, attempt: Attempt<'_>, removal: Option<Removal>, refreshes: bool) -> Option<Proposal> {
        let removal = |_: &str| removal.clone().unwrap_or(Removal::new(Reason::Unspecified, ""));
        let (pod, stored) = (self.pod, self.decision);
        match attempt {
            Ok(allocation) => allocation
                .propose(pod, stored, allocation.standing(pod), removal, refreshes, || allocation.message(pod)),
            Err(wait) => {
                self.own.released().propose(pod, stored, wait.standing(pod), removal, refreshes, || self.message(&wait))
            }
        }
    }
}
