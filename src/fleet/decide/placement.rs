//! Which clusters a placement gets.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    Ruling,
    eviction::{Fate, assignment, turns},
};
use crate::{
    fleet::{Fleet, state::Reach},
    model::{Kind, Name, Placement, TargetKind, Time, WorkloadKey},
    proto::{
        decision::{Hold, State},
        stored::{Assignment, Summary, TargetDelta, Task},
    },
    schedule::{Context, FilterResult, Query, Slot, Slots, Targets, members, select},
};

/// `changed` has the only clusters that differ from when the placement was last decided, if that is known.
pub fn decide(
    fleet: &Fleet,
    key: &WorkloadKey,
    placement: &Placement,
    task: &Task,
    changed: Option<&BTreeSet<Name>>,
    now: Time,
) -> Ruling {
    let (clusters, reach) = (fleet.targets(TargetKind::Cluster), fleet.reach(&key.namespace, placement));
    let stored = fleet.decision(key);
    let changed = changed.filter(|_| stored.is_some() && placement.judges_clusters_singly());
    let had: BTreeMap<&Name, Assignment> = match (stored, changed) {
        (None, _) => BTreeMap::new(),
        (Some(stored), None) => stored.targets.iter().map(|(name, assignment)| (name, *assignment)).collect(),
        (Some(stored), Some(changed)) => {
            changed.iter().filter_map(|name| Some((name, *stored.targets.get(name)?))).collect()
        }
    };
    let counted: Slots = had.keys().filter_map(|name| clusters.slot(name)).collect();
    let adopted: Slots = task.adopted.iter().filter_map(|name| clusters.slot(name)).collect();
    let current = (adopted | &counted) & clusters.all();
    let query = Query::for_placement(
        Context { targets: clusters, add_ons: &fleet.add_ons, now, current, counted },
        placement,
        &reach.sets,
    );

    let case = Case { fleet, key, placement, query, afresh: task.afresh, changed, pool: OnceCell::new() };
    let (assignments, evicts) = case.choose();
    let total = stored.map_or(0, |stored| stored.targets.len()) - had.len() + assignments.len();
    let mut summary = summary(clusters, placement, &reach, total);
    summary.message = case.describe(&summary, total, &assignments);
    Ruling { summary, changes: case.changes(&had, &assignments), evicts }
}

/// A decision with exactly these clusters, whether or not they pass the filters.
pub fn stand(
    fleet: &Fleet,
    key: &WorkloadKey,
    placement: Option<&Placement>,
    names: &BTreeSet<Name>,
    now: Time,
) -> Ruling {
    let clusters = fleet.targets(TargetKind::Cluster);
    let change = |name: &Name| {
        let terms = placement.zip(clusters.get(name)).map(|(placement, cluster)| Assignment {
            group_index: placement.grouping.group_index_of(cluster),
            ..Fate::of(fleet, cluster, &placement.tolerations, now).as_it_stands()
        });
        TargetDelta { name: name.to_string(), after: terms.or(Some(Assignment::default())), ..Default::default() }
    };
    let summary = match placement {
        Some(placement) => summary(clusters, placement, &fleet.reach(&key.namespace, placement), names.len()),
        None => Summary { kind: Kind::Placement.into(), ..Default::default() },
    };
    Ruling { summary, changes: names.iter().map(change).collect(), evicts: false }
}

struct Case<'a> {
    fleet: &'a Fleet,
    key: &'a WorkloadKey,
    placement: &'a Placement,
    query: Query<'a>,
    afresh: bool,
    changed: Option<&'a BTreeSet<Name>>,
    /// All clusters, filtered. A repair that loses no cluster never needs it.
    pool: OnceCell<FilterResult>,
}

impl<'a> Case<'a> {
    fn clusters(&self) -> &'a Targets {
        self.query.context.targets
    }

    fn pool(&self) -> &FilterResult {
        self.pool.get_or_init(|| self.query.sift(self.clusters().all()))
    }

    /// The clusters and their terms, and whether a taint evicts any.
    fn choose(&self) -> (BTreeMap<&'a Name, Assignment>, bool) {
        let Self { fleet, key, placement, query, .. } = self;
        let (clusters, now) = (self.clusters(), query.context.now);
        let own = query.sift(&query.context.current);
        let fate = |cluster| Fate::of(fleet, cluster, &placement.tolerations, now);

        // The tainted clusters, of which no more are held than the sound ones leave room for.
        let (mut held, mut due) = (BTreeMap::new(), Vec::new());
        let room = placement.count.map_or(usize::MAX, |count| count.saturating_sub(own.feasible().len() as usize));
        let tainted = clusters.in_name_order(&own.removed_last());
        for (slot, cluster) in tainted.into_iter().take(room) {
            match fate(cluster) {
                Fate::Stays(braked) => drop(held.insert(slot, braked)),
                Fate::Due(notice) => due.push((slot, cluster, notice)),
            }
        }
        due.sort_by_key(|(.., notice)| notice.deadline);

        let mut chosen = self.fill(own.feasible(), &held);
        if placement.hold_when_no_replacement {
            // One that takes every cluster has no replacement to wait for, and only keeps itself from having none.
            let short = placement.count.unwrap_or(1).saturating_sub(chosen.len() as usize + held.len());
            let irreplaceable = due.split_off(due.len().saturating_sub(short));
            held.extend(
                irreplaceable
                    .into_iter()
                    .map(|(slot, _, notice)| (slot, assignment(Some(notice), Hold::NoReplacement))),
            );
        }
        let turns = due.first().map_or(0, |(_, cluster, notice)| turns(fleet, key, (cluster, notice), now));
        if turns < due.len() {
            held.extend(due[turns..].iter().map(|(slot, _, notice)| (*slot, assignment(Some(*notice), Hold::Paced))));
            chosen = self.fill(own.feasible(), &held);
        }

        let sound = clusters.each(&chosen).map(|(slot, cluster)| (slot, fate(cluster).as_it_stands()));
        let in_lot = |(slot, assignment): (Slot, Assignment)| {
            let cluster = clusters.at(slot)?;
            Some((&cluster.name, Assignment { group_index: placement.grouping.group_index_of(cluster), ..assignment }))
        };
        (sound.chain(held).filter_map(in_lot).collect(), turns > 0)
    }

    /// The feasible clusters to have besides the held ones.
    fn fill(&self, sound: &Slots, held: &BTreeMap<Slot, Assignment>) -> Slots {
        if let Some(changed) = self.changed {
            return self.query.sift(&self.clusters().slots_of(changed)).feasible().clone();
        }
        let kept = if self.afresh { Slots::new() } else { sound.clone() };
        let taken = &kept | held.keys().collect::<Slots>();
        match self.placement.count.unwrap_or(usize::MAX).saturating_sub(taken.len() as usize) {
            0 => kept,
            wanted => kept | select(&self.query, self.pool().feasible(), &taken, wanted, &self.placement.spreads),
        }
    }

    fn changes(&self, had: &BTreeMap<&Name, Assignment>, has: &BTreeMap<&Name, Assignment>) -> Vec<TargetDelta> {
        let names: BTreeSet<&Name> = had.keys().chain(has.keys()).copied().collect();
        let change = |name: &Name| {
            let (before, after) = (had.get(name).copied(), has.get(name).copied());
            let why = if after.is_none() { self.why_dropped(name) } else { String::new() };
            (before != after).then(|| TargetDelta { name: name.to_string(), before, after, why })
        };
        names.into_iter().filter_map(change).collect()
    }

    fn why_dropped(&self, name: &str) -> String {
        let Some((slot, cluster)) = self.clusters().slot(name).zip(self.clusters().get(name)) else {
            return "the cluster is gone".into();
        };
        match self.query.objections(slot, cluster).first() {
            Some(reason) => reason.to_string(),
            None if self.placement.spreads.is_empty() => "it is no longer among the best".into(),
            None => "it is no longer among the best that keep the spread".into(),
        }
    }

    fn describe(&self, summary: &Summary, total: usize, assignments: &BTreeMap<&Name, Assignment>) -> String {
        let mut message = match self.placement.count {
            Some(wanted) => format!("chose {total} of {wanted} wanted"),
            None if total == 0 => "chose none".into(),
            None => format!("chose all {total} that fit"),
        };
        let shortfall = match summary.reason.as_str() {
            _ if summary.satisfied || self.placement.count == Some(0) => vec![],
            NO_BINDINGS => vec![format!("namespace {} is bound to no cluster set", self.key.namespace)],
            NO_INTERSECTION => vec!["the namespace is bound to none of the sets in clusterSets".into()],
            SETS_EMPTY => vec!["its cluster sets are empty".into()],
            _ => self.shortfall(total),
        };
        let held = assignments.iter().find(|(_, assignment)| assignment.held() != Hold::Unspecified);
        let held = held.map(|(name, assignment)| format!("{name} is held {}", assignment.held().why()));
        shortfall.into_iter().chain(held).for_each(|part| message.extend(["; ", &part]));
        message
    }

    fn shortfall(&self, total: usize) -> Vec<String> {
        let ruled_out = self.query.summarize(self.pool());
        let ruled_out = (!ruled_out.is_empty()).then(|| format!("ruled out: {}", ruled_out.join(", ")));
        let strict = self.placement.spreads.iter().filter(|spread| spread.strict).map(|spread| spread.key.as_str());
        let skewed = (self.pool().feasible().len() > total as u64)
            .then(|| format!("another would break the spread by {}", strict.collect::<Vec<_>>().join(" or ")));
        let parts: Vec<String> = ruled_out.into_iter().chain(skewed).collect();
        if parts.is_empty() { vec!["there are no more clusters".into()] } else { parts }
    }
}

const NO_BINDINGS: &str = "NoManagedClusterSetBindings";
const NO_INTERSECTION: &str = "NoIntersection";
const SETS_EMPTY: &str = "AllManagedClusterSetsEmpty";
const ALL_SCHEDULED: &str = "AllDecisionsScheduled";

/// With OCM's reason, and no message yet.
fn summary(clusters: &Targets, placement: &Placement, reach: &Reach<'_>, total: usize) -> Summary {
    let reason = match total {
        _ if !reach.bound => NO_BINDINGS,
        _ if reach.sets.is_empty() => NO_INTERSECTION,
        0 if members(clusters, &reach.sets).is_empty() => SETS_EMPTY,
        0 => "NoManagedClusterMatched",
        _ if placement.count.is_some_and(|wanted| total < wanted) => "NotAllDecisionsScheduled",
        _ => ALL_SCHEDULED,
    };
    Summary {
        kind: Kind::Placement.into(),
        state: if total == 0 { State::Pending } else { State::Placed }.into(),
        satisfied: reason == ALL_SCHEDULED,
        reason: reason.into(),
        labels: placement.labels.to_map(),
        group_names: placement.grouping.names(),
        group_size: placement.grouping.size(total),
        ..Summary::default()
    }
}
