//! The PlacementDecisions of a placement, and the order in which to write them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Map, Value, json};

use super::SPEC;
use crate::{
    bridge::{
        cache::{Cache, Object},
        events::{Event, reference},
        json::{Json, retain},
        resource::{Key, Resource},
        write::{Verb, Write},
    },
    model::PLACEMENT_LABEL,
    proto::{self as pb, decision::Phase},
};

const GROUP_INDEX: &str = "cluster.open-cluster-management.io/decision-group-index";
const GROUP_NAME: &str = "cluster.open-cluster-management.io/decision-group-name";
/// The shares and phases of a page's clusters, as JSON.
pub const TARGETS: &str = "berth/targets";
const CLUSTERS_PER_PAGE: usize = 100;

/// A page as it should be.
pub struct Page<'a> {
    pub key: Key,
    pub group: &'a pb::decision::Group,
    /// In name order.
    pub clusters: &'a [String],
    terms: Option<String>,
}

impl<'a> Page<'a> {
    /// There is always one, and one for each group.
    pub fn all_of(key: &Key, placement: &Value, decision: &'a pb::Decision) -> Vec<Self> {
        static NO_GROUP: pb::decision::Group = pb::decision::Group { name: String::new(), index: 0, targets: vec![] };
        let groups = decision.groups.iter().filter(|group| !group.targets.is_empty());
        let mut cuts: Vec<_> =
            groups.flat_map(|it| it.targets.chunks(CLUSTERS_PER_PAGE).map(move |cut| (it, cut))).collect();
        cuts.extend(cuts.is_empty().then_some((&NO_GROUP, &[][..])));
        let page = |((group, clusters), number): ((_, &'a [String]), usize)| Self {
            key: Resource::PlacementDecision.key(&key.namespace, &format!("{}-decision-{number}", key.name)),
            group,
            clusters,
            terms: placement.annotation(SPEC).map(|_| terms(decision, clusters)),
        };
        cuts.into_iter().zip(1..).map(page).collect()
    }

    /// What it owns of the metadata, laid over the rest.
    fn metadata(&self, (key, placement): (&Key, &Object), stored: &Value) -> Value {
        let mut metadata = stored.clone();
        metadata["labels"] = json!({PLACEMENT_LABEL: key.name.as_str(), GROUP_INDEX: self.group.index.to_string(), GROUP_NAME: self.group.name});
        metadata["ownerReferences"] = json!([{
            "apiVersion": key.resource.api_version(),
            "kind": key.resource.kind(),
            "name": key.name.as_str(),
            "uid": placement.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        }]);
        match &self.terms {
            Some(terms) => metadata["annotations"][TARGETS] = terms.as_str().into(),
            None => retain(metadata.get_mut("annotations"), |key| key != TARGETS),
        }
        metadata
    }
}

fn terms(decision: &pb::Decision, clusters: &[String]) -> String {
    let entry = |name: &String| {
        let target = &decision.targets[decision.targets.binary_search_by(|it| it.name.cmp(name)).ok()?];
        let replicas = (target.replicas > 0).then(|| ("replicas".into(), target.replicas.into()));
        let phase =
            (target.phase() != Phase::Unspecified).then(|| ("phase".into(), target.phase().as_str_name().into()));
        Some((name.clone(), Map::from_iter(replicas.into_iter().chain(phase))))
    };
    clusters.iter().filter_map(entry).collect::<Value>().to_string()
}

pub fn listed(page: &Value) -> impl Iterator<Item = &str> {
    page["status"]["decisions"].items().iter().map(|entry| entry["clusterName"].text())
}

/// The next write that brings the pages nearer to what is `wanted`. `labelled` are those that have the placement's label.
///
/// Consumers take the union of the pages, and uninstall from any cluster that is not in it. So a cluster that stays chosen
/// must be on some page after every write, though no order of final writes does that when two pages swap clusters.
/// Instead:
///
/// 1. Each page gains its clusters. It keeps those that are moving to another page and are not yet there.
/// 2. Each page is trimmed, now that every cluster is on its own.
/// 3. The other pages are deleted.
///
/// Each step follows from the pages alone, so it does not matter who began or whether the decision has changed since.
pub fn next_write(
    cache: &Cache,
    owner @ (key, placement): (&Key, &Object),
    wanted: &[Page<'_>],
    labelled: &[(&Key, &Object)],
) -> Option<Write> {
    let with_event = |write: Write, words: [&'static str; 2], verb: &str| {
        let note =
            format!("Decision {} is {verb} with placement {} in namespace {}", write.key.name, key.name, key.namespace);
        let related = reference(&write.key, write.object.uid());
        write.with_event(Event { related, ..Event::normal(key, placement.uid(), words, note) })
    };
    let list = |page: &Page<'_>, stored: &Object, clusters: BTreeSet<&str>| {
        let entries = clusters.iter().map(|name| json!({"clusterName": name, "reason": ""})).collect::<Value>();
        let write = Write::new(&page.key, stored, Verb::ReplaceStatus(json!({"decisions": entries})));
        if listed(stored).eq(clusters) {
            write
        } else {
            with_event(write, ["DecisionUpdate", "DecisionUpdated"], "updated")
        }
    };
    let own =
        |page: &Page<'_>| -> BTreeSet<&str> { cache.get(&page.key).into_iter().flat_map(|it| listed(it)).collect() };
    let has: BTreeMap<_, _> = wanted.iter().map(|page| (&page.key, own(page))).collect();
    let absent = |page: &'_ Page<'_>| {
        Vec::from_iter(page.clusters.iter().filter(|it| !has[&page.key].contains(it.as_str())).cloned())
    };
    let on_their_way: BTreeSet<String> = wanted.iter().flat_map(absent).collect();

    for page in wanted {
        let Some(stored) = cache.get(&page.key) else {
            let metadata = page.metadata(owner, &json!({"name": page.key.name.as_str()}));
            let new = json!({"apiVersion": page.key.resource.api_version(), "kind": page.key.resource.kind(), "metadata": metadata});
            return Some(with_event(
                Write::new(&page.key, &Arc::new(new), Verb::Create),
                ["DecisionCreate", "DecisionCreated"],
                "created",
            ));
        };
        let metadata = page.metadata(owner, &stored["metadata"]);
        if metadata != stored["metadata"] {
            return Some(Write::new(&page.key, stored, Verb::ReplaceMetadata(metadata)));
        }
        if page.clusters.iter().any(|name| on_their_way.contains(name)) {
            let kept = listed(stored).filter(|name| on_their_way.contains(*name));
            return Some(list(page, stored, page.clusters.iter().map(String::as_str).chain(kept).collect()));
        }
    }
    for (page, stored) in wanted.iter().filter_map(|page| Some((page, cache.get(&page.key)?))) {
        let is_plain =
            stored["status"]["decisions"].as_array().is_some_and(|all| all.iter().all(|it| it["reason"] == ""));
        if !is_plain || listed(stored).ne(page.clusters) {
            return Some(list(page, stored, page.clusters.iter().map(String::as_str).collect()));
        }
    }
    let (stale, page) = labelled.iter().find(|(key, page)| !has.contains_key(key) && !page.is_terminating())?;
    Some(with_event(Write::new(stale, page, Verb::Delete), ["DecisionDelete", "DecisionDeleted"], "deleted"))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

    use super::*;

    /// Up to 250 of 300 clusters, in up to three groups.
    fn some_decision(random: &mut StdRng) -> pb::Decision {
        let mut names: Vec<String> = (0..300).map(|number| format!("c{number:03}")).collect();
        names.shuffle(random);
        names.truncate(random.random_range(0..250));
        let group = |(names, index): (&[String], i32)| {
            pb::decision::Group::default().with_index(index).with_targets(BTreeSet::from_iter(names))
        };
        pb::Decision::default().with_groups(names.chunks(random.random_range(84..250)).zip(0..).map(group))
    }

    #[test]
    fn a_cluster_that_stays_chosen_is_on_some_page_after_every_write() {
        let key = Resource::Placement.key("shop", "web");
        let placement = Arc::new(json!({"metadata": {"uid": "1"}}));
        let mut random = StdRng::seed_from_u64(1346);
        let mut pages = BTreeMap::<Key, Value>::new();
        let union =
            |pages: &BTreeMap<Key, Value>| BTreeSet::from_iter(pages.values().flat_map(listed).map(str::to_owned));
        for round in 0..60 {
            let decision = some_decision(&mut random);
            let wanted = Page::all_of(&key, &placement, &decision);
            let chosen: BTreeSet<String> = wanted.iter().flat_map(|page| page.clusters.to_vec()).collect();
            let staying = &union(&pages) & &chosen;
            // Every third decision is overtaken by the next before it is all written.
            let is_overtaken = round % 3 == 2;
            for _ in 0..if is_overtaken { 2 } else { 4 * wanted.len() + pages.len() } {
                let cache = Cache::of(pages.values().map(|page| (Resource::PlacementDecision, page.clone())));
                let labelled: Vec<_> = cache.all(Resource::PlacementDecision).collect();
                let Some(Write { key, object, verb, .. }) = next_write(&cache, (&key, &placement), &wanted, &labelled)
                else {
                    break;
                };
                let mut page = Value::clone(&object);
                match verb {
                    Verb::Create => page["metadata"]["namespace"] = "shop".into(),
                    Verb::ReplaceMetadata(metadata) => page["metadata"] = metadata,
                    Verb::ReplaceStatus(status) => page["status"] = status,
                    _ => page = Value::Null,
                }
                pages.insert(key, page);
                pages.retain(|_, page| !page.is_null());
                assert!(staying.is_subset(&union(&pages)), "round {round}");
            }
            let written: Vec<_> =
                pages.iter().map(|(key, page)| (key, Vec::from_iter(listed(page).map(str::to_owned)))).collect();
            assert!(
                is_overtaken || written == Vec::from_iter(wanted.iter().map(|it| (&it.key, it.clusters.to_vec()))),
                "round {round}"
            );
        }
    }
}
