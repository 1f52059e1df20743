//! Random cases. Every name and value comes from a short list, so that objects often bear on each other.

mod clusters;
mod nodes;
mod parts;
mod queues;

use std::{collections::BTreeMap, fmt, ops::Range};

use proptest::{collection::vec, option, prelude::*, sample::subsequence};

use self::parts::{chance, effect, mostly, one_of, rarely, selector, sometimes, taint, taint_key, target_names};
use super::steps::{Body, Kind, Object, Selection, Settings, Step, TargetKind};

const STEPS: Range<usize> = 0..70;

#[derive(Clone)]
pub struct Case(pub Vec<Step>);

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, step)| write!(f, "\n{index}: {step:?}"))
    }
}

pub fn on_clusters() -> BoxedStrategy<Case> {
    let mixed = case(clusters::fleet().boxed(), cluster_step(), &[TargetKind::Cluster]);
    prop_oneof![3 => mixed, 1 => on_reporting_clusters()].boxed()
}

/// Most writes report new figures, and the placements rank by them.
fn on_reporting_clusters() -> BoxedStrategy<Case> {
    let fleet = (clusters::fleet(), vec(clusters::ranking_placement(), 3..7));
    let fleet = fleet.prop_map(|(clusters, placements)| [clusters, placements].concat());
    let report = vec(prop_oneof![clusters::cluster(), clusters::scores()], 1..3).prop_map(Step::Report);
    case(fleet.boxed(), prop_oneof![1 => cluster_step(), 3 => report].boxed(), &[TargetKind::Cluster])
}

/// The placements fail back, need approval or hand over, and callers approve and report ready.
pub fn on_careful_placements() -> BoxedStrategy<Case> {
    let fleet = (clusters::fleet(), vec(clusters::careful_placement(), 2..7));
    let fleet = fleet.prop_map(|(clusters, placements)| [clusters, placements].concat());
    let reported = prop_oneof![clusters::cluster(), clusters::scores()].boxed();
    let object = prop_oneof![3 => reported.clone(), 1 => clusters::careful_placement()].boxed();
    let cluster = one_of(&target_names(TargetKind::Cluster));
    let step = prop_oneof![
        6 => step(TargetKind::Cluster, object, clusters::careful_placement().boxed(), reported),
        1 => clusters::placement_key().prop_map(Step::Approve),
        2 => (clusters::placement_key(), cluster).prop_map(|(key, cluster)| Step::ReportReady(key, cluster)),
    ];
    case(fleet.boxed(), step.boxed(), &[TargetKind::Cluster])
}

pub fn on_nodes() -> BoxedStrategy<Case> {
    case(nodes_and_queues(), node_step(), &[TargetKind::Node])
}

/// Most writes bring or end several pods, so that many wait for the same room and a batch seldom has time for all.
pub fn on_crowded_nodes() -> BoxedStrategy<Case> {
    let step = prop_oneof![
        3 => node_step(),
        2 => vec(nodes::common_pod(), 1..7).prop_map(Step::Apply),
        1 => vec(nodes::common_pod().prop_map(|pod| pod.id()), 1..4).prop_map(Step::Delete),
    ];
    case(nodes_and_queues(), step.boxed(), &[TargetKind::Node])
}

pub fn on_both() -> BoxedStrategy<Case> {
    let fleet = (clusters::fleet(), nodes_and_queues()).prop_map(|(clusters, nodes)| [clusters, nodes].concat());
    case(fleet.boxed(), prop_oneof![cluster_step(), node_step()].boxed(), &[TargetKind::Cluster, TargetKind::Node])
}

/// A fleet to start from, and then steps.
fn case(fleet: BoxedStrategy<Vec<Object>>, step: BoxedStrategy<Step>, kinds: &[TargetKind]) -> BoxedStrategy<Case> {
    let targets: Vec<_> = kinds.iter().flat_map(|kind| target_names(*kind).map(|name| (*kind, name))).collect();
    let everyone = Step::Heartbeats(targets.clone());
    let step = prop_oneof![
        60 => step,
        12 => (1..4_i64).prop_map(Step::Wait),
        8 => subsequence(targets.clone(), 0..=targets.len()).prop_map(Step::Heartbeats),
        1 => Just(Step::Reconnect),
        2 => settings().prop_map(|settings| Step::Apply(vec![settings])),
        1 => prop_oneof![Just(Step::Delete(vec![(Kind::Settings, ("", "default"))])), Just(everyone.clone())],
    ];
    let steps = vec((step, option::weighted(0.5, 0..60_usize)), STEPS);
    let case = (mostly(settings()), fleet, steps).prop_map(move |(settings, fleet, steps)| {
        let start = Step::Apply(settings.into_iter().chain(fleet).collect());
        Case(with_small_edits([(start, None), (everyone.clone(), None)].into_iter().chain(steps)))
    });
    case.boxed()
}

/// Two random objects differ in nearly every field, but most real edits change one. So a step that comes with the
/// number of a field restates each object that an earlier step stated, with only that field new.
fn with_small_edits(steps: impl Iterator<Item = (Step, Option<usize>)>) -> Vec<Step> {
    let mut stated = BTreeMap::new();
    let mut restate = |object: &mut Object, field: Option<usize>| {
        if let (Some(earlier), Some(field)) = (stated.remove(&object.id()), field) {
            object.body = match (earlier, object.body.clone()) {
                (Body::Target(kind, old), Body::Target(_, new)) => Body::Target(kind, parts::edit(old, new, field)),
                (Body::Placement(old), Body::Placement(new)) => Body::Placement(clusters::edit(old, new, field)),
                (Body::Pod(old), Body::Pod(new)) => Body::Pod(nodes::edit(old, new, field)),
                (Body::ClusterQueue(old), Body::ClusterQueue(new)) => Body::ClusterQueue(queues::edit(old, new, field)),
                (_, new) => new,
            };
        }
        stated.insert(object.id(), object.body.clone());
    };
    let edit = |(mut step, field): (Step, Option<usize>)| {
        match &mut step {
            Step::Apply(objects) | Step::Report(objects) => {
                *objects = parts::distinct(std::mem::take(objects), Object::id);
                objects.iter_mut().for_each(|object| restate(object, field));
            }
            Step::Place(object) => {
                restate(object, field);
                // `Place` takes one object, so no decision can come with it.
                if let Body::Placement(placement) = &mut object.body {
                    placement.adopted.clear();
                }
            }
            _ => {}
        }
        step
    };
    steps.map(edit).collect()
}

fn nodes_and_queues() -> BoxedStrategy<Vec<Object>> {
    let parts = (nodes::fleet(), option::weighted(0.75, queues::fleet()));
    parts.prop_map(|(nodes, queues)| [nodes, queues.unwrap_or_default()].concat()).boxed()
}

fn cluster_step() -> BoxedStrategy<Step> {
    let reported = prop_oneof![clusters::cluster(), clusters::scores()];
    step(TargetKind::Cluster, clusters::object(), clusters::placement().boxed(), reported.boxed())
}

fn node_step() -> BoxedStrategy<Step> {
    let object = prop_oneof![3 => nodes::object(), 1 => queues::object()];
    step(TargetKind::Node, object.boxed(), nodes::pod().boxed(), nodes::node().boxed())
}

fn step(
    kind: TargetKind,
    object: BoxedStrategy<Object>,
    workload: BoxedStrategy<Object>,
    reported: BoxedStrategy<Object>,
) -> BoxedStrategy<Step> {
    let selection = prop_oneof![
        5 => subsequence(target_names(kind).to_vec(), 1..=2).prop_map(Selection::Named),
        1 => one_of(&["a", "b", "c"]).prop_map(|zone| Selection::Labelled("zone", zone)),
    ];
    let step = prop_oneof![
        16 => object.clone().prop_map(|object| Step::Apply(vec![object])),
        4 => vec(object.clone(), 2..6).prop_map(Step::Apply),
        2 => vec(reported, 1..3).prop_map(Step::Report),
        4 => workload.clone().prop_map(Step::Place),
        4 => vec(object.prop_map(|object| object.id()), 1..3).prop_map(Step::Delete),
        1 => workload.prop_map(|workload| Step::Release(workload.key)),
        7 => (selection.clone(), taint(kind)).prop_map(move |(targets, taint)| Step::AddTaint(kind, targets, taint)),
        4 => (selection, taint_key(kind), sometimes(effect()))
            .prop_map(move |(targets, key, effect)| Step::RemoveTaint(kind, targets, key, effect)),
    ];
    step.boxed()
}

prop_compose! {
    /// Half a grace period and the time between two evictions are whole seconds.
    fn settings()(
        default_toleration_seconds in sometimes(0..4_i64),
        manage_jobs_without_queue_name in chance(0.1),
        namespace_selector in rarely(selector()),
        pod_selector in rarely(selector()).prop_map(Option::unwrap_or_default),
        grace_seconds in mostly(one_of(&[4, 2, 6])),
        max_silent_percent in sometimes(one_of(&[0, 70, 100])),
        evictions_per_minute in option::weighted(0.4, one_of(&[60, 30, 20])),
        stability in sometimes(clusters::stability()),
    ) -> Object {
        let settings = Settings {
            default_toleration_seconds,
            manage_jobs_without_queue_name,
            namespace_selector,
            pod_selector,
            grace_seconds,
            max_silent_percent,
            evictions_per_minute,
            stability,
        };
        Object { key: ("", "default"), body: Body::Settings(settings) }
    }
}
