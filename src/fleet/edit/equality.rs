//! Sameness by value. What a caller only spells another way, or states with its defaults filled in, stays as it is
//! stored. The write then emits nothing, and no placement is decided afresh for it.

use std::collections::BTreeMap;

use prost_types::{Value, value::Kind::StringValue};

use crate::{
    model::Settings,
    proto::{
        self as pb,
        cluster_queue::{FairSharing, QueueingStrategy, ResourceGroup, StopPolicy, flavor_fungibility, preemption},
        managed_cluster_set::cluster_selector::SelectorType,
        object::Kind as Stated,
        prioritizer_policy::Mode,
        score_coordinate::Type,
        spread_constraint::WhenUnsatisfiable,
        toleration::Operator,
    },
    quantity::{NANOS_PER_UNIT, Quantity},
};

type Quantities = BTreeMap<String, String>;

/// Pods are compared in `pod::compare`.
pub fn keep_stored_spelling(stated: &mut pb::Object, stored: &pb::Object) {
    match (&mut stated.kind, &stored.kind) {
        (Some(Stated::Node(stated)), Some(Stated::Node(stored))) => {
            if let (Some(stated), Some(stored)) = (&mut stated.status, &stored.status) {
                keep_quantities(&mut stated.capacity, &stored.capacity);
                keep_quantities(&mut stated.allocatable, &stored.allocatable);
            }
        }
        (Some(Stated::Namespace(stated)), Some(Stated::Namespace(stored))) => {
            keep(&mut stated.metadata, &stored.metadata, |it| drop(it.labels.remove(Settings::NAMESPACE_LABEL)))
        }
        (Some(Stated::ManagedCluster(stated)), Some(Stated::ManagedCluster(stored))) => {
            if let (Some(stated), Some(stored)) = (&mut stated.status, &stored.status) {
                keep_quantities(&mut stated.capacity, &stored.capacity);
                keep_quantities(&mut stated.allocatable, &stored.allocatable);
            }
        }
        (Some(Stated::RuntimeClass(stated)), Some(Stated::RuntimeClass(stored))) => {
            if let (Some(stated), Some(stored)) = (&mut stated.overhead, &stored.overhead) {
                keep_quantities(&mut stated.pod_fixed, &stored.pod_fixed);
            }
        }
        (Some(Stated::Placement(stated)), Some(Stated::Placement(stored))) => {
            keep(&mut stated.spec, &stored.spec, normalize_placement)
        }
        (Some(Stated::ClusterQueue(stated)), Some(Stated::ClusterQueue(stored))) => {
            keep(&mut stated.spec, &stored.spec, normalize_cluster_queue)
        }
        (Some(Stated::Cohort(stated)), Some(Stated::Cohort(stored))) => keep(&mut stated.spec, &stored.spec, |spec| {
            normalize_sharing(&mut spec.resource_groups, &mut spec.fair_sharing)
        }),
        (Some(Stated::PriorityClass(stated)), Some(Stated::PriorityClass(stored))) => {
            let never = |class: &pb::PriorityClass| class.preemption_policy() == pb::pod::PreemptionPolicy::Never;
            if never(stated) == never(stored) {
                stated.preemption_policy = stored.preemption_policy;
            }
        }
        (Some(Stated::LimitRange(stated)), Some(Stated::LimitRange(stored))) => {
            keep(&mut stated.spec, &stored.spec, normalize_limit_range)
        }
        (Some(Stated::LocalQueue(stated)), Some(Stated::LocalQueue(stored))) => {
            keep(&mut stated.spec, &stored.spec, |spec| default_to(&mut spec.stop_policy, StopPolicy::None))
        }
        (Some(Stated::ResourceFlavor(stated)), Some(Stated::ResourceFlavor(stored))) => {
            keep(&mut stated.spec, &stored.spec, |spec| normalize_tolerations(&mut spec.tolerations))
        }
        (Some(Stated::ManagedClusterSet(stated)), Some(Stated::ManagedClusterSet(stored))) => {
            keep(&mut stated.spec, &stored.spec, |spec| {
                let selector = spec.cluster_selector.get_or_insert_default();
                default_to(&mut selector.selector_type, SelectorType::ExclusiveClusterSetLabel);
            })
        }
        _ => {}
    }
}

fn keep<S: Clone + Default + PartialEq>(stated: &mut Option<S>, stored: &Option<S>, normalize: fn(&mut S)) {
    let normalized = |spec: &Option<S>| {
        let mut spec = spec.clone().unwrap_or_default();
        normalize(&mut spec);
        spec
    };
    if stated != stored && normalized(stated) == normalized(stored) {
        stated.clone_from(stored);
    }
}

fn keep_quantities(stated: &mut Quantities, stored: &Quantities) {
    for (name, text) in stated {
        if let Some(earlier) = stored.get(name).filter(|earlier| *earlier != text && millis(earlier) == millis(text)) {
            text.clone_from(earlier);
        }
    }
}

/// The API server rounds quantities up to thousandths.
fn millis(text: &str) -> Option<i128> {
    text.parse().ok().map(Quantity::millis)
}

fn normalize_quantity(text: &mut String) {
    if let Some(millis) = millis(text) {
        *text = format!("{millis}m");
    }
}

pub fn normalize_quantities(quantities: &mut Quantities) {
    quantities.values_mut().for_each(normalize_quantity);
}

pub fn normalize_tolerations(tolerations: &mut [pb::Toleration]) {
    for toleration in tolerations {
        default_to(&mut toleration.operator, Operator::Equal);
    }
}

/// Gives an enum field a value if it is unspecified.
fn default_to(field: &mut i32, value: impl Into<i32>) {
    if *field == 0 {
        *field = value.into();
    }
}

/// The defaults are those of OCM's schema.
fn normalize_placement(spec: &mut pb::placement::Spec) {
    normalize_tolerations(&mut spec.tolerations);
    spec.failover.get_or_insert_default();
    for predicate in &mut spec.predicates {
        normalize_cluster_selector(predicate.required_cluster_selector.get_or_insert_default());
    }
    let policy = spec.prioritizer_policy.get_or_insert_default();
    default_to(&mut policy.mode, Mode::Additive);
    for configuration in &mut policy.configurations {
        configuration.weight.get_or_insert(1);
        default_to(&mut configuration.score_coordinate.get_or_insert_default().r#type, Type::BuiltIn);
    }
    for constraint in &mut spec.spread_policy.get_or_insert_default().spread_constraints {
        constraint.max_skew.get_or_insert(1);
        default_to(&mut constraint.when_unsatisfiable, WhenUnsatisfiable::ScheduleAnyway);
    }
    let strategy = spec.decision_strategy.get_or_insert_default().group_strategy.get_or_insert_default();
    strategy.clusters_per_decision_group.get_or_insert_with(|| Value { kind: Some(StringValue("100%".into())) });
    for group in &mut strategy.decision_groups {
        normalize_cluster_selector(group.group_cluster_selector.get_or_insert_default());
    }
}

fn normalize_cluster_selector(selector: &mut pb::ClusterSelector) {
    selector.label_selector.get_or_insert_default();
    selector.claim_selector.get_or_insert_default();
    selector.cel_selector.get_or_insert_default();
}

fn normalize_cluster_queue(spec: &mut pb::cluster_queue::Spec) {
    default_to(&mut spec.queueing_strategy, QueueingStrategy::BestEffortFifo);
    default_to(&mut spec.stop_policy, StopPolicy::None);
    let fungibility = spec.flavor_fungibility.get_or_insert_default();
    default_to(&mut fungibility.when_can_borrow, flavor_fungibility::Policy::MayStopSearch);
    default_to(&mut fungibility.when_can_preempt, flavor_fungibility::Policy::TryNextFlavor);
    let policies = spec.preemption.get_or_insert_default();
    let borrowing = &mut policies.borrow_within_cohort.get_or_insert_default().policy;
    for policy in [&mut policies.within_cluster_queue, &mut policies.reclaim_within_cohort, borrowing] {
        default_to(policy, preemption::Policy::Never);
    }
    normalize_sharing(&mut spec.resource_groups, &mut spec.fair_sharing);
}

fn normalize_sharing(groups: &mut [ResourceGroup], fair_sharing: &mut Option<FairSharing>) {
    for quota in groups.iter_mut().flat_map(|group| &mut group.flavors).flat_map(|flavor| &mut flavor.resources) {
        [&mut quota.nominal_quota, &mut quota.borrowing_limit, &mut quota.lending_limit]
            .into_iter()
            .for_each(normalize_quantity);
    }
    // A weight is not rounded to thousandths.
    let weight = &mut fair_sharing.get_or_insert_default().weight;
    *weight = weight.parse().map_or(NANOS_PER_UNIT, Quantity::nanos).to_string();
}

fn normalize_limit_range(spec: &mut pb::limit_range::Spec) {
    for item in &mut spec.limits {
        item.fill_defaults();
        let pb::limit_range::Item { r#type: _, max, min, default, default_request, max_limit_request_ratio } = item;
        [max, min, default, default_request, max_limit_request_ratio].into_iter().for_each(normalize_quantities);
    }
}
