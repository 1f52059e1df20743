//! What must be true at the moment when Berth gives a pod a node or quota.
//!
//! A node can shrink and a quota can be lowered afterwards, so these are checked by replaying the log one event at a time.

use proptest::{prelude::*, test_runner::TestCaseResult};

use super::{
    internals::{self, StoredPod},
    steps::{CPU, GPU, MEMORY, PODS},
};
use crate::{
    fleet::{Event, Fleet},
    model::{Amount, Time},
};

/// `log` has every event since the fleet was empty.
pub fn check_each(log: &[(Time, Event)]) -> TestCaseResult {
    let mut fleet = Fleet::default();
    for (time, event) in log {
        let before = fleet.clone();
        internals::replay(&mut fleet, event);
        let Some(decision) = internals::as_change(event, *time).and_then(|change| change.decision) else { continue };
        let (earlier, later) = (internals::pods(&before), internals::pods(&fleet));
        let is_decided = |pod: &&StoredPod| pod.key.namespace == decision.namespace && pod.key.name == decision.name;
        let Some((was, pod)) = earlier.iter().find(is_decided).zip(later.iter().find(is_decided)) else { continue };
        if pod.is_observed {
            continue;
        }
        let has_new_node = pod.node.is_some() && pod.node != was.node;
        // A running pod is charged whatever is left, once its queue exists.
        let has_new_quota =
            pod.admission.is_some() && pod.admission != was.admission && (has_new_node || pod.node.is_none());
        if has_new_node {
            check_node(&fleet, &later, pod)?;
        }
        if has_new_quota {
            check_quota(&fleet, &later, pod)?;
        }
        // Evicted pods are placed first, whatever their priority.
        if (has_new_node || has_new_quota) && was.node.is_none() && was.admission.is_none() {
            check_priority(&before, &earlier, pod, *time)?;
        }
    }
    Ok(())
}

fn check_node(fleet: &Fleet, pods: &[StoredPod], pod: &StoredPod) -> TestCaseResult {
    let node = pod.node.as_deref().unwrap_or_default();
    for resource in [CPU, MEMORY, GPU, PODS].into_iter().filter(|resource| pod.demand(resource) > 0) {
        let used: Amount = pods.iter().filter(|other| other.node == pod.node).map(|it| it.demand(resource)).sum();
        let fits = internals::allocatable(fleet, node, resource).is_none_or(|allocatable| used <= allocatable);
        prop_assert!(fits, "{} overfills the {resource} of {node}", pod.key);
    }
    Ok(())
}

fn check_quota(fleet: &Fleet, pods: &[StoredPod], pod: &StoredPod) -> TestCaseResult {
    let Some(admission) = &pod.admission else { return Ok(()) };
    for (resource, flavor) in admission.flavors.iter().filter(|(resource, _)| pod.demand(resource) > 0) {
        let shares_it = |other: &&StoredPod| {
            let held = other.admission.as_ref().filter(|held| held.cluster_queue == admission.cluster_queue);
            held.is_some_and(|held| held.flavors.get(resource) == Some(flavor))
        };
        let used: Amount = pods.iter().filter(shares_it).map(|other| other.demand(resource)).sum();
        let quota = internals::nominal_quota(fleet, &admission.cluster_queue, flavor, resource);
        prop_assert!(quota.is_some_and(|quota| used <= quota), "{} overfills the {resource} of {flavor}", pod.key);
    }
    Ok(())
}

/// No waiting pod of a higher priority could have had what this one got. For one that needs quota, that is known only
/// if it asks the same queue for the same things.
fn check_priority(before: &Fleet, pods: &[StoredPod], pod: &StoredPod, now: Time) -> TestCaseResult {
    for rival in pods.iter().filter(|rival| rival.is_waiting && rival.priority > pod.priority) {
        let could_have_had_it = if rival.queue.is_some() {
            (&rival.key.namespace, &rival.queue, &rival.requirements)
                == (&pod.key.namespace, &pod.queue, &pod.requirements)
        } else {
            let verdicts = internals::verdicts(before, &rival.key.namespace, &rival.key.name, now);
            verdicts.iter().any(|verdict| verdict.is_feasible && Some(&verdict.target) == pod.node.as_ref())
        };
        prop_assert!(!could_have_had_it, "{} overtakes {}, which has a higher priority", pod.key, rival.key);
    }
    Ok(())
}
