//! Kubernetes' NodeResourcesBalancedAllocation: highest where cpu and memory would be equally full.

use super::{Candidates, float};
use crate::{
    model::{Amount, Requests},
    schedule::{
        Context,
        index::{Amounts, NodeUsage},
    },
};

pub fn score(context: &Context<'_>, requests: &Requests, candidates: &Candidates<'_>) -> Vec<i32> {
    let pod = Amounts::of_pod(requests);
    let fullness = |requested: Amount, allocatable: Amount| float(requested.min(allocatable)) / float(allocatable);
    context.targets.usage.gather(candidates.slots, |NodeUsage { allocatable, requested, .. }| {
        if allocatable.cpu == 0 || allocatable.memory == 0 {
            return 100;
        }
        let cpu = fullness(requested.cpu + pod.cpu, allocatable.cpu);
        let memory = fullness(requested.memory + pod.memory, allocatable.memory);
        // In floats and in this order, as upstream: exact arithmetic sometimes gives one more.
        ((1.0 - (cpu - memory).abs() / 2.0) * 100.0) as i32
    })
}
