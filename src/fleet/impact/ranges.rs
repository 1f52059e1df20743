//! The least and the most of a resource among a placement's feasible clusters, against which it scores each of them.

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

use crate::{
    model::{ClusterSet, Placement, ScoredResource},
    schedule::{AllocatableRange, Context, FilterResult, Profile, Query, Slots, extremes},
};

/// How many clusters to try at each end, before all. They are few in tests, so that small fleets take every way.
const END_SIZES: [usize; 2] = if cfg!(test) { [1, 2] } else { [40, 240] };

/// The clusters that have the least and the most of each resource, for each of [`END_SIZES`]. All placements share them.
#[derive(Default)]
pub struct Ends([[OnceCell<Option<[Slots; 2]>>; END_SIZES.len()]; ScoredResource::ALL.len()]);

impl Ends {
    /// Filters only the ends, if some cluster passes at both: those between can be neither the least nor the most. That
    /// spares most of the work, and above all of CEL.
    fn filter(&self, query: &Query<'_>, resource: ScoredResource) -> FilterResult {
        let at_ends = |(known, size): (&OnceCell<_>, usize)| {
            let [least, most]: &[Slots; 2] =
                Option::as_ref(known.get_or_init(|| extremes(&query.context, resource, size)))?;
            let result = query.filter(&(least | most));
            (!result.feasible().is_disjoint(least) && !result.feasible().is_disjoint(most)).then_some(result)
        };
        let found = self.0[resource as usize].iter().zip(END_SIZES).find_map(at_ends);
        found.unwrap_or_else(|| query.filter(query.context.targets.all()))
    }
}

/// What placements with equal criteria have in common.
pub struct SharedRanges<'f> {
    ends: Rc<Ends>,
    /// By cluster sets. `None` where tolerations make a difference.
    known: Vec<(Vec<&'f ClusterSet>, ScoredResource, Option<AllocatableRange>)>,
}

impl SharedRanges<'_> {
    pub fn new(ends: Rc<Ends>) -> Self {
        Self { ends, known: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.known.clear();
    }
}

/// Those of the placements with one spec in one namespace, each worked out when it is first needed.
pub struct Ranges<'a, 'f> {
    context: Context<'a>,
    placement: &'a Placement,
    sets: &'a [&'f ClusterSet],
    shared: &'a mut SharedRanges<'f>,
    known: BTreeMap<ScoredResource, Option<AllocatableRange>>,
}

impl<'a, 'f> Ranges<'a, 'f> {
    pub fn new(
        context: Context<'a>,
        placement: &'a Placement,
        sets: &'a [&'f ClusterSet],
        shared: &'a mut SharedRanges<'f>,
    ) -> Self {
        Self { context, placement, sets, shared, known: BTreeMap::new() }
    }

    /// `None` unless it is the same for each of the placements. It need not be, since a taint that bars new work leaves
    /// a cluster feasible for those that have it, and affinity depends on other placements.
    pub fn of(&mut self, resource: ScoredResource) -> Option<AllocatableRange> {
        if !self.placement.affinities.is_empty() {
            return None;
        }
        if let Some(known) = self.known.get(&resource) {
            return *known;
        }
        let range = self.whatever_is_tolerated(resource).or_else(|| self.with_own_tolerations(resource));
        self.known.insert(resource, range);
        range
    }

    /// Tolerations can only add to the clusters that pass with none, and at most those that only a taint rules out. If
    /// all of those leave the range as it is, so do any of them.
    fn whatever_is_tolerated(&mut self, resource: ScoredResource) -> Option<AllocatableRange> {
        if let Some((.., range)) = self.shared.known.iter().find(|(sets, of, _)| *of == resource && sets == self.sets) {
            return *range;
        }
        let profile = Profile::for_placement(self.placement, self.sets).tolerating_nothing();
        let result = self.shared.ends.filter(&Query { context: self.context.clone(), profile }, resource);
        let range = self.among(resource, result.feasible());
        let range = range.contains(self.among(resource, &result.removed_last())).then_some(range);
        self.shared.known.push((self.sets.to_vec(), resource, range));
        range
    }

    fn with_own_tolerations(&self, resource: ScoredResource) -> Option<AllocatableRange> {
        let all = self.context.targets.all();
        let [for_newcomer, for_occupant] = [Slots::new(), all.clone()].map(|current| {
            let context = Context { current, ..self.context.clone() };
            let query = Query { context, profile: Profile::for_placement(self.placement, self.sets) };
            self.among(resource, self.shared.ends.filter(&query, resource).feasible())
        });
        (for_newcomer == for_occupant).then_some(for_newcomer)
    }

    fn among(&self, resource: ScoredResource, clusters: &Slots) -> AllocatableRange {
        AllocatableRange::among(&self.context, resource, &clusters.to_vec())
    }
}
