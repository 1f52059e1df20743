//! When a placement is decided again, and which clusters it then gets.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Decision, Redecision, Reference,
    eviction::{Handover, Hold, Stay},
    selectors::matches,
    taints::Tolerations,
};
use crate::fleet::tests::properties::steps::{Effect, Key, Name, PlacementSpec, TargetKind};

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
        // A cluster that is held or leaving may have been deleted.
        let stored = |world: &Self, cluster: Name| world.targets.get(&(TargetKind::Cluster, cluster)).cloned();
        let evicting_taints = |world: &Self, cluster: Name| {
            Some(Vec::from_iter(stored(world, cluster)?.taints.into_iter().filter(|it| it.effect == Effect::Evicts)))
        };
        if earlier.spec != *spec {
            // When the same write also taints or deletes one of its clusters, that counts as the cause.
            let is_also_evicted = own.keys().any(|it| evicting_taints(before, it) != evicting_taints(self, it));
            return Some(if is_also_evicted { Redecision::Afresh } else { Redecision::AfterSpecEdit });
        }
        if before.inputs(namespace, spec) != self.inputs(namespace, spec)
            || matched.iter().any(|cluster| is_unbarred(cluster) || self.may_alter_choice(before, key, cluster))
        {
            return Some(Redecision::Afresh);
        }

        let is_braked = |world: &Self| world.brakes.contains_key(&TargetKind::Cluster);
        let needs_repair = |(cluster, stay): (&Name, &Stay)| {
            let depends_on_brake = stored(self, cluster).is_some_and(|it| it.is_silent())
                && matches!(stay.held, Some(Hold::Brake | Hold::Paced));
            evicting_taints(before, cluster) != evicting_taints(self, cluster)
                || (depends_on_brake && is_braked(before) != is_braked(self))
        };
        // A domain that has lost its last feasible cluster no longer holds a spread back.
        let may_spread_further = own.len() < spec.count.unwrap_or(usize::MAX)
            && spec.spreads.iter().any(|spread| spread.do_not_schedule)
            && matched.iter().any(|cluster| !is_barred(before, cluster) && is_barred(self, cluster));
        let displaced = self.lost.get(&key).into_iter().flat_map(|lost| &lost.0).filter(|it| it.fails_back);
        let mut awaited = displaced.map(|it| it.name).chain(self.moves_of(key).iter().filter_map(|it| it.to));
        let awaits_a_changed_cluster = awaited.any(|cluster| stored(before, cluster) != stored(self, cluster));
        (due.contains(&key)
            || may_spread_further
            || awaits_a_changed_cluster
            || earlier.labels != placement.labels
            || own.iter().any(needs_repair))
        .then_some(Redecision::Repair)
    }

    /// All that a placement reads of the fleet, apart from taints, scores and other placements.
    fn inputs(&self, namespace: Name, spec: &PlacementSpec) -> impl PartialEq + use<> {
        let read = |cluster: Name| {
            let domains: Vec<_> = spec.spreads.iter().map(|spread| self.domain(cluster, spread)).collect();
            let preferred: Vec<_> =
                spec.preferences.iter().map(|(_, it)| matches(it, &self.cluster(cluster).labels)).collect();
            (cluster, domains, preferred, self.group_index(cluster, spec))
        };
        (self.eligible_sets(namespace, spec), self.matched(namespace, spec).into_iter().map(read).collect::<Vec<_>>())
    }

    /// The clusters that a placement has, or is created with.
    pub(super) fn current_clusters(&self, key: Key) -> Vec<Name> {
        self.assigned.get(&key).map_or(self.placements[&key].adopted.clone(), |it| it.keys().copied().collect())
    }

    /// The feasible clusters, and those that fail only on a taint.
    pub(super) fn split_by_taints(&self, key: Key, current: &[Name]) -> (Vec<Name>, Vec<Name>) {
        let spec = &self.placements[&key].spec;
        let tolerations = Tolerations(TargetKind::Cluster, spec.tolerations.clone());
        // A cluster without the key of a `DoNotSchedule` constraint is barred.
        let mut matched = self.matched(key.0, spec);
        matched
            .retain(|cluster| spec.spreads.iter().all(|it| !it.do_not_schedule || self.domain(cluster, it).is_some()));
        matched.into_iter().partition(|cluster| {
            let taints = &self.cluster(cluster).taints;
            match current.contains(cluster) {
                true => tolerations.count(taints, Effect::Evicts, self.now) == 0,
                false => tolerations.admit_to(taints, self.now),
            }
        })
    }

    pub(super) fn decide_placement(&mut self, key: Key, how: Redecision) {
        if self.has_say_in_moves(key) {
            return self.decide_moves(key, how);
        }
        self.lost.remove(&key);
        let spec = &self.placements[&key].spec.clone();
        let tolerations = Tolerations(TargetKind::Cluster, spec.tolerations.clone());
        let count = spec.count.unwrap_or(usize::MAX);
        let current = self.current_clusters(key);
        let (feasible, rejected) = self.split_by_taints(key, &current);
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
        let staying = targets.values().filter(|stay| stay.handover != Some(Handover::Leaving)).count();
        let moves = self.moves_of(key);
        let unapproved = moves.iter().filter(|it| targets[it.from].held == Some(Hold::Approval));
        let removed: Vec<Name> = unapproved.map(|it| it.from).collect();
        let added = BTreeSet::from_iter(moves.iter().filter_map(|it| it.to).filter(|to| !targets.contains_key(to)));
        let is_joining = |name: Name| moves.iter().any(|it| it.to == Some(name) && it.ends.is_some());
        let lost = self.lost.get(&key).into_iter().flat_map(|lost| &lost.0);
        let reason = match self.eligible_sets(key.0, spec) {
            _ if !removed.is_empty() => "AwaitingApproval",
            None => "NoManagedClusterSetBindings",
            Some(sets) if sets.is_empty() => "NoIntersection",
            _ if staying == 0 && self.candidates(key.0, spec).is_empty() => "AllManagedClusterSetsEmpty",
            _ if staying == 0 => "NoManagedClusterMatched",
            _ if spec.count.is_some_and(|count| staying < count) => "NotAllDecisionsScheduled",
            _ => "AllDecisionsScheduled",
        };
        Decision {
            key,
            state: if targets.is_empty() { "Pending" } else { "Placed" },
            satisfied: reason == "AllDecisionsScheduled",
            reasons: vec![reason],
            groups: self.groups(spec, &Vec::from_iter(targets.keys().copied()), staying),
            displaced: lost
                .filter(|it| it.fails_back && !is_joining(it.name))
                .map(|it| (it.name, it.returns))
                .collect(),
            proposed: (!removed.is_empty()).then(|| [Vec::from_iter(added), removed]),
            targets,
            reservation: None,
        }
    }
}
