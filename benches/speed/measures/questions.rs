//! Calls that store nothing, against the echo floor.

use berth::messages::{
    self as pb, admit_request, object, place_request::Workload, placement, requirement::Operator,
    runtime_class::Overhead,
};

use super::floors;
use crate::{
    Result,
    api::Api,
    bench::Bench,
    floor::Kind,
    load::{CALLERS, Samples, alternate, flood, timed},
    report::{Row, Target, Unit, thousands},
    workload::{
        clusters::{self, REGIONS, WANTED},
        map, metadata, nodes, number,
    },
};

const RUNTIME_CLASS: &str = "sandboxed";

pub async fn admit(bench: &Bench) -> Result<Vec<Row>> {
    let berth = bench.berth().await?;
    let overhead = Some(Overhead { pod_fixed: map([("cpu", "250m")]) });
    let class = pb::RuntimeClass { metadata: metadata(RUNTIME_CLASS, []), overhead, ..Default::default() };
    berth.api.apply(vec![object::Kind::RuntimeClass(class)]).await?;

    let mut rates = Samples::default();
    let mut floor = Samples::default();
    for _ in bench.rounds() {
        floor.push(floors::rate(bench, Kind::Echo).await?);
        let api = berth.api.clone();
        rates.push(flood(0..bench.scaled(30_000), move |j| admit_pod(api.nth(j), j)).await?);
    }
    let row = Row::new("admit", format!("Admit, {CALLERS} callers"), rates.median(), Unit::PerSecond);
    Ok(vec![row.against("echo floor", floor.median()).target(Target::AtLeast(0.5))])
}

/// The pod names a runtime class, so that admission has something to do.
async fn admit_pod(api: Api, j: usize) -> Result<()> {
    let mut pod = nodes::pod(j);
    pod.spec.get_or_insert_default().runtime_class_name = RUNTIME_CLASS.into();
    let request = pb::AdmitRequest { workload: Some(admit_request::Workload::Pod(pod)), ..Default::default() };
    let admitted = api.scheduler().admit(request).await?.into_inner().pod;
    let overhead = admitted.and_then(|pod| pod.spec).unwrap_or_default().overhead;
    ensure!(overhead.get("cpu").is_some_and(|cpu| cpu == "250m"), "pod {j} was admitted with overhead {overhead:?}");
    Ok(())
}

pub async fn dry_run(bench: &Bench) -> Result<Vec<Row>> {
    let count = bench.clusters(10_000);
    let berth = bench.berth().await?;
    let floor = bench.floor(Kind::Echo).await?;
    clusters::create(&berth.api, count, 0).await?;
    let questions: Vec<_> = (0..REGIONS).map(|first| Question::new(first, count)).collect();

    let ask = |j: usize| timed(questions[j % REGIONS].ask(berth.api.nth(j)));
    let [answers, echoes] = alternate(bench.scaled(2_000), ask, |j| timed(floor.call(j))).await?;
    clusters::check_all(&berth.api, 0).await?;

    let measure = format!("Dry-run Place over {} clusters, median", thousands(count));
    let row = Row::new("dry-run", measure, answers.median(), Unit::Seconds);
    Ok(vec![row.against("one echo", echoes.median()).target(Target::AtMost(4.0))])
}

/// Asks for the clusters with the most memory in five of the regions.
struct Question {
    placement: pb::Placement,
    /// The numbers of the clusters that a right answer may have.
    best: Vec<usize>,
}

impl Question {
    fn new(first_region: usize, cluster_count: usize) -> Self {
        let regions: Vec<_> = (first_region..first_region + 5).map(clusters::region).collect();
        let mut best: Vec<_> = (0..cluster_count)
            .filter(|&i| regions.contains(&clusters::region(i)) && !clusters::in_maintenance(i))
            .collect();
        best.sort_by_key(|&i| std::cmp::Reverse(clusters::memory_gib(i)));
        // Scores are whole numbers, 200 steps over 3,840 GiB, so clusters within 20 GiB of each other may tie.
        let least = clusters::memory_gib(best[WANTED - 1]) - 20;
        best.retain(|&i| clusters::memory_gib(i) >= least);

        let in_regions = pb::Requirement { key: "region".into(), operator: Operator::In.into(), values: regions };
        let selector = pb::LabelSelector { match_expressions: vec![in_regions], ..Default::default() };
        let spec = placement::Spec { prioritizer_policy: Some(clusters::most_memory()), ..clusters::wanting(selector) };
        Self { placement: clusters::placement_with(first_region, spec), best }
    }

    async fn ask(&self, api: Api) -> Result<()> {
        let targets = api.place(Workload::Placement(self.placement.clone()), true).await?.targets;
        ensure!(targets.len() == WANTED, "a dry run chose {} clusters", targets.len());
        for target in targets {
            ensure!(self.best.contains(&number(&target.name)?), "{} is not among the best", target.name);
        }
        Ok(())
    }
}
