//! Kubernetes' NodeResourcesBalancedAllocation: highest where cpu and memory would be equally full.

use super::{Candidates, at_most};
use crate::{
    model::Requests,
    schedule::{
        Context,
        index::{Amounts, NodeLoad},
    },
};

pub fn score(context: &Context<'_>, requests: &Requests, candidates: &Candidates<'_>) -> Vec<i32> {
    let pod = Amounts::of_pod(requests).floats();
    context.targets.load.gather(candidates.slots, |_, NodeLoad { allocatable, requested, .. }| {
        if allocatable.contains(&0.0) {
            return 100;
        }
        let [cpu, memory] = [0, 1].map(|it| at_most(allocatable[it], requested[it] + pod[it]) / allocatable[it]);
        // In floats and in this order, as upstream: exact arithmetic sometimes gives one more.
        ((1.0 - (cpu - memory).abs() / 2.0) * 100.0) as i32
    })
}
