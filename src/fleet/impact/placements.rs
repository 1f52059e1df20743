//! The placements that an edit touches.

use std::collections::BTreeMap;

use super::{Edit, Impact};
use crate::{
    fleet::{
        Fleet,
        agenda::{Agenda, Item},
        state::Kin,
    },
    model::{Kind, Name, Placement, Prioritizer, Target, TargetKind},
    proto::Cause,
    schedule::{bars, members, passes_predicates},
};

/// A cluster whose object or add-on scores changed.
struct Touched<'a> {
    name: &'a Name,
    before: Option<&'a Target>,
    after: Option<&'a Target>,
    cause: &'a Cause,
}

/// All that a placement reads of a cluster that its predicates pass, apart from taints and set membership.
#[derive(PartialEq)]
struct Reading<'a> {
    domains: Vec<Option<&'a str>>,
    group_index: u32,
    inputs: Vec<Option<f64>>,
}

impl<'a> Reading<'a> {
    fn of(fleet: &Fleet, placement: &Placement, cluster: Option<&'a Target>) -> Option<Self> {
        let cluster = cluster
            .filter(|cluster| !cluster.closed && passes_predicates(&fleet.add_ons, &placement.predicates, cluster))?;
        let input = |(prioritizer, _): &(Prioritizer, i32)| match prioritizer {
            Prioritizer::AllocatableCpu => cluster.scored[0],
            Prioritizer::AllocatableMemory => cluster.scored[1],
            Prioritizer::AddOn { resource, score } => Some(fleet.add_ons.value(&cluster.name, resource, score).into()),
            Prioritizer::Balance | Prioritizer::Steady | Prioritizer::TaintToleration => None,
        };
        Some(Self {
            domains: placement.spreads.iter().map(|spread| spread.domain(cluster)).collect(),
            group_index: placement.grouping.group_index_of(cluster),
            inputs: placement.prioritizers.iter().map(input).collect(),
        })
    }
}

impl Impact<'_> {
    pub(super) fn on_placements(&self, agenda: &mut Agenda) {
        if let Some(edit) = self
            .edits
            .iter()
            .find(|edit| matches!(edit.key.kind, Kind::ManagedClusterSet | Kind::ManagedClusterSetBinding))
        {
            self.on_reaches(&edit.cause, agenda);
        }
        let touched = self.touched();
        if touched.is_empty() {
            return;
        }
        agenda.clusters.extend(touched.iter().map(|cluster| cluster.name.clone()));
        for edit in self.edits.iter().filter(|edit| edit.key.kind == Kind::ManagedCluster && edit.bears_on_occupants())
        {
            for placement in self.after.targets(TargetKind::Cluster).occupants(&edit.key.name) {
                agenda.add(placement, Item::repair(&edit.cause).urgent().narrow());
            }
        }
        self.after.kinship.iter().for_each(|kin| self.on_kin(kin, &touched, agenda));
        self.on_emptiness(&touched, agenda);
    }

    fn touched(&self) -> Vec<Touched<'_>> {
        fn cluster_of(edit: &Edit) -> Option<(&Name, &Cause)> {
            match edit.key.kind {
                Kind::ManagedCluster => Some((&edit.key.name, &edit.cause)),
                Kind::AddOnPlacementScore => Some((&edit.key.namespace, &edit.cause)),
                _ => None,
            }
        }
        let causes: BTreeMap<_, _> = self.edits.iter().rev().filter_map(cluster_of).collect();
        let [before, after] = [self.before, self.after].map(|fleet| fleet.targets(TargetKind::Cluster));
        causes
            .into_iter()
            .map(|(name, cause)| Touched { name, before: before.get(name), after: after.get(name), cause })
            .collect()
    }

    fn on_reaches(&self, cause: &Cause, agenda: &mut Agenda) {
        for kin in self.after.kinship.iter() {
            let differs = |namespace: &&Name| {
                self.before.reach(namespace, &kin.placement) != self.after.reach(namespace, &kin.placement)
            };
            for member in kin.namespaces().filter(differs).flat_map(|namespace| kin.members_in(namespace)) {
                agenda.add(member, Item::afresh(cause));
            }
        }
    }

    fn on_kin(&self, kin: &Kin, touched: &[Touched<'_>], agenda: &mut Agenda) {
        let placement = &*kin.placement;
        let is_barred = |cluster: &Target| bars(cluster, &placement.tolerations, false, self.now).next().is_some();
        let mut seen = Vec::new();
        for cluster in touched {
            let readings = [
                Reading::of(self.before, placement, cluster.before),
                Reading::of(self.after, placement, cluster.after),
            ];
            let both = cluster.before.zip(cluster.after).filter(|_| readings[1].is_some());
            let unbarred = both.is_some_and(|(before, after)| is_barred(before) && !is_barred(after));
            // New labels may have moved it in or out of a set.
            if readings[0] != readings[1]
                || unbarred
                || both.is_some_and(|(before, after)| before.labels != after.labels)
            {
                seen.push((cluster, readings, unbarred));
            }
        }
        if seen.is_empty() {
            return;
        }
        for namespace in kin.namespaces() {
            let reach = self.after.reach(namespace, placement);
            let in_reach = |cluster: Option<&Target>| cluster.is_some_and(|cluster| reach.holds(cluster));
            let changed = seen.iter().find(|(cluster, [before, after], _)| {
                before.as_ref().filter(|_| in_reach(cluster.before))
                    != after.as_ref().filter(|_| in_reach(cluster.after))
            });
            let unbarred: Vec<_> =
                seen.iter().filter(|(cluster, _, unbarred)| *unbarred && in_reach(cluster.after)).collect();
            if changed.is_none() && unbarred.is_empty() {
                continue;
            }
            for member in kin.members_in(namespace) {
                // A taint that is removed wakes only those that it had kept off its cluster.
                let lacks = |name: &Name| {
                    self.after.decision(member).is_none_or(|decision| !decision.targets.contains_key(name))
                };
                if let Some((cluster, ..)) =
                    changed.or_else(|| unbarred.iter().copied().find(|(cluster, ..)| lacks(cluster.name)))
                {
                    agenda.add(member, Item::afresh(cluster.cause).narrow());
                }
            }
        }
    }

    /// A placement with no clusters has another reason if its sets are empty than if none of their members will do.
    fn on_emptiness(&self, touched: &[Touched<'_>], agenda: &mut Agenda) {
        let membership = |cluster: Option<&'_ Target>| {
            cluster.filter(|cluster| !cluster.closed).map(|cluster| cluster.labels.clone())
        };
        let Some(moved) = touched.iter().find(|cluster| membership(cluster.before) != membership(cluster.after)) else {
            return;
        };
        let is_empty = |fleet: &Fleet, set| members(fleet.targets(TargetKind::Cluster), &[set]).is_empty();
        if self.after.cluster_sets().any(|set| is_empty(self.before, set) != is_empty(self.after, set)) {
            let all = self.after.kinship.iter().flat_map(|kin| &kin.members);
            for placement in
                all.filter(|key| self.after.decision(key).is_some_and(|decision| decision.targets.is_empty()))
            {
                agenda.add(placement, Item::repair(moved.cause).narrow());
            }
        }
    }
}
