//! The least and the most of a resource among a placement's feasible clusters, against which it scores each of them.

use std::collections::BTreeMap;

use crate::{
    model::{ClusterSet, Placement, ScoredResource},
    schedule::{AllocatableRange, Context, Profile, Query, Slots},
};

/// What placements with equal criteria have in common, by their cluster sets. `None` where tolerations make a difference.
#[derive(Default)]
pub struct SharedRanges<'f>(Vec<(Vec<&'f ClusterSet>, ScoredResource, Option<AllocatableRange>)>);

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
        if let Some((.., range)) = self.shared.0.iter().find(|(sets, of, _)| *of == resource && sets == self.sets) {
            return *range;
        }
        let profile = Profile::for_placement(self.placement, self.sets).tolerating_nothing();
        let result = Query { context: self.context.clone(), profile }.filter(self.context.targets.all());
        let range = self.among(resource, result.feasible());
        let range = range.contains(self.among(resource, &result.removed_last())).then_some(range);
        self.shared.0.push((self.sets.to_vec(), resource, range));
        range
    }

    fn with_own_tolerations(&self, resource: ScoredResource) -> Option<AllocatableRange> {
        let all = self.context.targets.all();
        let [for_newcomer, for_occupant] = [Slots::new(), all.clone()].map(|current| {
            let context = Context { current, ..self.context.clone() };
            let query = Query { context, profile: Profile::for_placement(self.placement, self.sets) };
            self.among(resource, query.filter(all).feasible())
        });
        (for_newcomer == for_occupant).then_some(for_newcomer)
    }

    fn among(&self, resource: ScoredResource, clusters: &Slots) -> AllocatableRange {
        AllocatableRange::among(&self.context, resource, &Vec::from_iter(clusters))
    }
}
