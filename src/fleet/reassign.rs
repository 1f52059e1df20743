//! Working out a rebalance on a copy of the fleet, so that each placement then moves only once.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    command::Shares,
    plan::{Planner, propose_rebalanced},
    state::Fleet,
};
use crate::{
    model::{Decision, Time, WorkloadKey},
    proto::{Cause, decision::Phase},
};

pub struct Rebalance {
    /// The placements that should change, with what they should have.
    pub shares: BTreeMap<WorkloadKey, Shares>,
    /// Those that still changed in the last pass.
    pub unsettled: BTreeSet<WorkloadKey>,
}

/// Decides each placement afresh, in the order given, and again until a pass changes nothing.
pub fn rebalance(fleet: &Fleet, placements: &[WorkloadKey], max_passes: u32, now: Time) -> Rebalance {
    let mut trial = fleet.clone();
    let mut unsettled = BTreeSet::new();
    for _ in 0..max_passes {
        unsettled.clear();
        let mut planner = Planner::new(&trial, now);
        for key in placements {
            let Some(proposal) = propose_rebalanced(planner.fleet(), key, now) else { continue };
            let before = planner.fleet().decision(key).map(|decision| intended_shares(decision));
            planner.decide(key, proposal, Cause::default());
            if before != planner.fleet().decision(key).map(|decision| intended_shares(decision)) {
                unsettled.insert(key.clone());
            }
        }
        trial = planner.fleet().clone();
        if unsettled.is_empty() {
            break;
        }
    }
    let changed = |key: &WorkloadKey| {
        let shares = intended_shares(trial.decision(key)?);
        differs(fleet.decision(key)?, &shares).then(|| (key.clone(), shares))
    };
    Rebalance { shares: placements.iter().filter_map(changed).collect(), unsettled }
}

/// What a decision has once its handovers are over.
pub fn intended_shares(decision: &Decision) -> Shares {
    let staying = decision.targets.iter().filter(|(_, assignment)| assignment.phase() != Phase::Leaving);
    staying.map(|(name, assignment)| (name.to_string(), assignment.replicas)).collect()
}

/// Whether asking for these shares could change a decision. It may call off a move that is held.
pub fn differs(decision: &Decision, shares: &Shares) -> bool {
    let calls_off_a_move = decision.summary.moves.iter().any(|it| it.voluntary && shares.contains_key(&it.from));
    calls_off_a_move || intended_shares(decision) != *shares
}
