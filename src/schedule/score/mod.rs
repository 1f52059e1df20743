//! The rules that rank feasible targets. Each gives a column of scores, one for each target, in the order given.

mod allocatable;
mod balance;
mod balanced_allocation;
mod least_allocated;
mod node_affinity;
mod preferences;
mod taints;

use std::{cmp::Reverse, collections::BinaryHeap, fmt};

pub use self::allocatable::AllocatableRange;
use super::{Context, Slot, Slots, TargetChange};
use crate::{
    model::{Amount, ClusterPreference, Name, Preference, Requests, ScoredResource, Toleration},
    proto as pb,
};

pub(super) enum Scorer<'a> {
    Balance,
    Steady,
    Allocatable(ScoredResource),
    AddOn { resource: &'a Name, score: &'a Name },
    ClusterTaints(&'a [Toleration]),
    Preferences(&'a [ClusterPreference]),
    NodeTaints(&'a [Toleration]),
    NodeAffinity(&'a [Preference]),
    LeastAllocated(&'a Requests),
    BalancedAllocation(&'a Requests),
}

/// The targets being ranked, as a set and as the sorted list that columns follow.
struct Candidates<'a> {
    set: &'a Slots,
    slots: &'a [Slot],
}

impl Candidates<'_> {
    fn column(&self, score: impl FnMut(Slot) -> i32) -> Vec<i32> {
        self.slots.iter().copied().map(score).collect()
    }

    /// A column in which each target has the points of all the sets that it is in. They are subsets of the candidates.
    fn sum(&self, sets: impl Iterator<Item = (Slots, i32)>) -> Vec<i32> {
        let mut column = vec![0; self.slots.len()];
        for (set, points) in sets {
            let mut index = 0;
            set.iter().for_each(|slot| {
                index += self.slots[index..].iter().take_while(|other| **other < slot).count();
                column[index] += points;
            });
        }
        column
    }

    /// The same, scaled so that the best has 100.
    fn share_of_best(&self, sets: impl Iterator<Item = (Slots, i32)>) -> Vec<i32> {
        let sums = self.sum(sets);
        let most = sums.iter().copied().max().unwrap_or(0).max(1);
        sums.into_iter().map(|sum| 100 * sum / most).collect()
    }
}

impl Scorer<'_> {
    /// The changes to a target that are a reason to rank again. Soft taints and other workloads' decisions are none:
    /// they count at the next decision. Nor does anything move a placed pod.
    pub(super) fn affected_by(&self) -> Vec<TargetChange> {
        match self {
            Self::Allocatable(resource) => vec![TargetChange::Allocatable(*resource)],
            Self::AddOn { .. } => vec![TargetChange::AddOnScores],
            Self::Preferences(preferences) => {
                let requirements = preferences.iter().flat_map(|preference| &preference.labels.0);
                requirements.map(|requirement| TargetChange::Label(requirement.key.clone())).collect()
            }
            Self::Balance
            | Self::Steady
            | Self::ClusterTaints(_)
            | Self::NodeTaints(_)
            | Self::NodeAffinity(_)
            | Self::LeastAllocated(_)
            | Self::BalancedAllocation(_) => vec![],
        }
    }

    fn score(&self, context: &Context<'_>, candidates: &Candidates<'_>) -> Vec<i32> {
        match *self {
            Self::Balance => balance::score(context, candidates),
            Self::Steady => candidates.sum([(&context.current & candidates.set, 100)].into_iter()),
            Self::Allocatable(resource) => allocatable::score(context, resource, candidates),
            Self::AddOn { resource, score } => {
                candidates.column(|slot| context.add_ons.value(context.targets.name(slot), resource, score))
            }
            Self::ClusterTaints(tolerations) => taints::score_clusters(context, tolerations, candidates),
            Self::Preferences(preferred) => preferences::score(context, preferred, candidates),
            Self::NodeTaints(tolerations) => taints::score_nodes(context, tolerations, candidates),
            Self::NodeAffinity(preferences) => node_affinity::score(context, preferences, candidates),
            Self::LeastAllocated(requests) => least_allocated::score(context, requests, candidates),
            Self::BalancedAllocation(requests) => balanced_allocation::score(context, requests, candidates),
        }
    }
}

/// Upstream's name for it.
impl fmt::Display for Scorer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Balance => "Balance",
            Self::Steady => "Steady",
            Self::Allocatable(ScoredResource::Cpu) => "ResourceAllocatableCPU",
            Self::Allocatable(ScoredResource::Memory) => "ResourceAllocatableMemory",
            Self::AddOn { resource, score } => return write!(f, "AddOn/{resource}/{score}"),
            Self::ClusterTaints(_) | Self::NodeTaints(_) => "TaintToleration",
            Self::Preferences(_) => "Preferences",
            Self::NodeAffinity(_) => "NodeAffinity",
            Self::LeastAllocated(_) => "NodeResourcesFit",
            Self::BalancedAllocation(_) => "NodeResourcesBalancedAllocation",
        })
    }
}

/// The same as `amount as f64`, which is a slow library call for an integer this wide.
fn float(amount: Amount) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(amount: Amount) -> f64 {
        amount as f64
    }
    i64::try_from(amount).map_or_else(|_| wide(amount), |narrow| narrow as f64)
}

/// Every scorer's opinion of every target in a set.
pub struct Ranking<'a> {
    context: &'a Context<'a>,
    scorers: &'a [(Scorer<'a>, i32)],
    slots: Vec<Slot>,
    columns: Vec<Vec<i32>>,
    totals: Vec<i32>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(context: &'a Context<'a>, scorers: &'a [(Scorer<'a>, i32)], feasible: &Slots) -> Self {
        let _span = tracing::debug_span!("score").entered();
        let mut slots = Vec::with_capacity(feasible.len() as usize);
        feasible.iter().for_each(|slot| slots.push(slot));
        let candidates = Candidates { set: feasible, slots: &slots };
        let columns: Vec<_> = scorers.iter().map(|(scorer, _)| scorer.score(context, &candidates)).collect();
        let mut totals = vec![0; slots.len()];
        for (column, (_, weight)) in columns.iter().zip(scorers) {
            totals.iter_mut().zip(column).for_each(|(total, score)| *total += weight * score);
        }
        Self { context, scorers, slots, columns, totals }
    }

    /// The best `count` of the targets that are not in `taken`, best first. Ties go by name.
    pub fn best(&self, count: usize, taken: &Slots) -> Vec<Slot> {
        let ranks = self.context.targets.ranks();
        // Nearly every target scores below the worst of the leaders, and so costs one comparison.
        let (mut leaders, mut bar) = (BinaryHeap::new(), i32::MIN);
        for (slot, total) in self.slots.iter().zip(&self.totals) {
            if *total < bar {
                continue;
            }
            let entry = (Reverse(*total), ranks[*slot as usize], *slot);
            if (leaders.len() < count || leaders.peek().is_some_and(|worst| entry < *worst)) && !taken.contains(*slot) {
                leaders.push(entry);
                if leaders.len() > count {
                    leaders.pop();
                    bar = leaders.peek().map_or(bar, |(Reverse(worst), ..)| *worst);
                }
            }
        }
        leaders.into_sorted_vec().into_iter().map(|(.., slot)| slot).collect()
    }

    pub fn all(&self) -> Vec<Slot> {
        self.best(usize::MAX, &Slots::new())
    }

    /// The total and its parts, for a target that was ranked.
    pub fn scores(&self, slot: Slot) -> Option<(i32, Vec<pb::Score>)> {
        let index = self.slots.binary_search(&slot).ok()?;
        let parts = self.scorers.iter().zip(&self.columns);
        let parts = parts.map(|((scorer, weight), column)| pb::Score {
            scorer: scorer.to_string(),
            score: column[index],
            weight: *weight,
        });
        Some((self.totals[index], parts.collect()))
    }
}
