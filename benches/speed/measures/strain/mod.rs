//! What a heavy load does to everybody else. Each load is within every limit, and must itself be answered rightly.

mod beside;
mod probes;

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use berth::messages::{self as pb, filter_request, object::Kind, object_ref, place_request::Workload, taint::Effect};
use futures_util::future::try_join_all;

use self::{
    beside::beside,
    probes::{Probes, Small},
};
use crate::{
    Result,
    api::Api,
    bench::Bench,
    load::{paced, repeat, timed},
    report::{Row, thousands},
    workload::{
        self,
        apps::{self, OUTAGE},
        clusters, metadata_in, nodes,
    },
};

pub async fn questions(bench: &Bench) -> Result<Vec<Row>> {
    const ASKERS: usize = 4;
    let berth = bench.berth().await?;
    let cluster_count = bench.scaled(3_000);
    let gateway = (0..bench.scaled(1_200)).map(clusters::cluster_name).collect();
    let probes = Probes::new(&berth, Small::Placement).await?.with_gateway(gateway);
    clusters::create(&berth.api, cluster_count, 0).await?;

    let api = &berth.api;
    let ask = |j: usize| async move {
        let workload = Some(filter_request::Workload::Placement(apps::costly(j, 1)));
        let answer = api.nth(j).scheduler().filter(pb::FilterRequest { workload, ..Default::default() }).await?;
        let feasible = answer.get_ref().feasible.len();
        ensure!(feasible == cluster_count, "Filter passed {feasible} of {cluster_count} clusters");
        Ok(())
    };
    let load = |end| async move {
        let asker = |first| repeat(end, move |k| timed(ask(k * ASKERS + first)));
        Ok(try_join_all((0..ASKERS).map(asker)).await?.into_iter().collect())
    };
    let what = format!("Costly Filter over {} clusters, {ASKERS} callers", thousands(cluster_count));
    beside(bench, probes, "under-questions", what, load).await
}

/// Each cluster reports once a minute.
pub async fn reports(bench: &Bench) -> Result<Vec<Row>> {
    const PERIOD: Duration = Duration::from_millis(60);
    let berth = bench.berth().await?;
    let cluster_count = bench.scaled(1_000);
    let placements = bench.scaled(5_000);
    let probes = Probes::new(&berth, Small::Placement).await?;
    clusters::create(&berth.api, cluster_count, 0).await?;
    berth.api.create(placements, apps::by_memory).await?;

    let call = |k: usize| {
        let i = k % cluster_count;
        report(berth.api.nth(k), i..i + 1, 1 + k / cluster_count)
    };
    let load = |end| paced(PERIOD, move |_| Instant::now() < end, call);
    let what = format!("A status report under {} placements that rank by it", thousands(placements));
    let rows = beside(bench, probes, "under-reports", what, load).await?;
    apps::check_all(&berth.api, placements).await?;
    Ok(rows)
}

/// One namespace has pods that no node is large enough for, each with its own request. Another comes and goes.
pub async fn pods(bench: &Bench) -> Result<Vec<Row>> {
    const STUCK_NAMESPACE: &str = "research";
    let berth = bench.berth().await?;
    let stuck = bench.scaled(5_000);
    let small = bench.scaled(200);
    let probes = Probes::new(&berth, Small::Pod).await?;
    nodes::create(&berth.api, bench.scaled(1_000), 0).await?;
    let too_large = |j| {
        let metadata = metadata_in(STUCK_NAMESPACE, nodes::pod_name(j));
        Kind::Pod(pb::Pod { metadata, spec: Some(nodes::pod_spec(j, 64_000 + j)), status: None })
    };
    berth.api.create(stuck, too_large).await?;

    let api = &berth.api;
    let come_and_go = |_| async move {
        let seconds = timed(api.create(small, |j| Kind::Pod(nodes::pod(j)))).await?;
        let decisions = api.decisions_in("default").await?;
        ensure!(decisions.len() == small, "{} of {small} pods are stored", decisions.len());
        decisions.iter().try_for_each(|decision| nodes::check(decision).map(drop))?;
        api.delete(object_ref::Kind::Pod, (0..small).map(nodes::pod_name).collect()).await?;
        Ok(seconds)
    };
    let what = format!("Apply {small} pods behind {} that never fit", thousands(stuck));
    let rows = beside(bench, probes, "under-pods", what, |end| repeat(end, come_and_go)).await?;

    let waiting = api.decisions_in(STUCK_NAMESPACE).await?.iter().filter(|it| it.targets.is_empty()).count();
    ensure!(waiting == stuck, "{waiting} of the {stuck} pods that cannot fit are waiting");
    Ok(rows)
}

pub async fn cel(bench: &Bench) -> Result<Vec<Row>> {
    const EXPRESSIONS: usize = 16;
    let berth = bench.berth().await?;
    let cluster_count = bench.scaled(1_000);
    let probes = Probes::new(&berth, Small::Placement).await?;
    clusters::create(&berth.api, cluster_count, 0).await?;

    let api = &berth.api;
    let place = |j| async move {
        apps::check(&api.place(Workload::Placement(apps::costly(j, EXPRESSIONS)), false).await?).map(drop)
    };
    let what = format!("Place {EXPRESSIONS} costly expressions on {} clusters", thousands(cluster_count));
    beside(bench, probes, "under-cel", what, |end| repeat(end, move |j| timed(place(j)))).await
}

/// No placement reads the status.
pub async fn apply(bench: &Bench) -> Result<Vec<Row>> {
    let berth = bench.berth().await?;
    let cluster_count = bench.scaled(1_000);
    let placements = bench.scaled(5_000);
    let probes = Probes::new(&berth, Small::Placement).await?;
    clusters::create(&berth.api, cluster_count, 0).await?;
    berth.api.create(placements, apps::distinct).await?;
    let before = apps::check_all(&berth.api, placements).await?;

    let call = |k| timed(report(berth.api.clone(), 0..cluster_count, k + 1));
    let what = format!("Apply {} clusters under {} distinct specs", thousands(cluster_count), thousands(placements));
    let rows = beside(bench, probes, "under-apply", what, |end| repeat(end, call)).await?;
    ensure!(apps::check_all(&berth.api, placements).await? == before, "status that nobody reads changed a decision");
    Ok(rows)
}

/// Each outage is lifted before the next strikes other clusters.
pub async fn outage(bench: &Bench) -> Result<Vec<Row>> {
    let berth = bench.berth().await?;
    let cluster_count = bench.scaled(1_000);
    let placements = bench.scaled(50_000);
    let probes = Probes::new(&berth, Small::Placement).await?;
    clusters::create(&berth.api, cluster_count, 0).await?;
    berth.api.create(placements, apps::distinct).await?;

    let api = &berth.api;
    let strike = |k| async move {
        let struck = apps::outage(k, cluster_count);
        let seconds = timed(api.taint(struck.clone(), workload::taint(OUTAGE, "", Effect::NoSelect))).await?;
        // Reading every decision would be a load of its own.
        for cluster in struck.iter().step_by(50) {
            ensure!(api.decisions(cluster).await?.is_empty(), "{cluster} is still in use after its taint");
        }
        api.untaint(struck, OUTAGE).await?;
        Ok(seconds)
    };
    let what = format!("Taint 30% of the clusters under {} distinct specs", thousands(placements));
    let rows = beside(bench, probes, "under-outage", what, |end| repeat(end, strike)).await?;
    apps::check_all(api, placements).await?;
    Ok(rows)
}

/// Sends the status of these clusters, with a few MiB more memory than they began with.
async fn report(api: Api, numbers: Range<usize>, more_mib: usize) -> Result<()> {
    let status = |i| {
        let mut cluster = clusters::cluster(i);
        let memory = format!("{}Mi", clusters::memory_gib(i) * 1024 + more_mib);
        cluster.status.get_or_insert_default().allocatable.insert("memory".into(), memory);
        pb::Object { kind: Some(Kind::ManagedCluster(cluster)), ..Default::default() }
    };
    let request =
        pb::ApplyRequest { objects: numbers.clone().map(status).collect(), status_only: true, ..Default::default() };
    let configured = api.fleet().apply(request).await?.into_inner().configured as usize;
    ensure!(configured == numbers.len(), "a report changed {configured} of {} clusters", numbers.len());
    Ok(())
}
