//! The clusters that a placement has lost, so that it can take them back.
//!
//! Each is remembered with the cluster that took its place. If that one is lost in turn, the entries form a chain, and
//! its end is the present stand-in for all of them.

use std::collections::{BTreeMap, BTreeSet};

use super::situation::{Mode, Situation};
use crate::{
    model::{Name, Severity, Time},
    proto::{
        change::removal::Reason,
        stored::{LostCluster, Move},
    },
    schedule::deadlines,
};

/// How many are remembered beyond the number of clusters that the placement has or wants.
const SPARE_ENTRIES: usize = 8;

/// The latest first.
pub struct LostClusters(Vec<LostCluster>);

impl LostClusters {
    /// The stored ones, with their times brought up to date. After a rebalance or a rollback, none has a claim to return.
    pub fn of(situation: &Situation<'_>) -> Self {
        let is_kept = situation.mode == Mode::Decide && situation.reassignment().is_none();
        let stored = situation.subject.stored().filter(|_| is_kept).map(|stored| stored.summary.lost.clone());
        let mut entries = stored.unwrap_or_default();
        set_times(situation, &mut entries);
        Self(entries)
    }

    fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(|entry| entry.name.as_str())
    }

    /// Those that could fill an empty place.
    pub fn to_take_back(&self, situation: &Situation<'_>) -> Vec<Name> {
        situation
            .feasible(self.0.iter().filter(|entry| situation.has_room_again(entry)).map(|entry| entry.name.as_str()))
    }

    /// With the replicas that each had.
    pub fn shares(&self) -> impl Iterator<Item = (Name, u32)> {
        self.0.iter().map(|entry| (Name::from(&entry.name), entry.replicas))
    }

    /// Those whose time to return has come, the earliest lost first: it has the better claim to a place.
    pub fn due(&self, situation: &Situation<'_>) -> Vec<Name> {
        let is_due = |entry: &&LostCluster| entry.returns_at.is_some_and(|time| time <= situation.subject.now.micros());
        let mut claimed = BTreeSet::new();
        let due = self.0.iter().rev().filter(is_due);
        let unclaimed =
            due.filter(|it| self.stand_in(&it.name, &situation.running).is_none_or(|it| claimed.insert(it)));
        unclaimed.map(|entry| Name::from(&entry.name)).collect()
    }

    /// The one of the `present` clusters that has a lost cluster's place.
    pub fn stand_in(&self, lost: &str, present: &BTreeSet<Name>) -> Option<Name> {
        self.chain(lost).find(|name| present.contains(*name)).map(Name::from)
    }

    /// The clusters that have had a lost cluster's place, in turn.
    fn chain<'a>(&'a self, lost: &'a str) -> impl Iterator<Item = &'a str> {
        let successor = |name: &&'a str| Some(self.0.iter().find(|entry| entry.name == *name)?.stand_in.as_str());
        std::iter::successors(Some(lost), successor).skip(1).take(self.0.len()).filter(move |name| *name != lost)
    }

    /// What to store, given the moves that are `done` and those that are not, and the clusters on which the placement
    /// will run for certain.
    pub fn after(
        mut self,
        situation: &Situation<'_>,
        done: &[Move],
        pending: &[Move],
        running: &BTreeSet<Name>,
    ) -> Vec<LostCluster> {
        let placement = situation.placement();
        if !situation.is_sticky() && placement.failover.failback.is_none() {
            return vec![];
        }
        let is_remembered = |it: &&Move| !matches!(it.reason(), Reason::Rebalance | Reason::Rollback);
        let mut new: Vec<_> = done.iter().filter(is_remembered).map(|done| entry_for(situation, done)).collect();
        set_times(situation, &mut new);
        // One that is due at once has not been looked at yet.
        new.iter_mut().for_each(|entry| entry.check_at = entry.check_at.or(entry.returns_at));
        let newly_lost = new.len();
        self.0.splice(..0, new);

        // The clusters that fill empty places stand in for those that left the places empty.
        let replacements: BTreeSet<&str> = done.iter().map(|done| done.to.as_str()).chain(self.names()).collect();
        let fillers = running.difference(&situation.running).filter(|name| !replacements.contains(name.as_str()));
        let fillers: Vec<String> = fillers.map(Name::to_string).collect();
        let unreplaced =
            self.0.iter_mut().filter(|entry| entry.stand_in.is_empty() && !running.contains(entry.name.as_str()));
        unreplaced.zip(fillers).for_each(|(entry, filler)| entry.stand_in = filler);

        // When a cluster is back, those that only stood in for it have no place to return to. Nor has one that is due and
        // whose stand-in has gone with no replacement. A former stand-in that is taken again is not back in that sense: it
        // has no claim to the place, and only stands in once more.
        let has_claim = self.0.iter().filter(|entry| entry.fails_back).map(|entry| entry.name.as_str());
        let returned = has_claim.filter(|name| running.contains(*name));
        let mut placeless: BTreeSet<String> = returned.flat_map(|name| self.chain(name)).map(String::from).collect();
        let is_coming = |name: &Name| pending.iter().any(|it| it.to == *name);
        let is_newly_lost = |name: &Name| self.names().take(newly_lost).any(|it| it == name);
        let due = self.due(situation).into_iter().filter(|name| !is_coming(name) && !is_newly_lost(name));
        placeless.extend(due.filter(|name| self.stand_in(name, running).is_none()).map(String::from));

        self.0.retain(|entry| !running.contains(entry.name.as_str()));
        for entry in self.0.iter_mut().filter(|entry| placeless.contains(&entry.name)) {
            *entry = LostCluster {
                fails_back: false,
                returns_at: None,
                feasible_since: None,
                check_at: None,
                ..entry.clone()
            };
        }
        // The list may stay as long as it was, so that an emptied placement forgets none of the clusters that it had.
        let stored = situation.subject.stored().map_or(0, |stored| stored.summary.lost.len());
        self.0.truncate(stored.max(placement.count.unwrap_or(0).max(situation.had.len()) + SPARE_ENTRIES));
        self.0
    }
}

fn entry_for(situation: &Situation<'_>, done: &Move) -> LostCluster {
    let is_own_doing =
        matches!(done.reason(), Reason::SpecEdit | Reason::Failback) || situation.subject.spec_was_edited();
    LostCluster {
        name: done.from.clone(),
        stand_in: done.to.clone(),
        reason: done.reason,
        replicas: situation.replicas_on(&Name::from(&done.from)),
        fails_back: !is_own_doing,
        ..LostCluster::default()
    }
}

/// A cluster returns once it has been feasible, as new work, for the whole failback time.
///
/// Every edit of such a cluster has the placement decided, so a break is noticed when it begins. The one break that
/// comes with no edit is a taint's deadline, so the entry is also checked then.
fn set_times(situation: &Situation<'_>, entries: &mut [LostCluster]) {
    let (placement, now) = (situation.placement(), situation.subject.now);
    let wait = placement.failover.failback;
    entries.iter_mut().for_each(|entry| entry.fails_back &= wait.is_some());
    let waiting = entries
        .iter()
        .filter(|entry| entry.fails_back && situation.has_room_again(entry))
        .map(|entry| entry.name.as_str());
    let feasible: BTreeMap<Name, _> = situation
        .feasible(waiting)
        .into_iter()
        .filter_map(|name| Some((name.clone(), situation.subject.clusters().get(&name)?)))
        .collect();
    for entry in entries {
        let cluster = feasible.get(entry.name.as_str());
        let since = cluster.map(|_| entry.feasible_since.map_or(now, Time::from_micros));
        let returns_at = since.zip(wait).map(|(since, wait)| since.plus(wait));
        let taints = cluster.into_iter().flat_map(|cluster| {
            [Severity::Evicts, Severity::Bars]
                .into_iter()
                .flat_map(|severity| deadlines(cluster, severity, &placement.tolerations))
        });
        let check_at = taints.map(|deadline| deadline.at).chain(returns_at).filter(|time| *time > now).min();
        entry.feasible_since = since.map(Time::micros);
        entry.returns_at = returns_at.map(Time::micros);
        entry.check_at = check_at.map(Time::micros);
    }
}
