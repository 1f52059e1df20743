//! What several kinds have: labels, selectors, taints and tolerations.

use std::{collections::BTreeMap, fmt::Debug};

pub use proptest::bool::weighted as chance;
use proptest::{collection::vec, option, prelude::*, sample};

use crate::fleet::tests::properties::steps::{
    Body, CORDON, Effect, Labels, Name, Object, Requirement, SECOND, Selector, Status, Taint, Target, TargetKind,
    Toleration,
};

/// A failing case shrinks towards the first.
pub fn one_of<T: Clone + Debug + 'static>(values: &[T]) -> sample::Select<T> {
    sample::select(values.to_vec())
}

pub fn mostly<S: Strategy>(strategy: S) -> option::OptionStrategy<S> {
    option::weighted(0.85, strategy)
}

pub fn sometimes<S: Strategy>(strategy: S) -> option::OptionStrategy<S> {
    option::weighted(0.3, strategy)
}

pub fn rarely<S: Strategy>(strategy: S) -> option::OptionStrategy<S> {
    option::weighted(0.1, strategy)
}

/// Usually empty, and otherwise up to `most` long.
pub fn a_few<S: Strategy>(strategy: S, most: usize) -> impl Strategy<Value = Vec<S::Value>> {
    sometimes(vec(strategy, 1..=most)).prop_map(Option::unwrap_or_default)
}

/// A map of the entries that have a value.
pub fn present<T, const N: usize>(entries: [(Name, Option<T>); N]) -> BTreeMap<Name, T> {
    entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// The first item with each key.
pub fn distinct<T, K: PartialEq>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut kept: Vec<T> = Vec::new();
    for item in items {
        if kept.iter().all(|earlier| key(earlier) != key(&item)) {
            kept.push(item);
        }
    }
    kept
}

/// Byte order is not numeric order here.
pub fn target_names(kind: TargetKind) -> [Name; 6] {
    match kind {
        TargetKind::Cluster => ["c1", "c10", "c2", "c3", "c4", "c5"],
        TargetKind::Node => ["n1", "n10", "n2", "n3", "n4", "n5"],
    }
}

pub fn namespace() -> impl Strategy<Value = Name> {
    one_of(&["default", "team"])
}

prop_compose! {
    pub fn labels()(zone in mostly(one_of(&["a", "b", "c"])), tier in mostly(one_of(&["1", "2"]))) -> Labels {
        present([("zone", zone), ("tier", tier)])
    }
}

pub fn requirement() -> impl Strategy<Value = Requirement> {
    one_of(&[
        Requirement::In("tier", vec!["1"]),
        Requirement::In("zone", vec!["a", "b"]),
        Requirement::NotIn("zone", vec!["a"]),
        Requirement::NotIn("zone", vec!["c"]),
        Requirement::NotIn("tier", vec!["2"]),
        Requirement::Exists("zone"),
        Requirement::DoesNotExist("tier"),
    ])
}

pub fn selector() -> impl Strategy<Value = Selector> {
    vec(requirement(), 0..3)
}

pub fn effect() -> impl Strategy<Value = Effect> {
    one_of(&[Effect::Evicts, Effect::Evicts, Effect::Bars, Effect::Discourages])
}

pub fn taint_key(kind: TargetKind) -> impl Strategy<Value = Name> {
    one_of(&["drain", "drain", "drain", "spot", kind.unreachable()])
}

prop_compose! {
    /// It ends after the latest start of any taint, since it may keep the start of one that it restates.
    pub fn taint(kind: TargetKind)(
        key in taint_key(kind),
        value in one_of(&["", "", "soon"]),
        effect in effect(),
        starts_in in sometimes((-2..=2_i64).prop_map(|seconds| seconds * SECOND)),
        ends_in in sometimes((2..6_i64).prop_map(|seconds| seconds * SECOND + 1)),
    ) -> Taint {
        Taint { key, value, effect, starts_in, ends_in }
    }
}

pub fn taints(kind: TargetKind) -> impl Strategy<Value = Vec<Taint>> {
    let taints = option::weighted(0.2, vec(taint(kind), 1..3)).prop_map(Option::unwrap_or_default);
    taints.prop_map(|taints| distinct(taints, |taint| (taint.key, taint.effect)))
}

prop_compose! {
    pub fn toleration(kind: TargetKind)(
        key in mostly(one_of(&["drain", "drain", "drain", "spot", kind.unreachable(), kind.unreachable(), CORDON])),
        value in sometimes(one_of(&["", "soon"])),
        effect in sometimes(effect()),
        seconds in option::weighted(0.7, -1..5_i64),
    ) -> Toleration {
        // Only `Exists` goes without a key, and a pod's seconds are only for `NoExecute`.
        let effect = if kind == TargetKind::Node && seconds.is_some() { Some(Effect::Evicts) } else { effect };
        Toleration { key, value: key.and(value), effect, seconds }
    }
}

pub fn tolerations(kind: TargetKind) -> impl Strategy<Value = Vec<Toleration>> {
    vec(toleration(kind), 0..3)
}

pub fn target(
    kind: TargetKind,
    labels: impl Strategy<Value = Labels>,
    status: impl Strategy<Value = Status>,
) -> impl Strategy<Value = Object> {
    let parts = (one_of(&target_names(kind)), labels, chance(0.08), taints(kind), option::weighted(0.92, status));
    parts.prop_map(move |(name, labels, closed, taints, status)| Object {
        key: ("", name),
        body: Body::Target(kind, Target { labels, closed, taints, status }),
    })
}

/// The old target with one field of the new.
pub fn edit(old: Target, new: Target, field: usize) -> Target {
    match field % 4 {
        0 => Target { labels: new.labels, ..old },
        1 => Target { closed: !old.closed, ..old },
        2 => Target { taints: new.taints, ..old },
        _ => Target { status: new.status, ..old },
    }
}
