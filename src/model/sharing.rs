//! How a cluster queue borrows and preempts.

use super::{
    Quantity, Refusal, Within,
    refusal::{ensure, known},
};
use crate::proto::cluster_queue::{
    self as pb,
    flavor_fungibility::{Policy as Search, Preference},
    preemption::{BorrowWithinCohort, Policy},
};

#[derive(Debug, Clone, Copy)]
pub struct Fungibility {
    pub stops_at_borrowing: bool,
    pub stops_at_preemption: bool,
    /// `PreemptionOverBorrowing`.
    pub avoids_borrowing: bool,
}

/// Each policy is `None` for `Never`.
#[derive(Debug, Clone, Copy)]
pub struct QueuePreemption {
    pub within_queue: Option<Policy>,
    pub reclaim: Option<Policy>,
    /// If a workload may preempt in order to borrow, the highest priority that its victims may have.
    pub while_borrowing: Option<i32>,
}

impl Fungibility {
    pub(super) fn parse(message: pb::FlavorFungibility) -> Result<Self, Refusal> {
        let pb::FlavorFungibility { when_can_borrow, when_can_preempt, preference } = message;
        let preference: Preference = known(preference).within("preference")?;
        let fungibility = Self {
            stops_at_borrowing: known::<Search>(when_can_borrow).within("whenCanBorrow")? != Search::TryNextFlavor,
            stops_at_preemption: known::<Search>(when_can_preempt).within("whenCanPreempt")? == Search::MayStopSearch,
            avoids_borrowing: preference == Preference::PreemptionOverBorrowing,
        };
        let may_stop = fungibility.stops_at_borrowing || fungibility.stops_at_preemption;
        let rule = "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor";
        ensure(preference == Preference::Unspecified || !may_stop, "preference", rule).map(|()| fungibility)
    }
}

impl QueuePreemption {
    pub(super) fn parse(message: pb::Preemption) -> Result<Self, Refusal> {
        let pb::Preemption { within_cluster_queue, reclaim_within_cohort, borrow_within_cohort } = message;
        let BorrowWithinCohort { policy: borrowing, max_priority_threshold } = borrow_within_cohort.unwrap_or_default();
        let policy = |number, allowed: &[Policy]| match known(number)? {
            Policy::Unspecified | Policy::Never => Ok(None),
            policy if allowed.contains(&policy) => Ok(Some(policy)),
            _ => {
                let names: Vec<_> = allowed.iter().map(Policy::as_str_name).collect();
                Err(Refusal::invalid(format!("must be Never or {}", names.join(" or "))))
            }
        };
        let within_queue = policy(within_cluster_queue, &[Policy::LowerPriority, Policy::LowerOrNewerEqualPriority])
            .within("withinClusterQueue")?;
        let reclaim =
            policy(reclaim_within_cohort, &[Policy::LowerPriority, Policy::Any]).within("reclaimWithinCohort")?;
        let borrowing = policy(borrowing, &[Policy::LowerPriority]).within("borrowWithinCohort.policy")?;
        let rule = "must be Never while reclaimWithinCohort is Never";
        ensure(borrowing.is_none() || reclaim.is_some(), "borrowWithinCohort.policy", rule)?;
        Ok(Self {
            within_queue,
            reclaim,
            while_borrowing: borrowing.map(|_| max_priority_threshold.unwrap_or(i32::MAX)),
        })
    }
}

pub(super) fn parse_weight(message: Option<&pb::FairSharing>) -> Result<f64, Refusal> {
    let Some(text) = message.map(|it| &it.weight).filter(|text| !text.is_empty()) else { return Ok(1.0) };
    let weight = Quantity::not_negative(text).within("fairSharing.weight")?;
    ensure(weight.nanos() != 1, "fairSharing.weight", "must be 0 or more than 1n")?;
    Ok(weight.approximate())
}

impl Policy {
    /// Whether it lets a workload of one priority evict some workload of another. Among equals, arrival decides too.
    pub(crate) fn may_evict(self, own: i32, theirs: i32) -> bool {
        match self {
            Self::Any => true,
            Self::LowerOrNewerEqualPriority => theirs <= own,
            Self::LowerPriority => theirs < own,
            Self::Never | Self::Unspecified => false,
        }
    }
}
