//! What a release costs when many pods wait for the quota that it frees.

use berth::messages::{
    self as pb,
    cluster_queue::{self, FlavorQuotas, ResourceGroup, ResourceQuota},
    decision::State,
    local_queue,
    object::Kind,
    place_request::Workload,
};

use crate::{
    Result,
    bench::Bench,
    load::{alternate, timed},
    report::{Row, Target, Unit, thousands},
    server::Berth,
    workload::{metadata, nodes},
};

const NODES: usize = 100;
/// Each pod asks for one core, and the quota is this many.
const RUNNING: usize = 100;

pub async fn release(bench: &Bench) -> Result<Vec<Row>> {
    let few = bench.scaled(1_000);
    let short = Queue::new(bench, few).await?;
    let long = Queue::new(bench, 100 * few).await?;
    bench.postgres.checkpoint().await?;
    let [slow, fast] = alternate(bench.scaled(300), |j| long.release(j), |j| short.release(j)).await?;

    let measure = format!("Release, with {} pods waiting, median", thousands(long.waiting));
    let row = Row::new("release", measure, slow.median(), Unit::Seconds);
    Ok(vec![row.against(format!("{} waiting", thousands(few)), fast.median()).target(Target::AtMost(1.5))])
}

struct Queue {
    berth: Berth,
    waiting: usize,
}

impl Queue {
    async fn new(bench: &Bench, waiting: usize) -> Result<Self> {
        let berth = bench.berth().await?;
        nodes::create(&berth.api, NODES, 0).await?;
        berth.api.apply(queue_objects()).await?;
        berth.api.create(RUNNING + waiting, |j| Kind::Pod(pod(j))).await?;
        Ok(Self { berth, waiting })
    }

    /// Times the release of the oldest pod, which must admit the first in line. Then fills the line again.
    async fn release(&self, j: usize) -> Result<f64> {
        let api = &self.berth.api;
        let next = nodes::pod_name(j + RUNNING);
        ensure!(api.decision(next.clone()).await?.state() == State::Queued, "{next} was not waiting");
        let request = pb::ReleaseRequest { name: nodes::pod_name(j), ..Default::default() };
        let seconds = timed(async {
            ensure!(api.scheduler().release(request).await?.into_inner().released, "pod {j} was not there");
            Ok(())
        })
        .await?;
        nodes::check(&api.decision(next).await?)?;
        api.place(Workload::Pod(pod(j + RUNNING + self.waiting)), false).await?;
        Ok(seconds)
    }
}

fn pod(j: usize) -> pb::Pod {
    let metadata = metadata(nodes::pod_name(j), [("kueue.x-k8s.io/queue-name", "team")]);
    pb::Pod { metadata, spec: Some(nodes::pod_spec(j, 1000)), status: None }
}

fn queue_objects() -> Vec<Kind> {
    let quota = |name: &str, amount: String| ResourceQuota { name: name.into(), nominal_quota: amount };
    let resources = vec![quota("cpu", RUNNING.to_string()), quota("memory", "1Ti".into())];
    let group = ResourceGroup {
        covered_resources: resources.iter().map(|resource| resource.name.clone()).collect(),
        flavors: vec![FlavorQuotas { name: "any".into(), resources }],
    };
    let shared = cluster_queue::Spec {
        namespace_selector: Some(pb::LabelSelector::default()),
        resource_groups: vec![group],
        ..Default::default()
    };
    let team = local_queue::Spec { cluster_queue: "shared".into(), ..Default::default() };
    vec![
        Kind::ResourceFlavor(pb::ResourceFlavor { metadata: metadata("any", []), spec: None }),
        Kind::ClusterQueue(pb::ClusterQueue { metadata: metadata("shared", []), spec: Some(shared), status: None }),
        Kind::LocalQueue(pb::LocalQueue { metadata: metadata("team", []), spec: Some(team) }),
    ]
}
