//! Which node a pod gets, and which quota with it.

use super::{
    Ruling,
    eviction::{Fate, assignment, turns},
    quota::Claim,
    requirements_as_placed,
};
use crate::{
    fleet::{Fleet, Stored},
    model::{Decision, Kind, Name, Pod, Target, TargetKind, Time, WorkloadKey},
    proto::{
        decision::{Hold, State},
        stored::{Assignment, QuotaReservation, Summary, TargetDelta, Task},
    },
    schedule::{Context, Query, Rejection, Slots, Targets},
};

pub struct Case<'a> {
    fleet: &'a Fleet,
    key: WorkloadKey,
    stored: &'a Stored,
    pod: &'a Pod,
    decision: Option<&'a Decision>,
    now: Time,
}

/// Where a pod stands: all of a ruling that does not depend on where it stood before.
struct Seat {
    state: State,
    reason: &'static str,
    message: String,
    node: Option<(Name, Assignment)>,
    reservation: Option<QuotaReservation>,
}

impl Seat {
    fn without_node(state: State, reason: &'static str, message: String) -> Self {
        Self { state, reason, message, node: None, reservation: None }
    }

    fn on(node: &Name, assignment: Assignment, reservation: Option<QuotaReservation>) -> Self {
        let message = match assignment.held() {
            Hold::Unspecified => format!("placed on {node}"),
            held => format!("{node} is held {}", held.why()),
        };
        Self { state: State::Placed, reason: "Scheduled", message, node: Some((node.clone(), assignment)), reservation }
    }

    fn with_quota_alone(reservation: QuotaReservation) -> Self {
        let message = format!("holds quota in ClusterQueue {}; the fleet has no nodes", reservation.cluster_queue);
        Self { reservation: Some(reservation), ..Self::without_node(State::Pending, "QuotaReserved", message) }
    }
}

impl<'a> Case<'a> {
    pub fn open(fleet: &'a Fleet, key: &WorkloadKey, now: Time) -> Option<Self> {
        let (stored, pod) = fleet.pod(key)?;
        Some(Self { fleet, key: key.clone(), stored, pod, decision: fleet.decision(key).map(AsRef::as_ref), now })
    }

    fn nodes(&self) -> &'a Targets {
        self.fleet.targets(TargetKind::Node)
    }

    fn reservation(&self) -> Option<&'a QuotaReservation> {
        self.decision?.summary.reservation.as_ref()
    }

    /// `among` has the only nodes that could take the pod, if that is known.
    pub fn decide(&self, task: &Task, among: Option<&Slots>) -> Ruling {
        let among = among.unwrap_or(self.nodes().all());
        let line = self.fleet.line_of(&self.key.namespace, self.pod);
        if self.pod.is_finished() {
            let phase = self.pod.phase.as_str_name();
            return self
                .ruling(Seat::without_node(State::Pending, phase, "it has finished".into()), "the pod finished");
        }
        if self.reservation().is_some_and(|reservation| self.fleet.is_draining(&line, &reservation.cluster_queue)) {
            return self.ruling(self.seat(among), "its queue is being drained");
        }
        let Some(name) = self.decision.and_then(Decision::node) else { return self.ruling(self.seat(among), "") };
        let stay = |assignment| self.ruling(Seat::on(name, assignment, self.reservation_on(name)), "");
        let Some(node) = self.nodes().get(name) else {
            // A pod may be recorded on a node before that node is applied. It leaves only when one is deleted.
            return if task.afresh {
                self.ruling(self.seat(among), "the node is gone")
            } else {
                stay(Assignment::default())
            };
        };
        match self.fate_on(node, self.reservation()) {
            Fate::Stays(assignment) => stay(assignment),
            Fate::Due(notice) if turns(self.fleet, &self.key, (node, &notice), self.now) == 0 => {
                stay(assignment(Some(notice), Hold::Paced))
            }
            Fate::Due(notice) => {
                Ruling { evicts: true, ..self.ruling(self.seat(among), &Rejection::Tainted(notice).to_string()) }
            }
        }
    }

    /// Records the pod as running on a node, fit or not.
    pub fn stand(&self, name: &Name) -> Ruling {
        let (node, reservation) = (self.nodes().get(name), self.reservation_on(name));
        let assignment = node.map(|node| self.fate_on(node, reservation.as_ref()).as_it_stands()).unwrap_or_default();
        self.ruling(Seat::on(name, assignment, reservation), "the pod runs on another node")
    }

    /// The quota that the pod holds, or else that which it uses by running there, once its queue exists.
    fn reservation_on(&self, node: &Name) -> Option<QuotaReservation> {
        self.reservation().cloned().or_else(|| {
            let queue_name = &self.fleet.line_of(&self.key.namespace, self.pod).cluster_queue;
            let queue = self.fleet.cluster_queue(queue_name)?;
            let claim =
                Claim { fleet: self.fleet, queue_name, queue, requirements: &self.pod.requirements, held: None };
            Some(claim.reservation_on(self.nodes().get(node).map(|node| &node.labels)))
        })
    }

    fn fate_on(&self, node: &'a Target, reservation: Option<&QuotaReservation>) -> Fate<'a> {
        Fate::of(self.fleet, node, &requirements_as_placed(&self.pod.requirements, reservation).tolerations, self.now)
    }

    /// Finds a place for a pod that has none, or must leave the one that it has.
    fn seat(&self, among: &Slots) -> Seat {
        if !self.pod.gates.is_empty() {
            return Seat::without_node(
                State::Gated,
                "SchedulingGated",
                format!("gated by {}", self.pod.gates.join(", ")),
            );
        }
        if self.pod.queued {
            return self.seat_with_quota(among);
        }
        self.best_node(None, among).unwrap_or_else(|why| Seat::without_node(State::Pending, "Unschedulable", why))
    }

    /// Quota and node are taken together or not at all.
    fn seat_with_quota(&self, among: &Slots) -> Seat {
        let Self { fleet, pod, .. } = self;
        let queued = |reason, message| Seat::without_node(State::Queued, reason, message);
        let with_node = |reservation: QuotaReservation| match self.nodes().all().is_empty() {
            true => Ok(Seat::with_quota_alone(reservation)),
            false => self.best_node(Some(reservation), among),
        };
        let line = fleet.line_of(&self.key.namespace, pod);

        // A pod admitted while the fleet had no nodes keeps its quota, if one of the first nodes takes it.
        let awaits_node = self.decision.is_some_and(|decision| decision.node().is_none());
        let kept = self
            .reservation()
            .filter(|reservation| awaits_node && !fleet.is_draining(&line, &reservation.cluster_queue));
        if let Some(Ok(seat)) = kept.cloned().map(with_node) {
            return seat;
        }
        let queue = match fleet.route(&line) {
            Ok(queue) => queue,
            Err(blocked) => return queued(blocked.reason(), blocked.to_string()),
        };
        let name = &line.cluster_queue;
        // An evicted pod's quota is offered first to those that are ahead of it.
        if (queue.strict || self.reservation().is_some())
            && fleet.head_of(name).is_some_and(|head| head < fleet.ticket(self.stored, pod))
        {
            return queued("WaitingItsTurn", format!("waits behind other pods in ClusterQueue {name}"));
        }
        let claim = Claim { fleet, queue_name: name, queue, requirements: &pod.requirements, held: self.reservation() };
        let reservations = match claim.reservations() {
            Ok(reservations) => reservations,
            Err(shortage) => {
                return queued("InsufficientQuota", format!("waits for quota in ClusterQueue {name}: {shortage}"));
            }
        };
        let mut first_failure = None;
        for reservation in reservations {
            match with_node(reservation) {
                Ok(seat) => return seat,
                Err(why) => first_failure = first_failure.or(Some(why)),
            }
        }
        let why = first_failure.unwrap_or_else(|| "its flavors ask for different values of one node label".into());
        queued("Unschedulable", format!("ClusterQueue {name} has quota, but {why}"))
    }

    fn best_node(&self, reservation: Option<QuotaReservation>, among: &Slots) -> Result<Seat, String> {
        let (nodes, requirements) =
            (self.nodes(), requirements_as_placed(&self.pod.requirements, reservation.as_ref()));
        let context = Context::of_newcomer(nodes, &self.fleet.add_ons, self.now);
        let query = Query::for_pod(context, &requirements, &self.pod.preferences);
        let sieve = query.sift(among);
        match query.rank(sieve.feasible()).best(1, &Slots::new()).first().and_then(|slot| nodes.at(*slot)) {
            Some(node) => {
                Ok(Seat::on(&node.name, self.fate_on(node, reservation.as_ref()).as_it_stands(), reservation))
            }
            None if nodes.all().is_empty() => Err("the fleet has no nodes".into()),
            None => Err(format!("no node fits; ruled out: {}", query.summarize(&sieve).join(", "))),
        }
    }

    /// `why` is given if the pod loses the node that it has.
    fn ruling(&self, Seat { state, reason, message, node, reservation }: Seat, why: &str) -> Ruling {
        let old = self.decision.and_then(|decision| decision.targets.get_min()).cloned();
        let change = |name: &Name, before, after: Option<Assignment>| TargetDelta {
            name: name.to_string(),
            before,
            after,
            why: if after.is_none() { why.into() } else { String::new() },
        };
        let mut changes: Vec<_> = match (old, node) {
            (old, new) if old == new => vec![],
            (Some((name, before)), Some((same, after))) if name == same => {
                vec![change(&name, Some(before), Some(after))]
            }
            (old, new) => {
                let left = old.map(|(name, before)| change(&name, Some(before), None));
                left.into_iter().chain(new.map(|(name, after)| change(&name, None, Some(after)))).collect()
            }
        };
        changes.sort_by(|a, b| a.name.cmp(&b.name));
        let summary = Summary {
            kind: Kind::Pod.into(),
            state: state.into(),
            satisfied: state == State::Placed || self.pod.is_finished(),
            reason: reason.into(),
            message,
            labels: self.pod.labels.to_map(),
            reservation,
            ..Summary::default()
        };
        Ruling { summary, changes, evicts: false }
    }
}
