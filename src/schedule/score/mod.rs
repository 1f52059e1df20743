//! The rules that rank feasible targets. Each gives a column of scores, one for each target, in the order given.

mod allocatable;
mod allocated;
mod balance;
mod balanced_allocation;
mod images;
mod node_affinity;
mod pod_affinity;
mod preferences;
mod taints;
mod topology_spread;

use std::{cmp::Reverse, collections::BinaryHeap, fmt, ops::AddAssign};

pub use self::allocatable::{AllocatableRange, extremes};
use super::{Context, Slot, Slots, TargetChange};
use crate::{
    model::{ClusterPreference, Name, Pod, PodRequirements, Preference, Requests, ScoredResource, Scoring, Toleration},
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
    Allocated(&'a Requests, &'a Scoring),
    Spread(&'a Pod, &'a PodRequirements),
    PodAffinity(&'a Pod),
    Images(&'a [Name]),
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
    fn sum<T: Copy + Default + AddAssign>(&self, sets: impl Iterator<Item = (Slots, T)>) -> Vec<T> {
        let mut column = vec![T::default(); self.slots.len()];
        for (set, points) in sets {
            let first = set.min();
            let mut index = self.slots.partition_point(|slot| Some(*slot) < first);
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
            | Self::Allocated(..)
            | Self::Spread(..)
            | Self::PodAffinity(_)
            | Self::Images(_)
            | Self::BalancedAllocation(_) => vec![],
        }
    }

    /// `None` if it has nothing to go by, and is skipped.
    fn score(&self, context: &Context<'_>, candidates: &Candidates<'_>) -> Option<Vec<i32>> {
        Some(match *self {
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
            Self::Allocated(requests, scoring) => allocated::score(context, requests, scoring, candidates),
            Self::Spread(pod, requirements) => topology_spread::score(context, pod, requirements, candidates),
            Self::PodAffinity(pod) => pod_affinity::score(context, pod, candidates)?,
            Self::Images(names) => images::score(context, names, candidates)?,
            Self::BalancedAllocation(requests) => balanced_allocation::score(context, requests, candidates),
        })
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
            Self::Allocated(..) => "NodeResourcesFit",
            Self::Spread(..) => "PodTopologySpread",
            Self::PodAffinity(_) => "InterPodAffinity",
            Self::Images(_) => "ImageLocality",
            Self::BalancedAllocation(_) => "NodeResourcesBalancedAllocation",
        })
    }
}

/// As `f64::min`, which spends several instructions on NaN.
fn at_most(limit: f64, amount: f64) -> f64 {
    if amount < limit { amount } else { limit }
}

/// Every scorer's opinion of every target in a set.
pub struct Ranking<'a> {
    context: &'a Context<'a>,
    slots: Vec<Slot>,
    /// Each with its scorer and its weight.
    columns: Vec<(&'a Scorer<'a>, i32, Vec<i32>)>,
    totals: Vec<i32>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(context: &'a Context<'a>, scorers: &'a [(Scorer<'a>, i32)], feasible: &Slots) -> Self {
        let _span = tracing::debug_span!("score").entered();
        let mut slots = vec![0; feasible.len() as usize];
        _ = feasible.iter().next_many(&mut slots);
        let candidates = Candidates { set: feasible, slots: &slots };
        let columns: Vec<_> = scorers
            .iter()
            .filter_map(|(scorer, weight)| Some((scorer, *weight, scorer.score(context, &candidates)?)))
            .collect();
        let mut totals = vec![0; slots.len()];
        for (_, weight, column) in &columns {
            totals.iter_mut().zip(column).for_each(|(total, score)| *total += weight * score);
        }
        Self { context, slots, columns, totals }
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
        let parts = self.columns.iter().map(|(scorer, weight, column)| pb::Score {
            scorer: scorer.to_string(),
            score: column[index],
            weight: *weight,
        });
        Some((self.totals[index], parts.collect()))
    }
}
