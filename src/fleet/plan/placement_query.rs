//! A placement set against the fleet: what both ways of deciding it start from.

use std::{cell::OnceCell, collections::BTreeMap};

use super::{attribution::is_own_edit, eviction::EvictionGate, proposal::Removal};
use crate::{
    fleet::{affinity::leaders_clusters, cluster_sets::EligibleClusterSets, dirty::WorkItem, state::Fleet},
    model::{Decision, Name, Placement, TargetKind, Time, WorkloadKey},
    proto::{cause::Type, change::removal::Reason, stored::Assignment},
    schedule::{CelEvaluator, Context, FilterResult, Profile, Query, Rejection, Slots, Targets},
};

/// The placement to decide, and all that deciding it may read.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub fleet: &'a Fleet,
    pub key: &'a WorkloadKey,
    pub placement: &'a Placement,
    pub eligible: &'a EligibleClusterSets<'a>,
    pub item: &'a WorkItem,
    pub cel: &'a CelEvaluator<'a>,
    pub now: Time,
}

impl<'a> Subject<'a> {
    pub fn clusters(&self) -> &'a Targets {
        self.fleet.targets(TargetKind::Cluster)
    }

    pub fn stored(&self) -> Option<&'a Decision> {
        self.fleet.decision(self.key).map(AsRef::as_ref)
    }

    pub fn gate(&self) -> EvictionGate<'a> {
        EvictionGate { fleet: self.fleet, workload: self.key, tolerations: &self.placement.tolerations, now: self.now }
    }

    pub fn spec_was_edited(&self) -> bool {
        let task = &self.item.task;
        task.afresh
            && task.cause.as_ref().is_some_and(|cause| cause.r#type() == Type::Applied && is_own_edit(cause, self.key))
    }
}

pub struct PlacementQuery<'a> {
    pub subject: Subject<'a>,
    pub query: Query<'a>,
    /// The filters' result for every cluster. A repair that loses no cluster never needs it.
    all_filtered: OnceCell<FilterResult>,
}

impl<'a> PlacementQuery<'a> {
    /// The clusters that the placement `had`, and any that it is to adopt, count as its own.
    pub fn new(subject: Subject<'a>, had: &BTreeMap<&Name, Assignment>) -> Self {
        let Subject { fleet, key, placement, eligible, item, cel, now } = subject;
        let clusters = subject.clusters();
        let counted: Slots = had.keys().filter_map(|name| clusters.slot(name)).collect();
        let adopted: Slots = item.task.adopted.iter().filter_map(|name| clusters.slot(name)).collect();
        let current = (adopted | &counted) & clusters.all();
        let leaders = leaders_clusters(fleet, &key.namespace, placement);
        let with_replicas = clusters.slots_of(had.iter().filter(|(_, it)| it.replicas > 0).map(|(name, _)| *name));
        let context =
            Context { current, counted, with_replicas, leaders, ..Context::new(clusters, fleet.add_ons(), cel, now) };
        let query = Query { context, profile: Profile::for_placement(placement, &eligible.sets) };
        Self { subject, query, all_filtered: OnceCell::new() }
    }

    pub fn all_filtered(&self) -> &FilterResult {
        self.all_filtered.get_or_init(|| self.query.filter(self.subject.clusters().all()))
    }

    /// Why the placement cannot have a cluster. `None` if it can.
    pub fn rejection(&self, name: &str) -> Option<Removal> {
        let clusters = self.subject.clusters();
        let Some((slot, cluster)) = clusters.slot(name).zip(clusters.get(name)) else {
            return Some(Removal::new(Reason::TargetDeleted, "the cluster is gone"));
        };
        let rejection = self.query.reasons(slot, cluster).into_iter().next()?;
        Some(self.removal(reason_for(&rejection), rejection.to_string()))
    }

    /// For a feasible cluster that others were chosen over.
    pub fn outranked(&self) -> Removal {
        match self.subject.placement.spreads.is_empty() {
            true => self.removal(Reason::Score, "it is no longer among the best".into()),
            false => self.removal(Reason::Score, "it is no longer among the best that keep the spread".into()),
        }
    }

    fn removal(&self, reason: Reason, why: String) -> Removal {
        let is_by_edit = !matches!(reason, Reason::Taint | Reason::TargetDeleted) && self.subject.spec_was_edited();
        Removal::new(if is_by_edit { Reason::SpecEdit } else { reason }, why)
    }
}

fn reason_for(rejection: &Rejection<'_>) -> Reason {
    match rejection {
        Rejection::OutsideSets => Reason::ClusterSet,
        Rejection::Deleting => Reason::TargetDeleted,
        Rejection::Tainted(_) | Rejection::Silent | Rejection::Unschedulable => Reason::Taint,
        Rejection::Affinity(_) | Rejection::NoLeader(_) => Reason::Affinity,
        Rejection::Unmet { .. }
        | Rejection::Cel { .. }
        | Rejection::NoTopologyKey(_)
        | Rejection::EmptyAffinity
        | Rejection::PortTaken { .. }
        | Rejection::Volume { .. }
        | Rejection::Skewed { .. }
        | Rejection::NoPartner(_)
        | Rejection::Repelled { .. }
        | Rejection::Lacks { .. } => Reason::Selector,
    }
}
