//! Whether a placement has what it wants, as OCM's reason and in words.

use crate::{
    fleet::{
        cluster_sets::{EligibleClusterSets, bindings},
        state::Fleet,
    },
    model::{Kind, Placement, WorkloadKey},
    proto::{decision::State, stored::Summary},
    schedule::{FilterResult, Query, Targets, members, summarize},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlacementStatus {
    NoBindings,
    NoIntersection,
    SetsEmpty,
    NoneMatched,
    TooFew,
    Satisfied,
}

impl PlacementStatus {
    pub fn of(clusters: &Targets, placement: &Placement, eligible: &EligibleClusterSets<'_>, chosen: usize) -> Self {
        match chosen {
            _ if !eligible.bound => Self::NoBindings,
            _ if eligible.sets.is_empty() => Self::NoIntersection,
            0 if members(clusters, &eligible.sets).is_empty() => Self::SetsEmpty,
            0 => Self::NoneMatched,
            _ if placement.count.is_some_and(|wanted| chosen < wanted) => Self::TooFew,
            _ => Self::Satisfied,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Self::NoBindings => "NoManagedClusterSetBindings",
            Self::NoIntersection => "NoIntersection",
            Self::SetsEmpty => "AllManagedClusterSetsEmpty",
            Self::NoneMatched => "NoManagedClusterMatched",
            Self::TooFew => "NotAllDecisionsScheduled",
            Self::Satisfied => "AllDecisionsScheduled",
        }
    }

    /// `filtered` gives the filters' result for every cluster, and is called only to explain a shortfall.
    pub fn describe<'q, 'a: 'q>(
        self,
        fleet: &Fleet,
        key: &WorkloadKey,
        placement: &Placement,
        chosen: usize,
        filtered: impl FnOnce() -> (&'q Query<'a>, &'q FilterResult),
    ) -> String {
        let count = match placement.count {
            Some(wanted) => format!("chose {chosen} of {wanted} wanted"),
            None if chosen == 0 => "chose none".into(),
            None => format!("chose all {chosen} that fit"),
        };
        let shortfall = match self {
            Self::Satisfied => return count,
            _ if placement.count == Some(0) => return count,
            Self::NoBindings => match bindings(fleet, &key.namespace).next() {
                None => format!("namespace {} is bound to no cluster set", key.namespace),
                Some(set) => format!("namespace {} is bound to cluster set {set}, which does not exist", key.namespace),
            },
            Self::NoIntersection => "none of the sets in clusterSets both exists and is bound to the namespace".into(),
            Self::SetsEmpty => "its cluster sets are empty".into(),
            Self::NoneMatched | Self::TooFew => {
                let (query, result) = filtered();
                describe_shortfall(placement, chosen, query, result)
            }
        };
        format!("{count}; {shortfall}")
    }
}

fn describe_shortfall(placement: &Placement, chosen: usize, query: &Query<'_>, result: &FilterResult) -> String {
    let ruled_out = summarize(query, result);
    let ruled_out = (!ruled_out.is_empty()).then(|| format!("ruled out: {}", ruled_out.join(", ")));
    let strict = placement.spreads.iter().filter(|spread| spread.strict).map(|spread| spread.key.as_str());
    let skewed = (result.feasible().len() > chosen as u64)
        .then(|| format!("another would break the spread by {}", strict.collect::<Vec<_>>().join(" or ")));
    let parts: Vec<String> = ruled_out.into_iter().chain(skewed).collect();
    if parts.is_empty() { "there are no more clusters".into() } else { parts.join("; ") }
}

/// With no message yet.
pub fn summary(placement: &Placement, status: PlacementStatus, chosen: usize) -> Summary {
    Summary {
        kind: Kind::Placement.into(),
        state: if chosen == 0 { State::Pending } else { State::Placed }.into(),
        satisfied: status == PlacementStatus::Satisfied,
        reason: status.reason().into(),
        labels: placement.labels.to_map(),
        group_names: placement.grouping.names(),
        group_size: placement.grouping.size(chosen),
        ..Summary::default()
    }
}
