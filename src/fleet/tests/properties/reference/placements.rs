//! When a placement is decided again, and which clusters it then gets.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Decision, Reference,
    eviction::{Hold, Stay},
    taints::Tolerations,
};
use crate::fleet::tests::properties::steps::{Effect, Key, Name, PlacementSpec, TargetKind};

#[derive(Clone, Copy, PartialEq)]
pub enum Redecision {
    /// OCM's choice from scratch.
    Afresh,
    /// Keeps every cluster that can stay, and replaces the rest.
    Repair,
}

impl Reference {
    /// The table of changes in `docs/architecture.md`. `None` if nothing that the placement reads has changed.
    pub(super) fn redecision(&self, before: &Self, key: Key, due: &BTreeSet<Key>) -> Option<Redecision> {
        let (placement, (namespace, _)) = (&self.placements[&key], key);
        let spec = &placement.spec;
        let Some(earlier) = before.placements.get(&key) else {
            return Some(if placement.adopted.is_empty() { Redecision::Afresh } else { Redecision::Repair });
        };
        let own = &self.assigned[&key];
        let tolerations = Tolerations(TargetKind::Cluster, spec.tolerations.clone());
        let is_barred = |world: &Self, cluster: Name| !tolerations.admit_to(&world.cluster(cluster).taints, self.now);
        let is_unbarred = |it: &Name| !own.contains_key(it) && is_barred(before, it) && !is_barred(self, it);
        let matched = self.matched(namespace, spec);
        if earlier.spec != *spec
            || before.inputs(namespace, spec) != self.inputs(namespace, spec)
            || matched.iter().any(|cluster| is_unbarred(cluster) || self.may_alter_choice(before, key, cluster))
        {
            return Some(Redecision::Afresh);
        }

        let evicting_taints = |world: &Self, cluster: Name| {
            Vec::from_iter(world.cluster(cluster).taints.iter().copied().filter(|taint| taint.effect == Effect::Evicts))
        };
        let is_braked = |world: &Self| world.brakes.contains_key(&TargetKind::Cluster);
        let needs_repair = |(cluster, stay): (&Name, &Stay)| {
            let depends_on_brake =
                self.cluster(cluster).is_silent() && matches!(stay.held, Some(Hold::Brake | Hold::Paced));
            evicting_taints(before, cluster) != evicting_taints(self, cluster)
                || (depends_on_brake && is_braked(before) != is_braked(self))
        };
        // A domain that has lost its last feasible cluster no longer holds a spread back.
        let may_spread_further = own.len() < spec.count.unwrap_or(usize::MAX)
            && spec.spreads.iter().any(|spread| spread.do_not_schedule)
            && matched.iter().any(|cluster| !is_barred(before, cluster) && is_barred(self, cluster));
        (due.contains(&key) || may_spread_further || earlier.labels != placement.labels || own.iter().any(needs_repair))
            .then_some(Redecision::Repair)
    }

    /// All that a placement reads of the fleet, apart from taints, scores and other placements.
    fn inputs(&self, namespace: Name, spec: &PlacementSpec) -> impl PartialEq + use<> {
        let read = |cluster: Name| {
            let domains: Vec<_> = spec.spreads.iter().map(|spread| self.domain(cluster, spread)).collect();
            (cluster, domains, self.group_index(cluster, spec))
        };
        (self.eligible_sets(namespace, spec), self.matched(namespace, spec).into_iter().map(read).collect::<Vec<_>>())
    }

    pub(super) fn decide_placement(&mut self, key: Key, how: Redecision) {
        let placement = self.placements[&key].clone();
        let spec = &placement.spec;
        let tolerations = Tolerations(TargetKind::Cluster, spec.tolerations.clone());
        let count = spec.count.unwrap_or(usize::MAX);
        let current: Vec<Name> =
            self.assigned.get(&key).map_or(placement.adopted.clone(), |it| it.keys().copied().collect());

        // A cluster without the key of a `DoNotSchedule` constraint is barred. Of the others, taints take their share.
        let mut matched = self.matched(key.0, spec);
        matched
            .retain(|cluster| spec.spreads.iter().all(|it| !it.do_not_schedule || self.domain(cluster, it).is_some()));
        let (feasible, rejected): (Vec<Name>, Vec<Name>) = matched.into_iter().partition(|cluster| {
            let taints = &self.cluster(cluster).taints;
            match current.contains(cluster) {
                true => tolerations.count(taints, Effect::Evicts, self.now) == 0,
                false => tolerations.admit_to(taints, self.now),
            }
        });
        let ranked = self.rank_clusters(key, &feasible, &current);
        let sound: Vec<Name> = feasible.into_iter().filter(|cluster| current.contains(cluster)).collect();
        let kept = if how == Redecision::Repair { sound.clone() } else { vec![] };
        let choose_beside = |world: &Self, held: &BTreeMap<Name, Stay>| {
            let taken: Vec<Name> = kept.iter().chain(held.keys()).copied().collect();
            [kept.clone(), world.pick(&spec.spreads, &ranked, &taken, count.saturating_sub(taken.len()))].concat()
        };

        // The three guards may keep tainted clusters, but no more of them than the sound ones leave room for.
        let tainted = rejected.into_iter().filter(|it| current.contains(it)).take(count.saturating_sub(sound.len()));
        let stays = tainted.map(|cluster| (cluster, self.stay_on(cluster, &tolerations)));
        let (braked, mut overdue): (Vec<_>, Vec<_>) = stays.partition(|(_, stay)| stay.held == Some(Hold::Brake));
        overdue.sort_by_key(|(_, stay)| stay.expires);
        let mut held = BTreeMap::from_iter(braked);
        let mut chosen = choose_beside(self, &held);
        // Without `numberOfClusters`, only the last cluster waits for a replacement.
        while spec.hold_when_no_replacement
            && chosen.len() + held.len() < spec.count.unwrap_or(1)
            && let Some((cluster, stay)) = overdue.pop()
        {
            held.insert(cluster, stay.held_by(Hold::NoReplacement));
        }
        overdue.retain(|(cluster, stay)| !self.take_turn(key, cluster, *stay));
        if !overdue.is_empty() {
            held.extend(overdue.into_iter().map(|(cluster, stay)| (cluster, stay.held_by(Hold::Paced))));
            chosen = choose_beside(self, &held);
        }

        let stays = chosen.into_iter().map(|cluster| (cluster, self.stay_on(cluster, &tolerations)));
        self.assigned.insert(key, stays.chain(held).collect());
    }

    pub(super) fn placement_decision(&self, key: Key, spec: &PlacementSpec) -> Decision {
        let targets = self.assigned[&key].clone();
        let reason = match self.eligible_sets(key.0, spec) {
            None => "NoManagedClusterSetBindings",
            Some(sets) if sets.is_empty() => "NoIntersection",
            _ if self.candidates(key.0, spec).is_empty() => "AllManagedClusterSetsEmpty",
            _ if targets.is_empty() => "NoManagedClusterMatched",
            _ if spec.count.is_some_and(|count| targets.len() < count) => "NotAllDecisionsScheduled",
            _ => "AllDecisionsScheduled",
        };
        Decision {
            key,
            state: if targets.is_empty() { "Pending" } else { "Placed" },
            satisfied: reason == "AllDecisionsScheduled",
            reasons: vec![reason],
            groups: self.groups(spec, &Vec::from_iter(targets.keys().copied())),
            targets,
            reservation: None,
        }
    }
}
