//! A fleet against one of ten times its size.

use std::time::Instant;

use berth::messages::object::Kind;

use crate::{
    Result,
    api::Api,
    bench::Bench,
    load::{Samples, alternate, timed},
    report::{MIB, Row, Target, Unit, thousands},
    server::Berth,
    workload::{clusters, nodes},
};

#[derive(Clone, Copy)]
pub enum Targets {
    Clusters,
    Nodes,
    MostNodes,
}

pub async fn tenfold(bench: &Bench, kind: Targets) -> Result<Vec<Row>> {
    let (id, noun, workload_noun, targets) = match kind {
        Targets::Clusters => ("tenfold-clusters", "clusters", "placements", bench.clusters(1_000)),
        Targets::Nodes => ("tenfold-nodes", "nodes", "pods", bench.scaled(5_000)),
        Targets::MostNodes => ("million", "nodes", "pods", bench.scaled(10_000)),
    };
    let (workloads, memory, place) = match kind {
        Targets::Clusters => (10_000, Target::AtMost(12.0), 10.0),
        Targets::Nodes => (10_000, Target::AtMost(12.0), 1.5),
        Targets::MostNodes => (100_000, Target::Under(3.0 * 1024.0 * MIB), 10.0),
    };
    let workloads = bench.scaled(workloads);
    let calls = bench.scaled(300);
    let mut small = Fleet::new(bench, kind, targets, workloads).await?;
    let mut large = Fleet::new(bench, kind, 10 * targets, 10 * workloads).await?;
    bench.postgres.checkpoint().await?;

    let mut starts = [Samples::default(), Samples::default()];
    for _ in bench.rounds() {
        starts[0].push(large.restart().await?);
        starts[1].push(small.restart().await?);
    }
    let places = alternate(calls, |j| timed(large.place(j)), |j| timed(small.place(j))).await?;
    let writes = alternate(calls, |k| timed(large.relabel(k)), |k| timed(small.relabel(k))).await?;
    let peaks = [large.berth.process.pid.peak_bytes()?, small.berth.process.pid.peak_bytes()?];
    small.check(calls).await?;
    large.check(calls).await?;

    let size = format!("{} {noun}, {} {workload_noun}", thousands(large.targets), thousands(large.workloads));
    let row = |name, what, [large, small]: [f64; 2], unit, target| {
        Row::new(format!("{id}/{name}"), format!("{size}: {what}"), large, unit)
            .against("a tenth of each", small)
            .target(target)
    };
    let medians = |pair: [Samples; 2]| pair.map(|samples| samples.median());
    let mut rows = vec![
        row("memory", "peak memory", peaks, Unit::Bytes, memory),
        row("start", "start-up", medians(starts), Unit::Seconds, Target::AtMost(12.0)),
        row("place", "one Place", medians(places), Unit::Seconds, Target::AtMost(place)),
        row("write", "an unrelated write", medians(writes), Unit::Seconds, Target::AtMost(1.5)),
    ];
    if let Targets::MostNodes = kind {
        let seconds = [large.seconds_to_create, small.seconds_to_create];
        rows.push(row("apply", "applying them", seconds, Unit::Seconds, Target::AtMost(12.0)));
    }
    Ok(rows)
}

struct Fleet {
    berth: Berth,
    kind: Targets,
    targets: usize,
    workloads: usize,
    seconds_to_create: f64,
}

impl Fleet {
    async fn new(bench: &Bench, kind: Targets, targets: usize, workloads: usize) -> Result<Self> {
        let berth = bench.berth().await?;
        let started = Instant::now();
        match kind {
            Targets::Clusters => clusters::create(&berth.api, targets, workloads).await?,
            Targets::Nodes => nodes::create(&berth.api, targets, workloads).await?,
            Targets::MostNodes => nodes::create_running(&berth.api, targets, workloads).await?,
        }
        Ok(Self { berth, kind, targets, workloads, seconds_to_create: started.elapsed().as_secs_f64() })
    }

    fn api(&self) -> Api {
        self.berth.api.clone()
    }

    /// The seconds from starting a new process until it has answered about the last workload.
    async fn restart(&mut self) -> Result<f64> {
        self.berth.process.kill().await?;
        timed(async {
            self.berth = self.berth.replica().await?;
            let api = self.api();
            let last = self.workloads - 1;
            match self.kind {
                Targets::Clusters => clusters::check(&api.decision(clusters::placement_name(last)).await?),
                Targets::Nodes | Targets::MostNodes => {
                    nodes::check(&api.decision(nodes::pod_name(last)).await?).map(drop)
                }
            }
        })
        .await
    }

    async fn place(&self, k: usize) -> Result<()> {
        match self.kind {
            Targets::Clusters => clusters::place(self.api(), self.workloads + k).await,
            Targets::Nodes | Targets::MostNodes => nodes::place(self.api(), self.workloads + k).await,
        }
    }

    /// Gives a target a label that no workload reads.
    async fn relabel(&self, k: usize) -> Result<()> {
        let i = k % self.targets;
        let label = [("rack".to_owned(), k.to_string())];
        let object = match self.kind {
            Targets::Clusters => {
                let mut cluster = clusters::cluster(i);
                cluster.metadata.get_or_insert_default().labels.extend(label);
                Kind::ManagedCluster(cluster)
            }
            Targets::Nodes | Targets::MostNodes => {
                let mut node = nodes::node(i);
                node.metadata.get_or_insert_default().labels.extend(label);
                Kind::Node(node)
            }
        };
        ensure!(self.api().apply(vec![object]).await?.configured == 1, "a new label did not change target {i}");
        Ok(())
    }

    async fn check(&self, placed: usize) -> Result<()> {
        match self.kind {
            Targets::Clusters => clusters::check_all(&self.api(), self.workloads + placed).await.map(drop),
            Targets::Nodes | Targets::MostNodes => nodes::check_all(&self.api(), self.workloads + placed).await,
        }
    }
}
