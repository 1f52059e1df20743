//! Kubernetes' ImageLocality: the bytes of the pod's images that a node has.
//!
//! Each image counts in proportion to the share of the nodes that have it, so that one node does not draw every pod.

use super::Candidates;
use crate::{model::Name, schedule::Context};

const MIB: i64 = 1 << 20;
/// So little scores 0, and so much for each container scores 100.
const LEAST: i64 = 23 * MIB;
const MOST: i64 = 1000 * MIB;

/// `None` if no node has any of them.
pub fn score(context: &Context<'_>, images: &[Name], candidates: &Candidates<'_>) -> Option<Vec<i32>> {
    let nodes = context.targets;
    let most = MOST * images.len() as i64;
    let mut sets = Vec::new();
    for image in images {
        let holders: usize = nodes.images.holders(image).map(|(_, slots)| slots.len()).sum();
        let share = holders as f64 / nodes.all().len() as f64;
        let scaled = |size: i64| ((size as f64 * share) as i64).min(most);
        sets.extend(nodes.images.holders(image).map(|(size, slots)| (slots & candidates.set, scaled(size))));
    }
    let sums = (!sets.is_empty()).then(|| candidates.sum(sets.into_iter()))?;
    Some(sums.into_iter().map(|sum| (100 * (sum.clamp(LEAST, most) - LEAST) / (most - LEAST)) as i32).collect())
}
