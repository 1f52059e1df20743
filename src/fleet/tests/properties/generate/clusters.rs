//! Clusters, their sets and scores, and placements.

use proptest::{collection::vec, option, prelude::*, sample::subsequence};

use super::parts::{
    a_few, chance, labels, mostly, namespace, one_of, present, rarely, requirement, selector, sometimes, target,
    target_names, tolerations,
};
use crate::fleet::tests::properties::steps::{
    Body, CPU, Cel, GroupSize, Key, Labels, MEMORY, Name, Object, Placement, PlacementSpec, Predicate, Prioritizer,
    SECOND, SET_LABEL, Scores, Spread, Stability, Status, TargetKind,
};

const KIND: TargetKind = TargetKind::Cluster;
const NAMES: [Name; 3] = ["api", "cache", "web"];
const DEFAULT_PRIORITIZERS: [Prioritizer; 3] =
    [Prioritizer::Steady, Prioritizer::Balance, Prioritizer::TaintToleration];
/// The prioritizers that read what a cluster reports.
const REPORTED: [Prioritizer; 5] = [
    Prioritizer::Allocatable(CPU),
    Prioritizer::Allocatable(MEMORY),
    Prioritizer::AddOn("usage", "spare"),
    Prioritizer::AddOn("usage", "speed"),
    Prioritizer::AddOn("cost", "spare"),
];
/// The last two are built in.
const SETS: [Name; 4] = ["east", "west", "global", "default"];

prop_compose! {
    pub fn fleet()(clusters in vec(cluster(), 0..16), scores in vec(scores(), 0..6), bound in chance(0.7)) -> Vec<Object> {
        let binding = bound.then_some(Object { key: ("team", "global"), body: Body::Binding });
        clusters.into_iter().chain(scores).chain(binding).collect()
    }
}

pub fn object() -> BoxedStrategy<Object> {
    let set = (one_of(&SETS), option::of(selector()))
        .prop_map(|(name, selector)| Object { key: ("", name), body: Body::ClusterSet(selector) });
    let binding =
        (one_of(&["team", "team", "default"]), one_of(&SETS)).prop_map(|key| Object { key, body: Body::Binding });
    prop_oneof![6 => cluster(), 6 => placement(), 2 => scores(), 1 => set, 1 => binding].boxed()
}

pub fn cluster() -> impl Strategy<Value = Object> {
    let labels = (labels(), option::of(one_of(&["east", "west", "default"]))).prop_map(|(mut labels, set)| {
        labels.extend(present([(SET_LABEL, set)]));
        labels
    });
    target(KIND, labels, status())
}

prop_compose! {
    fn status()(
        cpu in mostly(one_of(&[1000, 2500, 4000])),
        memory in mostly(one_of(&[1024, 2048, 3072, 8192])),
        has_capacity in chance(0.9),
        claims in labels(),
    ) -> Status {
        Status { allocatable: present([(CPU, cpu), (MEMORY, memory)]), has_capacity, claims }
    }
}

prop_compose! {
    pub fn scores()(
        cluster in one_of(&target_names(KIND)),
        name in one_of(&["usage", "usage", "cost"]),
        spare in mostly(-100..=100),
        speed in sometimes(-100..=100),
        ends_in in option::of((-1..5_i64).prop_map(|seconds| seconds * SECOND + 1)),
    ) -> Object {
        let values = present([("spare", spare), ("speed", speed)]);
        Object { key: (cluster, name), body: Body::Scores(Scores { values, ends_in }) }
    }
}

prop_compose! {
    pub fn placement()(
        key in placement_key(),
        labels in labels(),
        spec in prop_oneof![4 => spec(), 1 => common_spec()],
        adopted in rarely(subsequence(target_names(KIND).to_vec(), 1..4)).prop_map(Option::unwrap_or_default),
    ) -> Object {
        Object { key, body: Body::Placement(Placement { labels, spec, adopted }) }
    }
}

prop_compose! {
    /// What the clusters report decides its choice.
    pub fn ranking_placement()(
        key in placement_key(),
        spec in common_spec(),
        count in 1..4_usize,
        exact in chance(0.6),
        weights in vec((one_of(&REPORTED), one_of(&[1, 5, -2])), 1..3),
        spreads in rarely(spread()).prop_map(Vec::from_iter),
    ) -> Object {
        let spec = PlacementSpec { count: Some(count), exact, weights, spreads, ..spec };
        Object { key, body: Body::Placement(Placement { labels: Labels::new(), spec, adopted: vec![] }) }
    }
}

pub fn stability() -> impl Strategy<Value = Stability> {
    one_of(&[Stability::Sticky, Stability::Sticky, Stability::Upstream])
}

prop_compose! {
    /// One that has a say in how it moves. It has no decision groups, as the reference does not know the group of a cluster
    /// that is held after it ceased to be a candidate.
    pub fn careful_placement()(
        key in placement_key(),
        spec in prop_oneof![spec(), common_spec()],
        stability in option::of(stability()),
        failback_seconds in option::of(1..4_i64),
        handover_seconds in sometimes(1..4_i64),
        needs_approval in chance(0.3),
    ) -> Object {
        let spec = PlacementSpec { stability, failback_seconds, handover_seconds, needs_approval, groups: vec![], ..spec };
        Object { key, body: Body::Placement(Placement { labels: Labels::new(), spec, adopted: vec![] }) }
    }
}

pub fn placement_key() -> impl Strategy<Value = Key> {
    (namespace(), one_of(&NAMES))
}

/// The engine groups placements whose specs are equal, which random ones never are.
fn common_spec() -> impl Strategy<Value = PlacementSpec> {
    one_of(&[Some(2), None]).prop_map(|count| PlacementSpec { count, ..PlacementSpec::default() })
}

prop_compose! {
    fn spec()(
        cluster_sets in option::weighted(0.2, subsequence(SETS.to_vec(), 1..4)).prop_map(Option::unwrap_or_default),
        count in option::weighted(0.75, one_of(&[1, 1, 2, 2, 3, 4, 0])),
        predicates in a_few(predicate(), 2),
        exact in chance(0.25),
        weights in vec((prop_oneof![3 => one_of(&DEFAULT_PRIORITIZERS), 5 => one_of(&REPORTED)], one_of(&[1, 2, 10, 0, -1, -3])), 0..3),
        spreads in a_few(spread(), 3),
        tolerations in tolerations(KIND),
        groups in a_few((one_of(&["canary", "early"]), predicate().prop_map(|it| Predicate { cel: None, ..it })), 2),
        group_size in sometimes(one_of(&[GroupSize::Clusters(1), GroupSize::Clusters(2), GroupSize::Percent(50)])),
        hold_when_no_replacement in chance(0.35),
        preferences in a_few((one_of(&[1, 30, 100]), selector()), 2),
        stability in sometimes(stability()),
    ) -> PlacementSpec {
        PlacementSpec {
            cluster_sets,
            count,
            predicates,
            exact,
            weights,
            spreads,
            tolerations,
            groups,
            group_size,
            hold_when_no_replacement,
            preferences,
            stability,
            ..PlacementSpec::default()
        }
    }
}

prop_compose! {
    fn predicate()(labels in vec(requirement(), 0..2), claims in a_few(requirement(), 2), cel in option::of(cel())) -> Predicate {
        Predicate { labels, claims, cel }
    }
}

fn cel() -> impl Strategy<Value = Cel> {
    one_of(&[
        Cel::LabelIsNot("zone", "b"),
        Cel::HasClaim("tier"),
        Cel::HasNoTaint("drain"),
        Cel::HasPositiveScore("usage", "spare"),
    ])
}

prop_compose! {
    fn spread()(key in one_of(&["zone", "tier"]), by_claim in chance(0.3), max_skew in one_of(&[1, 1, 2]), do_not_schedule in chance(0.5)) -> Spread {
        Spread { key, by_claim, max_skew, do_not_schedule }
    }
}

/// The old placement with one field of the new.
pub fn edit(mut old: Placement, new: Placement, field: usize) -> Placement {
    match field % 6 {
        0 => old.labels = new.labels,
        1 => old.spec.count = new.spec.count,
        2 => old.spec.tolerations = new.spec.tolerations,
        3 => old.spec.weights = new.spec.weights,
        4 => old.spec.group_size = new.spec.group_size,
        _ => old.spec.hold_when_no_replacement ^= true,
    }
    old
}
