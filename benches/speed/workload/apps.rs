//! Placements that each want one cluster and may have any, so that every cluster concerns them all.

use berth::messages::{self as pb, object::Kind, placement, requirement::Operator};

use super::clusters::{self, REGIONS, placement_with, tolerate};
use crate::{Result, api::Api};

/// The key of a taint that no placement tolerates.
pub const OUTAGE: &str = "outage";
const REGIONS_IN_AN_OUTAGE: usize = 3;

pub fn spec() -> placement::Spec {
    // The clusters that only the probes use have no region.
    let any_region = pb::Requirement { key: "region".into(), operator: Operator::Exists.into(), values: Vec::new() };
    let selector = pb::LabelSelector { match_expressions: vec![any_region], ..Default::default() };
    placement::Spec {
        number_of_clusters: Some(1),
        tolerations: vec![tolerate("maintenance")],
        ..clusters::wanting(selector)
    }
}

/// No two have the same spec: each tolerates a taint of its own.
pub fn distinct(j: usize) -> Kind {
    let mut spec = spec();
    spec.tolerations.push(tolerate(&format!("app-{j}")));
    Kind::Placement(placement_with(j, spec))
}

pub fn by_memory(j: usize) -> Kind {
    Kind::Placement(placement_with(j, placement::Spec { prioritizer_policy: Some(clusters::most_memory()), ..spec() }))
}

/// Has CEL expressions that every cluster passes, each a little under the cost limit. No two placements share one.
pub fn costly(j: usize, expressions: usize) -> pb::Placement {
    let numbers: Vec<_> = (0..50).collect();
    let expression =
        |k| format!("managedCluster.metadata.name != '' && {numbers:?}.all(a, {numbers:?}.all(b, a + b + {k} >= 0))");
    let cel_expressions = (j * expressions..(j + 1) * expressions).map(expression).collect();
    let mut spec = spec();
    let selector = spec.predicates[0].required_cluster_selector.get_or_insert_default();
    selector.cel_selector = Some(pb::cluster_selector::CelSelector { cel_expressions });
    placement_with(j, spec)
}

/// The clusters that the `k`th outage takes: 30% of them, and not those of the outage before.
pub fn outage(k: usize, cluster_count: usize) -> Vec<String> {
    let is_struck = |i: &usize| (i + k * REGIONS_IN_AN_OUTAGE) % REGIONS < REGIONS_IN_AN_OUTAGE;
    (0..cluster_count).filter(is_struck).map(clusters::cluster_name).collect()
}

/// Gives the placement's cluster.
pub fn check(decision: &pb::Decision) -> Result<&str> {
    match decision.targets.as_slice() {
        [target] if target.name.starts_with("cluster-") => Ok(&target.name),
        targets => Err(format!("{} has {targets:?}: {}", decision.name, decision.message).into()),
    }
}

/// Checks that the namespace `default` has this many placements, each rightly placed. They come in name order.
pub async fn check_all(api: &Api, placements: usize) -> Result<Vec<pb::Decision>> {
    let decisions = api.decisions_in("default").await?;
    ensure!(decisions.len() == placements, "{} of {placements} placements are stored", decisions.len());
    decisions.iter().try_for_each(|decision| check(decision).map(drop))?;
    Ok(decisions)
}
