//! Placements on clusters.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Assignment, Taints, deadlines};
use crate::fleet::tests::properties::steps::{Cluster, Placement, Scoring, Severity, Tick};

#[derive(Clone, Default)]
pub struct World {
    pub(super) clusters: BTreeMap<usize, Cluster>,
    pub(super) taints: BTreeMap<usize, Taints>,
    pub(super) scores: BTreeMap<usize, (i32, Option<Tick>)>,
    pub(super) bound: bool,
    placements: BTreeMap<usize, Placement>,
    pub decisions: BTreeMap<usize, Vec<Assignment>>,
}

/// One placement's view of the world.
struct Seen<'a> {
    world: &'a World,
    index: usize,
    placement: &'a Placement,
    now: Tick,
}

impl World {
    pub(super) fn set_placement(&mut self, index: usize, placement: Option<Placement>) {
        match placement {
            Some(placement) => _ = self.placements.insert(index, placement),
            None => _ = (self.placements.remove(&index), self.decisions.remove(&index)),
        }
    }

    pub(super) fn decide_all(&mut self, before: &Self, now: Tick) {
        for (&index, placement) in &self.placements.clone() {
            let [old, new] = [before, &*self].map(|world| Seen { world, index, placement, now });
            let unbarred = |cluster: &usize| old.is_barred(*cluster) && !new.is_barred(*cluster) && !new.has(*cluster);
            let afresh = before.placements.get(&index) != Some(placement)
                || old.inputs() != new.inputs()
                || new.matched().iter().any(unbarred);
            let decision = new.decide(afresh);
            self.decisions.insert(index, decision);
        }
    }

    /// OCM's reason for a placement's decision.
    pub fn reason(&self, index: usize) -> &'static str {
        let (placement, chosen) = (&self.placements[&index], self.decisions[&index].len());
        match chosen {
            _ if index >= 4 && !self.bound => "NoManagedClusterSetBindings",
            _ if !self.clusters.values().any(|cluster| index < 4 || cluster.production) => "AllManagedClusterSetsEmpty",
            0 => "NoManagedClusterMatched",
            _ if placement.count.is_some_and(|count| chosen < count) => "NotAllDecisionsScheduled",
            _ => "AllDecisionsScheduled",
        }
    }
}

impl Seen<'_> {
    fn has(&self, cluster: usize) -> bool {
        self.world.decisions.get(&self.index).is_some_and(|targets| targets.iter().any(|(other, ..)| *other == cluster))
    }

    fn zone(&self, cluster: usize) -> Option<usize> {
        self.world.clusters[&cluster].zone
    }

    fn matched(&self) -> Vec<usize> {
        let matches = |cluster: &Cluster| {
            (self.index < 4 || (self.world.bound && cluster.production))
                && self.placement.not_in_zone.is_none_or(|zone| cluster.zone != Some(zone))
        };
        self.world.clusters.iter().filter(|(_, cluster)| matches(cluster)).map(|(index, _)| *index).collect()
    }

    /// Everything that, by changing, makes the placement be decided afresh.
    fn inputs(&self) -> impl PartialEq {
        let Placement { scoring, spread, .. } = self.placement;
        let read = |cluster: usize| {
            let memory = self.world.clusters[&cluster].memory.filter(|_| *scoring == Scoring::MemoryAlone);
            (
                cluster,
                spread.and(self.zone(cluster)),
                memory,
                (*scoring == Scoring::DefaultAndAddOn).then(|| self.add_on(cluster)),
            )
        };
        (self.index >= 4 && self.world.bound, self.matched().into_iter().map(read).collect::<Vec<_>>())
    }

    fn add_on(&self, cluster: usize) -> i32 {
        self.world.scores.get(&cluster).map_or(0, |(value, _)| *value)
    }

    fn deadlines(&self, cluster: usize, severity: Severity) -> Vec<Tick> {
        let longest = |key| {
            let mut matching = self.placement.tolerations.iter().filter(|(other, _)| *other == key);
            matching.try_fold(0, |longest: i64, (_, seconds)| Some(longest.max((*seconds)?)))
        };
        self.world.taints.get(&cluster).map(|taints| deadlines(taints, severity, longest)).unwrap_or_default()
    }

    fn due(&self, cluster: usize, severity: Severity) -> i32 {
        self.deadlines(cluster, severity).into_iter().filter(|deadline| *deadline <= self.now).count() as i32
    }

    fn is_barred(&self, cluster: usize) -> bool {
        self.due(cluster, Severity::Evicts) + self.due(cluster, Severity::Bars) > 0
    }

    fn expiry(&self, cluster: usize) -> Option<Tick> {
        self.deadlines(cluster, Severity::Evicts).into_iter().min()
    }

    fn total(&self, cluster: usize, feasible: &[usize]) -> i32 {
        if self.placement.scoring == Scoring::MemoryAlone {
            let memory = |cluster: &usize| self.world.clusters[cluster].memory;
            let (least, most) = (feasible.iter().filter_map(memory).min(), feasible.iter().filter_map(memory).max());
            return match (memory(&cluster), least, most) {
                (Some(_), Some(least), Some(most)) if least == most => 100,
                (Some(own), Some(least), Some(most)) => {
                    (((own - least) as f64 / (most - least) as f64 - 0.5) * 2.0 * 100.0) as i32
                }
                _ => 0,
            };
        }
        let others =
            self.world.decisions.iter().filter(|(other, _)| **other != self.index).flat_map(|(_, targets)| targets);
        let uses = |cluster: usize| others.clone().filter(|(other, ..)| *other == cluster).count() as f64;
        let busiest = others.clone().map(|(other, ..)| uses(*other)).fold(0.0, f64::max);
        let balance = if uses(cluster) == 0.0 { 100 } else { 2 * (100.0 * (0.5 - uses(cluster) / busiest)) as i32 };
        let soft = |cluster: usize| if self.has(cluster) { 0 } else { self.due(cluster, Severity::Discourages) };
        let softest = feasible.iter().map(|other| soft(*other)).max().unwrap_or(0).max(1);
        let add_on = if self.placement.scoring == Scoring::DefaultAndAddOn { 2 * self.add_on(cluster) } else { 0 };
        balance + 100 * i32::from(self.has(cluster)) - 3 * (100 * soft(cluster) / softest) + add_on
    }

    fn decide(&self, afresh: bool) -> Vec<Assignment> {
        let Placement { count, spread, holds, .. } = self.placement;
        let mut matched = self.matched();
        matched.retain(|cluster| *spread != Some(true) || self.zone(*cluster).is_some());
        let passes = |cluster: usize| {
            if self.has(cluster) { self.due(cluster, Severity::Evicts) == 0 } else { !self.is_barred(cluster) }
        };
        let (feasible, mut tainted): (Vec<usize>, Vec<usize>) =
            matched.into_iter().partition(|cluster| passes(*cluster));
        let sound: Vec<usize> = feasible.iter().copied().filter(|cluster| self.has(*cluster)).collect();

        let mut chosen = if afresh { vec![] } else { sound.clone() };
        while chosen.len() < count.unwrap_or(usize::MAX) {
            let in_zone = |zone| chosen.iter().filter(|other| self.zone(**other) == Some(zone)).count();
            let emptiest = feasible.iter().filter_map(|other| self.zone(*other)).map(in_zone).min();
            let penalty = |cluster: usize| match (spread, self.zone(cluster)) {
                (None, _) => 0,
                (Some(_), Some(zone)) => u8::from(Some(in_zone(zone)) > emptiest),
                (Some(_), None) => 2,
            };
            let open = feasible
                .iter()
                .copied()
                .filter(|cluster| !chosen.contains(cluster) && (*spread != Some(true) || penalty(*cluster) == 0));
            let Some(best) =
                open.min_by_key(|cluster| (penalty(*cluster), Reverse(self.total(*cluster, &feasible)), *cluster))
            else {
                break;
            };
            chosen.push(best);
        }

        tainted.retain(|cluster| *holds && self.has(*cluster));
        tainted.truncate(count.map_or(usize::MAX, |count| count.saturating_sub(sound.len())));
        tainted.sort_by_key(|cluster| self.expiry(*cluster));
        let held = tainted.into_iter().rev().take(count.unwrap_or(1).saturating_sub(chosen.len()));
        let all = chosen.iter().map(|cluster| (*cluster, false)).chain(held.map(|cluster| (cluster, true)));
        let mut decision: Vec<Assignment> = all.map(|(cluster, held)| (cluster, self.expiry(cluster), held)).collect();
        decision.sort();
        decision
    }
}
