//! The cluster workload.

use berth::messages::{
    self as pb, managed_cluster, object::Kind, place_request::Workload, placement, prioritizer_policy::Configuration,
    score_coordinate::Prioritizer, taint::Effect, toleration::Operator,
};

use super::{map, metadata, number, taint};
use crate::{Result, api::Api};

pub const REGIONS: usize = 10;
/// How many clusters each placement wants.
pub const WANTED: usize = 10;
pub const DRAIN_SECONDS: u32 = 10;

pub fn cluster_name(i: usize) -> String {
    format!("cluster-{i:05}")
}

pub fn is_prod(i: usize) -> bool {
    !i.is_multiple_of(4)
}

pub fn in_maintenance(i: usize) -> bool {
    i.is_multiple_of(20)
}

pub fn memory_gib(i: usize) -> usize {
    256 + (i * 101) % 3840
}

pub fn region(number: usize) -> String {
    format!("r{}", number % REGIONS)
}

pub fn cluster(i: usize) -> pb::ManagedCluster {
    let taints = in_maintenance(i).then(|| taint("maintenance", "true", Effect::NoSelect)).into_iter().collect();
    let allocatable = map([("memory", &format!("{}Gi", memory_gib(i)))]);
    pb::ManagedCluster {
        metadata: metadata(cluster_name(i), [("region", &region(i)), ("env", if is_prod(i) { "prod" } else { "dev" })]),
        spec: Some(managed_cluster::Spec { taints, ..Default::default() }),
        status: Some(managed_cluster::Status { capacity: allocatable.clone(), allocatable, ..Default::default() }),
    }
}

pub fn placement_name(j: usize) -> String {
    format!("placement-{j:06}")
}

pub fn placement(j: usize) -> pb::Placement {
    let selector =
        pb::LabelSelector { match_labels: map([("env", "prod"), ("region", &region(j))]), ..Default::default() };
    placement_with(j, wanting(selector))
}

pub fn placement_with(j: usize, spec: placement::Spec) -> pb::Placement {
    pb::Placement { metadata: metadata(placement_name(j), []), spec: Some(spec) }
}

/// The spec of the workload's placements, but for their selector.
pub fn wanting(selector: pb::LabelSelector) -> placement::Spec {
    let selector = pb::ClusterSelector { label_selector: Some(selector), ..Default::default() };
    placement::Spec {
        number_of_clusters: Some(WANTED as i32),
        predicates: vec![pb::ClusterPredicate { required_cluster_selector: Some(selector) }],
        tolerations: vec![pb::Toleration { toleration_seconds: Some(DRAIN_SECONDS.into()), ..tolerate("drain") }],
        ..Default::default()
    }
}

pub fn most_memory() -> pb::PrioritizerPolicy {
    let memory = pb::ScoreCoordinate { built_in: Prioritizer::ResourceAllocatableMemory.into(), ..Default::default() };
    let configurations = vec![Configuration { score_coordinate: Some(memory), weight: None }];
    pb::PrioritizerPolicy { configurations, ..Default::default() }
}

pub fn tolerate(key: &str) -> pb::Toleration {
    pb::Toleration { key: key.into(), operator: Operator::Exists.into(), ..Default::default() }
}

pub async fn create(api: &Api, clusters: usize, placements: usize) -> Result<()> {
    api.create(clusters, |i| Kind::ManagedCluster(cluster(i))).await?;
    api.create(placements, |j| Kind::Placement(placement(j))).await
}

pub async fn place(api: Api, j: usize) -> Result<()> {
    check(&api.place(Workload::Placement(placement(j)), false).await?)
}

pub fn check(decision: &pb::Decision) -> Result<()> {
    let pb::Decision { name, targets, satisfied, message, .. } = decision;
    ensure!(*satisfied && targets.len() == WANTED, "{name} has {} clusters: {message}", targets.len());
    let j = number(name)?;
    for target in targets {
        let i = number(&target.name)?;
        ensure!(i % REGIONS == j % REGIONS && is_prod(i) && !in_maintenance(i), "{name} may not have {}", target.name);
    }
    Ok(())
}

/// Checks that the server has this many placements, each rightly placed.
pub async fn check_all(api: &Api, placements: usize) -> Result<Vec<pb::Decision>> {
    let decisions = api.decisions("").await?;
    ensure!(decisions.len() == placements, "{} of {placements} placements are stored", decisions.len());
    decisions.iter().try_for_each(check)?;
    Ok(decisions)
}
