//! Finding the placements that changes to clusters affect, in name order, so that the search can stop and go on.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, hash_map::Entry},
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    sync::Arc,
};

use super::{
    effect::{ChangedClusters, Effects, Seen},
    ranges::{Ends, SharedRanges},
};
use crate::{
    fleet::{
        cluster_change::ClusterChange,
        dirty::WorkItem,
        state::{Fleet, Members, PlacementsBySpec},
    },
    model::{Kind, Name, Placement, TargetKind, Time, WorkloadKey},
    schedule::{CelEvaluator, CelHalt, Context, Profile, TargetChange},
};

/// With more groups than this, reading every placement costs less than merging all the groups' members.
const MAX_MERGED_GROUPS: usize = if cfg!(test) { 3 } else { 256 };
/// Groups are ruled out beforehand only if that takes at most this many tests of a cluster, since it cannot be
/// interrupted, and is done again whenever the scan goes on. Both are low in tests, so that small fleets take every way.
const MAX_TESTS_BEFOREHAND: usize = if cfg!(test) { 6 } else { 100_000 };

type Inputs = BTreeSet<TargetChange>;

/// Some placements, in name order.
struct Source<'a> {
    rest: Box<dyn Iterator<Item = (WorkloadKey, &'a Placement)> + 'a>,
    head: Option<&'a Placement>,
    /// What they all read, if that is known.
    inputs: Option<&'a Inputs>,
}

/// It reads a fleet from before the pass. A pass changes only decisions, and each only after the scan has got to it.
pub struct Scan<'a> {
    fleet: &'a Fleet,
    changed: &'a ChangedClusters<'a>,
    now: Time,
    out_of_time: Option<&'a dyn Fn() -> bool>,
    /// Either one has all the placements, or there is one for each group.
    sources: Vec<Source<'a>>,
    /// Whether a source can be dropped once the changes are found to mean nothing to its group.
    skips_groups: bool,
    /// The changes whose clusters' occupants must be repaired, whatever their specs read.
    evicting: BTreeMap<&'a Name, &'a ClusterChange>,
    /// The next placement of each source.
    heads: BinaryHeap<Reverse<(WorkloadKey, usize)>>,
    ends: Rc<Ends>,
    /// By criteria.
    seen: HashMap<&'a [u8], (Vec<Seen<'a>>, SharedRanges<'a>)>,
    /// By spec and namespace.
    effects: HashMap<(&'a [u8], Name), Effects<'a>>,
}

/// What the scan found of one placement.
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub enum Step {
    Affected(WorkItem),
    Unaffected,
    /// Time ran out in its CEL, so the scan must go on from this placement.
    Interrupted,
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
enum Found {
    NothingForItsGroup,
    ForItself(Option<WorkItem>),
}

impl<'a> Scan<'a> {
    pub fn new(
        fleet: &'a Fleet,
        changed: &'a ChangedClusters<'a>,
        first: &WorkloadKey,
        now: Time,
        out_of_time: Option<&'a dyn Fn() -> bool>,
    ) -> Self {
        let evicting: BTreeMap<_, _> =
            changed.changes().filter(|change| change.evicts).map(|change| (&change.name, change)).collect();
        let groups = groups_to_test(fleet.specs(), changed, !evicting.is_empty());
        let skips_groups = groups.is_some() && evicting.is_empty();
        let sources = if let Some(groups) = groups {
            let member = |(key, placement): (&WorkloadKey, &'a Arc<Placement>)| (key.clone(), &**placement);
            let rest = |members: &'a Members| Box::new(members.range(first.clone()..).map(member));
            groups.into_iter().map(|(members, inputs)| Source { rest: rest(members), head: None, inputs }).collect()
        } else {
            let objects = fleet.objects_from(first.object(Kind::Placement)).map(|stored| &stored.object);
            let rest = Box::new(objects.filter_map(|object| Some((object.key().workload(), &**object.placement()?))));
            vec![Source { rest, head: None, inputs: None }]
        };
        let (heads, ends, seen, effects) = Default::default();
        let mut scan =
            Self { fleet, changed, now, out_of_time, sources, skips_groups, evicting, heads, ends, seen, effects };
        (0..scan.sources.len()).for_each(|source| scan.advance(source));
        scan
    }

    /// The placement that [`Self::step`] tests next.
    pub fn peek(&self) -> Option<&WorkloadKey> {
        self.heads.peek().map(|Reverse((key, _))| key)
    }

    pub fn step(&mut self) -> Step {
        let Some(Reverse((key, source))) = self.heads.pop() else { return Step::Unaffected };
        let Source { head: Some(placement), inputs, .. } = self.sources[source] else { return Step::Unaffected };
        let cel = CelEvaluator::limited(self.fleet.cel_caches(), self.out_of_time);
        let step = match catch_unwind(AssertUnwindSafe(|| self.test(&key, placement, inputs, &cel))) {
            Ok(Ok(Found::NothingForItsGroup)) if self.skips_groups => return Step::Unaffected,
            Ok(Ok(Found::NothingForItsGroup)) => self.eviction(&key).map_or(Step::Unaffected, Step::Affected),
            Ok(Ok(Found::ForItself(item))) => {
                let item = self.eviction(&key).into_iter().chain(item).reduce(WorkItem::merged_with);
                item.map_or(Step::Unaffected, Step::Affected)
            }
            Ok(Err(CelHalt::OutOfTime)) if !cel.is_long_work() => Step::Interrupted,
            // The scan cannot wait for such a test. Deciding the placement also shows whether it must be set aside.
            Ok(Err(CelHalt::OutOfTime | CelHalt::TooCostly)) | Err(_) => {
                self.changed.changes().next().map_or(Step::Unaffected, |it| Step::Affected(WorkItem::afresh(&it.cause)))
            }
        };
        self.advance(source);
        step
    }

    fn eviction(&self, key: &WorkloadKey) -> Option<WorkItem> {
        if self.evicting.is_empty() {
            return None;
        }
        let targets = &self.fleet.decision(key)?.targets;
        let change = match targets.len() < self.evicting.len() {
            true => targets.keys().find_map(|name| self.evicting.get(name)),
            false => self.evicting.values().find(|change| targets.contains_key(&change.name)),
        };
        Some(WorkItem::repair(&change?.cause).urgent().only_dirty_clusters())
    }

    fn advance(&mut self, index: usize) {
        let Source { rest, head, .. } = &mut self.sources[index];
        if let Some((key, placement)) = rest.next() {
            *head = Some(placement);
            self.heads.push(Reverse((key, index)));
        }
    }

    fn test(
        &mut self,
        key: &WorkloadKey,
        placement: &'a Placement,
        inputs: Option<&Inputs>,
        cel: &CelEvaluator<'_>,
    ) -> Result<Found, CelHalt> {
        let Self { fleet, changed, now, .. } = *self;
        let (seen, ranges) = match self.seen.entry(placement.criteria()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let context = Context::new(fleet.targets(TargetKind::Cluster), fleet.add_ons(), cel, now);
                let inputs = inputs.map_or_else(|| Cow::Owned(Profile::inputs_of(placement)), Cow::Borrowed);
                let seen = changed.seen_by(&context, placement, &inputs);
                cel.finish()?;
                unknown.insert((seen, SharedRanges::new(self.ends.clone())))
            }
        };
        if seen.is_empty() {
            return Ok(Found::NothingForItsGroup);
        }
        let effects = match self.effects.entry((&*placement.encoded_spec, key.namespace.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let effects = Effects::of(fleet, cel, key, placement, seen, ranges, now);
                // A range that was worked out while CEL was halted is wrong.
                cel.finish().inspect_err(|_| ranges.clear())?;
                unknown.insert(effects)
            }
        };
        Ok(Found::ForItself(effects.work_for(fleet, key, placement)))
    }
}

/// Some groups, among which are all that the changes can affect. `None` if it is cheaper to read every placement.
fn groups_to_test<'a>(
    specs: &'a PlacementsBySpec,
    changed: &ChangedClusters<'_>,
    evicts: bool,
) -> Option<Vec<(&'a Members, Option<&'a Inputs>)>> {
    let all_if_few = || {
        let groups = specs.groups().take(MAX_MERGED_GROUPS + 1).map(|members| (members, None));
        Some(Vec::from_iter(groups)).filter(|groups| groups.len() <= MAX_MERGED_GROUPS)
    };
    if evicts {
        return all_if_few();
    }
    let (mut groups, mut tests) = (Vec::new(), 0);
    for (inputs, by_selectors) in specs.by_inputs() {
        let clusters = changed.versions_read_by(inputs);
        tests += clusters.len() * by_selectors.len();
        if tests > MAX_TESTS_BEFOREHAND {
            return all_if_few();
        }
        if !clusters.is_empty() {
            let selecting = by_selectors.iter().filter(|(selectors, _)| clusters.iter().any(|it| selectors.admit(it)));
            let members = selecting.flat_map(|(_, criteria)| criteria).filter_map(|criteria| specs.group(criteria));
            groups.extend(members.map(|members| (members, Some(inputs))));
        }
    }
    Some(groups)
}
