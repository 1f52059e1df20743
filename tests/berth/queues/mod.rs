//! Kueue's queues and quota, for plain pods.

mod flavors;
mod gate;
mod order;
mod quota;
mod waiting;

use berth::messages::{self as pb, decision::State};

use crate::support::{Berth, Kind, objects::*};

/// A pod of the queue `jobs`.
fn job(name: &str, cpu: &str) -> Manifest {
    pod(name).queue("jobs").request("cpu", cpu)
}

/// The cluster queue behind `jobs`, with one flavor.
fn pool(cpu: &str) -> Manifest {
    cluster_queue("pool", &[("any", cpu)])
}

/// A server with one unlimited node, and with `jobs` leading to `pool`.
async fn serving(pool: Manifest) -> Berth {
    let berth = Berth::start().await;
    berth.apply([node("a"), flavor("any"), pool, local_queue("jobs", "pool")]).await;
    berth
}

/// Places the pods one by one, so that they arrive in this order.
async fn submit(berth: &Berth, pods: impl IntoIterator<Item = Manifest>) {
    for pod in pods {
        berth.place(pod).await;
    }
}

/// The names of all placed workloads.
async fn running(berth: &Berth) -> Vec<String> {
    let decisions = berth.client().list_decisions(pb::ListDecisionsRequest::default()).await.unwrap().decisions;
    decisions.into_iter().filter(|decision| decision.state() == State::Placed).map(|decision| decision.name).collect()
}

async fn pool_status(berth: &Berth) -> pb::cluster_queue::Status {
    match berth.get(Kind::ClusterQueue, "pool").await.unwrap().kind {
        Some(pb::object::Kind::ClusterQueue(queue)) => queue.status.unwrap(),
        other => panic!("not a cluster queue: {other:?}"),
    }
}

/// The CPU in use, in each flavor.
async fn used(berth: &Berth) -> Vec<String> {
    let resources = pool_status(berth).await.flavors_usage.into_iter().flat_map(|flavor| flavor.resources);
    resources.filter(|resource| resource.name == "cpu").map(|resource| resource.total).collect()
}

#[track_caller]
fn assert_queued(decision: &pb::Decision, words: &str) {
    assert_eq!((decision.state(), &decision.admission), (State::Queued, &None), "{decision:?}");
    assert!(decision.message.contains(words), "{:?} lacks {words:?}", decision.message);
}
