//! The rules that rank feasible targets. Each gives a column of scores, one for each target, in the order given.

mod allocatable;
mod allocated;
mod balance;
mod balanced_allocation;
mod bound;
mod images;
mod node_affinity;
mod pod_affinity;
mod preferences;
mod ranking;
mod taints;
mod topology_spread;

use std::{fmt, ops::AddAssign};

pub use self::{
    allocatable::{AllocatableRange, extremes},
    ranking::Ranking,
};
use super::{Context, Slot, Slots, TargetChange};
use crate::model::{
    ClusterPreference, Name, Pod, PodRequirements, Preference, Requests, ScoredResource, Scoring, Toleration,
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

/// One scorer's opinion of the candidates.
struct Scores<'a> {
    column: Vec<i32>,
    /// With this, the column holds only [upper bounds](bound), and the scorer's weight must be positive.
    exact: Option<Box<dyn Fn(Slot) -> i32 + 'a>>,
}

impl<'a> Scores<'a> {
    fn bounded(bounds: Vec<i32>, exact: impl Fn(Slot) -> i32 + 'a) -> Self {
        Self { column: bounds, exact: Some(Box::new(exact)) }
    }
}

impl<'a> Scorer<'a> {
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
    fn score(&self, context: &Context<'a>, candidates: &Candidates<'_>) -> Option<Scores<'a>> {
        let column = match *self {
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
            Self::Allocated(requests, scoring) => {
                return Some(allocated::score(context, requests, scoring, candidates));
            }
            Self::Spread(pod, requirements) => topology_spread::score(context, pod, requirements, candidates),
            Self::PodAffinity(pod) => pod_affinity::score(context, pod, candidates)?,
            Self::Images(names) => images::score(context, names, candidates)?,
            Self::BalancedAllocation(requests) => {
                return Some(balanced_allocation::score(context, requests, candidates));
            }
        };
        Some(Scores { column, exact: None })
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
