//! Working out what decisions should become. Nothing here changes the fleet.

mod attribution;
mod eviction;
mod flavors;
pub mod placement;
mod placement_status;
mod planner;
pub mod pod;
mod pod_status;
mod proposal;

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use self::{
    eviction::{deadline_at, overdue_since},
    flavors::FlavorAssigner,
    planner::{Plan, Planner},
};
use self::{pod::PodScheduler, proposal::Proposal};
use super::{cause::CauseByTarget, dirty::WorkItem, state::Fleet};
use crate::{
    model::{Decision, Kind, Name, TargetKind, Time, WorkloadKey},
    schedule::{CelEvaluator, CelHalt, MAX_CEL_STEPS, Slots},
};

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
pub struct Interrupted;

/// Plans one workload's decision.
///
/// It always comes to a plan, unless it is interrupted. A workload that makes the scheduler panic, or whose CEL passes
/// its limit, is set aside: otherwise its deadline or its task would fail every batch on every replica.
pub fn plan(fleet: &Fleet, key: &WorkloadKey, item: WorkItem, pass: &Pass<'_>) -> Result<Plan, Interrupted> {
    let cause = item.task.cause.clone().unwrap_or_default();
    let set_aside = |reason, message: &str| Proposal::set_aside(fleet, key, reason, message, pass.now);
    let proposal = match catch_unwind(AssertUnwindSafe(|| propose(fleet, key, item, pass))) {
        Ok(Ok(proposal)) => proposal,
        Ok(Err(CelHalt::OutOfTime)) => return Err(Interrupted),
        Ok(Err(CelHalt::TooCostly)) => {
            let why = format!("its CEL costs more than {MAX_CEL_STEPS} steps over all clusters");
            set_aside(Decision::CEL_TOO_COSTLY, &why)
        }
        Err(_) => set_aside(Decision::SCHEDULER_ERROR, "Berth failed while deciding it, and logged the fault"),
    };
    let mut planner = Planner::new(fleet, pass.now);
    match proposal {
        Some(proposal) => {
            let cause = attribution::cause_of(&proposal, key, cause, pass.causes);
            planner.decide(key, proposal, cause);
        }
        None => planner.keep(key),
    }
    Ok(planner.finish())
}

/// `None` if the decision stays as it is.
fn propose(fleet: &Fleet, key: &WorkloadKey, mut item: WorkItem, pass: &Pass<'_>) -> Result<Option<Proposal>, CelHalt> {
    #[cfg(test)]
    assert!(PANIC_ON.with_borrow(|broken| broken.as_ref() != Some(key)), "a test asked for this");
    // It may have missed any change while it was set aside.
    if fleet.decision(key).is_some_and(|decision| decision.is_set_aside()) {
        item.task.afresh = true;
        item.only_dirty_clusters = false;
        item.refreshes_message = true;
    }
    let Some(placement) = fleet.object(&key.object(Kind::Placement)).and_then(|stored| stored.object.placement())
    else {
        let nodes = pass.nodes.filter(|_| !item.refreshes_message);
        return Ok(PodScheduler::new(fleet, key, pass.now).and_then(|scheduler| scheduler.propose(&item, nodes)));
    };
    let cel = CelEvaluator::limited(fleet.cel_caches(), pass.out_of_time);
    let changed = item.only_dirty_clusters.then_some(pass.dirty_clusters);
    let proposal = placement::propose(fleet, key, placement, &item, changed, &cel, pass.now);
    cel.finish()?;
    cel.trim_caches(fleet.targets(TargetKind::Cluster).all().len() as usize);
    Ok(proposal)
}

#[cfg(test)]
thread_local! {
    /// No input is known to make the scheduler panic, so a test names the workload that does.
    pub static PANIC_ON: std::cell::RefCell<Option<WorkloadKey>> = const { std::cell::RefCell::new(None) };
}
