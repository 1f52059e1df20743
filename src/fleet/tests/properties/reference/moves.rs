//! Placements that have a say in how they move: they are sticky, fail back, need approval or hand over.
//!
//! Such a placement first chooses as if nothing could delay a move. Each cluster that it has and should not then makes a
//! move, which approval, pacing and a handover may each keep waiting.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Redecision, Reference, Refusal,
    eviction::{Handover, Hold, Stay},
    lost::LostClusters,
    taints::Tolerations,
};
use crate::fleet::tests::properties::steps::{Key, Name, PlacementSpec, SECOND, Stability, TargetKind, Tick};

#[derive(Clone, Copy)]
pub struct Move {
    pub from: Name,
    pub to: Option<Name>,
    pub cause: Cause,
    /// The placement could have kept the cluster.
    is_voluntary: bool,
    since: Tick,
    pub is_approved: bool,
    /// Set once the handover has begun.
    pub ends: Option<Tick>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Taint,
    Failback,
    SpecEdit,
    Other,
}

/// Where a placement stands before it is decided.
pub struct Standing {
    pub key: Key,
    pub spec: PlacementSpec,
    pub(super) how: Redecision,
    /// Its clusters, with those that are joining.
    current: Vec<Name>,
    /// Its clusters, without those that are joining.
    pub running: BTreeSet<Name>,
    /// Those that it runs on, may keep, and has not chosen to leave.
    staying: Vec<Name>,
    pub feasible: Vec<Name>,
    /// The clusters that fail only on a taint.
    tainted: Vec<Name>,
    moves: Vec<Move>,
}

#[derive(Default)]
struct Choice {
    clusters: BTreeSet<Name>,
    /// Each lost cluster that returns, with the stand-in that it replaces.
    failbacks: BTreeMap<Name, Option<Name>>,
}

impl Standing {
    pub fn tolerations(&self) -> Tolerations {
        Tolerations(TargetKind::Cluster, self.spec.tolerations.clone())
    }

    fn move_from(&self, cluster: Name) -> Option<&Move> {
        self.moves.iter().find(|it| it.from == cluster)
    }
}

impl Reference {
    pub(super) fn is_sticky(&self, spec: &PlacementSpec) -> bool {
        spec.stability.or(self.settings.stability) == Some(Stability::Sticky)
    }

    /// Staying put and failing back mean nothing to a placement that takes every feasible cluster.
    pub(super) fn has_say_in_moves(&self, key: Key) -> bool {
        let spec = &self.placements[&key].spec;
        let chooses = spec.count.is_some() || !spec.spreads.is_empty();
        spec.needs_approval
            || spec.handover_seconds.is_some()
            || (chooses && (self.is_sticky(spec) || spec.failback_seconds.is_some()))
            || !self.moves_of(key).is_empty()
    }

    pub(super) fn moves_of(&self, key: Key) -> &[Move] {
        self.moves.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Approves the moves that the decision shows.
    pub(super) fn approve(&mut self, key: Key) -> Result<(), Refusal> {
        let targets = self.assigned.get(&key).ok_or("there is no such placement")?;
        for it in self.moves.get_mut(&key).into_iter().flatten() {
            if targets[it.from].held == Some(Hold::Approval) {
                it.is_approved = true;
                self.prompted.insert(key);
            }
        }
        Ok(())
    }

    /// Ends the handover to a cluster that is joining.
    pub(super) fn report_ready(&mut self, key: Key, cluster: Name) -> Result<(), Refusal> {
        let stay = self.assigned.get(&key).and_then(|targets| targets.get(cluster)).ok_or("it is not joining")?;
        match stay.handover {
            Some(Handover::Leaving) => return Err("it is leaving"),
            Some(Handover::Joining) => {
                self.ready = Some(cluster);
                self.prompted.insert(key);
            }
            None => {}
        }
        Ok(())
    }

    pub(super) fn decide_moves(&mut self, key: Key, how: Redecision) {
        let standing = self.standing(key, how);
        let (spec, tolerations) = (&standing.spec, standing.tolerations());
        let mut lost = self.lost.remove(&key).unwrap_or_default();
        lost.keep_time(self, &standing);

        // The brake and the lack of a replacement come first, and hold only against taints.
        let places = spec.count.unwrap_or(usize::MAX);
        let tainted = standing.tainted.iter().copied().filter(|cluster| standing.running.contains(cluster));
        let stays =
            tainted.take(places.saturating_sub(standing.staying.len())).map(|it| (it, self.stay_on(it, &tolerations)));
        let (braked, mut overdue): (Vec<_>, Vec<_>) = stays.partition(|(_, stay)| stay.held == Some(Hold::Brake));
        overdue.sort_by_key(|(_, stay)| stay.expires);
        let mut targets = BTreeMap::from_iter(braked);
        let choice = self.choose(&standing, &lost, &Vec::from_iter(targets.keys().copied()));
        while spec.hold_when_no_replacement
            && choice.clusters.len() + targets.len() < spec.count.unwrap_or(1)
            && let Some((cluster, stay)) = overdue.pop()
        {
            targets.insert(cluster, stay.held_by(Hold::NoReplacement));
        }

        let leaving = standing.running.iter().filter(|it| !choice.clusters.contains(*it) && !targets.contains_key(*it));
        // An adopted cluster that is not chosen was never the placement's to leave.
        let leaving: Vec<Name> = leaving.copied().filter(|_| self.assigned.contains_key(&key)).collect();
        let moves = pair(&standing, &choice, &leaving);
        let moves: Vec<Move> = moves.map(|(from, to)| self.make_move(&standing, &choice, &overdue, from, to)).collect();

        // Then come approval, pacing and the handover, in that order.
        let awaits_approval = |it: &Move| spec.needs_approval && it.ends.is_none() && !it.is_approved;
        let has_pace = self.settings.evictions_per_minute.is_some();
        let is_paced = |it: &Move| {
            has_pace && matches!(it.cause, Cause::Taint | Cause::Failback) && it.ends.is_none() && !awaits_approval(it)
        };
        let oldest = moves.iter().filter(|it| is_paced(it)).min_by_key(|it| it.since);
        let has_turn = oldest.filter(|it| self.take_turn(key, it.from, Stay::until(it.since))).map(|it| it.from);
        let mut wanted: BTreeMap<Name, Stay> =
            choice.clusters.iter().map(|it| (*it, self.stay_on(it, &tolerations))).collect();
        let (mut pending, mut done) = (Vec::new(), Vec::new());
        for mut it in moves {
            let stay = if awaits_approval(&it) {
                let stay = if it.cause == Cause::Taint { Stay::until(it.since) } else { Stay::default() };
                stay.held_by(Hold::Approval)
            } else if is_paced(&it) && has_turn != Some(it.from) {
                Stay::until(it.since).held_by(Hold::Paced)
            } else {
                // With no replacement there is no handover.
                let seconds = spec.handover_seconds.filter(|_| it.to.is_some() && it.to != self.ready);
                it.ends = seconds.map(|seconds| it.ends.unwrap_or(self.now + seconds * SECOND));
                let Some(ends) = it.ends.filter(|ends| *ends > self.now) else {
                    done.push(it);
                    continue;
                };
                Stay { handover: Some(Handover::Leaving), ..Stay::until(ends) }
            };
            if let Some(to) = it.to {
                match stay.held {
                    Some(_) => _ = wanted.remove(to),
                    None => _ = wanted.entry(to).and_modify(|stay| stay.handover = Some(Handover::Joining)),
                }
            }
            targets.insert(it.from, stay);
            pending.push(it);
        }
        targets.extend(wanted);

        let running =
            targets.iter().filter(|(_, stay)| stay.handover != Some(Handover::Joining)).map(|(name, _)| *name);
        if self.is_sticky(spec) || spec.failback_seconds.is_some() {
            lost.remember(self, &standing, &done, &pending, &running.collect());
            self.lost.insert(key, lost);
        }
        self.moves.insert(key, pending);
        self.assigned.insert(key, targets);
    }

    fn standing(&self, key: Key, how: Redecision) -> Standing {
        let current = self.current_clusters(key);
        let (feasible, tainted) = self.split_by_taints(key, &current);
        let spec = &self.placements[&key].spec;
        let mut moves = self.moves_of(key).to_vec();
        moves.retain(|it| match it.cause {
            Cause::Failback => spec.failback_seconds.is_some(),
            Cause::Other => !(it.is_voluntary && self.is_sticky(spec)),
            Cause::Taint | Cause::SpecEdit => true,
        });
        let is_running = |cluster: &Name| match self.assigned.get(&key) {
            Some(targets) => targets[cluster].handover != Some(Handover::Joining),
            None => feasible.contains(cluster),
        };
        let running: BTreeSet<Name> = current.iter().copied().filter(is_running).collect();
        let is_staying = |it: &Name| feasible.contains(it) && !moves.iter().any(|m| m.from == *it && m.is_voluntary);
        let staying = running.iter().copied().filter(is_staying).collect();
        Standing {
            key,
            spec: self.placements[&key].spec.clone(),
            how,
            current,
            running,
            staying,
            feasible,
            tainted,
            moves,
        }
    }

    /// The clusters to have beside the `held` ones, if nothing delayed a move.
    fn choose(&self, standing: &Standing, lost: &LostClusters, held: &[Name]) -> Choice {
        let Standing { key, spec, current, staying, feasible, moves, .. } = standing;
        let places = spec.count.unwrap_or(usize::MAX).saturating_sub(held.len());
        let is_sticky = self.is_sticky(spec);
        let mut choice = Choice::default();

        // Unless it chooses afresh, it prefers the clusters that it has, the best first, then the replacements that are
        // under way, then those that it meant to leave, and then, if it is sticky, those that it lost, the latest first.
        if is_sticky || standing.how == Redecision::Repair {
            let own = self.rank_clusters(*key, feasible, current).into_iter().filter(|it| staying.contains(it));
            let incoming = moves.iter().filter(|it| !staying.contains(&it.from)).filter_map(|it| it.to);
            let is_braked = |it: &Name| {
                current.contains(it)
                    && standing.tainted.contains(it)
                    && self.stay_on(it, &standing.tolerations()).held.is_some()
            };
            let outgoing = moves.iter().filter(|it| it.is_voluntary).map(|it| it.from);
            let preferred = (own.chain(incoming.clone()).filter(|it| feasible.contains(it)))
                .chain(incoming.filter(is_braked))
                .chain(outgoing.filter(|it| feasible.contains(it)));
            for cluster in preferred {
                if choice.clusters.len() < places {
                    choice.clusters.insert(cluster);
                }
            }
            while is_sticky && choice.clusters.len() < places {
                let taken: Vec<Name> = choice.clusters.iter().chain(held).copied().collect();
                let can_return = |it: &Name| {
                    feasible.contains(it)
                        && !taken.contains(it)
                        && self.keeps_spread(it, &spec.spreads, feasible, &taken)
                };
                let Some(cluster) = lost.names().find(can_return) else { break };
                choice.clusters.insert(cluster);
            }
        }

        // Scores and spread fill what is left. `Steady` counts for only one end of a move, or a tie could turn it round.
        let is_given_up = |cluster: Name, it: &Move| match it.is_voluntary {
            true => it.from == cluster && (self.was_approved(*key, it) || !spec.needs_approval),
            false => it.to == Some(cluster) && staying.contains(&it.from),
        };
        let steady: Vec<Name> =
            current.iter().copied().filter(|it| !moves.iter().any(|m| is_given_up(it, m))).collect();
        let taken: Vec<Name> = choice.clusters.iter().chain(held).copied().collect();
        let ranked = self.rank_clusters(*key, feasible, &steady);
        choice.clusters.extend(self.pick(&spec.spreads, &ranked, &taken, places - choice.clusters.len()));

        // A lost cluster whose time has come replaces its stand-in, or the cluster to which that one is moving.
        for home in lost.due(standing, self.now) {
            if choice.clusters.contains(home) {
                let from = moves.iter().find(|it| it.to == Some(home) && it.is_voluntary).map(|it| it.from);
                choice.failbacks.insert(home, from);
                continue;
            }
            let stand_in = lost.stand_in(home, &standing.running);
            let successor = stand_in.and_then(|it| standing.move_from(it)?.to);
            if let Some(replaced) = stand_in.into_iter().chain(successor).find(|it| choice.clusters.contains(it))
                && let others = Vec::from_iter(choice.clusters.iter().chain(held).copied().filter(|it| *it != replaced))
                && self.keeps_spread(home, &spec.spreads, feasible, &others)
            {
                choice.clusters.remove(replaced);
                choice.clusters.insert(home);
                choice.failbacks.insert(home, stand_in);
            }
        }
        choice
    }

    /// Whether the move was approved before the present step.
    fn was_approved(&self, key: Key, it: &Move) -> bool {
        it.is_approved && self.assigned[&key][it.from].held != Some(Hold::Approval)
    }

    fn make_move(
        &self,
        standing: &Standing,
        choice: &Choice,
        overdue: &[(Name, Stay)],
        from: Name,
        to: Option<Name>,
    ) -> Move {
        let earlier = standing.move_from(from);
        let is_voluntary = standing.feasible.contains(&from);
        let is_deleted = self.targets.get(&(TargetKind::Cluster, from)).is_none_or(|cluster| cluster.closed);
        let cause = match earlier.filter(|it| it.is_voluntary == is_voluntary && it.cause != Cause::Taint) {
            _ if standing.tainted.contains(&from) => Cause::Taint,
            _ if is_deleted => Cause::Other,
            Some(earlier) => earlier.cause,
            None if is_voluntary && choice.failbacks.keys().any(|home| to.is_none_or(|to| to == *home)) => {
                Cause::Failback
            }
            None if standing.how == Redecision::AfterSpecEdit => Cause::SpecEdit,
            // Nothing but its own spec makes a sticky placement give up a feasible cluster.
            None if is_voluntary && self.is_sticky(&standing.spec) => Cause::SpecEdit,
            None => Cause::Other,
        };
        let deadline = overdue.iter().find(|(cluster, _)| *cluster == from).and_then(|(_, stay)| stay.expires);
        let since = deadline.or(earlier.map(|it| it.since)).unwrap_or(self.now);
        // An approval is of one replacement. Once the handover has begun, another may join in its stead.
        let ends = earlier.and_then(|it| it.ends).filter(|_| to.is_some());
        let is_approved = earlier.is_some_and(|it| it.is_approved && (it.to == to || ends.is_some()));
        Move { from, to, cause, is_voluntary, since, is_approved, ends }
    }
}

/// Gives each cluster that is left its replacement: the one that fails back, the one that it had, or the next new one by
/// name. A placement without `numberOfClusters` has no places, so nothing replaces anything.
fn pair(standing: &Standing, choice: &Choice, leaving: &[Name]) -> impl Iterator<Item = (Name, Option<Name>)> + use<> {
    let mut arriving =
        if standing.spec.count.is_some() { &choice.clusters - &standing.running } else { BTreeSet::new() };
    let mut pairs: BTreeMap<Name, Option<Name>> = leaving.iter().map(|from| (*from, None)).collect();
    let failbacks = choice.failbacks.iter().filter_map(|(home, stand_in)| Some(((*stand_in)?, *home)));
    for (from, to) in failbacks.chain(standing.moves.iter().filter_map(|it| Some((it.from, it.to?)))) {
        if pairs.get(from) == Some(&None) && arriving.remove(to) {
            pairs.insert(from, Some(to));
        }
    }
    pairs.into_iter().map(move |(from, to)| (from, to.or_else(|| arriving.pop_first())))
}
