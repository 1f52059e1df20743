//! Spread constraints over a placement's ranked clusters.
//!
//! A cluster is known here by its rank, 0 being the best, so the best of any set is the first bit of a bitmap. Each
//! constraint keeps the set of clusters that could be picked within its skew, and a pick is a few intersections.

use std::collections::BTreeMap;

use super::{Slot, Slots, Targets, index::Bitmap as Ranks};
use crate::model::Spread;

pub struct Spreading<'a> {
    constraints: Vec<Constraint<'a>>,
    unpicked: Ranks,
}

struct Constraint<'a> {
    spread: &'a Spread,
    /// Only those that have a feasible cluster.
    domains: Vec<Domain>,
    /// Each cluster's index into `domains`, by rank.
    domain_of: Vec<Option<usize>>,
    /// The lowest `picked` of any domain, and how many domains have it.
    least: usize,
    domains_at_least: usize,
    with_key: Ranks,
    within_skew: Ranks,
}

#[derive(Default)]
struct Domain {
    picked: usize,
    clusters: Ranks,
}

impl<'a> Spreading<'a> {
    /// `ranked` has the `feasible` clusters that are not `taken`, best first.
    pub fn new(clusters: &Targets, spreads: &'a [Spread], ranked: &[Slot], feasible: &Slots, taken: &Slots) -> Self {
        let constraints = spreads.iter().map(|spread| Constraint::new(clusters, spread, ranked, feasible, taken));
        Self { constraints: constraints.collect(), unpicked: (0..ranked.len() as u32).collect() }
    }

    /// Whether the best `count` clusters, taken together, meet every constraint.
    pub fn is_met_by_best(&self, count: usize) -> bool {
        self.constraints.iter().all(|constraint| constraint.is_met_by_best(count))
    }

    /// Picks up to `count` ranks, one at a time.
    pub fn pick(mut self, count: usize) -> Vec<u32> {
        let mut picks = Vec::new();
        while picks.len() < count
            && let Some(rank) = self.next_pick()
        {
            picks.push(rank);
            self.unpicked.remove(rank);
            self.constraints.iter_mut().for_each(|constraint| constraint.count_in(rank));
        }
        picks
    }

    /// The clusters that keep every `DoNotSchedule` skew.
    pub fn allowed(&self) -> Ranks {
        let strict = self.constraints.iter().filter(|constraint| constraint.spread.strict);
        strict.fold(self.unpicked.clone(), |allowed, constraint| allowed & &constraint.within_skew)
    }

    /// The best cluster that keeps every `DoNotSchedule` skew. Each other constraint, in its order, narrows the choice
    /// to the clusters that keep its skew, or failing that to those that have its key, unless that would leave none.
    fn next_pick(&self) -> Option<u32> {
        let mut choice = self.allowed();
        for soft in self.constraints.iter().filter(|constraint| !constraint.spread.strict) {
            if let Some(better) = [&soft.within_skew, &soft.with_key].into_iter().find(|it| !it.is_disjoint(&choice)) {
                choice &= better;
            }
        }
        choice.min()
    }
}

impl<'a> Constraint<'a> {
    fn new(clusters: &Targets, spread: &'a Spread, ranked: &[Slot], feasible: &Slots, taken: &Slots) -> Self {
        let value = |slot: Slot| spread.domain(clusters.at(slot)?);
        let mut indexes = BTreeMap::new();
        let mut index_of = |slot: Slot| {
            let next = indexes.len();
            Some(*indexes.entry(value(slot)?).or_insert(next))
        };
        let domain_of: Vec<_> = ranked.iter().map(|slot| index_of(*slot)).collect();
        for slot in (feasible & taken).iter() {
            index_of(slot);
        }

        let mut domains: Vec<Domain> = indexes.iter().map(|_| Domain::default()).collect();
        let mut with_key = Ranks::new();
        for (rank, index) in (0..).zip(&domain_of).filter_map(|(rank, index)| Some((rank, (*index)?))) {
            domains[index].clusters.insert(rank);
            with_key.insert(rank);
        }
        for index in taken.iter().filter_map(|slot| indexes.get(value(slot)?)) {
            domains[*index].picked += 1;
        }
        let within_skew = Ranks::new();
        let mut constraint = Self { spread, domains, domain_of, least: 0, domains_at_least: 0, with_key, within_skew };
        constraint.recount();
        constraint
    }

    fn is_met_by_best(&self, count: usize) -> bool {
        let mut picked: Vec<usize> = self.domains.iter().map(|domain| domain.picked).collect();
        for index in &self.domain_of[..count] {
            let Some(index) = index else { return false };
            picked[*index] += 1;
        }
        picked.iter().max().zip(picked.iter().min()).is_none_or(|(most, least)| most - least <= self.spread.max_skew)
    }

    fn count_in(&mut self, rank: u32) {
        let Some(index) = self.domain_of[rank as usize] else { return };
        let domain = &mut self.domains[index];
        self.domains_at_least -= usize::from(domain.picked == self.least);
        domain.picked += 1;
        if self.domains_at_least == 0 {
            self.recount();
        } else if domain.picked - self.least == self.spread.max_skew {
            self.within_skew -= &domain.clusters;
        }
    }

    /// It reads every domain, but is needed only once every domain has had another pick.
    fn recount(&mut self) {
        self.least = self.domains.iter().map(|domain| domain.picked).min().unwrap_or(0);
        self.domains_at_least = self.domains.iter().filter(|domain| domain.picked == self.least).count();
        self.within_skew = self.with_key.clone();
        for full in self.domains.iter().filter(|domain| domain.picked - self.least >= self.spread.max_skew) {
            self.within_skew -= &full.clusters;
        }
    }
}
