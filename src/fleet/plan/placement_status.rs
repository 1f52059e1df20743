//! Whether a placement has what it wants, as OCM's reason and in words.

use std::collections::BTreeMap;

use super::placement_query::{PlacementQuery, Subject};
use crate::{
    fleet::cluster_sets::{EligibleClusterSets, bindings},
    model::{Decision, Kind, Name, Placement},
    proto::{
        decision::{Hold, Phase, State},
        stored::{Assignment, Summary},
    },
    schedule::{FilterResult, Query, Targets, members, summarize},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlacementStatus {
    NoBindings,
    NoIntersection,
    SetsEmpty,
    NoneMatched,
    TooFew,
    InsufficientCapacity,
    AwaitingApproval,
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
            Self::InsufficientCapacity => "InsufficientCapacity",
            Self::AwaitingApproval => Decision::AWAITING_APPROVAL,
            Self::Satisfied => "AllDecisionsScheduled",
        }
    }

    pub fn describe(self, query: &PlacementQuery<'_>, chosen: usize) -> String {
        let Subject { fleet, key, placement, .. } = query.subject;
        let count = match placement.count {
            Some(wanted) => format!("chose {chosen} of {wanted} wanted"),
            None if chosen == 0 => "chose none".into(),
            None => format!("chose all {chosen} that fit"),
        };
        let shortfall = match self {
            Self::Satisfied | Self::AwaitingApproval => return count,
            _ if placement.count == Some(0) => return count,
            Self::NoBindings => match bindings(fleet, &key.namespace).next() {
                None => format!("namespace {} is bound to no cluster set", key.namespace),
                Some(set) => format!("namespace {} is bound to cluster set {set}, which does not exist", key.namespace),
            },
            Self::NoIntersection => "none of the sets in clusterSets both exists and is bound to the namespace".into(),
            Self::SetsEmpty => "its cluster sets are empty".into(),
            Self::InsufficientCapacity if chosen > 0 => "there is no room for all its replicas".into(),
            Self::NoneMatched | Self::TooFew | Self::InsufficientCapacity => {
                describe_shortfall(placement, chosen, &query.query, query.all_filtered())
            }
        };
        format!("{count}; {shortfall}")
    }
}

fn describe_shortfall(placement: &Placement, chosen: usize, query: &Query<'_>, result: &FilterResult) -> String {
    let ruled_out = summarize(query, result);
    let ruled_out = (!ruled_out.is_empty()).then(|| format!("ruled out: {}", ruled_out.join(", ")));
    let strict: Vec<_> = placement.spreads.iter().filter(|it| it.strict).map(|it| it.key.as_str()).collect();
    let skewed = (!strict.is_empty() && result.feasible().len() > chosen)
        .then(|| format!("another would break the spread by {}", strict.join(" or ")));
    let parts: Vec<String> = ruled_out.into_iter().chain(skewed).collect();
    if parts.is_empty() { "there are no more clusters".into() } else { parts.join("; ") }
}

/// The end of the message, about the first cluster that is held or leaving, if there is one.
pub fn describe_hold(targets: &BTreeMap<&Name, Assignment>) -> String {
    let describe = |(name, assignment): (&&Name, &Assignment)| match (assignment.held(), assignment.phase()) {
        (Hold::Unspecified, Phase::Leaving) => Some(format!("; {name} is leaving once its replacement is ready")),
        (Hold::Unspecified, Phase::Unspecified | Phase::Joining) => None,
        (held, _) => Some(format!("; {name} is held {}", held.why())),
    };
    targets.iter().find_map(describe).unwrap_or_default()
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
