//! What changes to clusters mean for a placement.
//!
//! The answer is narrowed in four steps, each shared as widely as it can be: by all placements, by those with equal
//! criteria, by those with one spec in one namespace, and last for one placement and its decision.

use std::collections::{BTreeMap, BTreeSet};

use super::ranges::{Ranges, SharedRanges};
use crate::{
    fleet::{
        cluster_change::ClusterChange,
        cluster_sets::{self, EligibleClusterSets},
        dirty::WorkItem,
        state::Fleet,
    },
    model::{Body, Kind, Lookup, Name, Object, Placement, Prioritizer, Target, TargetKind, Time, WorkloadKey},
    schedule::{AddOns, CelEvaluator, Context, TargetChange, TargetDiff, blocking_taints, passes_predicates},
};

/// Each change that any placement reads, grouped by what changed. Most writes make one or two groups.
pub struct ChangedClusters<'a>(BTreeMap<BTreeSet<TargetChange>, Vec<ChangedCluster<'a>>>);

pub struct ChangedCluster<'a> {
    change: &'a ClusterChange,
    before: Option<&'a Target>,
    after: Option<&'a Target>,
    add_ons_before: AddOns,
}

impl<'a> ChangedClusters<'a> {
    pub fn new(fleet: &'a Fleet, changes: impl IntoIterator<Item = &'a ClusterChange>) -> Self {
        let selectors = cluster_sets::all(fleet).flat_map(|set| &set.0);
        let set_labels: BTreeSet<&Name> = selectors.flat_map(|selector| &selector.0).map(|it| &it.key).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            let before = change.cluster.as_ref().and_then(Object::target).map(AsRef::as_ref);
            let after = fleet.targets(TargetKind::Cluster).get(&change.name);
            let mut kinds = TargetDiff::between(before, after).changes;
            if kinds.iter().any(|kind| matches!(kind, TargetChange::Label(key) if set_labels.contains(key))) {
                kinds.insert(TargetChange::SetLabel);
            }
            let scores = fleet.objects_in(Kind::AddOnPlacementScore, &change.name).map(|stored| &stored.object);
            if !scores.eq(&change.scores) {
                kinds.insert(TargetChange::AddOnScores);
            }
            if let Some((before, after)) = before.zip(after).filter(|_| fleet.specs().has_cel_readers()) {
                kinds.extend(before.subject().differences(after.subject()).into_iter().map(TargetChange::Cel));
            }
            kinds.retain(|kind| fleet.specs().has_readers(kind));
            if !kinds.is_empty() || change.evicts {
                let add_ons_before = add_ons(&change.scores);
                groups.entry(kinds).or_default().push(ChangedCluster { change, before, after, add_ons_before });
            }
        }
        Self(groups)
    }

    pub fn changes(&self) -> impl Iterator<Item = &'a ClusterChange> {
        self.0.values().flatten().map(|cluster| cluster.change)
    }

    /// The versions of the changed clusters that placements with these inputs read, but for those that no selector
    /// could tell from the one before.
    pub fn versions_read_by(&self, inputs: &BTreeSet<TargetChange>) -> Vec<&'a Target> {
        let mut versions: Vec<_> = self.read_by(inputs).flat_map(|it| [it.before, it.after]).flatten().collect();
        versions.dedup_by(|one, other| one.labels == other.labels && one.claims == other.claims);
        versions
    }

    fn read_by<'s, 'i>(
        &'s self,
        inputs: &'i BTreeSet<TargetChange>,
    ) -> impl Iterator<Item = &'s ChangedCluster<'a>> + use<'a, 's, 'i> {
        self.0.iter().filter(|(kinds, _)| !kinds.is_disjoint(inputs)).flat_map(|(_, clusters)| clusters)
    }

    /// Those that the placement reads, by its `inputs`, and whose predicates it passes before the change or after it.
    pub fn seen_by<'s>(
        &'s self,
        context: &Context<'_>,
        placement: &Placement,
        inputs: &BTreeSet<TargetChange>,
    ) -> Vec<Seen<'s>> {
        let see = |cluster: &'s ChangedCluster<'a>| {
            let passing = |version: Option<&'a Target>, add_ons| {
                let context = Context::new(context.targets, add_ons, context.cel, context.now);
                version.filter(|it| !it.closed && passes_predicates(&context, &placement.predicates, it))
            };
            let before = passing(cluster.before, &cluster.add_ons_before);
            let after = passing(cluster.after, context.add_ons);
            before.or(after).map(|_| Seen { cluster, before, after })
        };
        self.read_by(inputs).filter_map(see).collect()
    }
}

fn add_ons(scores: &[Object]) -> AddOns {
    let mut add_ons = AddOns::default();
    for object in scores {
        if let Body::Scores(scores) = object.body() {
            add_ons.set(&object.key().namespace, &object.key().name, Some(scores.clone()));
        }
    }
    add_ons
}

/// A changed cluster as the placements with equal criteria see it. A version that fails their predicates is `None`.
pub struct Seen<'a> {
    cluster: &'a ChangedCluster<'a>,
    before: Option<&'a Target>,
    after: Option<&'a Target>,
}

/// What the changes do to the placements with one spec in one namespace, the strongest first.
pub struct Effects<'a>(Vec<(Effect, &'a ClusterChange)>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    /// The cluster became a candidate or ceased to be one, changed its domain or its group, or may have moved every score.
    Choice,
    /// Its taints kept new work off it, and no longer do.
    Unblocked,
    /// Its total changed, and no other cluster's did.
    ScoreRose,
    ScoreFell,
    /// Its taints now keep new work off it.
    Blocked,
}

impl<'a> Effects<'a> {
    pub fn of(
        fleet: &'a Fleet,
        cel: &CelEvaluator<'_>,
        key: &WorkloadKey,
        placement: &Placement,
        seen: &[Seen<'a>],
        shared: &mut SharedRanges<'a>,
        now: Time,
    ) -> Self {
        let eligible = EligibleClusterSets::of(fleet, &key.namespace, placement);
        let context = Context::new(fleet.targets(TargetKind::Cluster), fleet.add_ons(), cel, now);
        let mut ranges = Ranges::new(context, placement, &eligible.sets, shared);
        let is_blocked = |cluster| blocking_taints(cluster, &placement.tolerations, false, now).next().is_some();
        let mut effects = Vec::new();
        for Seen { cluster, before, after } in seen {
            let mut add = |effect| effects.push((effect, cluster.change));
            let (before, after) = match [before, after].map(|version| version.filter(|it| eligible.holds(it))) {
                [None, None] => continue,
                [Some(before), Some(after)] if reads_alike(placement, before, after) => (before, after),
                _ => {
                    add(Effect::Choice);
                    continue;
                }
            };
            match (is_blocked(before), is_blocked(after)) {
                (true, false) => add(Effect::Unblocked),
                (false, true) if placement.spreads.iter().any(|spread| spread.strict) => add(Effect::Blocked),
                _ => {}
            }
            match score_difference(fleet, placement, &mut ranges, &cluster.add_ons_before, [before, after]) {
                Some(0) => {}
                // Under a spread, even the order of the chosen clusters decides which others are picked.
                Some(1..) if placement.spreads.is_empty() => add(Effect::ScoreRose),
                Some(..0) if placement.spreads.is_empty() => add(Effect::ScoreFell),
                _ => add(Effect::Choice),
            }
        }
        effects.sort_by_key(|(effect, change)| (*effect, &change.name));
        Self(effects)
    }

    /// What one of those placements must do, if anything. It is passed over when no change can alter its choice: a
    /// cluster that it has got better, or one that it lacks got worse.
    pub fn work_for(&self, fleet: &Fleet, key: &WorkloadKey, placement: &Placement) -> Option<WorkItem> {
        if self.0.is_empty() {
            return None;
        }
        let created = fleet.object(&key.object(Kind::Placement))?.created;
        let targets = fleet.decision(key).map(|decision| &decision.targets);
        let has = |name: &Name| targets.is_some_and(|targets| targets.contains_key(name));
        let is_short = targets.map_or(0, |targets| targets.len()) < placement.count.unwrap_or(usize::MAX);
        // A placement that is newer than a change never saw the cluster as it was.
        let mut since_its_creation = self.0.iter().filter(|(_, change)| change.revision > created);
        let item = since_its_creation.find_map(|(effect, change)| match effect {
            Effect::Choice => Some(WorkItem::afresh(&change.cause)),
            Effect::Unblocked | Effect::ScoreRose => (!has(&change.name)).then(|| WorkItem::afresh(&change.cause)),
            Effect::ScoreFell => has(&change.name).then(|| WorkItem::afresh(&change.cause)),
            Effect::Blocked => is_short.then(|| WorkItem::repair(&change.cause)),
        });
        item.map(WorkItem::only_dirty_clusters)
    }
}

/// Whether the two have the same domains, the same group and the same preferences.
fn reads_alike(placement: &Placement, before: &Target, after: &Target) -> bool {
    let mut affinity_keys = placement.affinities.iter().flat_map(|affinity| &affinity.topology_key);
    affinity_keys.all(|key| before.labels.value(key) == after.labels.value(key))
        && placement.preferences.iter().all(|it| it.labels.matches(&before.labels) == it.labels.matches(&after.labels))
        && placement.spreads.iter().all(|spread| spread.domain(before) == spread.domain(after))
        && placement.grouping.group_index_of(before) == placement.grouping.group_index_of(after)
}

/// How a change to what a cluster reports moves its total. `None` if it may have moved other clusters' totals too.
fn score_difference(
    fleet: &Fleet,
    placement: &Placement,
    ranges: &mut Ranges<'_, '_>,
    add_ons_before: &AddOns,
    [before, after]: [&Target; 2],
) -> Option<i32> {
    if !placement.ranks_clusters() || placement.is_sticky(fleet.settings()) {
        return Some(0);
    }
    let weighted = |(prioritizer, weight): &(Prioritizer, i32)| {
        let difference = match prioritizer {
            Prioritizer::Allocatable(resource) if before.scored(*resource) != after.scored(*resource) => {
                ranges.of(*resource)?.score_difference(before.scored(*resource), after.scored(*resource))?
            }
            Prioritizer::AddOn { resource, score } => {
                fleet.add_ons().value(&after.name, resource, score) - add_ons_before.value(&after.name, resource, score)
            }
            Prioritizer::Allocatable(_) | Prioritizer::Balance | Prioritizer::Steady | Prioritizer::TaintToleration => {
                0
            }
        };
        Some(weight * difference)
    };
    placement.prioritizers.iter().map(weighted).sum()
}
