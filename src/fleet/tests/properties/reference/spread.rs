//! Picking the best clusters, as far as the spread constraints allow.

use super::Reference;
use crate::fleet::tests::properties::steps::{Name, Spread};

/// What one more cluster does to one constraint, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    KeepsSkew,
    BreaksSkew,
    HasNoKey,
}

impl Reference {
    pub(super) fn domain(&self, cluster: Name, spread: &Spread) -> Option<Name> {
        let cluster = self.cluster(cluster);
        if spread.by_claim { &cluster.status.claims } else { &cluster.labels }.get(spread.key).copied()
    }

    /// Up to `count` clusters to join those that are `taken`. `ranked` has every feasible cluster, best first.
    pub(super) fn pick(&self, spreads: &[Spread], ranked: &[Name], taken: &[Name], count: usize) -> Vec<Name> {
        let mut open: Vec<Name> = ranked.iter().copied().filter(|cluster| !taken.contains(cluster)).collect();

        // The best clusters stand if together they meet every constraint.
        let best = &open[..count.min(open.len())];
        let is_met = |spread: &Spread| {
            let excess = |cluster: &Name| self.excess(cluster, spread, ranked, &[taken, best].concat());
            best.iter().all(|cluster| excess(cluster).is_some())
                && ranked.iter().filter_map(excess).all(|excess| excess <= spread.max_skew)
        };
        if spreads.iter().all(is_met) {
            return best.to_vec();
        }

        // Otherwise they are picked one at a time, with earlier constraints counting first.
        let mut picks = Vec::new();
        while picks.len() < count {
            let chosen = [taken, &picks].concat();
            let fit = |cluster: Name, spread: &Spread| match self.excess(cluster, spread, ranked, &chosen) {
                Some(excess) if excess < spread.max_skew => Fit::KeepsSkew,
                Some(_) => Fit::BreaksSkew,
                None => Fit::HasNoKey,
            };
            let is_allowed =
                |cluster: &Name| spreads.iter().all(|it| !it.do_not_schedule || fit(cluster, it) == Fit::KeepsSkew);
            let fits = |cluster: &Name| spreads.iter().map(|spread| fit(cluster, spread)).collect::<Vec<_>>();
            let Some(next) = open.iter().copied().filter(is_allowed).min_by_key(fits) else { break };
            open.retain(|cluster| *cluster != next);
            picks.push(next);
        }
        picks
    }

    pub(super) fn keeps_spread(&self, cluster: Name, spreads: &[Spread], feasible: &[Name], chosen: &[Name]) -> bool {
        let keeps = |it: &Spread| self.excess(cluster, it, feasible, chosen).is_some_and(|excess| excess < it.max_skew);
        spreads.iter().filter(|it| it.do_not_schedule).all(keeps)
    }

    /// How many more of the chosen are in this cluster's domain than in the emptiest that has a feasible cluster.
    fn excess(&self, cluster: Name, spread: &Spread, feasible: &[Name], chosen: &[Name]) -> Option<usize> {
        let count = |domain| chosen.iter().filter(|other| self.domain(other, spread) == Some(domain)).count();
        let emptiest = feasible.iter().filter_map(|other| self.domain(other, spread)).map(count).min()?;
        Some(count(self.domain(cluster, spread)?) - emptiest)
    }
}
