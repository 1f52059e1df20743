//! How many replicas each of a placement's clusters gets.

use std::collections::BTreeMap;

use super::{
    choice::Choice,
    lost::LostClusters,
    situation::{Mode, Situation},
};
use crate::{
    model::{Name, Replicas},
    schedule::{Share, divide},
};

/// Replicas by cluster. Every share is 0 if the placement has no `replicas`.
pub type Shares = BTreeMap<Name, u32>;

/// The shares of the chosen clusters, if nothing delayed a move. A cluster that gets no replica is left out. `held` is
/// how many replicas stay on clusters that are held.
pub fn wanted(situation: &Situation<'_>, choice: &Choice, lost: &LostClusters, held: u32) -> Shares {
    let Some(replicas) = &situation.placement().replicas else {
        return choice.clusters.iter().map(|name| (name.clone(), 0)).collect();
    };
    let most = |name: &Name| situation.most_replicas_on(name);
    let mut shares = match replicas.is_divided() {
        true => divided(situation, replicas, choice, lost, replicas.count.saturating_sub(held), most),
        false => choice.clusters.iter().map(|name| (name.clone(), most(name).min(replicas.count))).collect(),
    };
    shares.retain(|_, share| *share > 0);
    shares
}

/// Starts from the shares that stand, so that only the replicas with no place are divided.
fn divided(
    situation: &Situation<'_>,
    replicas: &Replicas,
    choice: &Choice,
    lost: &LostClusters,
    total: u32,
    most: impl Fn(&Name) -> u32,
) -> Shares {
    let present_share = |name: &Name| match (situation.mode, situation.reassignment()) {
        (Mode::Rebalance, _) => 0,
        (Mode::Decide, Some(asked)) => asked.shares.get(name.as_str()).map_or(0, |share| most(name).min(*share)),
        (Mode::Decide, None) if choice.continuing.contains(name) => situation.replicas_on(name),
        (Mode::Decide, None) => 0,
    };
    // A cluster that the placement is leaving by choice is a last resort.
    let is_given_up = |name: &Name| {
        situation.mode == Mode::Decide && situation.reassignment().is_none() && situation.is_leaving_by_choice(name)
    };
    let share = |name: &Name| Share {
        replicas: present_share(name),
        most: if is_given_up(name) { 0 } else { most(name) },
        least: 0,
    };
    let mut shares: BTreeMap<&Name, Share> = choice.clusters.iter().map(|name| (name, share(name))).collect();

    // A lost cluster gets back what it had: from the other clusters if it fails back, or else from what has no place.
    let mut unplaced = total.saturating_sub(shares.values().map(|share| share.replicas).sum());
    for (name, had) in lost.shares() {
        let fails_back = choice.failbacks.contains_key(&name);
        if let Some(share) = shares.get_mut(&name).filter(|share| share.replicas == 0) {
            share.replicas = had.min(share.most).min(if fails_back { total } else { unplaced });
            share.least = if fails_back { share.replicas } else { 0 };
            unplaced = unplaced.saturating_sub(share.replicas);
        }
    }

    let mut shares: Vec<Share> = shares.into_values().collect();
    divide(replicas.division, &mut shares, total);
    for (share, name) in shares.iter_mut().zip(&choice.clusters) {
        *share = Share { most: most(name), least: 0, ..*share };
    }
    divide(replicas.division, &mut shares, total);
    choice.clusters.iter().cloned().zip(shares.iter().map(|share| share.replicas)).collect()
}

/// The `wanted` shares, less what must wait because its replicas are still on clusters whose moves are held. Of the
/// `total` that may be placed, the clusters for which `goes_first` holds get theirs before the others grow.
pub fn for_now(situation: &Situation<'_>, wanted: Shares, total: u32, goes_first: impl Fn(&Name) -> bool) -> Shares {
    let kept = |name: &Name, share: u32| share.min(situation.replicas_on(name));
    let mut spare = total.saturating_sub(wanted.iter().map(|(name, share)| kept(name, *share)).sum());
    let (first, others): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(name, _)| goes_first(name));
    let grow = |(name, share): (Name, u32)| {
        let growth = (share - kept(&name, share)).min(spare);
        spare -= growth;
        let share = kept(&name, share) + growth;
        (name, share)
    };
    first.into_iter().chain(others).map(grow).filter(|(_, share)| *share > 0).collect()
}
