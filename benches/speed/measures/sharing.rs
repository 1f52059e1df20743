//! What cohorts and gangs cost, beside plain pods.

use berth::{
    messages::{Pod, decision::State, object::Kind, object_ref, place_request::Workload},
    v1,
};
use serde_json::json;

use crate::{
    Result,
    api::Api,
    bench::Bench,
    load::{Samples, flood, timed},
    report::{Row, Target, Unit, thousands},
    workload::{
        nodes,
        queues::{self, QUEUES_PER_COHORT},
    },
};

/// A queue has quota for so many large pods, and a little more. Its cohort's remainder is less than one of them.
const RUNNING_PER_QUEUE: usize = 10;
const LARGE_MILLICORES: usize = 4000;
const SPARE_MILLICORES: usize = 150;
const SMALL_MILLICORES: usize = 2;

/// Each cohort is full, with a line of large pods in each of its queues. A workload is admitted either when another
/// ends, or as it arrives, if it is small enough to pass the line.
pub async fn cohorts(bench: &Bench) -> Result<Vec<Row>> {
    let cohorts = bench.scaled(50).max(1);
    let count = cohorts * QUEUES_PER_COHORT;
    let (running, waiting) = (count * RUNNING_PER_QUEUE, 100 * count);
    let queued = move |j, size| queues::pod(j, if j < running { j % count } else { queues::skewed(j, count) }, size);
    let (shared, plain) = (bench.berth().await?, bench.berth().await?);
    nodes::create(&plain.api, 5 * count, running).await?;
    nodes::create(&shared.api, 5 * count, 0).await?;
    let quota = RUNNING_PER_QUEUE * LARGE_MILLICORES + SPARE_MILLICORES;
    let objects = (0..count).flat_map(|q| queues::queue(q, quota)).chain([queues::flavor()]);
    shared.api.apply_manifests(objects.collect()).await?;
    shared.api.create(running + waiting, |j| Kind::Pod(queued(j, LARGE_MILLICORES))).await?;
    bench.postgres.checkpoint().await?;

    let per_round = running / bench.rounds().len();
    let rounds = || bench.rounds().map(usize::from).map(|round| round * per_round..(round + 1) * per_round);
    let [mut on_release, mut replaced, mut on_arrival, mut placed] = [(); 4].map(|()| Samples::default());
    for numbers in rounds() {
        let api = shared.api.clone();
        let successor = move |j| queued(running + waiting + j, LARGE_MILLICORES);
        on_release.push(flood(numbers.clone(), move |j| replace(api.nth(j), j, successor(j))).await?);
        let api = plain.api.clone();
        replaced.push(flood(numbers, move |j| replace(api.nth(j), j, nodes::pod(running + j))).await?);
    }
    let decisions = shared.api.decisions("").await?;
    let admitted = decisions.iter().filter(|decision| decision.state() == State::Placed).count();
    ensure!(admitted == running, "{admitted} pods run, and there is quota for {running}");
    for numbers in rounds() {
        let api = shared.api.clone();
        let small = move |j| queued(2 * running + waiting + j, SMALL_MILLICORES);
        on_arrival.push(flood(numbers.clone(), move |j| place(api.nth(j), small(j))).await?);
        let api = plain.api.clone();
        placed.push(flood(numbers, move |j| place(api.nth(j), nodes::pod(2 * running + j))).await?);
    }

    let row = |id, when, rate: Samples, baseline: Samples| {
        let measure = format!("Admit {when}: {} queues, {} waiting", thousands(count), thousands(waiting));
        let row = Row::new(id, measure, rate.median(), Unit::PerSecond);
        row.against("plain pods", baseline.median()).target(Target::AtLeast(0.5))
    };
    Ok(vec![
        row("cohorts/arrival", "on arrival", on_arrival, placed),
        row("cohorts/release", "on a release", on_release, replaced),
    ])
}

async fn place(api: Api, pod: Pod) -> Result<()> {
    nodes::check(&api.place(Workload::Pod(pod), false).await?).map(drop)
}

async fn replace(api: Api, j: usize, pod: Pod) -> Result<()> {
    api.place(Workload::Pod(pod), false).await?;
    api.delete(object_ref::Kind::Pod, vec![nodes::pod_name(j)]).await
}

/// The single pods come in one call too, so that neither pays for more commits than the other.
pub async fn gang(bench: &Bench) -> Result<Vec<Row>> {
    let pods = bench.scaled(1_000);
    let berth = bench.berth().await?;
    nodes::create(&berth.api, 5 * pods, 0).await?;
    berth.api.apply_manifests(queues::queue(0, 100_000 * pods).into_iter().chain([queues::flavor()]).collect()).await?;

    let [mut of_job, mut of_group, mut of_singles] = [(); 3].map(|()| Samples::default());
    for round in bench.rounds() {
        let pod = |kind: &str, j: usize| {
            let labels = json!({"kueue.x-k8s.io/queue-name": queues::name(0)});
            let container = json!({"name": "main", "image": "app:1", "resources": {"requests": {"cpu": 1}}});
            let metadata = json!({"name": format!("{kind}-{round}-{j}"), "labels": labels});
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
        };
        let member = |j| {
            let mut pod = pod("member", j);
            pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = format!("group-{round}").into();
            pod["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] = pods.to_string().into();
            pod
        };
        let template = pod("job", 0);
        let spec = json!({"parallelism": pods, "template": {"spec": template["spec"]}});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": template["metadata"], "spec": spec});

        of_singles.push(timed(berth.api.apply_manifests((0..pods).map(|j| pod("single", j)).collect())).await?);
        of_group.push(timed(berth.api.apply_manifests((0..pods).map(member).collect())).await?);
        let place_job = async {
            let decision = berth.api.place_v1(v1::PlaceRequest::default().with_manifest(job.to_string())).await?;
            let placed: u32 = decision.targets.iter().map(|target| target.replicas).sum();
            ensure!(placed as usize == pods, "the Job has {placed} places: {}", decision.message);
            Ok(())
        };
        of_job.push(timed(place_job).await?);
    }
    ensure!(berth.api.decisions("").await?.iter().all(|decision| decision.satisfied), "some pods are not placed");

    let row = |id, what, seconds: Samples| {
        let row =
            Row::new(id, format!("Place {what} of {} pods, median", thousands(pods)), seconds.median(), Unit::Seconds);
        row.against("as many single pods, in one call", of_singles.median()).target(Target::AtMost(1.0))
    };
    Ok(vec![row("gang/job", "a Job", of_job), row("gang/group", "a pod group", of_group)])
}
