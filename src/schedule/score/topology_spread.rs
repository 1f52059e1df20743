//! Kubernetes' PodTopologySpread, for `ScheduleAnyway`: the fewer matching pods in a node's domains, the better.

use super::Candidates;
use crate::{
    model::{HOSTNAME, Pod, PodRequirements, Requirement, TopologySpread},
    schedule::{
        Context, Slots,
        domains::DomainCounts,
        filter::topology_spread::{counted, taking_part},
    },
};

pub fn score(
    context: &Context<'_>,
    pod: &Pod,
    requirements: &PodRequirements,
    candidates: &Candidates<'_>,
) -> Vec<i32> {
    let (nodes, spreads) = (context.targets, &*pod.preferences.spreads);
    let with_key =
        |spread: &TopologySpread, slots: &Slots| nodes.labels.meeting(&Requirement::exists(&spread.key), slots);
    let required = if pod.preferences.has_default_spreads { &[] } else { spreads };
    let scored = required.iter().fold(candidates.set.clone(), |slots, spread| with_key(spread, &slots));

    let mut sums = vec![0.0; candidates.slots.len()];
    for spread in spreads {
        let pods = counted(context, &pod.as_seen.namespace, spread);
        let keyed = with_key(spread, &scored);
        let (domains, counts) = if spread.key == HOSTNAME {
            let on_candidates = pods.flatten().filter(|(slot, _)| keyed.contains(**slot));
            (scored.len(), candidates.sum(on_candidates.map(|(slot, count)| (Slots::from([*slot]), *count))))
        } else {
            let among = taking_part(context, requirements, spread, required);
            let counts = DomainCounts::new(nodes, &spread.key, pods, Some(&among));
            let domains = nodes.labels.domains(&spread.key).filter(|(_, slots)| !slots.is_disjoint(&scored)).count();
            let sets = counts.domains(nodes).map(|(slots, count)| (slots & &scored, count as u32));
            // Upstream counts the nodes that lack the key as one more domain, and adds nothing to their score.
            (domains + usize::from(keyed.len() < scored.len()), candidates.sum(sets))
        };
        let weight = ((domains + 2) as f64).ln();
        let has_key = (keyed.len() < scored.len()).then(|| candidates.sum([(keyed, 1)].into_iter()));
        for (index, (sum, count)) in sums.iter_mut().zip(counts).enumerate() {
            if has_key.as_ref().is_none_or(|has_key| has_key[index] > 0) {
                *sum += f64::from(count) * weight + f64::from(spread.max_skew - 1);
            }
        }
    }
    let is_scored = candidates.sum([(scored, 1)].into_iter());
    let sums: Vec<_> = sums.iter().zip(is_scored).map(|(sum, it)| (it > 0).then_some(sum.round() as i64)).collect();
    let least = sums.iter().flatten().min().copied().unwrap_or(0);
    let most = sums.iter().flatten().max().copied().unwrap_or(0);
    let scale = |sum: i64| if most == 0 { 100 } else { (100 * (most + least - sum) / most) as i32 };
    sums.into_iter().map(|sum| sum.map_or(0, scale)).collect()
}
