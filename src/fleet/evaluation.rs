//! Questions about a workload, put to the same queries and schedulers that decide it.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use super::{
    affinity::leaders_clusters,
    as_placed::requirements_as_placed,
    cluster_sets::{EligibleClusterSets, bindings},
    plan::{
        deadline_at,
        pods::{PodScheduler, Trial},
        propose_afresh,
        queues::{self, FlavorAssigner, goes_by_cycles},
    },
    route::route,
    state::{Fleet, QuotaTree},
};
use crate::{
    model::{
        Decision, Lookup, Name, Placement, Pod, PodRequirements, Target, TargetKind, Time, Toleration, WorkloadKey,
    },
    proto::stored::{QuotaReservation, TargetDelta},
    schedule::{CelEvaluator, Context, PodContext, Presence, Profile, Query, Slots, TaintDeadline, Targets, Update},
};

#[derive(Clone, Copy)]
pub enum Workload<'a> {
    Placement(&'a Placement),
    Pod(&'a Pod),
}

/// One workload, stored or not, set against the fleet.
pub struct Evaluation<'a> {
    fleet: &'a Fleet,
    key: WorkloadKey,
    /// Whether its reasons may name the pods of a namespace.
    pub may_name: &'a dyn Fn(&str) -> bool,
    now: Time,
    constraints: Constraints<'a>,
    /// Without the workload's own usage, and with any candidates that the caller brought.
    targets: Cow<'a, Targets>,
    /// The targets to evaluate.
    pub among: Slots,
    decision: Option<&'a Decision>,
    cel: CelEvaluator<'a>,
    leaders: BTreeMap<Name, Slots>,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each question")]
enum Constraints<'a> {
    Placement(&'a Placement, EligibleClusterSets<'a>),
    Pod(&'a Pod, Cow<'a, PodRequirements>),
}

impl<'a> Evaluation<'a> {
    /// `focus` names the one target that is asked about, or is empty.
    pub fn new(fleet: &'a Fleet, key: &WorkloadKey, workload: Workload<'a>, focus: &str, now: Time) -> Self {
        let kind = if matches!(workload, Workload::Pod(_)) { TargetKind::Node } else { TargetKind::Cluster };
        let decision = fleet
            .decision(key)
            .map(Arc::as_ref)
            .filter(|decision| TargetKind::hosting(decision.summary.kind()) == kind);
        let cel = CelEvaluator::unlimited(fleet.cel_caches());
        let mut targets = Cow::Borrowed(fleet.targets(kind));
        let mut leaders = BTreeMap::new();
        let constraints = match workload {
            Workload::Placement(placement) => {
                leaders = leaders_clusters(fleet, &key.namespace, placement);
                Constraints::Placement(placement, EligibleClusterSets::of(fleet, &key.namespace, placement))
            }
            Workload::Pod(pod) => {
                let mut without_it = Trial::new(fleet, now);
                without_it.release(key);
                targets = without_it.nodes;
                // Its Job counts it.
                let job = fleet.job_of(&key.namespace, pod.job.as_ref()).and_then(|job| fleet.pod(&job));
                if let Some((node, (_, job))) = decision.filter(|it| it.is_with_job()).and_then(Decision::node).zip(job)
                {
                    targets.to_mut().update_pods(node, Update::Remove, job, 1, Presence::Running);
                }
                let held = decision.and_then(|decision| decision.summary.reservation.clone());
                let reservation = held.or_else(|| likely_reservation(fleet, key, pod, &targets, focus, now));
                Constraints::Pod(pod, requirements_as_placed(&pod.requirements, reservation.as_ref()))
            }
        };
        Self {
            fleet,
            key: key.clone(),
            may_name: &|_| true,
            now,
            constraints,
            among: targets.all().clone(),
            targets,
            decision,
            cel,
            leaders,
        }
    }

    /// Evaluates these in place of the stored targets.
    pub fn use_candidates(&mut self, namespace: &str, candidates: &[Arc<Target>]) {
        candidates.iter().for_each(|candidate| self.targets.to_mut().put(candidate.clone()));
        self.among = self.targets.slots_of(candidates.iter().map(|candidate| &candidate.name));
        // A caller with its own inventory has set up no sets either.
        if let Constraints::Placement(placement, eligible) = &mut self.constraints
            && placement.cluster_sets.is_empty()
            && bindings(self.fleet, namespace).next().is_none()
        {
            *eligible = EligibleClusterSets::everything();
        }
    }

    pub fn query(&self) -> Query<'_> {
        let names = self.decision.into_iter().flat_map(|decision| decision.targets.keys());
        let counted: Slots = names.filter_map(|name| self.targets.slot(name)).collect();
        let current = &counted & self.targets.all();
        let shares =
            self.decision.into_iter().flat_map(|decision| decision.targets.iter()).filter(|(_, it)| it.replicas > 0);
        let context = Context {
            with_replicas: self.targets.slots_of(shares.map(|(name, _)| name)),
            current,
            counted,
            leaders: self.leaders.clone(),
            pod: Some(PodContext { objects: self.fleet, key: &self.key, may_name: self.may_name }),
            ..Context::new(&self.targets, self.fleet.add_ons(), &self.cel, self.now)
        };
        let profile = match &self.constraints {
            Constraints::Placement(placement, eligible) => Profile::for_placement(placement, &eligible.sets),
            Constraints::Pod(pod, requirements) => Profile::for_pod(pod, requirements, &self.fleet.settings().scoring),
        };
        Query { context, profile }
    }

    fn tolerations(&self) -> &[Toleration] {
        match &self.constraints {
            Constraints::Placement(placement, _) => &placement.tolerations,
            Constraints::Pod(_, requirements) => &requirements.tolerations,
        }
    }

    /// The taint behind the deadline of one of its targets.
    pub fn deadline(&self, target: &str, at: Time) -> Option<TaintDeadline<'_>> {
        deadline_at(self.targets.get(target)?, self.tolerations(), at)
    }
}

/// The flavors by which to evaluate a queued pod that holds none: those that the node in focus belongs to, or else those
/// that it would get if it were admitted now, or else the first that suit it. They add to its selector and its
/// tolerations, so its nodes cannot be evaluated without them.
fn likely_reservation(
    fleet: &Fleet,
    workload: &WorkloadKey,
    pod: &Pod,
    nodes: &Targets,
    focus: &str,
    now: Time,
) -> Option<QuotaReservation> {
    let key = Some(fleet.queue_of(&workload.namespace, pod)).filter(|key| key.is_queued())?;
    let queue = route(fleet, &key).ok()?;
    let assigner =
        FlavorAssigner { fleet, queue_name: &key.cluster_queue, queue, requirements: &pod.requirements, held: None };
    let cel = CelEvaluator::unlimited(fleet.cel_caches());
    let has_node = |reservation: &QuotaReservation| {
        let requirements = requirements_as_placed(&pod.requirements, Some(reservation));
        let own = Some(PodContext { objects: fleet, key: workload, may_name: &|_| false });
        let context = Context { pod: own, ..Context::new(nodes, fleet.add_ons(), &cel, now) };
        !Query { context, profile: Profile::for_pod(pod, &requirements, &fleet.settings().scoring) }
            .filter(nodes.all())
            .feasible()
            .is_empty()
    };
    let reservations = || assigner.reservations().into_iter().flatten().chain(assigner.reservations_with_more_quota());
    let covers = |node: &Target, reservation: &QuotaReservation| {
        reservation.node_labels.iter().all(|(key, value)| node.labels.value(key) == Some(value))
    };
    let of_focus = nodes.get(focus).and_then(|node| reservations().find(|reservation| covers(node, reservation)));
    of_focus.or_else(|| reservations().find(has_node)).or_else(|| reservations().next())
}

/// How a placement's clusters would change if it were decided afresh.
pub fn fresh_difference(fleet: &Fleet, key: &WorkloadKey, now: Time) -> Vec<TargetDelta> {
    propose_afresh(fleet, key, now).map(|proposal| proposal.changes).unwrap_or_default()
}

/// What a waiting pod waits for now. Its decision's message dates from its last change.
pub fn waiting_message(fleet: &Fleet, key: &WorkloadKey, now: Time) -> Option<String> {
    let (_, pod) = fleet.pod(key)?;
    if pod.is_gang() || goes_by_cycles(fleet, &fleet.queue_of(&key.namespace, pod).cluster_queue) {
        return queues::waiting_message(fleet, key, now);
    }
    PodScheduler::new(fleet, key, now)?.waiting_message()
}

/// The queues and cohorts with what they use now, which leaves out what is only kept for preemptors.
pub fn quota_in_use(fleet: &Fleet) -> QuotaTree {
    Trial::new(fleet, Time::FIRST).without_nominations().tree
}
