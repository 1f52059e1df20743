//! The clusters that a placement has lost, which it takes back if it is sticky and returns to if it fails back.

use std::collections::BTreeSet;

use super::{
    Redecision, Reference,
    moves::{Cause, Move, Standing},
};
use crate::fleet::tests::properties::steps::{Effect, Name, SECOND, Tick};

/// The latest first. No case has enough clusters for one to be forgotten.
#[derive(Clone, Default)]
pub struct LostClusters(pub Vec<Lost>);

#[derive(Clone, Copy, Default)]
pub struct Lost {
    pub name: Name,
    stand_in: Option<Name>,
    pub fails_back: bool,
    feasible_since: Option<Tick>,
    pub returns: Option<Tick>,
    /// When it returns, or a taint may break its run.
    pub next_check: Option<Tick>,
}

impl Lost {
    /// A cluster returns once it has been feasible for `failbackSeconds` without a break.
    fn keep_time(&mut self, world: &Reference, standing: &Standing) {
        let wait = standing.spec.failback_seconds;
        self.fails_back &= wait.is_some();
        let is_waiting = self.fails_back && standing.feasible.contains(&self.name);
        self.feasible_since = is_waiting.then(|| self.feasible_since.unwrap_or(world.now));
        self.returns = self.feasible_since.zip(wait).map(|(since, seconds)| since + seconds * SECOND);
        let taints = if is_waiting { world.cluster(self.name).taints.as_slice() } else { &[] };
        let blocking = taints.iter().filter(|taint| taint.effect != Effect::Discourages);
        let deadlines = blocking.filter_map(|taint| standing.tolerations().deadline(taint));
        self.next_check = deadlines.chain(self.returns).filter(|tick| *tick > world.now).min();
    }
}

impl LostClusters {
    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.0.iter().map(|lost| lost.name)
    }

    pub fn keep_time(&mut self, world: &Reference, standing: &Standing) {
        self.0.iter_mut().for_each(|lost| lost.keep_time(world, standing));
    }

    /// Those whose time to return has come. Of several with one stand-in, the one that was lost first has the place.
    pub fn due(&self, standing: &Standing, now: Tick) -> Vec<Name> {
        let mut claimed = BTreeSet::new();
        let due = self.0.iter().rev().filter(|lost| lost.returns.is_some_and(|tick| tick <= now)).map(|lost| lost.name);
        due.filter(|name| self.stand_in(name, &standing.running).is_none_or(|it| claimed.insert(it))).collect()
    }

    /// The one of the `present` clusters that has a lost cluster's place.
    pub fn stand_in(&self, lost: Name, present: &BTreeSet<Name>) -> Option<Name> {
        self.successors(lost).into_iter().find(|name| present.contains(name))
    }

    /// The clusters that have had a lost cluster's place, in turn.
    fn successors(&self, lost: Name) -> Vec<Name> {
        let next = |name: &Name| self.0.iter().find(|lost| lost.name == *name)?.stand_in;
        std::iter::successors(Some(lost), next).skip(1).take(self.0.len()).filter(|name| *name != lost).collect()
    }

    /// `running` has the clusters that the placement has after this decision, without those that are joining.
    pub fn remember(
        &mut self,
        world: &Reference,
        standing: &Standing,
        done: &[Move],
        pending: &[Move],
        running: &BTreeSet<Name>,
    ) {
        // It does not fail back to a cluster that it gave up itself.
        for it in done.iter().rev() {
            let is_own_doing =
                matches!(it.cause, Cause::SpecEdit | Cause::Failback) || standing.how == Redecision::AfterSpecEdit;
            let mut lost = Lost { name: it.from, stand_in: it.to, fails_back: !is_own_doing, ..Lost::default() };
            lost.keep_time(world, standing);
            self.0.insert(0, lost);
        }

        // The clusters that fill empty places stand in for those that left the places empty.
        let is_filler = |name: &Name| done.iter().all(|it| it.to != Some(*name)) && self.names().all(|it| it != *name);
        let fillers: Vec<Name> = running.difference(&standing.running).copied().filter(is_filler).collect();
        let unreplaced = self.0.iter_mut().filter(|lost| lost.stand_in.is_none() && !running.contains(lost.name));
        for (lost, filler) in unreplaced.zip(fillers) {
            lost.stand_in = Some(filler);
        }

        // A cluster has no place to return to if it only stood in for one that is back, or if its own stand-in has gone.
        let returned =
            self.0.iter().filter(|lost| lost.fails_back && running.contains(lost.name)).map(|lost| lost.name);
        let mut placeless: Vec<Name> = returned.flat_map(|name| self.successors(name)).collect();
        placeless.extend(
            self.due(standing, world.now)
                .into_iter()
                .filter(|name| pending.iter().all(|it| it.to != Some(*name)) && self.stand_in(name, running).is_none()),
        );
        self.0.retain(|lost| !running.contains(lost.name));
        for lost in self.0.iter_mut().filter(|lost| placeless.contains(&lost.name)) {
            *lost = Lost { name: lost.name, stand_in: lost.stand_in, ..Lost::default() };
        }
    }
}
