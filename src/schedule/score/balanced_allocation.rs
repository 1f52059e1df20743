//! Kubernetes' NodeResourcesBalancedAllocation: highest where cpu and memory would be equally full.

use super::{Candidates, Scores, bound::floor_or_above};
use crate::{
    model::{Amount, Requests},
    schedule::{
        Context,
        index::{Amounts, NodeUsage},
    },
};

pub fn score<'a>(context: &Context<'a>, requests: &Requests, candidates: &Candidates<'_>) -> Scores<'a> {
    let (nodes, pod) = (context.targets, Amounts::of_pod(requests).cpu_and_memory());
    let roughly = pod.map(|amount| amount as f32);
    let bounds = nodes.load.gather(candidates.slots, move |load| {
        let [cpu, memory] = load.with(load.requested, roughly);
        let bound = floor_or_above(100.0 - (cpu - memory).abs() / 2.0);
        if load.has_both_resources() { bound } else { 100 }
    });
    Scores::bounded(bounds, move |slot| score_node(&nodes.usage[slot], pod))
}

fn score_node(node: &NodeUsage, pod: [Amount; 2]) -> i32 {
    let [allocatable, requested] = [node.allocatable, node.requested].map(Amounts::cpu_and_memory);
    if allocatable.contains(&0) {
        return 100;
    }
    // In floats and in this order, as upstream: exact arithmetic sometimes gives one more.
    let [cpu, memory] = [0, 1].map(|it| ((requested[it] as f64 + pod[it] as f64) / allocatable[it] as f64).min(1.0));
    ((1.0 - (cpu - memory).abs() / 2.0) * 100.0) as i32
}
