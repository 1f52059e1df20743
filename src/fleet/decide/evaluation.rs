//! Questions about a workload, put to the same queries and rulings that decide it.

use std::{borrow::Cow, sync::Arc};

use super::{first_notice, placement, pod, quota::Claim, requirements_as_placed};
use crate::{
    fleet::{Fleet, state::Reach},
    model::{
        Decision, Lookup, Name, Placement, Pod, PodRequirements, Quantity, Target, TargetKind, Time, Toleration,
        WorkloadKey,
    },
    proto::{
        self as pb,
        stored::{QuotaReservation, Task},
    },
    schedule::{Context, Query, Slots, TaintDeadline, Targets},
};

#[derive(Clone, Copy)]
pub enum Workload<'a> {
    Placement(&'a Placement),
    Pod(&'a Pod),
}

/// One workload, stored or not, set against the fleet.
pub struct Evaluation<'a> {
    fleet: &'a Fleet,
    now: Time,
    asks: Asks<'a>,
    /// Without the workload's own load, and with any candidates that the caller brought.
    targets: Cow<'a, Targets>,
    /// The targets to judge.
    pub among: Slots,
    decision: Option<&'a Decision>,
}

enum Asks<'a> {
    Clusters(&'a Placement, Reach<'a>),
    Node(&'a Pod, Cow<'a, PodRequirements>),
}

impl<'a> Evaluation<'a> {
    /// `focus` names the one target that is asked about, or is empty.
    pub fn new(fleet: &'a Fleet, key: &WorkloadKey, workload: Workload<'a>, focus: &str, now: Time) -> Self {
        let kind = if matches!(workload, Workload::Pod(_)) { TargetKind::Node } else { TargetKind::Cluster };
        let decision = fleet
            .decision(key)
            .map(Arc::as_ref)
            .filter(|decision| TargetKind::hosting(decision.summary.kind()) == kind);
        let mut targets = Cow::Borrowed(fleet.targets(kind));
        let asks = match workload {
            Workload::Placement(placement) => Asks::Clusters(placement, fleet.reach(&key.namespace, placement)),
            Workload::Pod(pod) => {
                if let Some((node, (_, stored))) = decision.and_then(Decision::node).zip(fleet.pod(key)) {
                    targets.to_mut().charge(node, &stored.requirements.requests, -1);
                }
                let held = decision.and_then(|decision| decision.summary.reservation.clone());
                let reservation = held.or_else(|| likely_reservation(fleet, &key.namespace, pod, &targets, focus, now));
                Asks::Node(pod, requirements_as_placed(&pod.requirements, reservation.as_ref()))
            }
        };
        Self { fleet, now, asks, among: targets.all().clone(), targets, decision }
    }

    /// Judges these in place of the stored targets.
    pub fn bring(&mut self, namespace: &str, candidates: &[Arc<Target>]) {
        candidates.iter().for_each(|candidate| self.targets.to_mut().put(candidate.clone()));
        self.among = self.targets.slots_of(candidates.iter().map(|candidate| &candidate.name));
        // A caller with its own inventory has set up no sets either.
        if let Asks::Clusters(placement, reach) = &mut self.asks
            && placement.cluster_sets.is_empty()
            && self.fleet.bindings(namespace).next().is_none()
        {
            *reach = Reach::everywhere();
        }
    }

    pub fn query(&self) -> Query<'_> {
        let names = self.decision.into_iter().flat_map(|decision| decision.targets.keys());
        let counted: Slots = names.filter_map(|name| self.targets.slot(name)).collect();
        let current = &counted & self.targets.all();
        let context = Context { targets: &self.targets, add_ons: &self.fleet.add_ons, now: self.now, current, counted };
        match &self.asks {
            Asks::Clusters(placement, reach) => Query::for_placement(context, placement, &reach.sets),
            Asks::Node(pod, requirements) => Query::for_pod(context, requirements, &pod.preferences),
        }
    }

    fn tolerations(&self) -> &[Toleration] {
        match &self.asks {
            Asks::Clusters(placement, _) => &placement.tolerations,
            Asks::Node(_, requirements) => &requirements.tolerations,
        }
    }

    /// The taint behind the deadline of one of its targets.
    pub fn notice(&self, target: &str, deadline: Time) -> Option<TaintDeadline<'_>> {
        first_notice(self.targets.get(target)?, self.tolerations(), deadline)
    }
}

/// The flavors that the node in focus belongs to, or else those that a queued pod would get if it were its turn, or else
/// the first that suit it. They add to its selector and its tolerations, so its nodes cannot be judged without them.
fn likely_reservation(
    fleet: &Fleet,
    namespace: &Name,
    pod: &Pod,
    nodes: &Targets,
    focus: &str,
    now: Time,
) -> Option<QuotaReservation> {
    let line = Some(fleet.line_of(namespace, pod)).filter(|line| line.is_queued())?;
    let queue = fleet.route(&line).ok()?;
    let claim = Claim { fleet, queue_name: &line.cluster_queue, queue, requirements: &pod.requirements, held: None };
    let has_node = |reservation: &QuotaReservation| {
        let requirements = requirements_as_placed(&pod.requirements, Some(reservation));
        !Query::for_pod(Context::of_newcomer(nodes, &fleet.add_ons, now), &requirements, &[])
            .sift(nodes.all())
            .feasible()
            .is_empty()
    };
    let reservations = || claim.reservations().into_iter().flatten().chain(claim.reservations_with_more_quota());
    let covers = |node: &Target, reservation: &QuotaReservation| {
        reservation.node_labels.iter().all(|(key, value)| node.labels.value(key) == Some(value))
    };
    let of_focus = nodes.get(focus).and_then(|node| reservations().find(|reservation| covers(node, reservation)));
    of_focus.or_else(|| reservations().find(has_node)).or_else(|| reservations().next())
}

impl Fleet {
    /// The clusters that a placement would gain and lose if it were decided afresh.
    pub fn fresh_difference(&self, key: &WorkloadKey, placement: &Placement, now: Time) -> (Vec<String>, Vec<String>) {
        let ruling = placement::decide(self, key, placement, &Task { afresh: true, ..Task::default() }, None, now);
        let delta = pb::stored::Delta { targets: ruling.changes, ..Default::default() };
        (delta.added(), delta.removed())
    }

    /// `None` unless it is a pod that waits.
    pub fn queue_position(&self, key: &WorkloadKey, now: Time) -> Option<pb::explain_response::QueuePosition> {
        let (stored, pod) = self.pod(key).filter(|(_, pod)| self.is_waiting(key, pod))?;
        let (own, ticket) = (self.line_of(&key.namespace, pod), self.ticket(stored, pod));
        let shared =
            self.lines.of_queue(&own.cluster_queue).filter(|(line, _)| !own.cluster_queue.is_empty() || **line == own);
        let (ahead, waiting) = shared.fold((0, 0), |(ahead, waiting), (_, line)| {
            (ahead + line.order.range(..ticket.clone()).count(), waiting + line.order.len())
        });
        Some(pb::explain_response::QueuePosition {
            cluster_queue: own.cluster_queue.to_string(),
            position: ahead as u32 + 1,
            waiting: waiting as u32,
            message: pod::Case::open(self, key, now)?.decide(&Task::default(), None).summary.message,
        })
    }

    pub fn queue_status(&self, name: &str) -> Option<pb::cluster_queue::Status> {
        let usage = |flavor: &Name, resources: &[Name]| {
            let total = |resource: &Name| Quantity::of(resource, self.ledger.used(name, flavor, resource)).to_string();
            let resources = resources.iter().map(|resource| pb::cluster_queue::ResourceUsage {
                name: resource.to_string(),
                total: total(resource),
            });
            pb::cluster_queue::FlavorUsage { name: flavor.to_string(), resources: resources.collect() }
        };
        let groups = self.cluster_queue(name)?.groups.iter();
        Some(pb::cluster_queue::Status {
            pending_workloads: self.lines.of_queue(name).map(|(_, line)| line.order.len() as i32).sum(),
            admitted_workloads: self.ledger.holder_count(name) as i32,
            flavors_usage: groups
                .flat_map(|group| group.flavors.iter().map(|quota| usage(&quota.flavor, &group.resources)))
                .collect(),
        })
    }
}
