//! Working out what decisions should become. Nothing here changes the fleet.

pub mod adoption;
mod attribution;
mod eviction;
mod moves;
pub mod placement;
mod placement_query;
mod placement_status;
mod planner;
pub mod pods;
mod proposal;
pub mod queues;

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use self::{
    eviction::{deadline_at, overdue_since},
    planner::{Plan, Planner},
    proposal::Proposal,
};
use self::{moves::Mode, placement_query::Subject, pods::Gang, queues::CycleWork};
use super::{
    affinity::Depths,
    cause::CauseByTarget,
    cluster_sets::EligibleClusterSets,
    dirty::WorkItem,
    state::{Fleet, MemberId},
};
use crate::{
    model::{Decision, Name, TargetKind, Time, WorkloadKey},
    proto::Cause,
    schedule::{CelEvaluator, CelHalt, MAX_CEL_STEPS, Slots},
};

const FAULT: &str = "Berth failed while deciding it, and logged the fault";

/// What a pass over many workloads knows, and a plan for one of them can use.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub now: Time,
    /// `None` if there is no hurry.
    pub out_of_time: Option<&'a dyn Fn() -> bool>,
    pub dirty_clusters: &'a BTreeSet<Name>,
    /// The only nodes that could take a waiting pod, if that is known.
    pub nodes: Option<&'a Slots>,
    pub causes: &'a CauseByTarget,
}

/// Time ran out in the middle of a placement's CEL. The results so far are cached, so another attempt gets further.
pub struct Interrupted {
    pub is_long_work: bool,
}

/// Plans one workload's decision, and with it those of the placements that affinity ties to it.
///
/// Its leaders are repaired first, so that it never follows one to a cluster that the leader is about to leave. Then each
/// placement whose leader gains or loses a cluster is repaired in turn, leaders before followers.
///
/// It always comes to a plan, unless it is interrupted. A workload that makes the scheduler panic, or whose CEL passes
/// its limit, is set aside: otherwise its deadline or its task would fail every batch on every replica.
pub fn plan(fleet: &Fleet, key: &WorkloadKey, item: WorkItem, pass: &Pass<'_>) -> Result<Plan, Interrupted> {
    if fleet.pod(key).is_some() {
        return Ok(plan_pod(fleet, key, item, pass));
    }
    let mut depths = Depths::default();
    let own = (depths.of(fleet, key), key.clone());
    let mut to_decide: BTreeSet<_> = depths.known().filter(|leader| *leader != own).collect();
    let mut planner = Planner::new(fleet, pass.now);
    let mut evaluators = Vec::new();
    let mut cause = item.task.cause.clone().unwrap_or_default();
    let mut item = Some(item);
    to_decide.insert(own);

    while let Some((_, next)) = to_decide.pop_first() {
        // One that has never been decided is dirty in its own right, and may have a decision to adopt.
        let is_known =
            fleet.placement(&next).is_some() && (fleet.decision(&next).is_some() || fleet.task(&next).is_some());
        let Some(item) = item.take_if(|_| next == *key).or_else(|| is_known.then(|| WorkItem::repair(&cause))) else {
            continue;
        };
        let item = with_task(fleet, &next, item);
        let first_cause = item.task.cause.clone().unwrap_or_default();
        let cel = CelEvaluator::limited(fleet.cel_caches(), pass.out_of_time);
        let proposal = propose_or_set_aside(planner.fleet(), &next, item, &cel, pass)?;
        evaluators.push(cel);
        let Some(proposal) = proposal else {
            planner.keep(&next);
            continue;
        };
        let own_cause = attribution::cause_of(&proposal, &next, first_cause, pass.causes);
        if proposal.changes_targets() && fleet.dependents().has_followers() {
            to_decide.extend(fleet.dependents().followers_of(&next).map(|it| (depths.of(fleet, it), it.clone())));
            cause = own_cause.clone();
        }
        planner.decide(&next, proposal, own_cause);
    }
    let clusters = fleet.targets(TargetKind::Cluster).all().len();
    evaluators.iter().for_each(|cel| cel.trim_caches(clusters));
    Ok(planner.finish())
}

fn plan_pod(fleet: &Fleet, key: &WorkloadKey, item: WorkItem, pass: &Pass<'_>) -> Plan {
    let item = prepared(fleet, key, with_task(fleet, key, item));
    let attempt = catch_unwind(AssertUnwindSafe(|| {
        #[cfg(test)]
        panic_if_asked(key);
        let mut planner = Planner::new(fleet, pass.now);
        pods::plan(fleet, key, &item, pass, &mut planner);
        planner.finish()
    }));
    attempt.unwrap_or_else(|_| set_aside_pods(fleet, [(key, &item)], pass.now))
}

/// Plans the admissions of one tree of queues, and returns what there was no time for. After a panic, the arrivals are
/// set aside.
pub fn plan_cycles(
    fleet: &Fleet,
    root: MemberId,
    work: CycleWork,
    cause: &Cause,
    pass: &Pass<'_>,
) -> (Plan, CycleWork) {
    let attempt = catch_unwind(AssertUnwindSafe(|| queues::run(fleet, root, &work, cause, pass)));
    attempt.unwrap_or_else(|_| (set_aside_pods(fleet, &work.arrivals, pass.now), CycleWork::default()))
}

/// Each with the rest of its gang.
fn set_aside_pods<'a>(
    fleet: &Fleet,
    pods: impl IntoIterator<Item = (&'a WorkloadKey, &'a WorkItem)>,
    now: Time,
) -> Plan {
    let mut planner = Planner::new(fleet, now);
    for (key, item) in pods {
        let members = Gang::of(fleet, key).into_iter().flat_map(|gang| gang.members).map(|member| member.key);
        for key in BTreeSet::from_iter(members.chain([key.clone()])) {
            match Proposal::set_aside(planner.fleet(), &key, Decision::SCHEDULER_ERROR, FAULT, now) {
                Some(proposal) => planner.decide(&key, proposal, item.task.cause.clone().unwrap_or_default()),
                None => planner.keep(&key),
            }
        }
    }
    planner.finish()
}

/// With whatever the backlog has for the workload.
fn with_task(fleet: &Fleet, key: &WorkloadKey, item: WorkItem) -> WorkItem {
    match fleet.task(key) {
        Some(task) => WorkItem::from(task.clone()).refreshing_message().merged_with(item),
        None => item,
    }
}

/// A workload may have missed any change while it was set aside.
fn prepared(fleet: &Fleet, key: &WorkloadKey, mut item: WorkItem) -> WorkItem {
    if fleet.decision(key).is_some_and(|decision| decision.is_set_aside()) {
        item.task.afresh = item.task.reassignment.is_none();
        item.only_dirty_clusters = false;
        item.refreshes_message = true;
    }
    item
}

/// `None` if the decision stays as it is.
fn propose_or_set_aside(
    fleet: &Fleet,
    key: &WorkloadKey,
    item: WorkItem,
    cel: &CelEvaluator<'_>,
    pass: &Pass<'_>,
) -> Result<Option<Proposal>, Interrupted> {
    let set_aside = |reason, why: &str| Ok(Proposal::set_aside(fleet, key, reason, why, pass.now));
    let proposal = catch_unwind(AssertUnwindSafe(|| propose(fleet, key, item, cel, pass)));
    match (proposal, cel.finish()) {
        (_, Err(CelHalt::OutOfTime)) => Err(Interrupted { is_long_work: cel.is_long_work() }),
        (_, Err(CelHalt::TooCostly)) => set_aside(
            Decision::CEL_TOO_COSTLY,
            &format!("its CEL costs more than {MAX_CEL_STEPS} steps over all clusters"),
        ),
        (Err(_), Ok(())) => set_aside(Decision::SCHEDULER_ERROR, FAULT),
        (Ok(proposal), Ok(())) => Ok(proposal),
    }
}

fn propose(
    fleet: &Fleet,
    key: &WorkloadKey,
    item: WorkItem,
    cel: &CelEvaluator<'_>,
    pass: &Pass<'_>,
) -> Option<Proposal> {
    #[cfg(test)]
    panic_if_asked(key);
    let (item, placement) = (prepared(fleet, key, item), fleet.placement(key)?);
    if placement.is_disabled() {
        return adoption::keep_as_it_is(fleet, key, placement);
    }
    let eligible = EligibleClusterSets::of(fleet, &key.namespace, placement);
    let subject = Subject { fleet, key, placement, eligible: &eligible, item: &item, cel, now: pass.now };
    match moves::applies_to(subject) {
        true => moves::propose(subject, Mode::Decide),
        false => placement::propose(subject, item.only_dirty_clusters.then_some(pass.dirty_clusters)),
    }
}

/// What one pass of a rebalance would make of a placement.
pub fn propose_rebalanced(fleet: &Fleet, key: &WorkloadKey, now: Time) -> Option<Proposal> {
    with_subject(fleet, key, now, |subject| moves::propose(subject, Mode::Rebalance))
}

/// What deciding a placement afresh would make of it. A sticky one is decided afresh only by a rebalance.
pub fn propose_afresh(fleet: &Fleet, key: &WorkloadKey, now: Time) -> Option<Proposal> {
    with_subject(fleet, key, now, |subject| match moves::applies_to(subject) {
        true if subject.placement.is_sticky(fleet.settings()) => moves::propose(subject, Mode::Rebalance),
        true => moves::propose(subject, Mode::Decide),
        false => placement::propose(subject, None),
    })
}

fn with_subject<T>(
    fleet: &Fleet,
    key: &WorkloadKey,
    now: Time,
    ask: impl FnOnce(Subject<'_>) -> Option<T>,
) -> Option<T> {
    let placement = fleet.placement(key).filter(|placement| !placement.is_disabled())?;
    let eligible = &EligibleClusterSets::of(fleet, &key.namespace, placement);
    let cel = &CelEvaluator::unlimited(fleet.cel_caches());
    ask(Subject { fleet, key, placement, eligible, item: &WorkItem::afresh(&Default::default()), cel, now })
}

#[cfg(test)]
fn panic_if_asked(key: &WorkloadKey) {
    assert!(PANIC_ON.with_borrow(|broken| broken.as_ref() != Some(key)), "a test asked for this");
}

#[cfg(test)]
thread_local! {
    /// No input is known to make the scheduler panic, so a test names the workload that does.
    pub static PANIC_ON: std::cell::RefCell<Option<WorkloadKey>> = const { std::cell::RefCell::new(None) };
}
