//! Kubernetes' InterPodAffinity: the weights of the pod's preferred terms, and of other pods' terms that it matches,
//! summed over a node's domains and scaled from the worst node to the best.

use super::Candidates;
use crate::{
    model::Pod,
    schedule::{Context, Presence, domains::DomainCounts, index::Effect},
};

/// `None` if no term bears on the pod.
pub fn score(context: &Context<'_>, pod: &Pod, candidates: &Candidates<'_>) -> Option<Vec<i32>> {
    let nodes = context.targets;
    let mut weighted = Vec::new();
    for (weight, term) in &pod.preferences.pods {
        let matching =
            nodes.pods.matching(term).into_iter().filter(|(_, presence, _)| *presence != Presence::Nominated);
        weighted.push((*weight, DomainCounts::new(nodes, &term.topology_key, matching.map(|(.., on)| on), None)));
    }
    for (term, effect, on) in nodes.pods.terms_matching(&pod.as_seen) {
        if let Effect::Scores(weight) = effect {
            weighted.push((weight, DomainCounts::new(nodes, &term.topology_key, [on], None)));
        }
    }
    let mut sets = weighted
        .iter()
        .flat_map(|(weight, pods)| {
            pods.domains(nodes).map(|(slots, count)| (slots & candidates.set, i64::from(*weight) * count as i64))
        })
        .peekable();
    sets.peek()?;
    let sums = candidates.sum(sets);
    let (least, most) = (*sums.iter().min()?, *sums.iter().max()?);
    // In floats and in this order, as upstream: 29 of 100 gives 28.
    Some(sums.iter().map(|sum| (100.0 * ((sum - least) as f64 / (most - least).max(1) as f64)) as i32).collect())
}
