//! Pods among other pods, by example. `properties/neighbours` generates their combinations.

mod neighbours;
mod preemption;
mod resize;
mod staying_put;
mod volumes;

use super::world::World;
use crate::proto::explain_response::QueuePosition;

/// All that `explain` holds against any node.
fn objections(world: &World, pod: &str) -> String {
    let reasons = world.explain(pod).verdicts.into_iter().flat_map(|verdict| verdict.reasons);
    reasons.map(|reason| reason.message).collect::<Vec<_>>().join("\n")
}

/// What `explain` says that a waiting workload waits for.
pub fn waits_for(world: &World, workload: &str) -> String {
    let QueuePosition { message, .. } = world.explain(workload).queue.unwrap();
    message
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
