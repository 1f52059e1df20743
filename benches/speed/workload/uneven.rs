//! A fleet as uneven as real ones: no two specs alike, pods of thousands of shapes, and namespaces of every size.

use std::{ops::Range, time::Duration};

use berth::messages::{
    self as pb, container, managed_cluster_set_binding, object::Kind, place_request::Workload, placement,
    prioritizer_policy::Configuration, requirement::Operator, score_coordinate::Prioritizer, spread_constraint,
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{
    clusters::{self, REGIONS, tolerate},
    map, metadata_in, nodes, number,
};
use crate::{
    Result,
    api::Api,
    load::{Samples, paced},
};

/// With sizes that fall as 1/n, the first is a hundred times the last.
const NAMESPACES: usize = 144;
const CLOUDS: [&str; 7] = ["aws", "aws", "aws", "aws", "gcp", "gcp", "azure"];
const REPORT_PERIOD: Duration = Duration::from_secs(60);

/// The same numbers for the same object, in every run.
fn random(seed: usize) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed as u64)
}

fn namespace(j: usize) -> String {
    let share: f64 = random(!j).random();
    format!("team-{}", ((NAMESPACES + 1) as f64).powf(share) as usize)
}

fn cloud(i: usize) -> &'static str {
    CLOUDS[i % CLOUDS.len()]
}

/// Each report has a few MiB more than the one before, and one in twenty has gained or lost a node.
fn cluster(i: usize, report: usize) -> pb::ManagedCluster {
    let mut cluster = clusters::cluster(i);
    cluster.metadata.get_or_insert_default().labels.insert("cloud".into(), cloud(i).into());
    let extra_nodes = (i / REGIONS + report) / 20 % 2;
    let mebibytes = (clusters::memory_gib(i) + 64 * extra_nodes) * 1024 + 3 * report;
    let cores = 64 + (i * 37) % 960 + 16 * extra_nodes;
    let allocatable = map([("memory", &format!("{mebibytes}Mi")), ("cpu", &cores.to_string())]);
    let status = cluster.status.get_or_insert_default();
    (status.capacity, status.allocatable) = (allocatable.clone(), allocatable);
    cluster
}

/// What a placement asks for.
struct Wish {
    count: usize,
    regions: Vec<String>,
    cloud: Option<&'static str>,
    ranks_by: Option<(Prioritizer, i32)>,
    has_cel: bool,
    has_spread: bool,
}

impl Wish {
    fn of(spec: usize) -> Self {
        let mut random = random(spec);
        let mut regions: Vec<_> = (0..random.random_range(1..=3)).map(|_| random.random_range(0..REGIONS)).collect();
        regions.sort_unstable();
        regions.dedup();
        let resource = match random.random() {
            true => Prioritizer::ResourceAllocatableMemory,
            false => Prioritizer::ResourceAllocatableCpu,
        };
        Self {
            count: [1, 1, 1, 2, 2, 3, 3, 5, 10][random.random_range(0..9)],
            regions: regions.into_iter().map(clusters::region).collect(),
            cloud: random.random::<bool>().then(|| cloud(random.random_range(0..CLOUDS.len()))),
            ranks_by: spec.is_multiple_of(3).then(|| (resource, random.random_range(1..=3))),
            has_cel: spec % 20 == 1,
            has_spread: spec % 20 == 11,
        }
    }

    fn allows(&self, i: usize) -> bool {
        let is_selected = self.regions.contains(&clusters::region(i)) && self.cloud.is_none_or(|it| it == cloud(i));
        is_selected && clusters::is_prod(i) && !clusters::in_maintenance(i)
    }

    fn spec(self, number: usize) -> placement::Spec {
        let region = pb::Requirement { key: "region".into(), operator: Operator::In.into(), values: self.regions };
        let mut match_labels = map([("env", "prod")]);
        match_labels.extend(self.cloud.map(|cloud| ("cloud".into(), cloud.into())));
        let mut spec = clusters::wanting(pb::LabelSelector { match_labels, match_expressions: vec![region] });
        spec.number_of_clusters = Some(self.count as i32);
        spec.tolerations.push(tolerate(&format!("app-{number}")));
        spec.prioritizer_policy = self.ranks_by.map(|(resource, weight)| {
            let score_coordinate = Some(pb::ScoreCoordinate { built_in: resource.into(), ..Default::default() });
            let configurations = vec![Configuration { score_coordinate, weight: Some(weight) }];
            pb::PrioritizerPolicy { configurations, ..Default::default() }
        });
        spec.predicates[0].required_cluster_selector.get_or_insert_default().cel_selector = self.has_cel.then(|| {
            let expression = format!("managedCluster.metadata.labels['cloud'] != 'retired-{number}'");
            pb::cluster_selector::CelSelector { cel_expressions: vec![expression] }
        });
        spec.spread_policy = self.has_spread.then(|| pb::SpreadPolicy {
            spread_constraints: vec![pb::SpreadConstraint {
                topology_key: "region".into(),
                topology_key_type: spread_constraint::TopologyKeyType::Label.into(),
                ..Default::default()
            }],
        });
        spec
    }
}

/// Placements that share this many specs among them.
#[derive(Clone, Copy)]
pub struct Specs(pub usize);

impl Specs {
    pub const DISTINCT: Self = Self(usize::MAX);

    fn placement(self, j: usize) -> pb::Placement {
        let (metadata, spec) = (metadata_in(&namespace(j), clusters::placement_name(j)), j % self.0);
        pb::Placement { metadata, spec: Some(Wish::of(spec).spec(spec)) }
    }

    pub async fn create(self, api: &Api, clusters: usize, placements: usize) -> Result<()> {
        let binding = |n| {
            let spec = Some(managed_cluster_set_binding::Spec { cluster_set: "global".into() });
            let metadata = metadata_in(&format!("team-{}", n + 1), "global");
            Kind::ManagedClusterSetBinding(pb::ManagedClusterSetBinding { metadata, spec })
        };
        api.create(NAMESPACES, binding).await?;
        api.create(clusters, |i| Kind::ManagedCluster(cluster(i, 0))).await?;
        api.create(placements, |j| Kind::Placement(self.placement(j))).await
    }

    pub async fn place(self, api: Api, j: usize) -> Result<()> {
        self.check(&api.place(Workload::Placement(self.placement(j)), false).await?, |_| true, 0)
    }

    /// A placement may be short only if too few of the fleet's `clusters` are both allowed and `open`.
    fn check(self, decision: &pb::Decision, open: impl Fn(usize) -> bool, clusters: usize) -> Result<()> {
        let pb::Decision { name, targets, message, .. } = decision;
        let wish = Wish::of(number(name)? % self.0);
        for target in targets {
            let i = number(&target.name)?;
            ensure!(wish.allows(i) && open(i), "{name} may not have {}", target.name);
        }
        let least = (0..clusters).filter(|i| wish.allows(*i) && open(*i)).take(wish.count).count();
        ensure!((least..=wish.count).contains(&targets.len()), "{name} has {} clusters: {message}", targets.len());
        Ok(())
    }

    /// Checks that the server has this many placements, each rightly placed, and gives them.
    pub async fn check_all(
        self,
        api: &Api,
        [clusters, placements]: [usize; 2],
        open: impl Fn(usize) -> bool,
    ) -> Result<Vec<pb::Decision>> {
        let decisions = api.decisions("").await?;
        ensure!(decisions.len() == placements, "{} of {placements} placements are stored", decisions.len());
        decisions.iter().try_for_each(|decision| self.check(decision, &open, clusters))?;
        Ok(decisions)
    }
}

/// Each cluster sends its status and a heartbeat once a minute, as OCM's agent does. Gives the times that they took.
pub async fn keep_reporting(api: &Api, clusters: usize, go_on: impl Fn(usize) -> bool) -> Result<Samples> {
    let report = |k: usize| {
        // A prime stride, so that a part of a minute reaches clusters of every sort.
        let (api, i) = (api.nth(k), k * 7919 % clusters);
        let status =
            pb::Object { kind: Some(Kind::ManagedCluster(cluster(i, 1 + k / clusters))), ..Default::default() };
        async move {
            let request = pb::ApplyRequest { objects: vec![status], status_only: true, ..Default::default() };
            ensure!(api.fleet().apply(request).await?.into_inner().configured == 1, "report {k} changed nothing");
            api.heartbeat(vec![clusters::cluster_name(i)]).await.map(drop)
        }
    };
    paced(REPORT_PERIOD / u32::try_from(clusters)?, go_on, report).await
}

/// One of 4,000 shapes, of which a few are common. A tenth ask for several cores.
fn pod(j: usize) -> pb::Pod {
    let shape = 4000_f64.powf(random(j).random::<f64>().sqrt()) as usize;
    let mut random = random(shape);
    let millicores = if shape % 10 == 9 { random.random_range(2_000..8_000) } else { random.random_range(50..1_000) };
    let requests = map([("cpu", &format!("{millicores}m")), ("memory", &format!("{}Mi", 64 + 2 * shape))]);
    let mut spec = nodes::pod_spec(j, millicores);
    spec.containers[0].resources = Some(container::Resources { requests, ..Default::default() });
    pb::Pod { metadata: metadata_in(&namespace(j), nodes::pod_name(j)), spec: Some(spec), status: None }
}

pub async fn place_pod(api: Api, j: usize) -> Result<()> {
    nodes::check(&api.place(Workload::Pod(pod(j)), false).await?).map(drop)
}

/// Pods that no node is large enough for, each with a request of its own.
pub async fn create_backlog(api: &Api, numbers: Range<usize>) -> Result<()> {
    let too_large = |k| {
        let j = numbers.start + k;
        Kind::Pod(pb::Pod { spec: Some(nodes::pod_spec(j, 64_000 + j)), ..pod(j) })
    };
    api.create(numbers.len(), too_large).await
}
