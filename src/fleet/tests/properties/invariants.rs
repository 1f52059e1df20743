//! What must be true of a fleet whatever came before, checked with no reference.

use proptest::{prelude::*, test_runner::TestCaseResult};

use super::{
    driver::Driver,
    internals::{self, Verdict},
    manifests::time,
    steps::{Body, Kind, Object, Step},
};
use crate::proto::{
    self as pb,
    decision::{Hold, State},
    object::Kind as Stated,
    rejection::Rule,
};

/// A node may shrink or be relabelled under its pods.
const IGNORED_DURING_EXECUTION: [Rule; 3] = [Rule::InsufficientResource, Rule::NodeSelector, Rule::NodeAffinity];

/// For a fleet that has no work left: every workload is decided, keeps no target that it must leave, and overlooks
/// none that it needs.
pub fn check_settled(driver: &Driver) -> TestCaseResult {
    let decisions = driver.decisions();
    let workloads = [driver.objects(Kind::Placement), driver.objects(Kind::Pod)].concat();
    prop_assert_eq!(decisions.len(), workloads.len(), "every workload has a decision");
    for workload in &workloads {
        let (metadata, placement) = match workload {
            Stated::Placement(placement) => (&placement.metadata, placement.spec.as_ref()),
            Stated::Pod(pod) => (&pod.metadata, None),
            _ => unreachable!("only workloads were listed"),
        };
        let pb::ObjectMeta { namespace, name, .. } = metadata.as_ref().unwrap();
        let decision = decisions.iter().find(|it| it.namespace == *namespace && it.name == *name).unwrap();
        let verdicts = internals::verdicts(&driver.fleet, namespace, name, time(driver.now));
        for verdict in &verdicts {
            check_target(decision, placement, verdict)?;
        }
        // A pod may be recorded on a node that has yet to be applied.
        let exists = |target: &pb::decision::Target| verdicts.iter().any(|verdict| verdict.target == target.name);
        prop_assert!(placement.is_none() || decision.targets.iter().all(exists), "{decision:?} has a deleted cluster");
    }
    let held = decisions.iter().flat_map(|decision| &decision.targets).filter(|it| it.held() != Hold::Unspecified);
    prop_assert_eq!(internals::held_count(&driver.fleet), held.count());
    check_no_pod_is_overlooked(driver.clone())
}

/// A new priority class makes the engine try every waiting pod. If no pod names it, none may get anything by that.
fn check_no_pod_is_overlooked(mut driver: Driver) -> TestCaseResult {
    let holdings = |driver: &Driver| {
        Vec::from_iter(driver.decisions().into_iter().map(|it| (it.namespace, it.name, it.targets, it.admission)))
    };
    let before = holdings(&driver);
    driver.take(&Step::Apply(vec![Object { key: ("", "unused"), body: Body::WorkloadPriorityClass(0) }]));
    driver.settle();
    prop_assert_eq!(before, holdings(&driver), "a waiting pod was overlooked");
    Ok(())
}

/// `placement` is `None` for a pod.
fn check_target(decision: &pb::Decision, placement: Option<&pb::placement::Spec>, verdict: &Verdict) -> TestCaseResult {
    let Verdict { target, is_feasible, broken_rules } = verdict;
    prop_assert_eq!(*is_feasible, broken_rules.is_empty(), "the index disagrees on {}: {:?}", target, decision);
    match decision.targets.iter().find(|chosen| chosen.name == *target).map(|chosen| chosen.held()) {
        Some(Hold::Unspecified) => {
            let may_stay =
                broken_rules.iter().all(|rule| placement.is_none() && IGNORED_DURING_EXECUTION.contains(rule));
            prop_assert!(may_stay, "{decision:?} keeps {target} despite {broken_rules:?}");
        }
        Some(_) => prop_assert!(!is_feasible, "{decision:?} holds {target} for no reason"),
        None => prop_assert!(!is_feasible || !wants_any_target(decision, placement), "{decision:?} overlooks {target}"),
    }
    Ok(())
}

fn wants_any_target(decision: &pb::Decision, placement: Option<&pb::placement::Spec>) -> bool {
    let Some(spec) = placement else { return decision.state() == State::Pending && decision.reason != "Terminating" };
    let is_spread = spec.spread_policy.as_ref().is_some_and(|policy| !policy.spread_constraints.is_empty());
    !is_spread && spec.number_of_clusters.is_none_or(|count| decision.targets.len() < count as usize)
}
