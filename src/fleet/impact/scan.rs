//! Finding the placements that changes to clusters affect, in name order, so that the search can stop and go on.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use super::{
    effect::{ChangedClusters, Effects, Seen},
    ranges::SharedRanges,
};
use crate::{
    fleet::{cluster_change::ClusterChange, dirty::WorkItem, state::Fleet},
    model::{Kind, Name, Placement, TargetKind, Time, WorkloadKey},
    schedule::{CelEvaluator, CelHalt, Context},
};

/// With more groups than this, reading every placement costs less than merging all the groups' members.
const MAX_MERGED_GROUPS: usize = if cfg!(test) { 3 } else { 256 };
/// Groups are ruled out beforehand only if that takes at most this many tests of a cluster, since it cannot be
/// interrupted, and is done again whenever the scan goes on. Both are low in tests, so that small fleets take every way.
const MAX_TESTS_BEFOREHAND: usize = if cfg!(test) { 6 } else { 30_000 };

type Source<'a> = Box<dyn Iterator<Item = (WorkloadKey, &'a Placement)> + 'a>;

/// It reads a fleet from before the pass. A pass changes only decisions, and each only after the scan has got to it.
pub struct Scan<'a> {
    fleet: &'a Fleet,
    changed: &'a ChangedClusters<'a>,
    now: Time,
    out_of_time: Option<&'a dyn Fn() -> bool>,
    /// Each gives placements in name order: either one source has them all, or there is one for each group.
    sources: Vec<(Source<'a>, Option<&'a Placement>)>,
    is_by_spec: bool,
    /// The changes whose clusters' occupants must be repaired, whatever their specs read.
    evicting: BTreeMap<&'a Name, &'a ClusterChange>,
    /// The next placement of each source.
    heads: BinaryHeap<Reverse<(WorkloadKey, usize)>>,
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
        let (groups, changes) = (fleet.specs().iter(), changed.changes().count());
        let is_narrowed = evicting.is_empty() && groups.len() * changes <= MAX_TESTS_BEFOREHAND;
        let is_by_spec = is_narrowed || groups.len() <= MAX_MERGED_GROUPS;
        let sources: Vec<Source<'a>> = if changes == 0 {
            vec![]
        } else if is_by_spec {
            let groups = groups.filter(|it| !is_narrowed || changed.may_be_seen_by(&it.inputs, &it.placement));
            let member = |(key, placement): (&WorkloadKey, &'a Arc<Placement>)| (key.clone(), &**placement);
            groups.map(|it| Box::new(it.members.range(first.clone()..).map(member)) as _).collect()
        } else {
            let objects = fleet.objects_from(first.object(Kind::Placement)).map(|stored| &stored.object);
            vec![Box::new(objects.filter_map(|object| Some((object.key().workload(), &**object.placement()?))))]
        };
        let sources = sources.into_iter().map(|source| (source, None)).collect();
        let (heads, seen, effects) = Default::default();
        let mut scan = Self { fleet, changed, now, out_of_time, sources, is_by_spec, evicting, heads, seen, effects };
        (0..scan.sources.len()).for_each(|source| scan.advance(source));
        scan
    }

    /// The placement that [`Self::step`] tests next.
    pub fn peek(&self) -> Option<&WorkloadKey> {
        self.heads.peek().map(|Reverse((key, _))| key)
    }

    pub fn step(&mut self) -> Step {
        let Some(Reverse((key, source))) = self.heads.pop() else { return Step::Unaffected };
        let Some(placement) = self.sources[source].1 else { return Step::Unaffected };
        let cel = CelEvaluator::limited(self.fleet.cel_caches(), self.out_of_time);
        let step = match catch_unwind(AssertUnwindSafe(|| self.test(&key, placement, &cel))) {
            Ok(Ok(item)) => {
                let item = self.eviction(&key).into_iter().chain(item).reduce(WorkItem::merged_with);
                item.map_or(Step::Unaffected, Step::Affected)
            }
            Ok(Err(CelHalt::OutOfTime)) if !cel.is_long_work() => Step::Interrupted,
            // The scan cannot wait for such a test. Deciding the placement also shows whether it must be set aside.
            Ok(Err(CelHalt::OutOfTime | CelHalt::TooCostly)) | Err(_) => {
                self.changed.changes().next().map_or(Step::Unaffected, |it| Step::Affected(WorkItem::afresh(&it.cause)))
            }
        };
        let is_spec_unaffected = self.seen.get(placement.criteria()).is_some_and(|(seen, _)| seen.is_empty());
        if !(self.is_by_spec && is_spec_unaffected && self.evicting.is_empty()) {
            self.advance(source);
        }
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
        let (source, head) = &mut self.sources[index];
        if let Some((key, placement)) = source.next() {
            *head = Some(placement);
            self.heads.push(Reverse((key, index)));
        }
    }

    fn test(
        &mut self,
        key: &WorkloadKey,
        placement: &'a Placement,
        cel: &CelEvaluator<'_>,
    ) -> Result<Option<WorkItem>, CelHalt> {
        let Self { fleet, changed, now, .. } = *self;
        let criteria = placement.criteria();
        if !self.seen.contains_key(criteria) {
            let context = Context::new(fleet.targets(TargetKind::Cluster), fleet.add_ons(), cel, now);
            let seen = changed.seen_by(&context, placement);
            cel.finish()?;
            self.seen.insert(criteria, (seen, SharedRanges::default()));
        }
        let Some((seen, ranges)) = self.seen.get_mut(criteria).filter(|(seen, _)| !seen.is_empty()) else {
            return Ok(None);
        };
        let group = (&*placement.encoded_spec, key.namespace.clone());
        if !self.effects.contains_key(&group) {
            let effects = Effects::of(fleet, cel, key, placement, seen, ranges, now);
            // A range that was worked out while CEL was halted is wrong.
            cel.finish().inspect_err(|_| *ranges = SharedRanges::default())?;
            self.effects.insert(group.clone(), effects);
        }
        Ok(self.effects.get(&group).and_then(|effects| effects.work_for(fleet, key, placement)))
    }
}
