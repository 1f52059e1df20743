//! The role of OCM's placement controller.

mod pages;
mod statements;
mod status;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::pages::Page;
use super::{
    cache::{Cache, Change, Object},
    json::Json,
    resource::{Key, Resource},
    role::{Answer, Role, Step},
    statement::Statement,
};
use crate::{model::PLACEMENT_LABEL, proto as pb};

const DISABLED: &str = "cluster.open-cluster-management.io/experimental-scheduling-disable";
/// The fields of Berth's own that a placement asks for. A hub's CRD would drop them from its spec.
const SPEC: &str = "berth/spec";
const MAX_LABEL_VALUE_BYTES: usize = 63;

#[derive(Default)]
pub struct Placements {
    /// The pages that have each placement's label, whether or not there is such a placement.
    pages: BTreeMap<Key, BTreeSet<Key>>,
}

impl Placements {
    fn pages<'a>(&'a self, cache: &'a Cache, placement: &Key) -> Vec<(&'a Key, &'a Object)> {
        self.pages.get(placement).into_iter().flatten().filter_map(|key| Some((key, cache.get(key)?))).collect()
    }

    /// Sorted, and each once.
    fn clusters(&self, cache: &Cache, placement: &Key) -> Vec<String> {
        let pages = self.pages(cache, placement);
        let names: BTreeSet<_> = pages.iter().flat_map(|(_, page)| pages::listed(page)).collect();
        names.into_iter().map(str::to_owned).collect()
    }
}

/// Whether the bridge decides it, and may write to it.
fn is_ours(placement: &Value) -> bool {
    !placement.is_terminating() && !placement.annotation(DISABLED).is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

impl Role for Placements {
    const NAME: &str = "placements";
    const WATCHES: &[Resource] = &[
        Resource::ManagedCluster,
        Resource::ManagedClusterSet,
        Resource::ManagedClusterSetBinding,
        Resource::AddOnPlacementScore,
        Resource::Placement,
        Resource::PlacementDecision,
    ];
    const TARGETS: Resource = Resource::ManagedCluster;
    const WORKLOADS: Resource = Resource::Placement;
    const IS_GUARDED: bool = true;

    fn new(_: &str) -> Self {
        Self::default()
    }

    fn observe(&mut self, cache: &Cache, (key, before): &Change, affected: &mut BTreeSet<Key>) {
        match key.resource {
            Resource::PlacementDecision => {
                let owner = |page: Option<&Object>| {
                    Some(Resource::Placement.key(&key.namespace, page?.label(PLACEMENT_LABEL)?))
                };
                if let Some(old) = owner(before.as_ref()) {
                    if self.pages.get_mut(&old).is_some_and(|pages| pages.remove(key) && pages.is_empty()) {
                        self.pages.remove(&old);
                    }
                    affected.insert(old);
                }
                if let Some(new) = owner(cache.get(key)) {
                    self.pages.entry(new.clone()).or_default().insert(key.clone());
                    affected.insert(new);
                }
            }
            Resource::ManagedClusterSet if before.is_none() || cache.get(key).is_none() => {
                let bindings = cache.all(Resource::ManagedClusterSetBinding).map(|(binding, _)| binding);
                affected.extend(bindings.filter(|binding| binding.name == key.name).cloned());
            }
            Resource::Placement if before.is_none() => _ = affected.insert(statements::binding_to_nothing()),
            _ => {}
        }
    }

    fn statement(&self, cache: &Cache, key: &Key) -> Option<Statement> {
        match key.resource {
            Resource::Placement => statements::of_placement(key, cache.get(key), &self.pages(cache, key)),
            _ => statements::of_inventory(cache, key),
        }
    }

    fn next_step(&mut self, cache: &Cache, key: &Key, answer: Answer<'_>, now: &str) -> Option<Step> {
        let placement = cache.get(key).filter(|placement| is_ours(placement))?;
        let fault = answer.refusal.or_else(|| answer.decision.and_then(status::fault));
        if key.name.len() > MAX_LABEL_VALUE_BYTES {
            let fault = "metadata.name: must be at most 63 characters, since its PlacementDecisions have it as a label";
            return status::next_write(key, placement, None, Some(fault), now).map(Step::from);
        }
        if fault.is_some() && !self.clusters(cache, key).is_empty() {
            // The last good decision stands.
            return status::next_write(key, placement, None, fault, now).map(Step::from);
        }
        let nothing = pb::Decision::default().with_reason("NoManagedClusterMatched");
        let decision = answer.decision.or(answer.is_left_out.then_some(&nothing))?;
        let wanted = Page::all_of(key, placement, decision);
        let write = pages::next_write(cache, (key, placement), &wanted, &self.pages(cache, key));
        write.or_else(|| status::next_write(key, placement, Some((decision, &wanted)), fault, now)).map(Step::from)
    }

    fn incumbents_choice(&self, cache: &Cache, key: &Key) -> Option<Vec<String>> {
        cache.get(key).filter(|placement| is_ours(placement)).map(|_| self.clusters(cache, key))
    }
}
