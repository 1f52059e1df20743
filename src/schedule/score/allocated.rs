//! Kubernetes' NodeResourcesFit: the weighted mean share of some resources that would stay free, or with
//! `MostAllocated`, that would be used.

use super::{Candidates, Scores, bound::floor_or_above};
use crate::{
    model::{Amount, CPU, MEMORY, Name, Requests, Scoring},
    schedule::{Context, Slot, Targets},
};

pub fn score<'a>(
    context: &Context<'a>,
    requests: &'a Requests,
    scoring: &'a Scoring,
    candidates: &Candidates<'_>,
) -> Scores<'a> {
    let rule = Rule::new(context.targets, requests, scoring);
    Scores::bounded(rule.bounds(candidates), move |slot| rule.score(slot))
}

struct Rule<'a> {
    nodes: &'a Targets,
    packs: bool,
    /// What the pod asks for of CPU and of memory, and their weights.
    own: [Amount; 2],
    weights: [i32; 2],
    /// The same for each other resource that counts.
    others: Vec<(&'a Name, Amount, i32)>,
}

impl<'a> Rule<'a> {
    fn new(nodes: &'a Targets, requests: &Requests, scoring: &'a Scoring) -> Self {
        let weight_of =
            |resource| scoring.weights.iter().find(|(name, _)| name == resource).map_or(0, |(_, weight)| *weight);
        let others = scoring.weights.iter().filter(|(name, _)| name != CPU && name != MEMORY);
        let others = others.map(|(name, weight)| (name, requests.of(name), *weight));
        // A pod that asks for none of an extended resource is not scored by it.
        let others = others.filter(|(name, own, _)| *own > 0 || *name == "ephemeral-storage").collect();
        Self { nodes, packs: scoring.packs, own: requests.non_zero, weights: [CPU, MEMORY].map(weight_of), others }
    }

    fn score(&self, slot: Slot) -> i32 {
        let Self { nodes, own, weights, .. } = self;
        let usage = &nodes.usage[slot];
        let [allocatable, requested] = [usage.allocatable, usage.non_zero_requested].map(|it| it.cpu_and_memory());
        let usual = [0, 1].map(|it| (allocatable[it], requested[it] + own[it], weights[it]));
        let others = self.others.iter().map(|(name, own, weight)| {
            (nodes.at(slot).map_or(0, |node| node.room(name)), nodes.requested(slot, name) + own, *weight)
        });
        // A resource that the node lacks is left out of both sums.
        let (mut sum, mut weights) = (0, 0);
        for (allocatable, requested, weight) in usual.into_iter().chain(others).filter(|(whole, ..)| *whole > 0) {
            let used = requested.min(allocatable);
            sum += weight * (100 * if self.packs { used } else { allocatable - used } / allocatable) as i32;
            weights += weight;
        }
        sum / weights.max(1)
    }

    fn bounds(&self, candidates: &Candidates<'_>) -> Vec<i32> {
        if !self.others.is_empty() {
            return candidates.column(|slot| self.score(slot));
        }
        let Self { packs, weights: [cpu_weight, memory_weight], .. } = *self;
        let (own, weights) = (self.own.map(|amount| amount as f32), cpu_weight + memory_weight);
        let mut bounds = self.nodes.load.gather(candidates.slots, move |load| {
            let [cpu, memory] = load.with(load.non_zero_requested, own);
            let share = |used: f32| floor_or_above(if packs { used } else { 100.0 - used });
            let sum = share(cpu) * cpu_weight + share(memory) * memory_weight;
            if load.has_both_resources() { sum } else { 100 * weights }
        });
        // Two is by far the commonest sum of weights, and a division by a constant is several times faster.
        bounds.iter_mut().for_each(|sum| *sum = if weights == 2 { *sum / 2 } else { *sum / weights.max(1) });
        bounds
    }
}
