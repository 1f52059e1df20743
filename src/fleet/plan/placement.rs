//! Which clusters a placement gets.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    attribution::is_own_edit,
    eviction::{EvictionGate, Review},
    placement_status::{PlacementStatus, summary},
    proposal::{Proposal, Removal},
};
use crate::{
    fleet::{cluster_sets::EligibleClusterSets, dirty::WorkItem, state::Fleet},
    model::{Kind, Name, Placement, TargetKind, Time, WorkloadKey},
    proto::{
        change::removal::Reason,
        decision::Hold,
        stored::{Assignment, Summary, TargetDelta},
    },
    schedule::{CelEvaluator, Context, FilterResult, Profile, Query, Rejection, Slot, Slots, Targets, select},
};

/// `changed` has the only clusters that differ from when the placement was last decided, if that is known. `None` if
/// the decision stays as it is.
pub fn propose(
    fleet: &Fleet,
    key: &WorkloadKey,
    placement: &Placement,
    item: &WorkItem,
    changed: Option<&BTreeSet<Name>>,
    cel: &CelEvaluator<'_>,
    now: Time,
) -> Option<Proposal> {
    let clusters = fleet.targets(TargetKind::Cluster);
    let eligible = EligibleClusterSets::of(fleet, &key.namespace, placement);
    let stored = fleet.decision(key).map(AsRef::as_ref);

    // A placement that takes each feasible cluster is decided on the changed clusters alone, and keeps the rest.
    let changed = changed.filter(|_| stored.is_some() && placement.takes_each_feasible_cluster());
    let had: BTreeMap<&Name, Assignment> = match (stored, changed) {
        (None, _) => BTreeMap::new(),
        (Some(stored), None) => stored.targets.iter().map(|(name, assignment)| (name, *assignment)).collect(),
        (Some(stored), Some(changed)) => {
            changed.iter().filter_map(|name| Some((name, *stored.targets.get(name)?))).collect()
        }
    };
    let counted: Slots = had.keys().filter_map(|name| clusters.slot(name)).collect();
    let adopted: Slots = item.task.adopted.iter().filter_map(|name| clusters.slot(name)).collect();
    let current = (adopted | &counted) & clusters.all();
    let context = Context { current, counted, ..Context::new(clusters, fleet.add_ons(), cel, now) };
    let scheduler = PlacementScheduler {
        placement,
        query: Query { context, profile: Profile::for_placement(placement, &eligible.sets) },
        gate: EvictionGate { fleet, workload: key, tolerations: &placement.tolerations, now },
        afresh: item.task.afresh,
        spec_was_edited: item.task.afresh && item.task.cause.as_ref().is_some_and(|cause| is_own_edit(cause, key)),
        changed,
        all_filtered: OnceCell::new(),
    };

    let (has, review) = scheduler.choose();
    let total = stored.map_or(0, |stored| stored.targets.len()) - had.len() + has.len();
    let status = PlacementStatus::of(clusters, placement, &eligible, total);
    let proposal = Proposal {
        summary: summary(placement, status, total),
        changes: scheduler.changes(&had, &has),
        eviction: review.first_eviction(),
    };
    proposal.if_changed(stored, item.refreshes_message, || {
        let filtered = || (&scheduler.query, scheduler.all_filtered());
        let mut message = status.describe(fleet, key, placement, total, filtered);
        if let Some((name, assignment)) = has.iter().find(|(_, assignment)| assignment.held() != Hold::Unspecified) {
            message.push_str(&format!("; {name} is held {}", assignment.held().why()));
        }
        message
    })
}

/// A decision with exactly these clusters, whether or not they pass the filters.
pub fn observe(
    fleet: &Fleet,
    key: &WorkloadKey,
    placement: Option<&Placement>,
    names: &BTreeSet<Name>,
    now: Time,
) -> Proposal {
    let clusters = fleet.targets(TargetKind::Cluster);
    let change = |name: &Name| {
        let assignment = placement.zip(clusters.get(name)).map(|(placement, cluster)| {
            let gate = EvictionGate { fleet, workload: key, tolerations: &placement.tolerations, now };
            Assignment { group_index: placement.grouping.group_index_of(cluster), ..gate.assignment(cluster) }
        });
        TargetDelta { name: name.to_string(), after: Some(assignment.unwrap_or_default()), ..Default::default() }
    };
    let summary = match placement {
        Some(placement) => {
            let eligible = EligibleClusterSets::of(fleet, &key.namespace, placement);
            summary(placement, PlacementStatus::of(clusters, placement, &eligible, names.len()), names.len())
        }
        None => Summary { kind: Kind::Placement.into(), ..Default::default() },
    };
    Proposal { summary, changes: names.iter().map(change).collect(), eviction: None }
}

struct PlacementScheduler<'a> {
    placement: &'a Placement,
    query: Query<'a>,
    gate: EvictionGate<'a>,
    afresh: bool,
    spec_was_edited: bool,
    changed: Option<&'a BTreeSet<Name>>,
    /// The filters' result for every cluster. A repair that loses no cluster never needs it.
    all_filtered: OnceCell<FilterResult>,
}

impl<'a> PlacementScheduler<'a> {
    fn clusters(&self) -> &'a Targets {
        self.query.context.targets
    }

    fn all_filtered(&self) -> &FilterResult {
        self.all_filtered.get_or_init(|| self.query.filter(self.clusters().all()))
    }

    /// The clusters that the placement is to have, with their assignments.
    ///
    /// Its present clusters are of three kinds. Those that pass every filter stay in a repair, and compete with all the
    /// others when it is decided afresh. Those that fail only on a taint go to the eviction gate, which may hold them.
    /// The rest go at once: no hold protects a cluster that a selector or a set has dropped.
    ///
    /// A cluster that the brake or pacing holds keeps its place, so nothing is chosen in its stead. One that is held for
    /// want of a replacement does not: its place is what could not be filled. The result never has more clusters than the
    /// placement wants, so tainted clusters beyond that count are dropped without review, the last by name first.
    fn choose(&self) -> (BTreeMap<&'a Name, Assignment>, Review<'a>) {
        let (placement, clusters) = (self.placement, self.clusters());
        let own = self.query.filter(&self.query.context.current);
        let places_left =
            placement.count.map_or(usize::MAX, |count| count.saturating_sub(own.feasible().len() as usize));
        let tainted = clusters.in_name_order(&own.removed_last()).into_iter().take(places_left);

        let mut filled = None;
        let review = self.gate.review(tainted, |braked| {
            if !placement.hold_when_no_replacement {
                return 0;
            }
            let chosen = filled.insert(self.fill(own.feasible(), braked));
            // One that takes every cluster has no replacement to wait for, and only keeps itself from having none.
            placement.count.unwrap_or(1).saturating_sub(chosen.len() as usize + braked.len())
        });
        let is_paced = review.kept.values().any(|assignment| assignment.held() == Hold::Paced);
        let chosen = filled.filter(|_| !is_paced).unwrap_or_else(|| self.fill(own.feasible(), &review.kept));

        let chosen = clusters.each(&chosen).map(|(slot, cluster)| (slot, self.gate.assignment(cluster)));
        let in_group = |(slot, assignment): (Slot, Assignment)| {
            let cluster = clusters.at(slot)?;
            Some((&cluster.name, Assignment { group_index: placement.grouping.group_index_of(cluster), ..assignment }))
        };
        (chosen.chain(review.kept.clone()).filter_map(in_group).collect(), review)
    }

    /// The feasible clusters to have besides the held ones, given the present clusters that are feasible.
    fn fill(&self, still_feasible: &Slots, held: &BTreeMap<Slot, Assignment>) -> Slots {
        if let Some(changed) = self.changed {
            return self.query.filter(&self.clusters().slots_of(changed)).feasible().clone();
        }
        let kept = if self.afresh { Slots::new() } else { still_feasible.clone() };
        let taken = &kept | held.keys().collect::<Slots>();
        match self.placement.count.unwrap_or(usize::MAX).saturating_sub(taken.len() as usize) {
            0 => kept,
            wanted => {
                kept | select(&self.query, self.all_filtered().feasible(), &taken, wanted, &self.placement.spreads)
            }
        }
    }

    fn changes(&self, had: &BTreeMap<&Name, Assignment>, has: &BTreeMap<&Name, Assignment>) -> Vec<TargetDelta> {
        let names: BTreeSet<&Name> = had.keys().chain(has.keys()).copied().collect();
        let change = |name: &Name| {
            TargetDelta::between(name, had.get(name).copied(), has.get(name).copied(), || self.removal(name))
        };
        names.into_iter().filter_map(change).collect()
    }

    fn removal(&self, name: &str) -> Removal {
        let Some((slot, cluster)) = self.clusters().slot(name).zip(self.clusters().get(name)) else {
            return Removal::new(Reason::TargetDeleted, "the cluster is gone");
        };
        let removal = match self.query.reasons(slot, cluster).first() {
            Some(rejection) => Removal::new(reason_for(rejection), rejection.to_string()),
            None if self.placement.spreads.is_empty() => Removal::new(Reason::Score, "it is no longer among the best"),
            None => Removal::new(Reason::Score, "it is no longer among the best that keep the spread"),
        };
        let is_by_edit =
            self.spec_was_edited && matches!(removal.reason, Reason::Selector | Reason::ClusterSet | Reason::Score);
        if is_by_edit { Removal { reason: Reason::SpecEdit, ..removal } } else { removal }
    }
}

fn reason_for(rejection: &Rejection<'_>) -> Reason {
    match rejection {
        Rejection::OutsideSets => Reason::ClusterSet,
        Rejection::Deleting => Reason::TargetDeleted,
        Rejection::Tainted(_) | Rejection::Silent | Rejection::Unschedulable => Reason::Taint,
        Rejection::Unmet { .. }
        | Rejection::Cel { .. }
        | Rejection::NoTopologyKey(_)
        | Rejection::EmptyAffinity
        | Rejection::Lacks { .. } => Reason::Selector,
    }
}
