//! Picks a placement's clusters from the feasible ones: the best, as far as its spread constraints allow.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Query, Slot, Slots};
use crate::model::Spread;

/// Up to `count` of the `feasible` clusters, to join those that are `taken`.
pub fn select(query: &Query<'_>, feasible: &Slots, taken: &Slots, count: usize, spreads: &[Spread]) -> Slots {
    let open = feasible - taken;
    if spreads.is_empty() && count as u64 >= open.len() {
        return open;
    }
    let ranking = query.rank(feasible);
    if spreads.is_empty() {
        return ranking.best(count, taken).into_iter().collect();
    }
    let ranked = ranking.best(usize::MAX, taken);
    let spreading = Spreading::new(query, spreads, feasible, taken);

    // One pick at a time can miss a choice that meets several constraints at once, and would then move a decision that
    // has no reason to move.
    let best = &ranked[..count.min(ranked.len())];
    if spreading.is_met_with(best) { best.iter().collect() } else { spreading.pick(&ranked, count) }
}

/// A cluster's domain under each constraint, as an index into that constraint's tally.
type Cell = Vec<Option<usize>>;

struct Spreading<'a> {
    spreads: &'a [Spread],
    cells: BTreeMap<Slot, Cell>,
    tallies: Vec<Tally>,
}

/// How many clusters each domain has been given. Only domains that have a feasible cluster are in it.
#[derive(Clone)]
struct Tally {
    counts: Vec<usize>,
    least: usize,
}

/// What a pick does to one constraint, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    KeepsSkew,
    BreaksSkew,
    HasNoKey,
}

impl<'a> Spreading<'a> {
    fn new(query: &Query<'_>, spreads: &'a [Spread], feasible: &Slots, taken: &Slots) -> Self {
        let clusters = query.context.targets;
        let mut cells: BTreeMap<Slot, Cell> = BTreeMap::new();
        let mut tallies = Vec::new();
        for spread in spreads {
            let domains: BTreeSet<&str> =
                clusters.each(feasible).filter_map(|(_, cluster)| spread.domain(cluster)).collect();
            let domains = Vec::from_iter(domains);
            for (slot, cluster) in clusters.each(&(feasible | taken)) {
                cells
                    .entry(slot)
                    .or_default()
                    .push(spread.domain(cluster).and_then(|own| domains.binary_search(&own).ok()));
            }
            tallies.push(Tally { counts: vec![0; domains.len()], least: 0 });
        }
        taken.iter().filter_map(|slot| cells.get(&slot)).for_each(|cell| count_in(&mut tallies, cell));
        Self { spreads, cells, tallies }
    }

    fn is_met_with(&self, picks: &[Slot]) -> bool {
        let mut tallies = self.tallies.clone();
        picks.iter().for_each(|slot| count_in(&mut tallies, &self.cells[slot]));
        let is_even = |(tally, spread): (&Tally, &Spread)| {
            tally.counts.iter().all(|count| count - tally.least <= spread.max_skew)
        };
        picks.iter().all(|slot| !self.cells[slot].contains(&None)) && tallies.iter().zip(self.spreads).all(is_even)
    }

    /// Picks one at a time: the best that keeps the skew, earlier constraints first.
    fn pick(self, ranked: &[Slot], count: usize) -> Slots {
        let Self { spreads, cells, mut tallies } = self;
        // Clusters in one cell differ only in rank, so only the best of each cell is a contender.
        let mut waiting: BTreeMap<&Cell, VecDeque<usize>> = BTreeMap::new();
        ranked.iter().enumerate().for_each(|(rank, slot)| waiting.entry(&cells[slot]).or_default().push_back(rank));
        let mut contenders: BTreeMap<usize, &Cell> =
            waiting.iter_mut().filter_map(|(cell, ranks)| Some((ranks.pop_front()?, *cell))).collect();

        let mut picks = Slots::new();
        while (picks.len() as usize) < count
            && let Some((rank, cell)) = next_pick(spreads, &tallies, &contenders)
        {
            picks.insert(ranked[rank]);
            count_in(&mut tallies, cell);
            contenders.remove(&rank);
            contenders.extend(waiting.get_mut(cell).and_then(VecDeque::pop_front).map(|next| (next, cell)));
        }
        picks
    }
}

fn next_pick<'c>(
    spreads: &[Spread],
    tallies: &[Tally],
    contenders: &BTreeMap<usize, &'c Cell>,
) -> Option<(usize, &'c Cell)> {
    let fits = |cell: &'c Cell| {
        cell.iter().zip(spreads).zip(tallies).map(|((domain, spread), tally)| match domain {
            Some(domain) if tally.counts[*domain] - tally.least < spread.max_skew => Fit::KeepsSkew,
            Some(_) => Fit::BreaksSkew,
            None => Fit::HasNoKey,
        })
    };
    let is_allowed = |cell| fits(cell).zip(spreads).all(|(fit, spread)| fit == Fit::KeepsSkew || !spread.strict);
    let allowed = contenders.iter().map(|(rank, cell)| (*rank, *cell)).filter(|(_, cell)| is_allowed(cell));
    let perfect = allowed.clone().find(|(_, cell)| fits(cell).all(|fit| fit == Fit::KeepsSkew));
    perfect.or_else(|| allowed.min_by(|(_, a), (_, b)| fits(a).cmp(fits(b))))
}

fn count_in(tallies: &mut [Tally], cell: &Cell) {
    for (tally, domain) in tallies.iter_mut().zip(cell) {
        if let Some(domain) = domain {
            tally.counts[*domain] += 1;
            tally.least += usize::from(!tally.counts.contains(&tally.least));
        }
    }
}
