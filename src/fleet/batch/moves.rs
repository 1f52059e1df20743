//! The commands that move placements and change no object.

use std::collections::BTreeMap;

use super::scheduler::Scheduler;
use crate::{
    fleet::{
        cause,
        command::{Note, Outcome, Shares},
        dirty::WorkItem,
        state::Fleet,
    },
    model::{Decision, Name, Refusal, Within, WorkloadKey},
    proto::{
        change::removal::Reason,
        decision::{Hold, Phase},
        stored::{Move, Reassignment, Task},
    },
};

pub fn reassign(
    scheduler: &mut Scheduler<'_>,
    reason: Reason,
    placements: &BTreeMap<WorkloadKey, Shares>,
    note: &Note,
) {
    let (fleet, impact) = scheduler.split();
    let cause = Some(cause::of_reassignment(reason, note));
    for (key, shares) in placements.iter().filter(|(key, _)| fleet.placement(key).is_some()) {
        let reassignment = Some(Reassignment { reason: reason.into(), shares: shares.clone() });
        impact.dirty.add(key, Task { reassignment, cause: cause.clone(), ..Task::default() }.into());
    }
}

/// Approves the moves that the decision shows now. One that has changed by the time it is decided is not approved.
pub fn approve(
    scheduler: &mut Scheduler<'_>,
    key: &WorkloadKey,
    version: Option<u64>,
    note: &Note,
    outcome: &mut Outcome,
) -> Result<(), Refusal> {
    let decision = decision_of(scheduler.fleet(), key)?;
    if let Some(seen) = version.filter(|seen| *seen != decision.summary.version) {
        let message =
            format!("the decision of {key} is at version {}, not {seen}; look at it again", decision.summary.version);
        return Err(Refusal::conflict(message).within("version"));
    }
    let is_held = |it: &&Move| decision.targets.get(it.from.as_str()).is_some_and(|it| it.held() == Hold::Approval);
    let approved: Vec<Move> = decision.summary.moves.iter().filter(is_held).cloned().collect();
    if approved.is_empty() {
        outcome.warnings.push(format!("{key} has nothing to approve"));
        return Ok(());
    }
    let task = Task { approved, cause: Some(cause::of_approval(key, note)), ..Task::default() };
    scheduler.impact.dirty.add(key, WorkItem::from(task).urgent());
    Ok(())
}

pub fn report_ready(
    scheduler: &mut Scheduler<'_>,
    key: &WorkloadKey,
    cluster: &Name,
    note: &Note,
) -> Result<(), Refusal> {
    match decision_of(scheduler.fleet(), key)?.targets.get(cluster).map(|assignment| assignment.phase()) {
        Some(Phase::Joining) => {
            let cause = Some(cause::of_readiness(key, cluster, note));
            let task = Task { ready: vec![cluster.to_string()], cause, ..Task::default() };
            scheduler.impact.dirty.add(key, WorkItem::from(task).urgent());
            Ok(())
        }
        Some(Phase::Unspecified) => Ok(()),
        Some(Phase::Leaving) => Err(Refusal::conflict(format!("{key} is leaving {cluster}"))).within("target"),
        None => Err(Refusal::not_found(format!("{cluster} is not joining {key}"))).within("target"),
    }
}

fn decision_of<'a>(fleet: &'a Fleet, key: &WorkloadKey) -> Result<&'a Decision, Refusal> {
    let decision = fleet.placement(key).and_then(|_| fleet.decision(key));
    decision
        .map(AsRef::as_ref)
        .ok_or_else(|| Refusal::not_found(format!("there is no decision for a placement named {key}")))
}
