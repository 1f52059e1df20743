//! Deciding pods, Jobs and pod groups.
//!
//! A pod that stands by itself is decided in `single`, which reads the fleet and gives one proposal. Whatever changes
//! several decisions at once, as a gang or a preemption does, is worked out on a [`Trial`] and then committed.
//! The admissions of a queue that shares, or that has a gang waiting, are made in `queues`.

mod allocation;
mod commit;
mod gang;
mod grant;
mod job;
mod member;
mod notice;
mod placer;
pub(super) mod preempt;
mod review;
mod single;
mod topology;
mod trial;
mod wait;

pub(super) use self::{
    commit::Remarks,
    gang::PodSet,
    grant::{Grant, NoRoom, Victim},
    wait::{QueueWait, Wait},
};
pub use self::{gang::Gang, single::PodScheduler, trial::Trial};
use super::{Pass, Planner, attribution};
use crate::{
    fleet::{dirty::WorkItem, state::Fleet},
    model::{Decision, TargetKind, Time, WorkloadKey},
    proto::Cause,
};

pub(super) fn plan(fleet: &Fleet, key: &WorkloadKey, item: &WorkItem, pass: &Pass<'_>, planner: &mut Planner<'_>) {
    let Some((_, pod)) = fleet.pod(key) else { return };
    let cause = item.task.cause.clone().unwrap_or_default();
    if fleet.gang_leader(key, pod).is_some() || fleet.decision(key).is_some_and(|it| it.is_nominated()) {
        plan_gang(fleet, key, item, &cause, pass.now, planner);
    } else {
        plan_single(fleet, key, item, cause, pass, planner);
    }
}

fn plan_single(
    fleet: &Fleet,
    key: &WorkloadKey,
    item: &WorkItem,
    cause: Cause,
    pass: &Pass<'_>,
    planner: &mut Planner<'_>,
) {
    let Some(scheduler) = PodScheduler::new(fleet, key, pass.now) else { return };
    let decision = fleet.decision(key);
    let proposal = if decision.is_some_and(|decision| decision.holds_anything()) {
        scheduler.propose(item)
    } else {
        let is_untried = decision.is_some_and(|it| it.summary.reason == Decision::PREEMPTED);
        let among = pass
            .nodes
            .filter(|_| !item.refreshes_message && !is_untried)
            .unwrap_or(fleet.targets(TargetKind::Node).all());
        let attempt = scheduler.schedule(among);
        if attempt.as_ref().is_err_and(|wait| wait.no_node().is_some())
            && let Some(trial) = scheduler.preempt(among)
        {
            return trial.commit(Remarks::default(), &cause, planner);
        }
        scheduler.proposal(attempt, None, item.refreshes_message)
    };
    match proposal {
        Some(proposal) => {
            let cause = attribution::cause_of(&proposal, key, cause, pass.causes);
            planner.decide(key, proposal, cause);
        }
        None => planner.keep(key),
    }
}

fn plan_gang(fleet: &Fleet, key: &WorkloadKey, item: &WorkItem, cause: &Cause, now: Time, planner: &mut Planner<'_>) {
    let Some(gang) = Gang::of(fleet, key) else { return };
    let (mut trial, mut remarks) = (Trial::new(fleet, now), Remarks::default());
    if gang.leader().pod.is_gang() {
        review::review(&mut trial, &mut remarks, &gang, item);
    }
    let nominated = gang.members.iter().filter(|member| trial.allocation(&member.key).nominated_until.is_some());
    let nominated: Vec<_> = nominated.collect();
    if !nominated.is_empty() {
        trial = notice::review(&trial, &gang).unwrap_or(trial);
        nominated.iter().for_each(|member| remarks.touch(&member.key));
    }
    trial.commit(remarks, cause, planner);
}

/// The pods of a Job that has ended or gone stand by themselves. This cannot wait, since the Job no longer counts them.
pub fn release_pods_of(job: &WorkloadKey, cause: &Cause, planner: &mut Planner<'_>) {
    let now = planner.now();
    for key in Vec::from_iter(planner.fleet().pods_of_job(job).cloned()) {
        let scheduler = PodScheduler::new(planner.fleet(), &key, now);
        if let Some(proposal) = scheduler.and_then(|scheduler| scheduler.propose(&WorkItem::repair(cause))) {
            planner.decide(&key, proposal, cause.clone());
        }
    }
}

/// A Job of a snapshot whose pods run has its quota, before anything is asked about it.
pub fn import_job(job: &WorkloadKey, planner: &mut Planner<'_>) {
    let (fleet, now) = (planner.fleet().clone(), planner.now());
    if fleet.pods_of_job(job).any(|pod| fleet.decision(pod).is_some()) {
        plan_gang(&fleet, job, &WorkItem::repair(&Cause::default()), &Cause::default(), now, planner);
    }
}
