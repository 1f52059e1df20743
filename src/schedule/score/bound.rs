//! Upper bounds for scores that are costly to work out.
//!
//! Upstream's scores of a node's resources are quotients, rounded down. An exact one takes a division for each resource
//! of each node. A bound takes a few multiplications of small floats, and equals the score unless the quotient is just
//! under a whole number. A ranking works out the score only of a node whose bound would put it among the leaders.

/// Ten times what a few operations on percentages in `f32` can be out by.
const SLACK: f32 = 1.0 / 4096.0;
/// Floats of this size are a whole number apart, so adding it rounds, and leaves the result in the lowest bits. A cast
/// would also test for NaN and overflow, and so take twice as long.
const ROUNDER: f32 = (3 << 22) as f32;

/// No less than the floor of the percentage that this is an estimate of.
#[inline]
pub fn floor_or_above(estimate: f32) -> i32 {
    (estimate + (SLACK - 0.5) + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::{
        model::{Amount, CPU, MEMORY, Pod, Scoring, Time},
        proto as pb,
        schedule::{
            AddOns, CelCaches, CelEvaluator, Context, Slots, Targets,
            index::{Amounts, NodeLoad, NodeUsage},
            score::{Candidates, Scorer},
        },
        testing::seeded,
    };

    /// What a node has of a resource, what its pods ask for and what a new pod does. Together they are at a whole
    /// percent or next to one, which is where rounding shows.
    fn resource() -> impl Strategy<Value = [Amount; 3]> {
        let whole = (1..60_u32).prop_flat_map(|bits| 1..(1 as Amount) << bits);
        (whole, 0..=110_i128, -1..=1_i128, 0..=100_i128).prop_map(|(whole, percent, off, own_percent)| {
            let used = (whole * percent / 100 + off).max(0);
            [whole, used - used * own_percent / 100, used * own_percent / 100]
        })
    }

    fn pod(millicores: Amount, bytes: Amount) -> Pod {
        let requests = [(CPU.into(), format!("{millicores}m")), (MEMORY.into(), bytes.to_string())].into();
        let resources = Some(pb::container::Resources { requests, ..Default::default() });
        let containers = vec![pb::Container { resources, ..Default::default() }];
        let metadata = Some(pb::ObjectMeta { name: "pod".into(), ..Default::default() });
        let spec = Some(pb::pod::Spec { containers, ..Default::default() });
        Pod::parse(&pb::Pod { metadata, spec, ..Default::default() }).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn a_bound_is_the_score_or_one_more(cpu in resource(), memory in resource(), packs: bool, weight in 1..4) {
            let [allocatable, requested] = [0, 1].map(|it| Amounts { cpu: cpu[it], memory: memory[it], pods: 1 });
            let mut nodes = Targets::default();
            nodes.usage.reset(0);
            nodes.usage[0] = NodeUsage { allocatable, requested, non_zero_requested: requested };
            nodes.load.reset(0);
            nodes.load[0] = NodeLoad::of(&nodes.usage[0]);
            let (add_ons, caches, pod) = (AddOns::default(), CelCaches::default(), pod(cpu[2], memory[2]));
            let cel = CelEvaluator::unlimited(&caches);
            let context = Context::new(&nodes, &add_ons, &cel, Time::FIRST);
            let scoring = Scoring { packs, weights: [(CPU.into(), weight), (MEMORY.into(), 1)].into() };

            let requests = &pod.requirements.requests;
            for scorer in [Scorer::Allocated(requests, &scoring), Scorer::BalancedAllocation(requests)] {
                let scores = scorer.score(&context, &Candidates { set: &Slots::from([0]), slots: &[0] }).unwrap();
                let (bound, score) = (scores.column[0], scores.exact.unwrap()(0));
                prop_assert!(bound == score || bound == score + 1, "{}: {} for {}", scorer, bound, score);
            }
        }
    }
}
